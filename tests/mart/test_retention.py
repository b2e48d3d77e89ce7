from datetime import UTC, datetime, timedelta

from rulestream.mart import retention
from rulestream.mart.findings import store_finding
from rulestream.mart.read.counts import StatusCounts, count_violations, records_in
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.violations import violations
from tests.mart.feed import Feed, order
from tests.mart.support import finding
from tests.support.command import rulestream, write_yaml

NOW = datetime.now(UTC)
DAY = timedelta(days=1)


def test_old_history_goes_and_what_is_still_open_or_unsent_stays(feed, monkeypatch):
    monkeypatch.setattr(retention, "_STEP_ROWS", 2)
    old = NOW - 9 * DAY
    fixed = [feed.output(order(note="x" * 10), "fixed", old) for _ in range(5)]
    feed.load(
        *fixed,
        feed.output(order(qty=0), "broken", old),
        feed.output(order(), "fixed"),
        feed.output(order(qty=0), "new"),
    )
    with feed.mart.writing() as connection:
        for number, time, is_sent in ((1, old, True), (2, old, False), (3, NOW, True)):
            store_finding(connection, finding(number, time=time), is_sent=is_sent)

    list(retention.expire(feed.mart, 7 * DAY, NOW))

    assert feed.ask(records_in, Selection()) == StatusCounts(passed=1, failed=1)
    assert [each.key for each in feed.ask(violations, Selection()).violations] == ["new"]
    assert feed.ask(count_violations, Selection()).total == 1
    assert [each.key for each in feed.ask(violations, Selection(current=True)).violations] == ["new", "broken"]
    assert (feed.ask(find_record, "orders", "raw", 0, 0), feed.ask(find_record, "orders", "raw", 0, 5).key) == (
        None,
        "broken",
    )
    assert feed.sql("SELECT COUNT(*) FROM outcomes") == [(2,)]
    assert feed.sql("SELECT id FROM findings ORDER BY id") == [("2",), ("3",)]


def test_without_retention_only_the_minutes_go(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path)
    feed.send(order(qty=0))
    assert {table for table, _ in retention.expire(sqlite, None, NOW + 999 * DAY)} == {"record_counts", "rule_counts"}
    assert feed.ask(records_in, Selection()) == StatusCounts(failed=1)


def test_the_command_prunes(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path)
    feed.send(order(qty=0), at=NOW - 9 * DAY)
    assert rulestream("mart", "prune", write_yaml(tmp_path / "s.yaml", {"mart": {"retention": "7d"}})).returncode == 0
    assert feed.ask(records_in, Selection()) == StatusCounts()
