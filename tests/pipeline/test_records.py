"""What becomes of each kind of record."""

import csv
import ctypes
import json
import random

from confluent_kafka import cimpl

from rulestream.kafka.clients import embedded_broker
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.settings.file import SettingsFile
from tests.support import cluster
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.shop import RULES, Shop, numbers_by_key, orders


def test_100_000_json_records_arrive_once_in_order_as_validate_gives_them(shop):
    chance = random.Random(1)
    line = '{{"n":{}, "status":"{}","qty":{},"price":1.10,"note":"é\\u00e9"}}'
    lines = [line.format(n, chance.choice(["A", " a", "c "]), chance.choice([0, 1, 7, "null"])) for n in range(100_000)]
    shop.publish([Record(line, f"key-{n % 997}") for n, line in enumerate(lines)], partitions=4)
    shop.run()
    validated = rulestream("validate", shop.rules, stdin="\n".join(lines)).stdout.encode().splitlines()
    expected = [(each.partition, each.key, validated[each.json["n"]]) for each in shop.kafka.read(shop.raw)]
    assert len(expected) == 100_000
    assert [(each.partition, each.key, each.value) for each in shop.outputs()] == expected
    assert shop.dead_letters() == []


def test_keys_headers_timestamps_partitions_and_tombstones_are_kept(shop):
    headers = [("trace", b"\xff1"), ("empty", None), ("trace", b"2"), ("rulestream.status", b"OLD")]
    shop.publish(
        [
            Record({"qty": 0}, b"\x00\xff", [*headers, ("rulestream.op", b"insert")], 2, 1_600_000_000_123),
            Record(None, b"\x00\xff", None, 2, 1_600_000_000_456),
            Record({"qty": 1}, None, None, 0, 5),
        ],
        partitions=3,
    )
    shop.run()
    keyless, failed, tombstone = shop.outputs()
    assert (keyless.key, keyless.partition, keyless.timestamp) == (None, 0, 5)
    assert (failed.key, failed.partition, failed.timestamp) == (b"\x00\xff", 2, 1_600_000_000_123)
    assert failed.headers == [
        *headers[:3],
        ("rulestream.pipeline", b"orders"),
        ("rulestream.status", b"FAIL"),
        ("rulestream.version", failed.json["_quality"]["version"].encode()),
        ("rulestream.source", f"{shop.raw}/2/0".encode()),
    ]
    assert (tombstone.value, tombstone.key, tombstone.partition) == (None, b"\x00\xff", 2)
    assert (tombstone.timestamp, tombstone.header("rulestream.status")) == (1_600_000_000_456, "SKIP")


def test_an_unreadable_record_is_a_dead_letter_and_the_rest_flow_on(shop):
    bad = [b'{"secret": ', b"", b"[1]", b'{"a":1,"a":2}', b'{"a":NaN}', b"[" * 100_000]
    shop.publish([{"n": 1}, *(Record(value, b"k", [("trace", b"t")], timestamp=9) for value in bad), {"n": 2}])
    log = shop.run()
    assert [record.json["n"] for record in shop.outputs()] == [1, 2]
    letters = shop.dead_letters()
    assert [(each.value, each.key, each.header("trace"), each.timestamp) for each in letters] == [
        (value, b"k", "t", 9) for value in bad
    ]
    assert [each.header("rulestream.source") for each in letters] == [f"{shop.raw}/0/{n}" for n in range(1, 7)]
    assert all(each.header("rulestream.error") and each.header("rulestream.pipeline") == "orders" for each in letters)
    assert f"{shop.raw}/0/1 is a dead letter" in log
    assert "secret" not in log


