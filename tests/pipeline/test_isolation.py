"""One record's problem, or one topic's, is nobody else's."""

import gc
import time

import pytest
from confluent_kafka import KafkaError, Producer

from rulestream.codecs.detection import Deserializer
from rulestream.kafka.producer import Rejections
from tests.pipeline.test_faults import run_here
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.shop import numbers_by_key, orders

HOUR = 3_600_000


def now():
    return int(time.time() * 1000)


def sources(letters):
    return [int(letter.header("rulestream.source").rpartition("/")[2]) for letter in letters]


def with_future_records(numbers, total):
    records = orders(total)
    for number in numbers:
        records[number].timestamp = now() + 2 * HOUR
    return records


LENIENT = {"message.timestamp.after.max.ms": str(24 * HOUR)}


def test_records_that_the_output_rejects_are_dead_letters_and_can_be_redriven(shop):
    rejected = [0, 17, 18, 1500, 2999]
    shop.kafka.create_topic(shop.good)
    records = with_future_records(rejected, 3000)
    for number in rejected:
        records[number].key = f"future-{number}"
    shop.publish(records, config=LENIENT)
    log = shop.run()
    assert [record.json["n"] for record in shop.outputs()] == [n for n in range(3000) if n not in rejected]
    letters = shop.dead_letters()
    assert sources(letters) == rejected
    assert [letter.timestamp for letter in letters] == [records[number].timestamp for number in rejected]
    assert all(f"{shop.raw}/0/{number} is a dead letter: {shop.good} rejected" in log for number in rejected)

    assert "5 still dead" in rulestream("redrive", shop.file).stderr
    shop.kafka.configure(shop.good, LENIENT)
    assert "5 written" in rulestream("redrive", shop.file).stderr
    assert sorted(record.json["n"] for record in shop.outputs()) == list(range(3000))


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_topics_whose_settings_are_not_read_may_reject_a_record_and_its_dead_letter_too(shop, guarantee):
    shop.settings |= {"create_topics": False, "guarantee": guarantee}
    for topic in (shop.good, shop.dead, f"{shop.name}.rulesets"):
        shop.kafka.create_topic(topic, 2, {"cleanup.policy": "compact"})
    future = Record({"n": 2}, "k", partition=0, timestamp=now() + 2 * HOUR)
    shop.publish([Record({"n": 1}, partition=0), future, *orders(40, 3)], partitions=2, config=LENIENT)
    shop.run()
    numbers = [record.json["n"] for record in shop.outputs()]
    assert set(numbers) == set(range(3, 40))
    assert len(numbers) == 37 or guarantee == "at_least_once"
    assert {(each.key, each.json["n"]) for each in shop.dead_letters()} == {(f"{shop.raw}/0/0".encode(), 1), (b"k", 2)}


def test_keyless_records_alone_or_together_take_no_neighbour_with_them(shop):
    shop.settings["create_topics"] = False
    for topic, policy in ((shop.good, "compact"), (shop.dead, "delete"), (f"{shop.name}.rulesets", "compact")):
        shop.kafka.create_topic(topic, config={"cleanup.policy": policy})
    keyless, records = [*range(0, 300, 3), 5000, 11_000], orders(12_000)
    for number in keyless:
        records[number].key = None
    shop.publish(records)
    shop.run()
    assert sources(shop.dead_letters()) == keyless
    assert [record.json["n"] for record in shop.outputs()] == [n for n in range(12_000) if n not in keyless]


def test_rejections_in_several_partitions_and_topics_cause_no_time_out(shop):
    held = shop.pipeline["quarantine"] = f"{shop.name}.held"
    for topic in (shop.good, held):
        shop.kafka.create_topic(topic, 2, {"message.timestamp.before.max.ms": str(HOUR)})
    records, old = orders(300), [10, 20, 21, 33]
    for number in old:
        records[number].timestamp = now() - 3 * HOUR
    shop.publish(records, partitions=2)
    assert "is waiting" not in shop.run()
    assert sorted(letter.json["n"] for letter in shop.dead_letters()) == old
    assert len(shop.outputs()) + len(shop.kafka.read(held)) == 296


def test_producers_that_were_given_up_are_freed(shop):
    def producers():
        gc.collect()
        return sum(type(each) is Producer for each in gc.get_objects())

    shop.kafka.create_topic(shop.good, 2)
    shop.publish(with_future_records(range(0, 9000, 1500), 9000), partitions=2, config=LENIENT)
    shop.settings["kafka"]["queue.buffering.max.messages"] = 100
    before = producers()
    run_here(shop)
    assert len(shop.dead_letters()) == 6
    # The one that the process shares stays.
    assert producers() <= before + 1


def test_an_output_that_rejects_everything_trips_the_breaker_until_its_setting_is_corrected(shop, start):
    shop.kafka.create_topic(shop.good, 3)
    shop.publish(with_future_records(range(2000), 2000), partitions=3, config=LENIENT)
    running = start("run", shop.file)
    assert "rejected the record" in running.wait_for_log("over 500 of the last 1000")["message"]
    shop.kafka.configure(shop.good, LENIENT)
    assert numbers_by_key(shop.outputs(at_least=2000)) == numbers_by_key(orders(2000))
    assert shop.dead_letters() == []
    running.wait_until_ready()
    running.wait_for(lambda: running.metric("rulestream_paused") == 0, "the gauge to fall")


