"""Exactly once, whatever happens to the process, the group or the broker."""

import itertools
import threading

import pytest
from confluent_kafka import Producer, TopicPartition

from rulestream.errors import OutageError
from rulestream.kafka import cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.producer import TransactionalProducer
from rulestream.pipeline.batch import BatchBuilder
from rulestream.pipeline.metrics import RunMetrics
from rulestream.pipeline.pipeline import Pipeline
from rulestream.pipeline.redrive.log import RedriveLog
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile
from tests.support.cluster import Cluster
from tests.support.shop import Shop, numbers_by_key, orders
from tests.support.waiting import wait_until


def pipeline_of(shop, service):
    settings = SettingsFile(shop.file).settings
    kafka, metrics = cluster.Cluster(settings), RunMetrics(service.metrics)
    redrives = RedriveLog(kafka)
    redrives.poll()
    pipeline = Pipeline(kafka, settings.pipelines[0], metrics, service.signals, redrives)
    pipeline.prepare_topics()
    return pipeline


def run_here(shop):
    service = Service("run")
    service.run({"orders": pipeline_of(shop, service)}, until_idle=0.1)
    return service


def once(monkeypatch, owner, name, before=None, after=None, on_call=3):
    """Slips something in before or after one call of a method."""
    real, calls = getattr(owner, name), []

    def method(*arguments):
        calls.append(arguments)
        is_the_one = len(calls) == on_call
        if is_the_one and before:
            before()
        answer = real(*arguments)
        if is_the_one and after:
            after()
        return answer

    monkeypatch.setattr(owner, name, method)
    return lambda: len(calls) >= on_call


def fail():
    raise OutageError("injected")


@pytest.mark.parametrize(
    ("owner", "step", "when"),
    [
        (BatchBuilder, "add", "before"),
        (TransactionalProducer, "begin", "after"),
        (TransactionalProducer, "send", "after"),
        (TransactionalProducer, "commit_transaction", "before"),
        (TransactionalProducer, "commit_transaction", "after"),
    ],
)
def test_a_failure_at_any_step_loses_and_repeats_nothing_in_any_partition(shop, monkeypatch, owner, step, when):
    shop.publish(orders(200), partitions=6)
    has_happened = once(monkeypatch, owner, step, **{when: fail})
    run_here(shop)
    assert has_happened()
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(200))


def test_a_commit_that_never_returns_is_left_behind_and_done_again(shop, monkeypatch):
    over, calls = threading.Event(), itertools.count(1)

    class Hanging(Producer):
        def send_offsets_to_transaction(self, *arguments):
            return over.wait() if next(calls) == 3 else super().send_offsets_to_transaction(*arguments)

    monkeypatch.setattr("rulestream.kafka.clients.Producer", Hanging)
    shop.publish(orders(200), partitions=6)
    service = run_here(shop)
    over.set()
    assert service.metrics.get_sample_value("rulestream_aborted_batches_total", {"pipeline": "orders"}) >= 1
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(200))


def test_at_least_once_the_same_failure_repeats_records_and_loses_none(shop, monkeypatch):
    shop.settings["guarantee"] = "at_least_once"
    shop.publish(orders(200), partitions=6)
    once(monkeypatch, TransactionalProducer, "send", after=fail)
    run_here(shop)
    numbers = [record.json["n"] for record in shop.outputs()]
    assert len(numbers) > 200
    assert set(numbers) == set(range(200))


def test_a_member_that_stalls_in_mid_batch_cannot_commit_what_another_has_done(shop, start, monkeypatch):
    shop.settings["kafka"] |= {"session.timeout.ms": 2000, "max.poll.interval.ms": 2000}
    shop.publish(orders(300), partitions=2)

    def stall():
        other = start("run", shop.file)
        shop.outputs(at_least=300)
        assert other.stop() == 0

    has_happened = once(monkeypatch, TransactionalProducer, "begin", before=stall)
    service = run_here(shop)
    assert has_happened()
    assert service.metrics.get_sample_value("rulestream_aborted_batches_total", {"pipeline": "orders"}) >= 1
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(300))


