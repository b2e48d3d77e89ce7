"""Quarantine, and running dead-lettered and quarantined records again."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import TopicPartition

from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.producer import TransactionalProducer
from rulestream.pipeline.redrive import client, job
from rulestream.pipeline.redrive.log import RedriveLog
from rulestream.pipeline.redrive.waiting import WaitingRecords
from rulestream.settings.file import SettingsFile
from tests.support.cluster import Record
from tests.support.shop import RULES
from tests.tools.support import call

DOUBLING = RULES + "      - {name: cents, field: price, set: price * 100}\n"


@pytest.fixture
def held(shop):
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    return lambda: [record.json["n"] for record in shop.kafka.read(shop.pipeline["quarantine"])]


def redrive(shop, status, *options):
    ended_with, report = call("redrive", shop.file, *options)
    assert ended_with == status, report
    return report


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


def test_running_workers_do_the_work_and_what_a_filter_leaves_out_stays_waiting(shop, held, start):
    strict = RULES + "      - {name: price, field: price, test: price > 0}\n"
    shop.rules.write_text(strict)
    shop.publish(
        [
            Record({"n": 0, "qty": 0}, "old", timestamp=1234),
            Record({"n": 1, "qty": 0}, "recent"),
            Record({"n": 2, "qty": 1, "price": 0}, "free"),
            Record({"n": 3, "qty": -1}, "hopeless"),
            Record({"n": 4, "qty": 0}, "deleted"),
            Record(None, "deleted"),
            Record(b"{", "unreadable"),
        ]
    )
    running = start("run", shop.file)
    shop.dead_letters(1)
    shop.rules.write_text(strict.replace("> 0", ">= 0"))
    summary = "1 written, 1 still failing, 1 superseded"
    assert f"orders (dry run): {summary}" in redrive(shop, 1, "--rule", "quantity", "--since", "1h", "--dry-run")
    assert (written(shop), shop.kafka.partitions(f"{shop.name}.redriven")) == ([None], [])
    report = redrive(shop, 1, "--rule", "quantity", "--since", "1h")
    assert f"orders: {summary}" in report
    assert f"{shop.raw}/0/3: still failing" in report
    assert "orders: 2 written, 1 still dead, 1 still failing" in redrive(shop, 1)
    assert written(shop) == [None, 1, 0, 2]
    assert running.metric("rulestream_redriven_records_total", outcome="written") == 3
    assert "did you mean quantity?" in redrive(shop, 2, "--rule", "quantty")
    assert "2h for that long ago" in redrive(shop, 2, "--since", "yesterday")


def test_a_worker_redrives_with_state_and_lookups_and_past_a_rejected_record(shop, held, start):
    customers = shop.kafka.create_topic(f"{shop.name}.customers")
    rules = RULES + (
        "      - {name: once, field: n, unique: true}\n"
        "      - {name: known, when: qty == 0, test: \"lookup('customers', n) == null\"}\n"
        f"lookups:\n  customers: {{topic: {customers}, wait: 10ms}}\n"
    )
    shop.rules.write_text(rules)
    shop.kafka.create_topic(shop.good)
    future = Record({"n": 1, "qty": 0}, "future", timestamp=int(1000 * (time.time() + 7200)))
    shop.publish([Record({"n": 0, "qty": 0}, "a"), future], config={"message.timestamp.after.max.ms": "86400000"})
    running = start("run", shop.file)
    shop.kafka.read(shop.pipeline["quarantine"], 2)
    shop.rules.write_text(rules.replace("qty > 0", "qty >= 0").replace("10ms", "1h"))
    assert "orders: 1 written, 1 still dead" in redrive(shop, 1)
    shop.publish([Record({"n": 2, "qty": 1}, "b")])
    running.wait_for(lambda: 2 in written(shop), "the pipeline to go on")
    assert written(shop) == [0, 2]


def test_two_clients_at_once_write_each_record_once_over_several_jobs(shop, held, monkeypatch):
    monkeypatch.setattr(job, "_MOST_RECORDS", 150)
    monkeypatch.setattr(job, "_MOST_BYTES", 2000)
    monkeypatch.setattr(client, "NOTICE_SECONDS", 0.5)
    shop.publish([Record({"n": n, "qty": 0}, f"key-{n % 300}") for n in range(400)])
    shop.run()
    shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0"))
    settings = SettingsFile(shop.file).settings
    clients = [client.Redrive(Cluster(settings), settings.pipelines[0]) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        states = list(pool.map(client.Redrive.run, clients, [each.plan() for each in clients]))
    assert states[0].counts + states[1].counts == {"written": 300, "superseded": 100}
    assert written(shop) == list(range(100, 400))


def test_a_pipeline_that_starts_during_a_client_s_batch_takes_the_redrive_over(shop, held, start, monkeypatch):
    shop.publish([Record({"n": 0, "qty": 0}, "changed"), Record({"n": 1, "qty": 0}, "unchanged")])
    shop.run()
    shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0"))

    def begin_late(producer):
        monkeypatch.undo()
        shop.publish([Record({"n": 2, "qty": 1}, "changed")])
        start("run", shop.file)
        shop.outputs(1)
        producer.begin()

    monkeypatch.setattr(TransactionalProducer, "begin", begin_late)
    assert "orders: 1 written, 1 superseded" in redrive(shop, 0)
    assert sorted(written(shop)) == [1, 2]


def test_ctrl_c_cancels_the_request_so_that_no_worker_takes_it_up(shop, held, monkeypatch):
    shop.publish([Record({"n": 0, "qty": 0}, "k")])
    shop.run()
    shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0"))
    monkeypatch.setattr(TransactionalProducer, "begin", lambda _: signal.default_int_handler(signal.SIGINT, None))
    redrive(shop, 130)
    with RedriveLog(Cluster(SettingsFile(shop.file).settings)) as log:
        log.catch_up()
        assert ([state.phase for state in log.states("orders")], log.open_parts("orders")) == (["cancelled"], [])
    assert written(shop) == []


def test_the_waiting_records_are_listed_masked_and_found_by_their_source(shop, held):
    shop.rules.write_text(RULES + "sensitive: [email]\n")
    rows = [{"qty": 0, "email": "someone@example.com"}, {"qty": -1}, b"{", {"qty": 1}]
    keys = ["someone@example.com", "order-1", "order-2", "order-3"]
    shop.publish([Record(row, key, timestamp=1000 + n) for n, (row, key) in enumerate(zip(rows, keys, strict=True))])
    shop.run()
    settings = SettingsFile(shop.file).settings
    with WaitingRecords(Cluster(settings), settings.pipelines[0]) as waiting:
        found = waiting.newest()
        assert [(each.source.offset, each.kind, each.rules, each.key) for each in found.records] == [
            (2, "dead_letter", (), "***"),
            (1, "quarantine", ("quantity",), "order-1"),
            (0, "quarantine", ("quantity",), "***"),
        ]
        assert found.reasons == {("quarantine", "quantity"): 2, ("dead_letter", found.records[0].reason): 1}
        assert (found.is_complete, waiting.newest(depth=2).is_complete) == (True, False)
        assert (len(waiting.newest(limit=1).records), waiting.newest(limit=1).total) == (1, 3)
        assert [waiting.find(SourceOffset(shop.raw, 0, n)) for n in (3, 2, 1, 0)] == [None, *found.records]

        shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0"))
        redrive(shop, 1)
        assert [each.source.offset for each in waiting.newest().records] == [2, 1]
        assert waiting.find(SourceOffset(shop.raw, 0, 0)).outcome == "written"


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
