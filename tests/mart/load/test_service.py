import contextlib
import json
import signal
import threading
from collections import Counter
from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition
from sqlalchemy import text

from rulestream.findings.finding import Finding
from rulestream.kafka.clients import embedded_broker
from rulestream.mart.database import Mart
from rulestream.mart.findings import recent_findings
from rulestream.mart.load.service import load_mart
from rulestream.results.result import Status
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile
from tests.mart.feed import rows
from tests.support.cluster import Cluster, Record
from tests.support.command import rulestream
from tests.support.shop import Shop, orders
from tests.support.waiting import wait_until

QUICK_GROUP = {"session.timeout.ms": 1500, "heartbeat.interval.ms": 200}


def shop_with_mart(kafka, folder, url):
    shop = Shop(kafka, folder)
    shop.settings["mart"] = {"url": url, "attributes": {"status": "status"}}
    return shop


def load(shop, status=0):
    done = rulestream("mart", "load", shop.file, "--until-idle", 0.1)
    assert done.returncode == status, done.stderr
    return done.stderr


def loaded(mart):
    return rows(mart, "SELECT COALESCE(SUM(records), 0) FROM fact_record_count")[0][0]


def assert_equals_topic(mart, outputs):
    results = [(record, record.json["_quality"]) for record in outputs]
    entries = [(record, entry) for record, result in results for entry in result["results"]]
    by_status = rows(mart, "SELECT status, SUM(records) FROM fact_record_count GROUP BY 1")
    assert dict(by_status) == Counter(result["status"] for _, result in results)
    by_rule = rows(
        mart, "SELECT rule, status, SUM(results) FROM fact_rule_count JOIN dim_rule USING (rule_id) GROUP BY 1, 2"
    )
    assert {(rule, status): count for rule, status, count in by_rule} == Counter(
        (e["rule"], e["status"]) for _, e in entries
    )
    stored = rows(
        mart,
        "SELECT topic, source_partition, source_offset, record_key, path "
        "FROM fact_violation JOIN dim_stream USING (stream_id)",
    )
    assert sorted((f"{topic}/{partition}/{offset}", *rest) for topic, partition, offset, *rest in stored) == sorted(
        (record.header("rulestream.source"), record.key.decode(), entry["path"])
        for record, entry in entries
        if entry["status"] == "FAIL"
    )
    in_order = sorted(results, key=lambda pair: pair[0].json["n"])
    latest = {record.key.decode(): result["status"] for record, result in in_order}
    assert dict(rows(mart, "SELECT record_key, status FROM fact_current_status")) == latest
    now = rows(mart, "SELECT invalid, total FROM invalid_now WHERE rule IS NULL AND attribute IS NULL")
    assert now == [(Counter(latest.values())["FAIL"], len(latest))]


def test_outputs_quarantine_and_findings_are_loaded_once(kafka, tmp_path, sqlite):
    shop = shop_with_mart(kafka, tmp_path, "sqlite:///quality.db")
    shop.pipeline["quarantine"] = quarantine = f"{shop.name}.bad"
    shop.settings["mart"]["indicators"] = [{"pipeline": "orders"}]
    shop.publish(orders(500, keys=37), partitions=3)
    shop.run()
    finding = Finding(
        id="1", kind="check", name="n", version="v", status=Status.FAIL, time=datetime.now(UTC), message="m"
    )
    kafka.publish(kafka.create_topic(f"{shop.name}.findings"), [finding.encode(), b"{}", finding.encode()])
    aborted = kafka.producer(transactional_id=shop.name)
    aborted.init_transactions(30)
    aborted.begin_transaction()
    aborted.produce(shop.good, b"{}")
    aborted.flush(30)
    aborted.abort_transaction(30)

    assert "findings/0/1 is skipped" in load(shop)
    load(shop)

    assert_equals_topic(sqlite, shop.outputs() + kafka.read(quarantine))
    with sqlite.reading() as connection:
        assert recent_findings(connection) == [finding]
    assert rows(sqlite, "SELECT value FROM fact_indicator ORDER BY time DESC")[0][0] == pytest.approx(34 / 37)


def test_a_lost_offset_stops_the_loader_and_the_remedy_that_it_names_works(kafka, tmp_path, sqlite):
    shop = shop_with_mart(kafka, tmp_path, "sqlite:///quality.db")
    kafka.publish(kafka.create_topic(shop.good), [Record(None, "k")] * 10)
    with sqlite.writing() as connection:
        connection.execute(text(f"INSERT INTO offsets VALUES ('orders', '{shop.good}', 0, 2, NULL)"))
    [answer] = kafka.admin.delete_records([TopicPartition(shop.good, 0, 6)]).values()
    answer.result(30)

    assert "run `rulestream offsets reset CONFIG`" in load(shop, status=2)
    assert "moved from 2 to 6" in rulestream("offsets", "reset", shop.file).stdout
    load(shop)
    assert loaded(sqlite) == 4


