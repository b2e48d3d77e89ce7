from datetime import UTC, datetime

from rulestream.findings.store import find_finding, recent_findings, store_finding
from rulestream.mart.read.records import find_record, rule_history
from tests.mart.feed import RULES, order
from tests.mart.support import finding


def test_a_record_shows_each_result_what_changed_and_the_rule_as_it_stood(feed):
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


def test_findings_are_listed_newest_first_and_paged(mart):
    made = [finding(number, time=datetime(2024, 5, 1 + number // 2, tzinfo=UTC)) for number in range(5)]
    with mart.writing() as connection:
        assert [store_finding(connection, each) for each in [*made, made[0]]] == [True] * 5 + [False]
        assert recent_findings(connection, limit=2) == [made[4], made[3]]
        assert recent_findings(connection, after="3", kind="check") == made[2::-1]
        assert recent_findings(connection, kind="profile") == []
        assert (find_finding(connection, "1"), find_finding(connection, "x")) == (made[1], None)
