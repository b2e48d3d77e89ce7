"""What a person does, in headless Chromium."""

import re

import pytest

from rulestream.rules.loader import load_ruleset
from tests.console.site import PASSWORD
from tests.engine.support import encode, record
from tests.mart.feed import order, rows
from tests.support.cluster import Record
from tests.support.receiver import Receiver
from tests.support.registry import framed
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


def test_on_call_from_an_alert_to_the_cause_a_silence_the_fix_and_a_redrive(
    site, shop, page, postgres, registry, start
):
    schema = record({"status": "string", "channel": "string", "qty": "int"})
    schema_id = registry.register(f"{shop.raw}-value", schema)
    orders = [{"status": "a", "channel": "Web" if n % 10 else "App", "qty": n % 10} for n in range(200)]
    shop.publish([Record(framed(schema_id, encode(schema, row)), f"order-{n}") for n, row in enumerate(orders)])
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    shop.settings["registry"] = {"url": registry.url}
    site.settings["mart"]["url"] = postgres.create_database().url
    site.use(shop).serve()
    hook = site.enter_context(Receiver())
    channels, route = {"hook": {"type": "webhook", "url": hook.url}}, {"name": "all", "to": "hook", "digest": "1h"}
    site.settings["alerts"] = {"console": site.url, "channels": channels, "routes": [route]}
    file = site.file
    service, alerter, loader = start("run", file), start("alert", file), start("mart", "load", file)
    [alert] = alerter.wait_for(lambda: hook.alerts, "the alert")
    loader.wait_for(lambda: rows(site.mart, "SELECT count(*) FROM key_statuses") == [(200,)], "the mart")

    log_in(page, site, "editor", alert["link"].removeprefix(site.url))
    assert "100% are channel=App, which has 10% of records" in page.inner_text("#cause")
    press(page, "Silence")
    page.get_by_label("Reason").fill("The app sends 0 for samples")
    press(page, "Silence", "button")
    page.get_by_text("by maria: The app sends 0 for samples").wait_for()

    press(page, "Edit orders.yaml")
    box = page.get_by_role("textbox", name="orders.yaml")
    box.evaluate("(box, at) => box.setSelectionRange(at, at)", shop.rules.read_text().index("> 0") + 1)
    box.press("=")
    page.get_by_role("button", name="Save", exact=True).click()
    service.wait_for(lambda: len(service.logged("using rules")) == 2, "the fix to be in use")

    page.goto(alert["link"])
    press(page, "In quarantine")
    press(page, "Redrive these…", "button")
    page.get_by_role("row", name="written 20").wait_for()
    assert len(shop.outputs()) == 180
    press(page, "Redrive 20 records", "button")
    page.get_by_role("heading", name="Redrive done").wait_for()
    assert service.metric("rulestream_redriven_records_total", outcome="written") == 20

    loader.wait_for(lambda: not rows(site.mart, "SELECT 1 FROM current_violations"), "the redriven records")
    page.goto(alert["link"])
    page.get_by_label("Key").fill("order-10")
    press(page, "Filter", "button")
    assert "order-10 is now PASS" in page.inner_text("main")
    press(page, "End the silence", "button")
    alerter.wait_for(lambda: hook.alerts[1:], "the end of the silence")
    assert [(each["event"], each["count"]) for each in hook.alerts] == [("first", 1), ("silence_ended", 19)]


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
    in_use = f"uses version {load_ruleset(shop.rules).version}, which is the saved one"
    page.locator("#running").get_by_text(in_use).wait_for()
    press(page, "History")
    assert "by maria" in page.inner_text("main")
    press(page, "Roll back to this", "button")
    assert status_after_reload(2) == "PASS"
    assert shop.rules.read_text() == saved


def open_editor(page, site):
    log_in(page, site.serve(), "editor", "/edit/rules/orders.yaml")
    page.wait_for_selector(".code.drawn")
    return page.get_by_role("textbox", name="orders.yaml"), site.rules.read_text()


