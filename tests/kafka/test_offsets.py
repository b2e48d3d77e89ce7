"""Topics that are recreated, groups that are deleted, and `rulestream offsets`."""

import json
import signal
import sqlite3
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.shop import numbers_by_key, orders

RECREATED = "was deleted and recreated"


def offsets(shop, *arguments, status=0):
    action, *options = arguments
    done = rulestream("offsets", action, shop.file, *options)
    assert done.returncode == status, done.stderr
    return done


def states(shop, status=0):
    rows = map(json.loads, offsets(shop, "show", "--json", status=status).stdout.splitlines())
    return [(row["partition"], row["offset"], row["lag"], row["state"]) for row in rows]


def without_the_offset_log(shop):
    shop.settings["create_topics"] = False
    for topic in (shop.good, shop.dead, f"{shop.name}.rulesets"):
        shop.kafka.create_topic(topic)


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_an_input_recreated_behind_a_frozen_worker_stops_it_and_reset_resumes_with_nothing_missing(
    shop, start, guarantee
):
    shop.settings["guarantee"] = guarantee
    shop.publish(orders(1000))
    running = start("run", shop.file)
    running.wait_for(lambda: running.metric("rulestream_records_total") == 1000, "the first records")
    running.process.send_signal(signal.SIGSTOP)
    shop.kafka.recreate_topic(shop.raw)
    shop.publish(orders(4000, 1000))
    running.process.send_signal(signal.SIGCONT)
    assert running.wait() == 2
    assert f"topic {shop.raw} {RECREATED}" in running.log
    assert "rulestream offsets reset" in running.log
    assert len(shop.outputs()) == 1000

    assert states(shop, status=1) == [(0, 1000, 3000, "recreated")]
    assert "would move from 1000 to 0" in offsets(shop, "reset", "--dry-run").stdout
    assert RECREATED in shop.run(status=2)
    assert "moved from 1000 to 0" in offsets(shop, "reset").stdout
    shop.run()
    assert "nothing to reset" in offsets(shop, "reset").stderr
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(4000))
    assert states(shop) == [(0, 3000, 0, "ok")]


@pytest.mark.parametrize(("partitions", "records"), [(1, 30), (5, 500), (3, 0)])
def test_an_input_recreated_while_the_pipeline_is_stopped_is_noticed_whatever_its_new_shape(shop, partitions, records):
    shop.publish(orders(100), partitions=3)
    shop.run()
    shop.kafka.recreate_topic(shop.raw, partitions)
    shop.publish(orders(100 + records, 100))
    assert RECREATED in shop.run(status=2)
    offsets(shop, "reset")
    shop.run()
    assert sorted(record.json["n"] for record in shop.outputs()) == list(range(100 + records))
    assert {state for *_, state in states(shop)} == {"ok"}


def test_a_recreated_topic_holds_up_no_other_and_reset_waits_for_the_group_to_stop(shop, start):
    other = shop.kafka.create_topic(f"{shop.name}.other")
    shop.pipeline["input"] = [shop.raw, other]
    shop.publish(orders(5))
    running = start("run", shop.file)
    shop.outputs(at_least=5)
    shop.kafka.recreate_topic(shop.raw)
    shop.publish(orders(25, 5))
    running.wait_for_log(RECREATED)
    shop.kafka.publish(other, orders(30, 25))
    assert [record.json["n"] for record in shop.outputs(at_least=10)] == [*range(5), *range(25, 30)]
    assert RECREATED in running.get("/readyz").json()["troubles"]["orders"]
    running.wait_for(lambda: running.metric("rulestream_lag") == 20, "the unread records to count as lag")
    assert "is running" in offsets(shop, "reset", status=2).stderr
    assert running.stop() == 0
    offsets(shop, "reset")
    shop.run()
    assert sorted(record.json["n"] for record in shop.outputs()) == list(range(30))


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_after_its_group_is_deleted_a_pipeline_resumes_where_it_was(shop, guarantee):
    shop.settings["guarantee"] = guarantee
    shop.publish(orders(200), partitions=3)
    shop.run()
    shop.kafka.delete_group(shop.group)
    shop.publish(orders(300, 200))
    assert "has lost its offsets" in shop.run()
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(300))


def test_without_the_offset_log_a_pipeline_that_has_run_before_stops_and_asks(shop):
    without_the_offset_log(shop)
    shop.publish(orders(10))
    assert f"create the topic {shop.name}.offsets" in shop.run()
    shop.kafka.delete_group(shop.group)
    assert f"holds its output for {shop.raw}/0/9" in shop.run(status=2)
    assert states(shop, status=1) == [(0, None, 10, "lost")]
    assert "--to earliest" in offsets(shop, "reset", status=2).stderr
    offsets(shop, "reset", "--reader", "orders", "--to", "latest")
    shop.publish(orders(12, 10))
    shop.run()
    assert [record.json["n"] for record in shop.outputs()] == list(range(12))


def test_offsets_without_a_topic_id_are_taken_over_and_copied(shop):
    shop.publish(orders(10))
    consumer = shop.kafka.consumer(group_id=shop.group)
    consumer.commit(offsets=[TopicPartition(shop.raw, 0, 7)], asynchronous=False)
    consumer.close()
    shop.run()
    assert [record.json["n"] for record in shop.outputs()] == [7, 8, 9]
    [*_, copy] = shop.kafka.read(f"{shop.name}.offsets")
    assert copy.key.decode() == f"{shop.group}/{shop.raw}/0"
    assert copy.json == {"format": 1, "offset": 10, "topic_id": copy.json["topic_id"]}
    assert len(copy.json["topic_id"]) == 22


