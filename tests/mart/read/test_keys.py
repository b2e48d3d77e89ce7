from datetime import UTC, datetime, timedelta

from rulestream.mart.database import write_lock
from rulestream.mart.load.keys import store_key_counts
from rulestream.mart.read.counts import key_trend
from rulestream.mart.read.keys import find_key
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.violations import violations
from tests.mart.feed import Feed, change, order

NOW = datetime.now(UTC)


def history(feed, key):
    """The status and offset of each record, newest first."""
    return [(each.status, each.offset) for found in feed.ask(find_key, key) for each in (found.current, *found.earlier)]


def successor(feed, offset):
    later = feed.ask(find_record, "orders", "raw", 0, offset).superseded_by
    return later and (later.status, later.offset)


def test_a_key_has_its_status_and_history_however_old_and_its_earlier_records_are_superseded(feed):
    feed.send(order(qty=0), "old", NOW - timedelta(days=3))
    feed.load(*(feed.output(order(qty=qty), "fixed") for qty in (1, 1, 0, 1, 1, 1)))
    feed.send(order(note="x" * 10), "gone")
    feed.send(None, "gone")
    feed.load(feed.output(order(), "good"), feed.output(order(qty=0)))

    assert history(feed, "fixed") == [("PASS", 6), ("PASS", 4), ("FAIL", 3), ("PASS", 2)]
    assert history(feed, "gone") == [("DELETED", 8), ("WARN", 7)]
    assert [history(feed, key) for key in ("old", "good", "never")] == [[("FAIL", 0)], [("PASS", 9)], []]
    assert [found.current.rules for found in feed.ask(find_key, "old")] == [["quantity"]]
    assert feed.ask(find_key, "old", "another") == []
    assert [successor(feed, offset) for offset in (0, 3, 7, 10)] == [None, ("PASS", 6), ("DELETED", 8), None]
    listed = feed.ask(violations, Selection()).violations
    assert {each.offset: each.is_superseded for each in listed} == {0: False, 3: True, 7: True, 10: False}

    with feed.mart.writing() as connection:
        connection.exec_driver_sql("UPDATE records SET key_id = NULL")
    assert successor(feed, 3) == ("PASS", 6), "a record that an earlier release stored"


def test_a_key_is_found_as_it_is_typed_unless_it_is_masked(sqlite, tmp_path):
    feed, secret = Feed(sqlite, tmp_path), "jo@example.com"
    for key in ("a", "b", "b ", {"id": 7}, b"\xff\x01", "x" * 300):
        feed.send(order(qty=0), key)
    typed = {"a ": 0, "b": 1, "b ": 2, '{ "id": 7 }': 3, "/wE=": 4, "x" * 300: 5, "x" * 200 + "…": 5}
    assert {key: history(feed, key) for key in typed} == {key: [("FAIL", offset)] for key, offset in typed.items()}

    feed.send(order(qty=0, customer={"email": secret}), secret)
    assert history(feed, secret) == history(feed, "***") == []
    feed.send(None, secret)
    assert (history(feed, secret), successor(feed, 6)) == ([], ("DELETED", 7))


def test_a_fix_that_is_loaded_before_the_quarantined_record_and_a_truncate_are_in_the_history(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path, quarantine="bad")
    broken, fixed = (feed.output(change("u", order(qty=qty)), "a") for qty in (0, 1))
    feed.load(fixed, broken)
    assert history(feed, "a") == [("PASS", 1), ("FAIL", 0)]
    feed.send(change("t"))
    assert history(feed, "a") == [("DELETED", None), ("PASS", 1), ("FAIL", 0)]
    assert successor(feed, 0) == ("DELETED", None)


def test_the_counts_of_keys_have_a_history(feed):
    for hours, qty in ((3, 0), (1, 1)):
        feed.load(feed.output(order(qty=qty), "a"), feed.output(order(), "b"))
        with write_lock(feed.mart) as connection:
            store_key_counts(connection, NOW - timedelta(hours=hours))
    for hours, wanted in ((4, [(1, 2), (0, 2)]), (24, [(1, 2), (0, 2)]), (1.5, [(0, 2)])):
        points = feed.ask(key_trend, Selection(since=NOW - timedelta(hours=hours))).points.values()
        assert [(each.failed, each.checked) for each in points if each.checked] == wanted
    assert not any(each.checked for each in feed.ask(key_trend, Selection(pipeline="another")).points.values())