def wait_for_state(page, text):
    page.locator("#state p").filter(has_text=re.compile(f"^{text}")).wait_for()


def test_typing_goes_on_through_a_save_and_only_the_save_key_saves(site, page):
    box, saved = open_editor(page, site)
    box.press("Control+End")
    page.keyboard.type("# one")
    with page.expect_response(lambda answer: "action=lint" in (answer.request.post_data or "")):
        for key in ("Tab", "Enter", "Escape", "Tab", "Enter"):
            page.keyboard.press(key)
    assert (box.input_value(), site.rules.read_text()) == (f"{saved}# one  \n", saved)

    held = []
    page.route("**/edit/**", lambda route: held.append(route) if not held else route.continue_())
    with page.expect_request(lambda request: "action=save" in (request.post_data or "")):
        box.press("Control+s")
    page.keyboard.type("# two")
    page.keyboard.press("Control+s")
    held[0].continue_()
    wait_for_state(page, "Saved")
    page.keyboard.type("!")
    assert (box.input_value(), site.rules.read_text()) == (f"{saved}# one  \n# two!", f"{saved}# one  \n# two")
    assert page.locator(".code pre div").all_text_contents() == box.input_value().split("\n")


def test_not_saved_stays_in_view_until_a_conflict_is_merged_and_saved(site, page):
    page.set_viewport_size({"width": 960, "height": 500})
    box, saved = open_editor(page, site)
    box.fill(mine := f"{saved}# mine\n")
    box.press("Control+s")
    wait_for_state(page, "Saved")
    site.rules.write_text(f"# theirs\n{mine}")
    page.keyboard.type("# more")
    page.keyboard.press("Control+s")
    wait_for_state(page, "Not saved")
    page.keyboard.type("!")
    page.get_by_role("link", name="Resolve the conflict").click()
    assert "Not saved" in page.inner_text("#state")
    assert 0 <= page.locator("#state").bounding_box()["y"] < 400
    page.get_by_role("button", name="Merge their changes").click()
    page.wait_for_selector("#conflict", state="hidden")
    assert "Not saved" in page.inner_text("#state")
    page.keyboard.press("Control+s")
    wait_for_state(page, "Saved")
    assert site.rules.read_text() == f"# theirs\n{mine}# more!\n"


def test_a_draft_outlasts_the_session(site, page):
    box, saved = open_editor(page, site)
    box.fill(draft := f"{saved}# mine\n")
    page.context.clear_cookies()
    box.press("Control+s")
    wait_for_state(page, "Not saved. Your session has ended")
    other = page.context.new_page()
    other.goto(page.url)
    other.fill("[name=name]", "maria")
    other.fill("[name=password]", PASSWORD)
    press(other, "Log in", "button")
    wait_for_state(other, "Not saved")
    assert other.input_value(".code textarea") == draft
    other.on("dialog", lambda dialog: dialog.accept())
    other.get_by_role("button", name="Discard changes").click()
    wait_for_state(other, "No unsaved changes")
    assert (other.input_value(".code textarea"), site.rules.read_text()) == (saved, saved)

    box.press("Control+s")
    wait_for_state(page, "Saved")
    assert (site.rules.read_text(), page.evaluate("localStorage.length")) == (draft, 0)


def test_an_explanation_follows_the_rules(site, page):
    box, saved = open_editor(page, site)
    page.get_by_label("Or paste records").fill('{"qty": 3}')
    page.get_by_role("button", name="Explain a record").click()
    page.wait_for_selector("#outcome .verdict .pass")
    box.fill(saved.replace("qty > 0", "qty > 5"))
    assert page.locator("#outcome .verdict .pass").count() == 0
    page.get_by_text("3 is too few").wait_for()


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
    for path in ("/", "/violations", "/findings", "/checks", "/checks/runs/1", "/profiles/feed", "/users", "/monitors"):
        page.goto(site.url + path)
        assert page.locator("html, aside nav, .card").evaluate_all(overflowing) == [], path
