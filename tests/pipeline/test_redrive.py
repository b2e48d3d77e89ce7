"""Quarantine, and running dead-lettered and quarantined records again."""

import pytest
from confluent_kafka import TopicPartition

from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.shop import RULES, orders

DOUBLING = RULES + "      - {name: cents, field: price, set: price * 100}\n"


@pytest.fixture
def held(shop):
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    return lambda: [record.json["n"] for record in shop.kafka.read(shop.pipeline["quarantine"])]


def redrive(shop, status):
    done = rulestream("redrive", shop.file)
    assert done.returncode == status, done.stderr
    return done.stderr


def written(shop):
    return [record.value and record.json["n"] for record in shop.outputs()]


def test_after_a_fix_the_latest_record_of_each_key_is_written_once(shop, held):
    shop.rules.write_text(DOUBLING)
    shop.pipeline["limits"] = {"record_bytes": 100}
    long = "x" * 100
    shop.publish(
        [
            Record({"n": 0, "qty": 0, "price": 2}, "fixed", [("trace", b"t")], timestamp=1234),
            Record({"n": 1, "qty": 0}, "updated"),
            Record({"n": 2, "qty": 1}, "updated"),
            Record({"n": 3, "qty": 1, "note": long}, "too long"),
            Record({"n": 4, "qty": -1}, "hopeless"),
            Record({"n": 5, "qty": -1, "note": long}, "long and hopeless"),
            Record(b"{", "unreadable"),
            Record({"n": 7, "qty": 0}, "deleted"),
            Record(None, "deleted"),
            Record({"n": 9, "qty": 0}, "twice"),
            Record({"n": 10, "qty": 1, "note": long}, "twice"),
        ]
    )
    shop.run()
    assert (written(shop), held(), len(shop.dead_letters())) == ([2, None], [0, 1, 4, 7, 9], 4)

    shop.rules.write_text(DOUBLING.replace("qty > 0", "qty >= 0"))
    del shop.pipeline["limits"]
    report = redrive(shop, status=1)
    assert "orders: 3 written, 1 quarantined, 1 still dead, 1 still failing, 3 superseded" in report
    assert f"{shop.raw}/0/1: skipped, superseded: its key has a later change, at {shop.raw}/0/2" in report
    fixed = shop.outputs()[2]
    assert (fixed.json["price"], fixed.key, fixed.header("trace"), fixed.timestamp) == (200, b"fixed", "t", 1234)
    assert fixed.header("rulestream.source") == f"{shop.raw}/0/0"

    assert "orders: 1 still dead, 2 still failing" in redrive(shop, status=1)
    assert (written(shop), held(), len(shop.dead_letters())) == ([2, None, 0, 3, 10], [0, 1, 4, 7, 9, 5], 4)


def test_it_refuses_while_the_pipeline_is_running(shop, held, start):
    shop.publish(orders(20))
    running = start("run", shop.file)
    running.wait_for(lambda: running.metric("rulestream_quarantined_records_total") == 2, "two in quarantine")
    assert "pipeline orders is running" in redrive(shop, status=2)
    assert running.stop() == 0
    shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0"))
    assert "orders: 2 written" in redrive(shop, status=0)
    assert "nothing to redrive" in redrive(shop, status=0)
    assert sorted(written(shop)) == list(range(20))


def test_a_pointer_is_followed_and_what_the_input_has_lost_is_reported(shop):
    shop.kafka.create_topic(shop.good, config={"max.message.bytes": "5000"})
    shop.pipeline["limits"] = {"record_bytes": 7000}
    too_long = "x" * 8000
    shop.publish([Record({"n": 0, "note": too_long}, "k"), {"n": 1, "note": too_long}, {"n": 2, "note": "x" * 6000}])
    shop.run()
    assert [letter.header("rulestream.pointer") for letter in shop.dead_letters()] == [None, None, "true"]
    [removal] = shop.kafka.admin.delete_records([TopicPartition(shop.raw, 0, 2)]).values()
    removal.result(30)
    shop.pipeline |= {"output": f"{shop.name}.roomy", "dead_letter": shop.dead, "limits": {}}
    assert f"{shop.raw}/0/0: skipped, gone" in redrive(shop, status=0)
    assert [record.json["n"] for record in shop.kafka.read(f"{shop.name}.roomy")] == [1, 2]


@pytest.mark.parametrize(("has_topic_id", "head"), [(True, ""), (False, ""), (False, "protect: {_key: {last: 0}}\n")])
def test_a_quarantine_that_stamps_its_own_time_is_redriven(shop, held, has_topic_id, head):
    shop.rules.write_text(head + RULES)
    quarantine = shop.kafka.create_topic(
        shop.pipeline["quarantine"], config={"message.timestamp.type": "LogAppendTime"}
    )
    shop.publish([Record({"n": 0, "qty": 0}, "k", timestamp=1234)])
    shop.run()
    if not has_topic_id:
        [record] = shop.kafka.read(quarantine)
        record.headers = [header for header in record.headers if header[0] != "rulestream.source.id"]
        shop.kafka.recreate_topic(quarantine, config={"message.timestamp.type": "LogAppendTime"})
        shop.kafka.publish(quarantine, [record])
    shop.rules.write_text(head + RULES.replace("qty > 0", "qty >= 0"))
    assert "orders: 1 written" in redrive(shop, status=0)
    assert written(shop) == [0]


def test_a_record_of_a_recreated_input_is_not_taken_for_the_one_in_quarantine(shop, held):
    shop.publish([Record({"n": 0, "qty": 0}, "k", timestamp=1234)])
    shop.run()
    shop.kafka.recreate_topic(shop.raw)
    shop.publish([Record({"n": 1, "qty": 1}, "k", timestamp=1234)])
    assert "orders: 1 gone" in redrive(shop, status=0)
    assert written(shop) == []
