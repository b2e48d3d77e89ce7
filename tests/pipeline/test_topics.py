"""Which topics are read, made and written."""

import subprocess
import time
from collections import Counter

import pytest
from confluent_kafka import TopicPartition

from rulestream.kafka.cluster import Cluster, TopicSpec, output_spec
from tests.pipeline.test_faults import run_here
from tests.support.cluster import Record
from tests.support.command import COMMAND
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


def test_created_topics_are_as_durable_and_as_accepting_as_the_input(shop):
    config = {"cleanup.policy": "compact", "min.compaction.lag.ms": "60000", "flush.messages": "5000"}
    config |= {"message.timestamp.after.max.ms": "86400000", "message.timestamp.before.max.ms": "86400000"}
    shop.publish([Record({}, "k", timestamp=int(time.time() + 7200) * 1000)], config=config)
    shop.run()
    assert len(shop.outputs()) == 1
    assert (config | {"message.timestamp.before.max.ms": str(2**63 - 1)}).items() <= shop.kafka.topic_config(
        shop.good
    ).items()


def test_a_shared_output_keeps_tiered_storage_with_the_retention_that_relies_on_it():
    usual = {
        "retention.ms": "1000",
        "remote.storage.enable": "false",
        "local.retention.ms": "-2",
        "min.insync.replicas": "2",
    }
    own = {
        "retention.ms": "-1",
        "remote.storage.enable": "true",
        "local.retention.ms": "500",
        "min.insync.replicas": "1",
    }
    inputs = [TopicSpec(1, 3, usual), TopicSpec(4, 2, own, frozenset(own))]
    plan = output_spec(inputs, may_compact=False, accepts_any_timestamp=False)
    assert (plan.partitions, plan.replication) == (4, 3)
    assert (own | {"min.insync.replicas": "2"}).items() <= plan.config.items()
    assert "remote.storage.enable" not in output_spec(inputs[:1], may_compact=True, accepts_any_timestamp=False).config


def test_added_partitions_are_read_and_the_output_grows_with_them(shop, start):
    shop.publish([Record({"n": n}, "k", partition=n) for n in range(2)], partitions=2)
    running = start("run", shop.file)
    shop.outputs(at_least=2)
    shop.kafka.add_partitions(shop.raw, 5)
    shop.publish([Record({"n": n}, "k", partition=n) for n in range(2, 5)])
    running.wait_for(lambda: running.metric("rulestream_records_total") == 5, "the new partitions to be read")
    assert [(record.partition, record.json["n"]) for record in shop.outputs()] == [(n, n) for n in range(5)]


def test_each_topic_of_a_pattern_is_described_once_at_start(shop, monkeypatch):
    shop.pipeline |= {"input": f"^{shop.name}.in", "output": "{topic}.ok", "dead_letter": shop.dead}
    for number in range(8):
        shop.kafka.publish(shop.kafka.create_topic(f"{shop.name}.in.{number}"), orders(1))
    described, describe = Counter(), Cluster.describe
    monkeypatch.setattr(Cluster, "describe", lambda self, topic: described.update([topic]) or describe(self, topic))
    run_here(shop)
    assert len(described) == 17
    # An input is also looked at for each of the two internal topics.
    assert max(described.values()) <= 3


def test_too_low_a_limit_on_open_files_is_reported_at_once_and_a_soft_one_is_raised(shop):
    shop.settings["pipelines"] = [shop.pipeline | {"name": f"p{n}", "output": f"{shop.good}{n}"} for n in range(6)]
    shop.publish(orders(1))

    def run(limit):
        call = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", *COMMAND, "run", shop.file, "--until-idle", "0.1"]
        return subprocess.run(call, capture_output=True, text=True, timeout=120)

    refused = run("-n 64")
    assert refused.returncode == 2
    assert "file descriptors, and the limit is 64; raise it to" in refused.stderr
    assert run("-S -n 64").returncode == 0
    assert len(shop.kafka.read(f"{shop.good}5")) == 1


@pytest.mark.parametrize("grown", ["input", "output"])
def test_an_output_still_mirrors_its_input_after_one_of_them_grew_while_the_pipeline_was_stopped(shop, grown):
    shop.publish([Record({"n": 0}, "k", partition=0)], partitions=2)
    shop.run()
    shop.kafka.add_partitions(shop.raw if grown == "input" else shop.good, 3)
    numbers = shop.kafka.partitions(shop.raw)
    shop.publish([Record({"n": n}, "k", partition=n) for n in numbers])
    shop.run()
    assert [(record.partition, record.json["n"]) for record in shop.outputs()[1:]] == [(n, n) for n in numbers]


def test_an_output_that_inputs_share_does_not_grow(shop):
    other = shop.kafka.create_topic(f"{shop.name}.other")
    shop.pipeline["input"] = [shop.raw, other]
    shop.publish(orders(10), partitions=3)
    shop.run()
    shop.kafka.add_partitions(shop.raw, 4)
    shop.publish(orders(60, 10))
    shop.run()
    assert (len(shop.outputs()), len(shop.kafka.partitions(shop.good))) == (60, 3)
