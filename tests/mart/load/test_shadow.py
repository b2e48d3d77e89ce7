"""Shadow rules are counted apart."""

from datetime import UTC, datetime, timedelta

import pytest

from rulestream.mart.read.counts import StatusCounts, records_in
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.shadow import ShadowCount, newest_shadow_violations, shadow_rules
from rulestream.mart.retention import expire
from tests.mart.feed import SHADOW_RULES, Feed, order


@pytest.mark.parametrize(("results", "passed"), [("all", 1), ("violations", 0)])
def test_what_they_would_fail_is_counted_and_listed_apart(mart, tmp_path, results, passed):
    feed = Feed(mart, tmp_path, SHADOW_RULES, results=results)
    feed.load(*(feed.output(order(qty=qty, channel="Web"), f"k{qty}") for qty in (1, 50, 0)))

    assert feed.ask(shadow_rules, Selection(pipeline="orders")) == [
        ShadowCount(0, 2, "orders", "orders", "few", passed, 0),
        ShadowCount(2, 0, "orders", "orders", "size", passed, 0),
    ]
    found = feed.ask(newest_shadow_violations, Selection(rule="few"))
    assert [(each.key, each.offset, each.message, each.attributes) for each in found] == [
        ("k0", 2, "not 0", {"channel": "web"}),
        ("k50", 1, "not 50", {"channel": "web"}),
    ]
    assert feed.ask(records_in, Selection(current=True)) == StatusCounts(passed=2, failed=1)
    for view in ("fact_violation", "fact_rule_count"):
        named = feed.sql(f"SELECT rule FROM {view} JOIN dim_rule USING (rule_id) WHERE status IN ('WARN', 'FAIL')")
        assert named == [("quantity",)]
    stored = feed.ask(find_record, "orders", "raw", 0, 2).results
    assert [(each.shadow, each.written) for each in stored if each.rule == "few"] == [(True, None)]

    sizes = "SELECT (SELECT count(*) FROM fact_shadow_violation), (SELECT sum(results) FROM fact_shadow_count)"
    assert feed.sql(sizes) == [(4, 4 + 2 * passed)]
    list(expire(mart, timedelta(days=1), datetime.now(UTC) + timedelta(days=3)))
    assert feed.sql(sizes) == [(0, None)]