def publish_with_header(bootstrap, topic, name):
    """Through librdkafka itself, since the Python client takes only text for a header's name."""
    library, size = ctypes.CDLL(cimpl.__file__), ctypes.c_size_t
    library.rd_kafka_new.restype = ctypes.c_void_p
    producer = ctypes.c_void_p(library.rd_kafka_new(0, None, None, size(0)))
    library.rd_kafka_brokers_add(producer, bootstrap.encode())
    topic_tag, value_tag, header_tag, end = 1, 4, 9, 0
    parts = [topic_tag, topic.encode(), value_tag, b"{}", size(2), header_tag, name, b"x", size(1), end]
    assert library.rd_kafka_producev(producer, *parts) == 0
    assert library.rd_kafka_flush(producer, 30_000) == 0
    library.rd_kafka_destroy(producer)


def test_a_header_name_that_is_not_text_costs_only_its_own_record(shop):
    shop.publish(orders(50))
    publish_with_header(shop.kafka.bootstrap, shop.raw, b"\xff")
    shop.publish(orders(59, 50))
    shop.run()
    assert len(shop.outputs()) == 59
    assert ["not UTF-8" in letter.header("rulestream.error") for letter in shop.dead_letters()] == [True]


def test_only_committed_input_is_read_and_the_lag_ends_at_zero_past_the_markers(shop, start):
    shop.publish([])
    running = start("run", shop.file).wait_until_ready()
    producer = shop.kafka.producer(transactional_id=shop.name)
    producer.init_transactions(30)
    for n, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        producer.produce(shop.raw, json.dumps({"n": n}))
        producer.flush(30)
        end(30)
    running.wait_for(lambda: len(shop.outputs()) == 2 and shop.kafka.lag(shop.group, shop.raw) == 0, "no lag")
    assert [record.json["n"] for record in shop.outputs()] == [0, 2]
    running.wait_for(lambda: running.metric("rulestream_lag") == 0, "no lag in the metric")


def test_each_version_of_the_rules_can_be_read_back(shop):
    for rules in (RULES, RULES.replace("qty > 0", "qty > 5, description: Sold by the box")):
        shop.rules.write_text(rules)
        shop.publish(orders(1))
        shop.run()
    old, new = (record.header("rulestream.version") for record in shop.outputs())
    store = RuleSetStore(Cluster(SettingsFile(shop.file).settings))
    assert "Sold by the box" in str(store.get(new))
    assert "quantity" in str(store.get(old))
    assert "Sold by the box" not in str(store.get(old))
    assert not store.get("000000000000").is_known
    store.close()
    assert shop.kafka.topic_config(f"{shop.name}.rulesets")["cleanup.policy"] == "compact"


def test_every_customer_key_has_the_right_form_but_the_spoilt_one(shop, test_data):
    with (test_data / "adventureworks/customers.csv").open(encoding="utf-8", newline="") as file:
        customers = list(csv.DictReader(file))
    rule = "- name: key\n        test: matches(customer_alternate_key, 'AW[0-9]{8}')"
    shop.rules.write_text(f"ruleset: customers\nstages:\n  - name: validate\n    rules:\n      {rule}\n")
    shop.publish([*customers, customers[0] | {"customer_alternate_key": "AW0001100"}])
    shop.run()
    verdicts = [record.json["_quality"]["results"][0]["status"] for record in shop.outputs()]
    assert verdicts == ["PASS"] * 18_484 + ["FAIL"]


def test_it_runs_on_the_embedded_broker(tmp_path):
    with embedded_broker() as address:
        shop = Shop(cluster.Cluster(address), tmp_path)
        shop.settings |= {"guarantee": "at_least_once", "create_topics": False}
        shop.kafka.publish(shop.raw, [*orders(500), b"{"])
        shop.run()
        assert shop.kafka.lag(shop.group, shop.raw) == 0
        assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(500))
        assert len(shop.dead_letters()) == 1


def test_the_log_names_the_engine_and_a_metric_counts_declined_records(native, shop, start):
    shop.publish([*orders(50), b"{", *orders(100, 50)])
    running = start("run", shop.file)
    running.wait_for_log("using the native engine")
    running.wait_for(lambda: running.metric("rulestream_declined_records_total", reason="malformed") == 1)
    assert (len(shop.outputs(100)), len(shop.dead_letters(1))) == (100, 1)
