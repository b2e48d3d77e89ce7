import json

import msgspec
import pytest

from tests.alerts.support import CONSOLE, RULES, Harness, finding
from tests.engine.support import envelope

EMAIL = "ada.at.example.com"


def example(record, rules=RULES, key=None, **route):
    return Harness(rules, **route).send(record, key=key).alerts[0].examples[0]


def everything(harness):
    assert harness.alerts
    return msgspec.json.encode(harness.alerts).decode()


def test_an_alert_says_what_to_fix_and_where():
    harness = Harness().send({"qty": 5}).send({"qty": -1.50}, key=b"order-7")
    [alert] = json.loads(everything(harness))
    assert alert["title"] == "FAIL quantity in orders"
    assert alert["description"] == "An order is for at least one piece."
    assert alert["link"] == f"{CONSOLE}/rules/orders/quantity"
    assert alert["examples"] == [
        {
            "status": "FAIL",
            "rule": "quantity",
            "description": "An order is for at least one piece.",
            "message": "-1.5 is too few",
            "path": "$.qty",
            "value": "-1.5",
            "key": "order-7",
            "source": "raw/0/1",
            "ruleset": "orders",
            "version": harness.ruleset.version,
            "time": "2023-11-14T22:13:20Z",
            "link": f"{CONSOLE}/records/orders/raw/0/1",
        }
    ]


def test_a_finding_links_to_its_page():
    [alert] = Harness().find(finding(details={"rows": 3})).alerts
    assert (alert.title, alert.link) == ("FAIL check ledger", f"{CONSOLE}/findings/finding-1")
    assert (alert.examples[0].message, alert.examples[0].details) == ("3 rows differ", '{"rows":3}')


@pytest.mark.parametrize(
    ("item", "value", "fixed"), [({"price": -2}, "-2", "2"), ({"price": None}, "null", "0"), ({}, None, "0")]
)
def test_the_value_is_the_one_that_the_rule_saw(item, value, fixed):
    found = example({"items": [{"price": 1}, item]})
    assert (found.path, found.value, found.fixed) == ("$.items[1].price", value, fixed)
    assert found.description == "Every item has a price."


def test_a_later_rule_s_write_does_not_pass_for_the_value():
    rules = """{ruleset: r, stages: [{name: s, rules: [
        {name: known, field: "['a[0].b']", test: "_value == 'A'"},
        {name: case, field: "['a[0].b']", set: "upper(_value)"}]}]}"""
    found = example({"a[0].b": "x"}, rules)
    assert (found.value, found.fixed) == ('"x"', '"X"')


@pytest.mark.parametrize("wrap", [lambda row: row, lambda row: envelope(row, "u", row)])
@pytest.mark.parametrize("key", [EMAIL, f"user:{EMAIL.upper()}", json.dumps({"customer": {"email": EMAIL}, "id": 4})])
def test_a_sensitive_value_shows_nowhere(key, wrap):
    harness = Harness(digest="none").send(
        wrap({"qty": 0, "customer": {"email": EMAIL, "town": "Ely"}}), key=key.encode()
    )
    assert EMAIL not in everything(harness).lower()
    assert [(each.value, each.message) for each in harness.alerts[0].examples][1] == ("***", "*** is odd")
    assert json.loads(everything(harness))[0]["record"] == {"qty": 0, "customer": {"email": "***", "town": "Ely"}}


def test_values_around_and_within_a_sensitive_one_are_masked():
    rules = """{ruleset: r, sensitive: [card], stages: [{name: s, rules: [
        {name: inner, field: card.number, test: false}]}]}"""
    assert example({"card": {"number": "4111"}}, rules).value == "***"
    rules = rules.replace("[card]", "[card.number]").replace("field: card.number", "field: card")
    assert example({"card": {"number": "4111", "kind": "visa"}}, rules).value == '{"number":"***","kind":"visa"}'


@pytest.mark.parametrize("results", ["all", "none"])
def test_a_key_that_may_be_the_original_of_a_hashed_value_is_masked(results):
    rules = """{ruleset: r, sensitive: [email], stages: [{name: s, rules: [
        {name: hide, field: email, set: "sha256(email)"}, {name: never, test: false}]}]}"""
    assert example({"email": EMAIL}, rules, EMAIL.encode(), options={"results": results}).key == "***"


def test_a_dead_letter_s_key_is_masked_if_any_rule_set_has_secrets():
    assert EMAIL not in everything(Harness(digest="none").show(EMAIL.encode(), EMAIL.encode(), error="not valid JSON"))
    plain = Harness(RULES.replace("sensitive: [customer.email]", "")).show(b"?", b"order-1", error="not valid JSON")
    assert plain.alerts[0].examples[0].key == "order-1"


def test_nothing_is_shown_of_a_version_that_is_not_known():
    harness = Harness(digest="none", tag="stock")
    harness.definitions.clear()
    [alert] = harness.send({"qty": 0, "town": "Ely"}, key=b"order-1").alerts
    assert (alert.examples[0].value, alert.examples[0].key, alert.record) == ("***", "***", None)


def test_a_huge_value_is_cut_and_a_huge_record_left_out():
    harness = Harness(digest="none", status="WARN").send({"note": "x" * 1_000_000})
    assert len(everything(harness)) < 4000
