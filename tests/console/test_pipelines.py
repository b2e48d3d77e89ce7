"""The pages that read Kafka: pipelines, waiting records, redrives and silences."""

import threading

import pytest

from rulestream.console.status import StatusCache
from rulestream.errors import OutageError
from rulestream.pipeline.redrive import client as redrive_client
from tests.console.site import field, links, words
from tests.support.cluster import Record
from tests.support.shop import RULES
from tests.support.waiting import free_port, wait_until

EMAIL = "jo@example.com"
SENSITIVE = RULES + "      - {name: email, field: email, test: is_email(email)}\nsensitive: [email]\n"


@pytest.fixture
def shop(site, shop):
    shop.rules.write_text(SENSITIVE)
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    return shop


def dry_run(client, **selection):
    address = client.submit("/pipelines/orders/redrives", **selection).headers["location"]
    return address, words(client.settled(address))


def test_a_pipeline_shows_its_state_lag_version_and_a_rejected_reload(site, shop, start):
    shop.publish([{"qty": 1}] * 3)
    client = site.use(shop).serve().client("viewer")

    def wait_for(text):
        return wait_until(lambda: text in (shown := words(client.settled("/pipelines"))) and shown, text)

    assert "Lag, in offsets 3" in wait_for("orders stopped")
    start("run", shop.file)
    version = shop.outputs(3)[0].header("rulestream.version")
    assert f"orders {version}" in wait_for("orders running")
    shop.rules.write_text(SENSITIVE.replace("qty > 0", "abss(qty) > 0"))
    shown = wait_for("A reload was rejected")
    assert (f"orders {version}" in shown, "did you mean abs(" in shown) == (True, True)


def test_waiting_records_are_masked_explained_and_redriven_while_the_pipeline_is_stopped(site, shop, monkeypatch):
    rows = [{"qty": 0, "email": EMAIL}, {"qty": -1}, f'{{"email": "{EMAIL}"'.encode(), {"qty": 1, "email": EMAIL}]
    shop.publish([Record(row, key) for row, key in zip(rows, [EMAIL, "<b>", "broken", "fine"], strict=True)])
    shop.run()
    editor, viewer = site.use(shop).serve().client("editor"), site.client("viewer")

    listed = viewer.settled("/pipelines/orders")
    assert ("3 records waiting" in words(listed), "quarantined 2 quantity" in words(listed)) == (True, True)
    assert ("<b>" in words(listed), '<button class="primary"' in listed.text) == (True, False)
    by_reason = [words(viewer.settled(link)) for link in links(listed) if link.startswith("/pipelines/orders?")]
    assert ["2 records waiting" in by_reason[0], "1 record waiting" in by_reason[1]] == [True, True]
    pages = [editor.settled(f"/records/orders/{shop.raw}/0/{offset}") for offset in range(5)]
    held, _, dead, passed, _ = map(words, pages)
    assert [page.status_code for page in pages] == [200, 200, 200, 200, 404]
    assert ("qty → 0" in held, '"email": "***"' in held, "It would be dead-lettered" in dead) == (True,) * 3
    assert "Written to the output PASS" in passed
    assert not any(EMAIL in page.text for page in (listed, *pages))
    assert "qty" not in words(viewer.settled(f"/records/orders/{shop.raw}/0/3"))

    assert "A redrive would change nothing" in dry_run(editor)[1]
    shop.rules.write_text(SENSITIVE.replace("qty > 0", "qty > -5"))
    outdated, _ = dry_run(editor)
    shop.rules.write_text(SENSITIVE.replace("qty > 0", "qty >= 0"))
    assert "rules have changed since this dry run" in words(editor.submit(f"{outdated}/start"))

    with monkeypatch.context() as patch:
        patch.setattr(redrive_client._StandIn, "step", lambda _: False)
        cancelled, _ = dry_run(editor, source=f"{shop.raw}/0/0")
        editor.submit(f"{cancelled}/start")
        editor.submit(f"{cancelled}/cancel")
        assert "Redrive cancelled" in words(editor.settled(cancelled))

    address, shown = dry_run(editor, rule="quantity")
    assert ("written 1" in shown, "still failing 1" in shown, len(shop.outputs())) == (True, True, 1)
    assert [editor.submit(f"{address}/start").status_code for _ in range(2)] == [303, 303]
    assert "Redrive done" in words(editor.settled(address))
    assert [record.json["qty"] for record in shop.outputs()] == [1, 0]
    shown = words(viewer.settled("/pipelines/orders"))
    assert ("2 records waiting" in shown, "done editor Of 2 records" in shown, "cancelled editor" in shown) == (
        True,
    ) * 3


