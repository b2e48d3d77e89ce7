import random
from collections import Counter

import pytest

from rulestream.mart.load.keys import CarriedVerdict
from rulestream.mart.read.counts import StatusCounts, records_in
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from tests.mart.feed import UNAVAILABLE, Feed, change, order


def statuses(feed):
    return dict(feed.sql("SELECT record_key, status FROM fact_current_status"))


def open_violations(feed):
    query = "SELECT record_key, rule, path, source_offset FROM fact_current_violation JOIN dim_rule USING (rule_id)"
    return sorted(feed.sql(query))


def test_a_fix_clears_a_key_and_history_stays(feed):
    feed.load(feed.output(order(qty=0), "a"), feed.output(order(note="far too long"), "b"))
    assert statuses(feed) == {"a": "FAIL", "b": "WARN"}
    feed.send(order(), "a")
    assert statuses(feed) == {"a": "PASS", "b": "WARN"}
    assert open_violations(feed) == [("b", "note", "$.note", 1)]
    assert feed.sql("SELECT record_key FROM fact_violation ORDER BY 1") == [("a",), ("b",)]


@pytest.mark.parametrize("delete", [None, change("d"), order(__deleted="true")], ids=["tombstone", "op", "flattened"])
def test_a_delete_clears_a_key(sqlite, tmp_path, delete):
    feed = Feed(sqlite, tmp_path)
    feed.send(change("c", order(qty=0)), {"id": 1})
    feed.send(delete, {"id": 1})
    assert (statuses(feed), open_violations(feed)) == ({}, [])
    assert feed.ask(records_in, Selection(current=True)) == StatusCounts()


def test_an_unavailable_value_keeps_the_earlier_verdict_until_it_is_seen_again(feed):
    feed.send(change("c", order(qty=0, items=[{"price": 1}, {"price": 0}])), "a")
    for _ in range(2):
        feed.send(change("u", order(items=[UNAVAILABLE])), "a")
        assert statuses(feed) == {"a": "FAIL"}
        assert open_violations(feed) == [("a", "price", "$.items[1].price", 0)]
    results = feed.ask(find_record, "orders", "raw", 0, 0).results
    assert [each.rule for each in results if each.stands] == ["price"]
    feed.send(change("u", order()), "a")
    assert (statuses(feed), open_violations(feed)) == ({"a": "PASS"}, [])


@pytest.mark.parametrize("skipped", ["$.prices.*", "$..eur", "$.prices..*"])
def test_a_skip_under_a_wildcard_covers_the_places_that_it_stands_for(skipped):
    assert CarriedVerdict(1, skipped).covers(CarriedVerdict(1, "$.prices.eur"))
    assert not CarriedVerdict(1, skipped.replace("$", "$.other")).covers(CarriedVerdict(1, "$.prices.eur"))


def test_an_unavailable_attribute_keeps_its_earlier_value(feed):
    feed.send(change("c", order(channel="shop", qty=0)), "a")
    feed.send(change("u", order(channel=UNAVAILABLE, qty=0)), "a")
    assert feed.sql("SELECT value, invalid FROM invalid_now WHERE attribute = 'channel' AND rule IS NULL") == [
        ("shop", 1)
    ]


def test_a_truncate_clears_earlier_keys_of_every_partition_even_if_they_are_loaded_later(feed):
    early, late = (feed.output(change("c", order(qty=0)), key, partition=1) for key in ("early", "late"))
    beside, truncate = feed.output(change("c", order(qty=0)), "beside"), feed.output(change("t"))
    feed.load(early, beside, truncate, feed.output(change("c", order(qty=0)), "new"))
    feed.load(late)
    assert statuses(feed) == {"new": "FAIL"}
    assert feed.ask(records_in, Selection(current=True)) == StatusCounts(failed=1)


def test_a_key_is_the_same_however_it_is_serialized(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path)
    feed.send(order(qty=0), '{ "id": 1 }')
    schema = {"type": "struct", "fields": [{"field": "id", "type": "int32"}]}
    feed.send(order(), {"schema": schema, "payload": {"id": 1}})
    assert statuses(feed) == {'{"id":1}': "PASS"}


def test_the_share_invalid_now_by_rule_and_channel_is_one_query(feed):
    orders = [order(qty=0), order(), order(), order(), order(channel="App", items=[{"price": 0}] * 2)]
    feed.load(*(feed.output(each, str(number)) for number, each in enumerate(orders)))
    found = feed.sql("SELECT rule, value, share FROM invalid_now WHERE attribute = 'channel'")
    assert set(found) == {("quantity", "web", 0.25), ("price", "app", 1), (None, "web", 0.25), (None, "app", 1)}


def test_any_interleaving_of_output_and_quarantine_gives_what_the_input_says(mart, tmp_path):
    feed, dice, truth = Feed(mart, tmp_path, quarantine="bad"), random.Random(8), {}
    topics = [], []
    for _ in range(3000):
        key = f"k{dice.randrange(400)}"
        if dice.random() < 0.1:
            truth.pop(key, None)
            topics[0].append(feed.output(None, key))
            continue
        row = {"qty": dice.choice([0, 1, UNAVAILABLE]), "note": dice.choice(["", "x" * 10, UNAVAILABLE])}
        row["channel"] = dice.choice(["web", "app"])
        truth[key] = truth.get(key, {}) | {name: value for name, value in row.items() if value != UNAVAILABLE}
        output = feed.output(change("u", row), key)
        topics[output.is_quarantined].append(output)
    while any(topics):
        topic, size = dice.choice([each for each in topics if each]), dice.randrange(1, 500)
        feed.load(*topic[:size])
        del topic[:size]

    failing = {key for key, row in truth.items() if row.get("qty") == 0}
    warning = {key for key, row in truth.items() if row.get("note")}
    assert statuses(feed) == {key: "FAIL" if key in failing else "WARN" if key in warning else "PASS" for key in truth}
    assert {row[:2] for row in open_violations(feed)} == {(key, "quantity") for key in failing} | {
        (key, "note") for key in warning
    }
    counted = feed.sql("SELECT value, invalid FROM invalid_now WHERE attribute = 'channel' AND rule = 'quantity'")
    assert dict(counted) == Counter(truth[key]["channel"] for key in failing)
