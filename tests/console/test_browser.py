"""What a person does, in headless Chromium."""

import pytest

from tests.console.site import PASSWORD
from tests.mart.feed import order
from tests.support.cluster import Record
from tests.support.shop import Shop


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, or on anything that the content security policy blocks."""
    complaints = []
    with browser.new_context() as context:
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert complaints == []


def log_in(page, site, role, path="/"):
    """By keyboard alone."""
    site.add_user("maria", role, PASSWORD)
    page.goto(site.url + path)
    page.wait_for_selector("[name=name]:focus")
    page.keyboard.insert_text("maria")
    page.keyboard.press("Tab")
    page.keyboard.insert_text(PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def press(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def test_from_a_red_light_to_the_record_behind_it(site, page):
    feed = site.serve().feed()
    feed.send(order(qty=0, channel="PHONE"), "order-7")
    feed.send(order(qty=-1), "order-8")
    feed.send(order(), "order-9")
    log_in(page, site, "viewer")

    page.get_by_role("link", name="red quantity").click()
    press(page, "phone")
    assert page.get_by_role("link", name="order-8").count() == 0
    press(page, "order-7")

    shown = page.inner_text("main")
    assert "0 is too few" in shown
    assert 'Changed from "PHONE" to "phone"' in shown
    assert "test: qty > 0" in shown


def test_a_check_is_made_from_a_template_and_run(site, page):
    log_in(page, site.serve(), "editor", "/checks")
    press(page, "New check")
    page.get_by_role("link", name="Null share").click()
    page.get_by_role("textbox", name="Name Letters").fill("callable")
    for slot, name in (("table", "customers"), ("by", "country")):
        with page.expect_navigation():
            page.select_option(f"[name='with.{slot}']", name)
    page.select_option("[name='with.column']", "phone")
    page.get_by_label("At most").fill("12.5")
    press(page, "Create the check", "button")
    press(page, "Run now", "button")

    assert [row.split() for row in page.locator("tbody tr").all_inner_texts()] == [
        ["country=FR", "FAIL", "100", "at", "most", "12.5", "1", "1"],
        ["country=DE", "PASS", "0", "at", "most", "12.5", "2", "0"],
    ]
    assert "name: callable" in site.checks.read_text()


def test_the_running_service_uses_an_edited_rule_and_its_rollback(site, page, kafka, start):
    shop = Shop(kafka, site.folder)
    shop.publish([Record({"status": "a", "qty": qty}, "key") for qty in (9, 3)])
    service = start("run", shop.file)
    site.settings = shop.settings | {"mart": {"url": "sqlite:///quality.db"}}
    log_in(page, site.serve(), "editor", "/rulesets")
    press(page, "Edit")
    box, saved = page.get_by_role("textbox", name="orders.yaml"), shop.rules.read_text()

    box.fill(saved.replace("qty > 0", "abss(qty) > 5"))
    assert "did you mean abs(" in page.inner_text("#diagnostics li")
    assert "abss(qty)" in page.inner_text(".code pre .fail")
    box.fill(saved.replace("qty > 0", "qty > 5"))
    page.get_by_role("button", name="Explain a record").click()
    assert "qty → 3" in page.inner_text("#outcome details[open]")
    page.get_by_role("button", name="Compare with the saved rules").click()
    page.get_by_text("1 of 2 records would change").wait_for()

    def status_after_reload(reloads):
        service.wait_for(lambda: len(service.logged("using rules")) == 1 + reloads, "the rules to be read")
        shop.publish([Record({"status": "a", "qty": 3}, "key")])
        return shop.outputs(3 + reloads)[-1].header("rulestream.status")

    assert status_after_reload(0) == "PASS"
    page.get_by_role("button", name="Save", exact=True).click()
    assert status_after_reload(1) == "FAIL"
    press(page, "History")
    assert "by maria" in page.inner_text("main")
    press(page, "Roll back to this", "button")
    assert status_after_reload(2) == "PASS"
    assert shop.rules.read_text() == saved


def test_a_rejected_save_leaves_the_text_in_the_box(site, page):
    log_in(page, site.serve(), "editor", "/edit/rules/orders.yaml")
    box, saved = page.get_by_role("textbox", name="orders.yaml"), site.rules.read_text()
    box.fill(f"{saved}# mine\n")
    site.rules.write_text(f"{saved}# theirs\n")
    box.press("Control+s")
    page.get_by_text("Someone else has changed orders.yaml").wait_for()
    page.context.clear_cookies()
    box.press("Control+s")
    page.locator("#state").get_by_text("Your session has ended").wait_for()
    assert (box.input_value(), site.rules.read_text()) == (f"{saved}# mine\n", f"{saved}# theirs\n")


def test_a_read_only_rule_set_is_offered_for_download(site, page):
    site.rules.chmod(0o444)
    log_in(page, site.serve(), "editor", "/edit/rules/orders.yaml")
    edited = site.rules.read_text().replace("qty > 0", "qty > 5")
    page.get_by_role("textbox", name="orders.yaml").fill(edited)
    assert page.get_by_role("button", name="Save", exact=True).count() == 0
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("orders.yaml", edited)


def test_back_returns_to_a_page_that_agrees_with_its_form(site, page):
    log_in(page, site.serve(), "editor", "/violations")
    with page.expect_navigation():
        page.select_option("[name=status]", "WARN")
    page.go_back()
    page.wait_for_selector("[name=status] [value='']:checked", state="attached")

    page.goto(f"{site.url}/checks/new/null_share")
    page.fill("[name=name]", "mine")
    with page.expect_navigation():
        page.select_option("[name='with.table']", "customers")
    press(page, "Create the check", "button")
    assert "Column is needed" in page.inner_text("main")
    press(page, "Overview")
    page.go_back()
    assert (page.input_value("[name=name]"), page.input_value("[name='with.table']")) == ("mine", "customers")


def test_on_a_phone_nothing_is_out_of_sight_and_a_chart_is_read_by_keyboard(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    log_in(page, site.serve().fill("w" * 150), "administrator")
    page.locator(".readings summary").first.press("Enter")
    assert "2 FAIL, 0 WARN, 1 PASS" in page.inner_text(".readings[open]")
    overflowing = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"
    for path in ("/", "/violations", "/findings", "/checks", "/checks/runs/1", "/profiles/feed", "/users"):
        page.goto(site.url + path)
        assert page.locator("html, aside nav, .card").evaluate_all(overflowing) == [], path