def test_what_is_protected_stays_hidden_although_the_input_has_it(site, shop):
    rules = "      - {name: keyed, test: _key == email, message: '{_key}'}\n"
    shop.rules.write_text(f"{RULES}{rules}protect: {{email: remove, _key: {{last: 0}}}}\n")
    shop.publish([Record({"qty": qty, "email": EMAIL}, EMAIL) for qty in (0, 1)])
    shop.run()
    editor = site.use(shop).serve().client("editor")
    pages = [editor.settled(f"/records/orders/{shop.raw}/0/{offset}") for offset in (0, 1)]
    assert ["_key → ***" in words(page) for page in pages] == [True, True]
    assert not any(EMAIL in page.text for page in (*pages, editor.settled("/pipelines/orders")))


def test_a_record_is_explained_by_the_rule_set_of_its_table(site, shop):
    (shop.folder / "people.yaml").write_text(RULES.replace("orders", "people").replace("qty", "age"))
    shop.pipeline["ruleset"] = {"orders": "orders.yaml", "people": "people.yaml"}
    source = {"connector": "postgresql", "table": "people"}
    shop.publish([{"before": None, "after": {"age": -3}, "source": source, "op": "c"}])
    shown = words(site.use(shop).serve().client("editor").settled(f"/records/orders/{shop.raw}/0/0"))
    assert ("No copy was found" in shown, "FAIL people" in shown, "age → -3" in shown) == (True,) * 3


def test_a_silence_is_added_by_its_user_shown_on_the_rule_s_page_and_ended(site, shop):
    maria, viewer = site.use(shop).serve().client("editor", "maria"), site.client("viewer")
    form = {"pipeline": "orders", "rule": "quantity", "duration": "4h", "reason": "<i>Known</i>", "author": "other"}
    for wrong, message in ({"duration": "4"}, "with its unit"), ({"pipeline": "ordres"}, "did you mean orders?"):
        rejected = maria.submit("/silences", **form | wrong)
        assert (rejected.status_code, message in words(rejected), field(rejected, "reason")) == (
            422,
            True,
            form["reason"],
        )

    assert maria.submit("/silences", **form).headers["location"] == "/rules/orders/quantity"
    page = maria.settled("/rules/orders/quantity")
    assert "by maria: <i>Known</i>" in words(page)
    assert "by maria" not in words(viewer.settled("/rules/orders/email"))
    site.client("editor", "ali").submit("/silences/end", id=field(page, "id"))
    assert "by maria" not in words(viewer.settled("/rules/orders/quantity"))
    assert all(text in words(viewer.settled("/silences")) for text in ("Nothing is silenced", "by ali maria 0"))
    mistyped = maria.submit("/silences", **form | {"rule": "quantty"})
    assert "did you mean quantity?" in words(maria.get(mistyped.headers["location"]))


def test_a_finding_is_silenced_in_settings_without_pipelines(site, shop):
    del site.use(shop).settings["pipelines"]
    editor = site.serve().client("editor")
    assert editor.submit("/silences", rule="phones", reason="Known").status_code == 303
    assert "Active Mutes" in words(editor.settled("/silences"))


def test_no_page_waits_for_a_kafka_that_is_down_and_each_says_so(site, monkeypatch):
    gives_up = threading.Event()

    def hang(_):
        gives_up.wait(60)
        raise OutageError("no broker answers")

    monkeypatch.setattr(StatusCache, "cluster", property(hang))
    site.settings["kafka"] = {"bootstrap.servers": f"127.0.0.1:{free_port()}"}
    client = site.serve().client("editor")
    paths = ["/pipelines", "/pipelines/orders", "/records/orders/raw/0/1", "/silences", "/rules/orders/quantity"]
    redrive = client.submit("/pipelines/orders/redrives").headers["location"]
    for path in paths:
        assert "Kafka has not answered yet" in words(client.get(path, follow_redirects=True)), path
    assert "Looking for the waiting records" in words(client.get(redrive))
    gives_up.set()
    for path in (*paths, redrive):
        assert "no broker answers" in words(client.settled(path)).lower(), path
    rejected = client.submit("/silences", reason="Known")
    assert (rejected.status_code, field(rejected, "reason")) == (503, "Known")