@pytest.mark.parametrize("code", [KafkaError.INVALID_TIMESTAMP, KafkaError.INVALID_RECORD])
@pytest.mark.parametrize("bad", [{3}, {*range(20), 57, 99}, set(range(100))])
def test_where_a_broker_blames_a_whole_batch_only_the_bad_records_are_noted(bad, code):
    def record(n):
        timestamp = now() + (-1) ** n * (HOUR * (n in bad) + 1000 * n)
        return (
            "out",
            b"%d" % n,
            None if n in bad else b"key",
            0,
            None,
            None,
            timestamp,
            [("rulestream.source", b"in/0/%d" % n)],
        )

    def trial(group):
        trials.append(group)
        has_bad = any(int(each[1]) in bad for each in group)
        return dict.fromkeys(range(len(group)), KafkaError(code)) if has_bad else {}

    trials, rejections = [], Rejections()
    rejections.find([record(n) for n in range(100)], trial)
    assert rejections.of(("in", 0)).keys() == bad
    assert len(trials) < 30


@pytest.mark.parametrize("error", [MemoryError(), KeyError("secret"), RecursionError()])
def test_an_unexpected_exception_costs_only_its_record(shop, monkeypatch, caplog, error):
    decode = Deserializer.decode

    def faulty(self, value, *rest):
        if b'"n": 3,' in value:
            raise error
        return decode(self, value, *rest)

    monkeypatch.setattr(Deserializer, "decode", faulty)
    shop.pipeline["engine"] = "python"
    shop.publish(orders(6))
    service = run_here(shop)
    assert [record.json["n"] for record in shop.outputs()] == [0, 1, 2, 4, 5]
    [letter] = shop.dead_letters()
    assert letter.header("rulestream.error").startswith(f"unexpected {type(error).__name__} at engine/engine.py")
    assert service.metrics.get_sample_value("rulestream_dead_letters_total", {"pipeline": "orders"}) == 1
    assert f"{shop.raw}/0/3 is a dead letter" in caplog.text
    assert "secret" not in caplog.text


def test_records_that_turn_slow_end_their_batch_early_and_lose_nothing(shop, monkeypatch):
    monkeypatch.setattr("rulestream.pipeline.pipeline._LONGEST_WORK_SECONDS", -1)
    shop.pipeline["engine"] = "python"  # the native one takes many records at a time
    shop.publish(orders(12), partitions=2)
    service = run_here(shop)
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(12))
    assert service.metrics.get_sample_value("rulestream_batch_seconds_count", {"pipeline": "orders"}) == 12


def test_a_record_that_outlasts_the_poll_interval_is_a_dead_letter_the_second_time(shop, monkeypatch):
    shop.settings["kafka"] |= {"session.timeout.ms": 2000, "max.poll.interval.ms": 2000}
    decode = Deserializer.decode

    def slow(self, value, *rest):
        until = time.thread_time() + 3 * (b'"n": 3,' in value)
        while time.thread_time() < until:
            pass
        return decode(self, value, *rest)

    monkeypatch.setattr(Deserializer, "decode", slow)
    shop.pipeline["engine"] = "python"
    shop.publish(orders(6))
    run_here(shop)
    assert [record.json["n"] for record in shop.outputs()] == [0, 1, 2, 4, 5]
    assert ["max.poll.interval.ms" in letter.header("rulestream.error") for letter in shop.dead_letters()] == [True]


def test_a_topic_of_unreadable_records_trips_the_breaker_for_itself_alone(shop, start):
    shop.pipeline |= {"input": f"^{shop.name}.in", "output": f"{shop.name}.ok.{{topic}}", "breaker": {"window": 10}}
    xml, good = (shop.kafka.create_topic(f"{shop.name}.in.{name}") for name in ("xml", "good"))
    shop.kafka.publish(xml, [b"<xml/>"] * 100)
    running = start("run", shop.file)
    running.wait_for_log(f"topic {xml} is paused")
    shop.kafka.publish(good, orders(50))
    assert len(shop.kafka.read(f"{shop.name}.ok.{good}", at_least=50)) == 50
    assert running.metric("rulestream_paused_topics") == 1
    assert running.stop() == 0
    assert f"topic {xml} is paused" in shop.run(status=2)


def test_a_topic_that_needs_the_registry_waits_for_it_alone(shop, registry, start):
    shop.settings["registry"] = {"url": registry.url}
    other = shop.kafka.create_topic(f"{shop.name}.other")
    shop.pipeline |= {"input": [shop.raw, other], "output": "{topic}.ok"}
    fields = [{"name": "status", "type": "string"}, {"name": "qty", "type": "int"}]
    schema_id = registry.register(f"{other}-value", {"type": "record", "name": "Order", "fields": fields})
    registry.is_down = True
    shop.kafka.publish(other, [b"\0" + schema_id.to_bytes(4) + b"\2a\2"])
    shop.publish(orders(5))
    running = start("run", shop.file)
    running.wait_for_log(f"topic {other} is paused")
    shop.publish(orders(10, 5))
    assert len(shop.kafka.read(f"{shop.raw}.ok", at_least=10)) == 10
    registry.is_down = False
    assert len(shop.kafka.read(f"{other}.ok", at_least=1)) == 1
    running.wait_until_ready()


def test_a_topic_whose_output_cannot_be_named_holds_up_no_other(shop):
    shop.pipeline |= {"input": f"^{shop.name}.in", "output": "{topic}.validated"}
    long, good = (shop.kafka.create_topic(name) for name in (f"{shop.name}.in".ljust(245, "x"), f"{shop.name}.in"))
    for topic in (long, good):
        shop.kafka.publish(topic, orders(3))
    assert "cannot be filled" in shop.run(status=2)
    assert len(shop.kafka.read(f"{good}.validated")) == 3