def test_a_transaction_that_times_out_is_done_again_by_a_new_producer(shop, monkeypatch):
    shop.settings["kafka"]["transaction.timeout.ms"] = 1000
    shop.publish(orders(100))
    reader = shop.kafka.consumer(isolation_level="read_uncommitted")

    def end():
        return reader.get_watermark_offsets(TopicPartition(shop.good, 0), 30)[1]

    def outlast_it():
        before_the_marker = end()
        wait_until(lambda: end() > before_the_marker, "the broker to abort the transaction")

    has_happened = once(monkeypatch, TransactionalProducer, "send", after=outlast_it, on_call=2)
    service = run_here(shop)
    assert has_happened()
    assert service.metrics.get_sample_value("rulestream_aborted_batches_total", {"pipeline": "orders"}) >= 1
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(100))


def test_slow_rules_get_small_batches(shop, monkeypatch):
    clock, sizes, add = [0.0], [], BatchBuilder.add

    def slow(self, batch, run, route):
        sizes.append(len(run.messages))
        clock[0] += 0.02 * len(run.messages)
        add(self, batch, run, route)

    monkeypatch.setattr(BatchBuilder, "add", slow)
    monkeypatch.setattr("rulestream.pipeline.pipeline.monotonic", lambda: clock[0])
    shop.publish(orders(60))
    run_here(shop)
    assert sum(sizes) == 60
    assert max(sizes[1:]) <= 5


def test_a_member_that_waits_longer_than_the_poll_interval_keeps_its_partitions(shop):
    shop.settings["kafka"] |= {"session.timeout.ms": 2000, "max.poll.interval.ms": 2000}
    shop.publish(orders(100))
    settings, service = SettingsFile(shop.file).settings, Service("run")
    topics, lost, offsets = settings.topics(settings.pipelines[0]), [], []
    consumer = GroupConsumer(cluster.Cluster(settings), shop.group, topics, service.signals)
    consumer.on_revoke = lost.extend

    def has_taken(count):
        offsets.extend(message.offset() for run in consumer.poll(10, 0.05) for message in run.messages)
        return len(offsets) >= count

    wait_until(lambda: has_taken(10))
    consumer.wait(3)
    wait_until(lambda: has_taken(100))
    assert (offsets, lost) == (list(range(100)), [])
    consumer.close()


@pytest.mark.parametrize("group", [{}, {"group.protocol": "consumer"}, {"partition.assignment.strategy": "range"}])
def test_instances_come_and_go_under_load_and_sigterm_exits_0(shop, start, group):
    shop.settings["kafka"] |= group
    shop.publish([], partitions=6)
    published = []

    def publish_more():
        more = orders(len(published) + 300, len(published))
        shop.publish(more)
        published.extend(more)

    def is_working(instance):
        publish_more()
        return instance.metric("rulestream_records_total")

    first, file = start("run", shop.file), shop.folder / "settings.yaml"
    first.wait_for(lambda: is_working(first), "records")
    second = start("run", file)
    second.wait_for(lambda: is_working(second), "records")
    publish_more()
    assert first.stop() == 0
    publish_more()
    assert numbers_by_key(shop.outputs(at_least=len(published))) == numbers_by_key(published)
    assert second.stop() == 0
    assert shop.kafka.lag(shop.group, shop.raw) == 0


def test_while_the_broker_is_down_the_service_waits_and_says_so(own_broker, start, tmp_path):
    shop = Shop(Cluster(own_broker.bootstrap), tmp_path)
    shop.settings["kafka"] |= {"session.timeout.ms": 3000, "transaction.timeout.ms": 3000}
    running = start("run", shop.file)
    assert own_broker.bootstrap in running.wait_for_log("start-up is waiting")["message"]
    assert (running.get("/readyz").status_code, running.get("/healthz").status_code) == (503, 200)
    own_broker.start()
    running.wait_until_ready()
    shop.publish(orders(20_000))
    own_broker.stop()
    running.wait_for_log("orders is waiting")
    assert (running.get("/readyz").status_code, running.get("/healthz").status_code) == (503, 200)
    own_broker.start()
    shop.publish(orders(21_000, 20_000))
    assert numbers_by_key(shop.outputs(at_least=21_000)) == numbers_by_key(orders(21_000))
    assert shop.dead_letters() == []
    running.wait_until_ready()
    assert len(running.logged("Connection refused")) < 20
    own_broker.kill()
    assert running.stop() == 0
