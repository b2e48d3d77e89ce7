from datetime import UTC, datetime

import pytest

from rulestream.mart.read.counts import StatusCounts, records_in
from rulestream.mart.read.selection import Selection
from tests.mart.feed import RULES, Feed, order

BY_RULE = "SELECT rule, status, SUM(results) FROM fact_rule_count JOIN dim_rule USING (rule_id) GROUP BY 1, 2"


def test_results_are_counted_by_rule_hour_and_version(feed):
    first, at = feed.version, datetime(2024, 5, 1, 9, 59, tzinfo=UTC)
    feed.send(order(items=[{"price": 0}, {"price": 1}, {"price": 0}, {}]), at=at)
    feed.send(order(), at=at)
    feed.use(RULES.replace("price > 0", "price > 1"))
    feed.send(order(), at=at.replace(hour=10, minute=0))
    found = feed.sql(
        "SELECT hour, version, status, results FROM fact_rule_count JOIN dim_rule USING (rule_id) "
        "JOIN dim_definition USING (definition_id) WHERE rule = 'price' ORDER BY hour, status"
    )
    assert [(str(hour)[11:16], *rest) for hour, *rest in found] == [
        ("09:00", first, "FAIL", 2),
        ("09:00", first, "PASS", 2),
        ("09:00", first, "SKIP", 1),
        ("10:00", feed.version, "FAIL", 1),
    ]


def test_an_alternative_that_was_not_met_is_no_violation(sqlite, tmp_path):
    group = "      - {name: size, until_pass: [{name: small, test: qty < 1}, {name: large, test: qty > 0}]}\n"
    feed = Feed(sqlite, tmp_path, RULES + group)
    feed.send(order())
    assert [row for row in feed.sql(BY_RULE) if row[0].startswith("size")] == [("size", "PASS", 1)]
    assert feed.sql("SELECT * FROM fact_violation") == []


@pytest.mark.parametrize(
    ("written", "setting", "partial"),
    [
        ("all", "all", 0),
        ("violations", "violations", 2),
        ("none", "none", 2),
        ("violations", "all", 2),
        ("all", "none", 0),
    ],
)
def test_counts_say_when_entries_were_left_out(mart, tmp_path, written, setting, partial):
    feed = Feed(mart, tmp_path, results=setting)
    feed.use(RULES, results=written)
    feed.load(feed.output(order(), "a"), feed.output(order(qty=0), "b"))
    assert feed.ask(records_in, Selection()) == StatusCounts(passed=1, failed=1, partial=partial)
    assert feed.ask(records_in, Selection(current=True)) == StatusCounts(passed=1, failed=1)
    flags = {bool(flag) for (flag,) in feed.sql("SELECT is_partial FROM fact_rule_count")}
    assert flags == (set() if written == "none" else {bool(partial)})


def test_a_record_that_fails_every_rule_is_not_taken_for_a_partial_one(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path, "ruleset: r\nstages: [{name: s, rules: [{name: q, test: qty > 0}]}]")
    feed.send(order(qty=0))
    assert feed.ask(records_in, Selection()) == StatusCounts(failed=1)
