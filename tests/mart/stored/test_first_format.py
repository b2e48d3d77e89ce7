import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from rulestream.mart.findings import recent_findings
from rulestream.mart.indicators import indicator_history
from rulestream.mart.read.counts import StatusCounts, group_violations, records_in
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from tests.mart.feed import UNAVAILABLE, Feed, change, order
from tests.mart.test_schema import assert_as_declared

NOW = Selection(current=True)


def restore(url):
    address = make_url(url)
    dump = Path(__file__).with_name(f"first.{address.drivername}.sql").read_text(encoding="utf-8")
    if address.drivername == "sqlite":
        with closing(sqlite3.connect(address.database)) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(dump)


def test_a_mart_of_the_first_release_opens_whole_and_loading_goes_on(mart, mart_url, tmp_path):
    restore(mart_url)
    feed = Feed(mart, tmp_path)
    assert_as_declared(mart)
    assert feed.sql("SELECT pipeline, topic, partition, next_offset FROM offsets") == [("orders", "good", 0, 6)]
    assert feed.ask(records_in, Selection()) == StatusCounts(passed=2, warned=1, failed=1, skipped=2)
    assert feed.ask(records_in, NOW) == StatusCounts(passed=1, warned=1, failed=1)
    groups = feed.ask(group_violations, Selection(), "channel").groups
    assert [(each.value, each.total) for each in groups] == [("web", 2), ("app", 1)]
    changed, failed, *_ = feed.ask(find_record, "orders", "raw", 0, 1).results
    assert (changed.was, failed.message, failed.definition["test"]) == ('"WEB"', "0 is too few", "qty > 0")
    assert [each.details for each in feed.ask(recent_findings)] == [{"value": 0.5}] * 2
    assert [each.value for each in feed.ask(indicator_history, "nulls", datetime(2025, 1, 1, tzinfo=UTC))] == [0.9]
    assert feed.sql("SELECT good, total FROM scores") == [(9, 10)]
    assert feed.sql("SELECT id FROM findings WHERE send_after IS NOT NULL") == [("2",)]

    feed.load(feed.output(order(), "a"), feed.output(change("u", order(note=UNAVAILABLE)), {"id": 2}))
    assert feed.ask(records_in, NOW) == StatusCounts(passed=2, warned=1)