def test_reset_moves_only_the_partition_that_is_out_of_range(shop):
    shop.publish([Record({"n": n}, partition=n % 2) for n in range(4)], partitions=2)
    shop.run()
    shop.publish([Record({"n": n}, partition=n % 2) for n in range(4, 12)])
    [removal] = shop.kafka.admin.delete_records([TopicPartition(shop.raw, 0, 5)]).values()
    removal.result(30)
    assert states(shop, status=1) == [(0, 2, 1, "out of range"), (1, 2, 4, "ok")]
    assert offsets(shop, "reset").stdout == f"{shop.group}: {shop.raw}/0 (out of range) moved from 2 to 5\n"
    shop.run()
    assert [record.json["n"] for record in shop.outputs()] == [0, 2, 10, 1, 3, 5, 7, 9, 11]


def test_a_replay_has_to_name_its_reader(shop):
    shop.publish(orders(3))
    shop.run()
    assert "--reader" in offsets(shop, "reset", "--to", "earliest", status=2).stderr
    assert f"did you mean {shop.group}" in offsets(shop, "show", "--reader", shop.group[:-1], status=2).stderr
    assert "no topic nope" in offsets(shop, "show", "--topic", "nope", status=2).stderr
    assert offsets(shop, "show").stdout.splitlines()[1].split() == [shop.group, shop.raw, "0", "3", "0", "3", "0", "ok"]
    offsets(shop, "reset", "--reader", shop.group, "--to", "earliest")
    shop.run()
    assert [record.json["n"] for record in shop.outputs()] == [0, 1, 2, 0, 1, 2]


def test_a_recreated_output_stops_the_mart_and_a_watch_until_one_reset(shop):
    shop.settings["mart"] = {"url": "sqlite:///quality.db"}
    shop.settings["profiles"] = {"watch": [{"name": "good", "topic": shop.good, "learn": 100, "window": 100}]}

    def catch_up(status):
        for service in (("mart", "load"), ("profile", "watch")):
            done = rulestream(*service, shop.file, "--until-idle", 0.5)
            assert (done.returncode, RECREATED in done.stderr) == (status, bool(status)), done.stderr

    shop.publish(orders(100))
    shop.run()
    catch_up(status=0)
    shop.kafka.recreate_topic(shop.good)
    shop.publish(orders(400, 100))
    shop.run()
    catch_up(status=2)
    moved = offsets(shop, "reset").stdout
    assert [line.split(":")[0] for line in moved.splitlines()] == [
        f"{shop.name}.mart.orders",
        f"{shop.name}.profile.good",
    ]
    catch_up(status=0)
    with closing(sqlite3.connect(shop.folder / "quality.db")) as mart:
        assert mart.execute("SELECT sum(records) FROM fact_record_count").fetchone() == (400,)
        assert mart.execute("SELECT sum(records) FROM fact_profile_window").fetchone() == (300,)


def test_to_moves_only_the_topic_whose_offsets_are_lost(shop):
    without_the_offset_log(shop)
    other = shop.kafka.create_topic(f"{shop.name}.other")
    for topic in (f"{other}.ok", f"{shop.raw}.ok"):
        shop.kafka.create_topic(topic)
    shop.pipeline |= {"input": [shop.raw, other], "output": "{topic}.ok", "dead_letter": shop.dead}
    shop.kafka.publish(other, orders(5))
    shop.publish(orders(5))
    shop.run()
    shop.kafka.recreate_topic(shop.raw)
    shop.publish(orders(8, 5))
    assert "has run before" in shop.run(status=2)
    offsets(shop, "reset", "--reader", shop.group, "--to", "earliest")
    shop.run()
    assert [len(shop.kafka.read(f"{topic}.ok")) for topic in (shop.raw, other)] == [8, 5]


def test_without_a_copy_a_quiet_input_of_a_shared_output_is_not_replayed(shop):
    without_the_offset_log(shop)
    busy = shop.kafka.create_topic(f"{shop.name}.busy")
    shop.pipeline["input"] = [shop.raw, busy]
    shop.publish(orders(10))
    shop.run()
    shop.kafka.publish(busy, orders(300))
    shop.run()
    shop.kafka.delete_group(shop.group)
    shop.run(status=2)
    assert [state for *_, state in states(shop, status=1)] == ["lost", "lost"]
    assert len(shop.outputs()) == 310


def test_a_partition_that_the_copy_lacks_is_not_replayed(shop):
    shop.publish([Record({"n": n}, partition=n % 2) for n in range(10)], partitions=2)
    shop.run()
    shop.kafka.delete_group(shop.group)
    shop.kafka.publish(f"{shop.name}.offsets", [Record(None, f"{shop.group}/{shop.raw}/1")])
    shop.run(status=2)
    assert states(shop, status=1) == [(0, 5, 0, "ok"), (1, None, 5, "lost")]
    offsets(shop, "reset", "--reader", "orders", "--to", "earliest")
    assert states(shop) == [(0, 5, 0, "ok"), (1, 0, 5, "ok")]


def test_deleted_topics_are_reported_and_the_rule_sets_published_again(shop, start):
    shop.publish(orders(1))
    running = start("run", shop.file)
    [output] = shop.outputs(at_least=1)
    for topic in (f"{shop.name}.rulesets", shop.raw):
        shop.kafka.delete_topic(topic)
    [definition] = shop.kafka.read(f"{shop.name}.rulesets", at_least=1)
    assert definition.key.decode() == output.header("rulestream.version")
    running.wait_for_log("reads nothing")
    assert f"topic {shop.raw} has been deleted" in running.get("/readyz").json()["troubles"]["orders"]
