"""Limits on records and batches, and the circuit breaker."""

import random
import signal

import pytest

from rulestream.kafka.headers import SourceOffset
from rulestream.pipeline.batch import Batch, DeadLetter
from rulestream.pipeline.pipeline import CircuitBreaker, next_batch_size
from rulestream.runtime.service import PausedError
from rulestream.settings.model import BreakerSettings
from tests.support.cluster import Record
from tests.support.shop import numbers_by_key, orders

EACH_ITEM = """\
ruleset: orders
stages:
  - name: validate
    rules:
      - {name: positive, each: "items[*]", field: qty, test: qty > 0}
"""


def noise(size):
    """Text that does not compress."""
    return random.Random(size).randbytes(size // 2).hex()


def test_too_large_an_output_keeps_only_violations_and_then_becomes_a_pointer(shop):
    shop.rules.write_text(EACH_ITEM)
    for topic in (shop.good, shop.dead):
        shop.kafka.create_topic(topic, config={"max.message.bytes": "20000"})
    many_results = {"n": 1, "items": [{"qty": 1}] * 999 + [{"qty": 0}]}
    small = [{"n": n, "note": noise(1000 + n)} for n in range(3, 100)]
    shop.publish([many_results, Record({"n": 2, "note": noise(30_000)}, "big"), noise(30_000), *small])
    shop.run()
    shortened, *rest = shop.outputs()
    assert shortened.json["items"] == many_results["items"]
    assert [entry["path"] for entry in shortened.json["_quality"]["results"]] == ["$.items[999].qty"]
    assert [record.json["n"] for record in rest] == list(range(3, 100))
    too_large, unreadable = shop.dead_letters()
    assert too_large.json == {"format": 1, "topic": shop.raw, "partition": 0, "offset": 1}
    assert (too_large.key, too_large.header("rulestream.pointer")) == (b"big", "true")
    assert "max.message.bytes" in too_large.header("rulestream.error")
    assert unreadable.json["offset"] == 2


def test_a_limit_that_cannot_be_read_is_learnt_from_the_brokers_refusals(shop):
    shop.settings["create_topics"] = False
    for topic in (shop.good, shop.dead, f"{shop.name}.rulesets"):
        shop.kafka.create_topic(topic, config={"max.message.bytes": "300000"})
    shop.publish([{"n": 0}, {"n": 1, "note": noise(600_000)}, {"n": 2}])
    shop.run()
    assert [record.json["n"] for record in shop.outputs()] == [0, 2]
    assert [letter.json["offset"] for letter in shop.dead_letters()] == [1]


def test_a_record_above_the_clients_usual_limit_goes_through_where_the_topic_has_room(shop):
    note = noise(3_000_000)
    shop.publish([{"note": note}], config={"max.message.bytes": "4000000"})
    shop.run()
    assert [record.json["note"] for record in shop.outputs()] == [note]


def test_a_full_local_queue_loses_and_reorders_nothing(shop):
    shop.settings["kafka"]["queue.buffering.max.messages"] = 7
    shop.publish(orders(500), partitions=2)
    assert "waiting" not in shop.run()
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(500))


def batch_of(pattern):
    letters = [DeadLetter(n, SourceOffset("t", 0, n), "bad", False) for n, mark in enumerate(pattern) if mark == "x"]
    return Batch(dead_letters=letters, dropped=len(pattern))


@pytest.mark.parametrize(
    ("share", "batches", "trips"),
    [
        (0.5, ["xx"], False),
        (0.5, ["xxx"], True),
        (0.5, ["x.x.x.x.x"], False),
        (0.5, ["..x.", "x", "x"], True),
        (0.5, ["xx", "..", "xx"], False),
        (0.5, ["xxx......."], True),
        (1, ["xxxxxxxx"], False),
        (0, ["...x"], True),
    ],
)
def test_the_breaker_trips_only_above_its_share_of_the_window(share, batches, trips):
    breaker = CircuitBreaker(BreakerSettings(window=4, share=share))
    *earlier, last = map(batch_of, batches)
    for batch in earlier:
        breaker.check(batch)
        breaker.check(batch)
        breaker.count(batch)
    if trips:
        with pytest.raises(PausedError):
            breaker.check(last)
    else:
        breaker.check(last)


def test_a_flood_of_dead_letters_pauses_its_pipeline_and_no_other(shop, start):
    other = shop.kafka.create_topic()
    shop.settings["pipelines"].append(shop.pipeline | {"name": "other", "input": other, "output": f"{other}.ok"})
    shop.publish([b"<xml/>"] * 900)
    running = start("run", shop.file)
    assert f"{shop.raw}/0/500" in running.wait_for_log("over 500 of the last 1000")["message"]
    shop.kafka.publish(other, orders(5))
    assert len(shop.kafka.read(f"{other}.ok", at_least=5)) == 5
    assert list(running.get("/readyz").json()["troubles"]) == ["orders"]
    assert (running.get("/readyz").status_code, running.get("/healthz").status_code) == (503, 200)
    assert running.metric("rulestream_paused", pipeline="orders") == 1
    set_aside = len(shop.dead_letters())
    assert set_aside <= 500
    shop.publish(orders(10))
    running.wait_for(lambda: running.metric("rulestream_lag", pipeline="orders") == 910 - set_aside, "the lag to grow")


def test_sighup_lets_a_paused_pipeline_try_again(shop, start):
    shop.pipeline["breaker"] = {"window": 10}
    shop.publish([b"bad"] * 4)
    running = start("run", shop.file)
    shop.dead_letters(at_least=4)
    shop.publish([b"bad"] * 4 + orders(3))
    running.wait_for_log("paused")
    running.process.send_signal(signal.SIGHUP)
    assert len(shop.outputs(at_least=3)) == 3
    assert len(shop.dead_letters()) == 8


def test_until_idle_ends_with_the_reason_for_a_pause(shop):
    shop.pipeline["breaker"] = {"window": 4}
    shop.publish([b"bad"] * 5)
    assert "orders: paused, since over 2 of the last 4" in shop.run(status=2)
    assert shop.dead_letters() == []


@pytest.mark.parametrize("records", [160, 155, 80])
def test_a_batch_grows_even_if_reports_took_some_of_its_places(records):
    assert next_batch_size(160, records, 0.005) == 640


@pytest.mark.parametrize("records", [0, 3])
def test_a_trickle_leaves_the_size_alone(records):
    assert next_batch_size(160, records, 0.001) == 160


def test_slow_rules_shrink_a_batch_to_a_tenth_of_a_second():
    assert next_batch_size(5000, 100, 0.5) == 20
    assert next_batch_size(10, 1, 3) == 1


def test_a_batch_has_a_largest_size():
    assert next_batch_size(4000, 4000, 0.01) == 5000