def test_it_loads_from_the_embedded_broker_within_another_program(tmp_path, sqlite):
    with embedded_broker() as address:
        shop = shop_with_mart(Cluster(address), tmp_path, "sqlite:///quality.db")
        shop.settings |= {"guarantee": "at_least_once", "create_topics": False}
        service = Service("mart")
        loader = threading.Thread(target=load_mart, args=(SettingsFile(shop.file), service))
        loader.start()
        try:
            shop.kafka.publish(shop.raw, orders(200))
            shop.run()
            wait_until(lambda: loaded(sqlite) == 200)
        finally:
            service.signals.stop()
            loader.join()
        assert_equals_topic(sqlite, shop.outputs())


@contextlib.contextmanager
def flowing(shop):
    """Orders keep coming for the length of the block."""
    done = threading.Event()

    def publish():
        producer, sent = shop.kafka.producer(), 0
        while not done.wait(0.05):
            for record in orders(sent + 20, sent, keys=333):
                producer.produce(shop.raw, json.dumps(record.value), record.key)
            sent += 20
        producer.flush(60)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def a_batch_half_written(mart, database):
    """Stalls whichever loader has the write lock at one of a batch's last tables."""
    with mart.writing() as connection:
        connection.execute(text("LOCK TABLE key_statuses"))
        waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
        wait_until(lambda: database.execute(waiting), "a loader to write")
        yield


def has_loaded_up_to(mart, number):
    """In every partition."""
    query = "SELECT COUNT(DISTINCT source_partition) FROM records WHERE (content::json ->> 'n')::int > %d"
    return rows(mart, query % number) == [(4,)]


def stores_a_batch(loader):
    before = loader.metric("rulestream_mart_records_total")
    loader.wait_for(lambda: loader.metric("rulestream_mart_records_total") > before, "a batch to be stored")


def test_two_loaders_killed_ten_times_and_one_frozen_and_woken_end_with_the_topics_counts(
    kafka, postgres, start, tmp_path
):
    database = postgres.create_database()
    shop = shop_with_mart(kafka, tmp_path, database.url)
    kafka.create_topic(shop.raw, 4)
    service = start("run", shop.file).wait_until_ready()
    shop.settings["kafka"] |= QUICK_GROUP
    file = shop.file
    older, newer = start("mart", "load", file), start("mart", "load", file)
    with Mart(database.url) as mart:
        with flowing(shop):
            for kill in range(10):
                stores_a_batch(older)
                with a_batch_half_written(mart, database) if kill % 2 else contextlib.nullcontext():
                    older.kill()
                older, newer = newer, start("mart", "load", file)

            stores_a_batch(newer)
            older.process.send_signal(signal.SIGSTOP)
            beyond = len(kafka.read(shop.raw)) + 100
            newer.wait_for(lambda: has_loaded_up_to(mart, beyond), "the frozen loader's partitions to be loaded", 120)
            older.process.send_signal(signal.SIGCONT)
            stores_a_batch(older)

        service.wait_for(lambda: kafka.lag(shop.group, shop.raw) == 0, "the pipeline to catch up")
        outputs = shop.outputs()
        newer.wait_for(lambda: loaded(mart) >= len(outputs), "the mart to catch up")
        assert (older.stop(), newer.stop()) == (0, 0)
        assert len(outputs) == len(kafka.read(shop.raw))
        assert_equals_topic(mart, outputs)


def test_a_loader_waits_out_a_crash_of_the_database(kafka, postgres, start, tmp_path):
    database = postgres.create_database()
    shop = shop_with_mart(kafka, tmp_path, database.url)
    shop.publish(orders(100))
    start("run", shop.file)
    loader = start("mart", "load", shop.file)
    with Mart(database.url) as mart:
        loader.wait_for(lambda: loaded(mart) == 100)
        postgres.stop()
        try:
            shop.publish(orders(200, 100))
            assert database.password not in loader.wait_for_log("orders is waiting: cannot use the mart")["message"]
            assert loader.get("/readyz").status_code == 503
        finally:
            postgres.start()
        loader.wait_for(lambda: loaded(mart) >= 200)
        assert_equals_topic(mart, shop.outputs())
