from rulestream.mart.read.records import find_record, rule_history
from tests.mart.feed import RULES, order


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
