from dataclasses import astuple

from rulestream.mart.read.records import find_record, rule_history
from tests.mart.feed import RULES, Feed, order


def test_a_record_shows_each_result_what_changed_and_the_rule_as_it_was_defined(feed):
    first = feed.version
    feed.send(order(channel="WEB", qty=-1, customer={"email": "nobody"}), "a")
    for rules in (RULES.replace("< 10", "< 11"), RULES.replace("qty > 0", "qty > 5")):
        feed.use(rules)
        feed.send(order(qty=6), "b")

    record = feed.ask(find_record, "orders", "raw", 0, 0)
    assert (record.key, record.status, record.ruleset.version) == ("a", "FAIL", first)
    assert [(each.rule, each.status, each.was, each.value, each.message) for each in record.results] == [
        ("channel-case", "PASS", '"WEB"', '"web"', None),
        ("quantity", "FAIL", None, "-1", "-1 is too few"),
        ("note", "PASS", None, '"fine"', None),
        ("price", "PASS", None, "1", None),
        ("email", "FAIL", None, '"***"', "*** is no address"),
    ]
    assert record.results[1].definition.items() >= {"test": "qty > 0", "stage": "validate"}.items()
    forms = [(version.version, form["test"]) for version, form in feed.ask(rule_history, "orders", "quantity")]
    assert forms == [(feed.version, "qty > 5"), (first, "qty > 0")]
    assert [feed.ask(find_record, "orders", "raw", 0, offset) for offset in (1, -1, 2**70)] == [None] * 3


def test_what_a_rule_saw_is_what_remains_once_later_fixes_and_tables_are_undone(sqlite, tmp_path):
    rules = """{ruleset: orders, sensitive: [pin], stages: [{name: s, rules: [
        {name: given, field: qty, test: qty != null},
        {name: default, field: qty, test: qty != null, fix: 0},
        {name: idle, field: qty, when: "false", test: qty > 0, fix: 1},
        {name: light, each: "items[*]", field: kg, test: kg < 2},
        {name: whole, field: items, test: len(items) > 5},
        {name: post, each: "items[*]", table: {rows: [{if: {kg: "> 2"}, then: {kg: 2, fee: 9.90}}]}},
        {name: cap, each: "items[*]", field: kg, set: kg - 1},
        {name: coded, field: code, test: code != null},
        {name: code, field: code, set: "'A'"},
        {name: reset, table: {rows: [{if: {qty: 0}, then: {pin: 1}}]}}]}]}"""
    feed = Feed(sqlite, tmp_path, rules)
    feed.send({"items": [{"kg": 5}], "pin": 1234})
    results = {each.rule: each for each in feed.ask(find_record, "orders", "raw", 0, 0).results}
    assert {name: (each.seen, each.written) for name, each in results.items() if each.row is None} == {
        "given": ("null", None),
        "default": (None, "0"),
        "idle": ("0", None),
        "light": ("5", None),
        "whole": ('[{"kg":5,"fee":9.90}]', None),
        "cap": ("2", "1"),
        "coded": ('"A"', None),
        "code": ('"A"', None),
    }
    assert {name for name, each in results.items() if each.may_be_missing} == {"whole", "coded"}
    assert [astuple(write) for name in ("post", "reset") for write in results[name].table_writes] == [
        ("$.items[0].kg", "5", "2"),
        ("$.items[0].fee", None, "9.90"),
        ("$.pin", "***", "***"),
    ]
