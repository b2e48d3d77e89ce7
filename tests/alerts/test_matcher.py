import pytest

from rulestream.results.result import Status
from tests.alerts.support import Harness, finding
from tests.engine.support import connect, envelope, publish, record, struct

GOOD, WARNED, FAILED, BOTH = {"qty": 1}, {"qty": 1, "note": "?"}, {"qty": 0}, {"qty": 0, "note": "?"}
UNPRICED = {"qty": 1, "items": [{"price": None}, {"price": -2}, {"price": None}]}


def matched(harness):
    return [(alert.rule, alert.status, alert.count) for alert in harness.alerts]


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ({}, [("quantity", "FAIL", 1), ("price/present", "FAIL", 2), ("price/positive", "FAIL", 1)]),
        ({"status": "WARN"}, [("note", "WARN", 1)]),
        ({"status": "PASS"}, [(None, "PASS", 1)]),
        ({"rule": "quantity"}, [("quantity", "FAIL", 1)]),
        ({"rule": "price"}, [("price/present", "FAIL", 2), ("price/positive", "FAIL", 1)]),
        ({"rule": "*/positive"}, [("price/positive", "FAIL", 1)]),
        ({"rule": "quant"}, []),
        ({"tag": "stock"}, [("quantity", "FAIL", 1)]),
        ({"tag": "money", "rule": "*present"}, [("price/present", "FAIL", 2)]),
        ({"when": "len(items) > 2"}, [("price/present", "FAIL", 2), ("price/positive", "FAIL", 1)]),
        ({"kind": "dead_letter"}, []),
        ({"rule": "size/bulk"}, []),
    ],
)
def test_a_route_matches_by_status_rule_tag_and_expression(route, expected):
    assert matched(Harness(**route).send(GOOD, BOTH, UNPRICED)) == expected


def test_a_rule_that_passed_can_start_a_workflow():
    harness = Harness(rule="size/bulk", status="PASS", digest="none").send(GOOD, {"qty": 500})
    assert [alert.examples[0].source for alert in harness.alerts] == ["raw/0/1"]


@pytest.mark.parametrize("route", [{}, {"rule": "soon"}, {"rule": "soon", "status": "PASS"}, {"tag": "new"}])
def test_no_route_matches_a_shadow_rule(route):
    rules = "ruleset: r\nstages: [{mode: shadow, rules: [{name: soon, test: qty > 0, tags: [new]}]}]"
    assert Harness(rules, **route).send(GOOD, FAILED).alerts == []


def test_when_sees_the_message_around_the_record():
    harness = Harness(when="_key == 'vip' and _topic == 'good' and _timestamp < now()", digest="none")
    harness.send(FAILED, key=b"other").send(FAILED, key=b"vip")
    assert [alert.examples[0].source for alert in harness.alerts] == ["raw/0/1"]


def test_a_broken_when_lets_a_violation_through_and_starts_no_workflow(caplog):
    harness = Harness(when="total > 100", status=["PASS", "FAIL"]).send(
        GOOD | {"total": "x1"}, FAILED | {"total": "x2"}
    )
    assert matched(harness) == [("quantity", "FAIL", 1)]
    assert harness.unevaluated == 2
    assert caplog.text.count("cannot evaluate") == 1
    assert "x1" not in caplog.text


def test_a_record_that_the_header_rules_out_is_not_decoded(monkeypatch):
    harness = Harness(when="qty < 5")
    monkeypatch.setattr("rulestream.engine.reader.RecordReader.read", lambda *_: pytest.fail("it was decoded"))
    assert harness.send(GOOD, WARNED).alerts == []


def test_another_pipeline_s_records_in_a_shared_topic_are_ignored():
    assert Harness().show(b"{}", status="FAIL", pipeline="refunds").show(b"{}", pipeline=None).alerts == []


@pytest.mark.parametrize("layout", ["nested", "flat"])
@pytest.mark.parametrize("form", ["json", "connect", "avro", "debezium"])
def test_every_format_and_layout_gives_the_same_alert(form, layout, registry):
    value = {
        "json": lambda: {"qty": -4},
        "connect": lambda: connect(struct({"qty": "int32"}), {"qty": -4}),
        "avro": lambda: publish(registry, record({"qty": "int"}), {"qty": -4}),
        "debezium": lambda: envelope({"qty": -4}),
    }[form]()
    rules = "ruleset: r\nstages: [{name: s, rules: [{name: quantity, field: qty, test: qty > 0}]}]"
    [alert] = Harness(rules, {"layout": layout}, registry, when="qty == -4").send(value).alerts
    assert (alert.rule, alert.examples[0].path, alert.examples[0].value) == ("quantity", "$.qty", "-4")


def test_a_failure_without_listed_results_is_still_reported():
    assert matched(Harness(options={"results": "none"}).send(GOOD, FAILED)) == [(None, "FAIL", 1)]


@pytest.mark.parametrize("route", [{}, {"rule": "quantity"}, {"when": "qty < 5"}])
def test_a_failure_that_cannot_be_decoded_is_still_reported(route):
    [alert] = Harness(**route).send(FAILED, damage=lambda output: output[:-5]).alerts
    assert "cannot be read" in alert.examples[0].error


def test_entries_of_the_wrong_shape_do_not_stop_the_route():
    entries = '[{"rule":1,"status":"FAIL"},{"rule":"a","status":[]},{"rule":"b","status":"FAIL","path":7}]'
    value = f'{{"_quality":{{"status":"FAIL","ruleset":"r","version":"v","results":{entries}}}}}'
    harness = Harness().show(value.encode(), status="FAIL")
    assert matched(harness) == [(None, "FAIL", 1)]
    assert "not in the form that rulestream writes" in harness.alerts[0].examples[0].error


@pytest.mark.parametrize(("route", "count"), [({}, 1), ({"status": "WARN"}, 0), ({"rule": "quantity"}, 0)])
def test_a_dead_letter_counts_as_a_failure_of_no_rule(route, count):
    alerts = Harness(**route).show(b"\xff", topic="good.dead", error="not valid JSON").alerts
    assert [(alert.title, alert.examples[0].error) for alert in alerts] == [
        ("Dead letter in orders", "not valid JSON")
    ] * count


@pytest.mark.parametrize(
    ("route", "names"),
    [
        ({}, ["ledger", "drift"]),
        ({"kind": "profile"}, ["drift"]),
        ({"rule": "led*"}, ["ledger"]),
        ({"status": "WARN"}, ["late"]),
        ({"pipeline": "orders"}, []),
        ({"pipeline": "orders", "kind": ["result", "check"]}, ["ledger"]),
        ({"tag": "stock"}, []),
        ({"quiet": "1m"}, []),
    ],
)
def test_findings_are_matched_by_kind_name_and_status(route, names):
    findings = [finding(1), finding(2, kind="profile", name="drift"), finding(3, name="late", status=Status.WARN)]
    assert [alert.rule for alert in Harness(**route).find(*findings).alerts] == names


def test_a_repeated_finding_is_counted_once():
    assert Harness().find(finding(1), finding(1), finding(2), finding(1)).flush().events == [
        ("first", 1),
        ("digest", 1),
    ]


def test_a_finding_that_cannot_be_read_is_reported():
    [alert] = Harness().show(b'{"format": 2}', topic="shop.findings").alerts
    assert "shop.findings/0/0 cannot be read" in alert.examples[0].message
