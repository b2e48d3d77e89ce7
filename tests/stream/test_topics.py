"""Which topics are read, made and written."""

from confluent_kafka import TopicPartition

from tests.support.cluster import Record
from tests.support.shop import numbers_by_key, orders


def test_created_topics_are_like_the_input_with_room_for_results(shop):
    config = {"retention.ms": "123456789", "cleanup.policy": "compact,delete", "max.message.bytes": "2000000"}
    shop.publish(orders(1), partitions=5, config=config)
    shop.run()
    for topic, policy in ((shop.good, "compact,delete"), (shop.dead, "delete")):
        made = shop.kafka.topic_config(topic)
        assert len(shop.kafka.partitions(topic)) == 5
        assert (made["retention.ms"], made["cleanup.policy"]) == ("123456789", policy)
        assert int(made["max.message.bytes"]) > 4_000_000


def test_without_create_topics_the_error_says_which_to_create(shop):
    shop.settings["create_topics"] = False
    shop.publish(orders(1), partitions=3)
    log = shop.run(status=2)
    assert f"create these topics: {shop.good} (partitions: 3), {shop.dead} (partitions: 3)" in log
    assert f"{shop.name}.rulesets (partitions: 1, compacted)" in log
    assert shop.kafka.partitions(shop.good) == []


def test_where_partition_counts_differ_a_key_goes_where_java_puts_it(shop):
    # The hashes that Apache Kafka's own tests pin for murmur2.
    hashes = {"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536, "abc": 479470107}
    shop.kafka.create_topic(shop.good, partitions=7)
    shop.publish([Record({}, key, partition=0) for key in hashes], partitions=2)
    shop.run()
    placed = {record.key.decode(): record.partition for record in shop.outputs()}
    assert placed == {key: (number & 0x7FFFFFFF) % 7 for key, number in hashes.items()}


def test_a_pattern_takes_new_topics_and_never_our_own(shop, start):
    shop.pipeline |= {"input": f"^{shop.name}", "output": "{topic}.ok"}
    shop.publish(orders(5))
    running = start("run", shop.file).wait_until_ready()
    later = shop.kafka.create_topic(f"{shop.name}.later", partitions=2)
    shop.kafka.publish(later, orders(7))
    assert len(shop.kafka.read(f"{later}.ok", at_least=7)) == 7
    assert len(shop.kafka.read(f"{shop.raw}.ok", at_least=5)) == 5
    assert running.stop() == 0
    assert running.logged(" reads ")[-1]["message"].endswith(f"reads {later}, {shop.raw}")
    assert len(shop.kafka.partitions(f"{later}.ok")) == 2


def test_one_pipeline_feeds_another_and_both_finish(shop):
    final = f"{shop.name}.final"
    shop.settings["pipelines"].insert(0, shop.pipeline | {"name": "again", "input": shop.good, "output": final})
    shop.publish(orders(3000), partitions=3)
    shop.run()
    records = shop.kafka.read(final)
    assert numbers_by_key(records) == numbers_by_key(orders(3000))
    assert len(shop.kafka.partitions(final)) == 3
    assert records[0].value.count(b"_quality") == 1
    assert [value for name, value in records[0].headers if name == "rulestream.pipeline"] == [b"again"]


def test_an_offset_out_of_range_stops_the_pipeline_and_skips_nothing(shop):
    shop.publish(orders(5))
    shop.run()
    shop.publish(orders(10, 5))
    [removal] = shop.kafka.admin.delete_records([TopicPartition(shop.raw, 0, 8)]).values()
    removal.result(30)
    assert f"{shop.raw}/0 is out of range" in shop.run(status=2)
    assert len(shop.outputs()) == 5


def test_a_keyless_record_for_a_compacted_output_is_a_dead_letter(shop):
    shop.kafka.create_topic(shop.good, config={"cleanup.policy": "compact"})
    shop.publish([{"n": 0}, *orders(2, 1)])
    shop.run()
    assert [record.json["n"] for record in shop.outputs()] == [1]
    assert "has no key" in shop.dead_letters()[0].header("rulestream.error")
