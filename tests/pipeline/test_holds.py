"""Records that wait for a lookup."""

import signal
import time

import pytest

from tests.support.cluster import Record, unique
from tests.support.command import write_yaml

RULES = """\
ruleset: orders
lookups:
  customers: {{topic: {topic}, {options}}}
stages:
  - name: validate
    rules:
      - {{name: known, test: "{test}"}}
"""
DAY = 86_400_000


@pytest.fixture
def customers(shop):
    topic = shop.kafka.create_topic(partitions=2, config={"cleanup.policy": "compact"})
    write_rules(shop, topic, "wait: 1h")
    return topic


def write_rules(shop, topic, options, test="lookup('customers', customer) != null"):
    shop.rules.write_text(RULES.format(topic=topic, options=options, test=test))


def order(customer, partition=0, age=0):
    return Record({"customer": customer}, partition=partition, timestamp=int(time.time() * 1000) - age)


def customer(name):
    return Record({"name": name}, name)


def verdicts(shop, at_least=0):
    return [(each.json["customer"], each.header("rulestream.status")) for each in shop.outputs(at_least)]


def wait_until_held(*running, count=1):
    running[0].wait_for(lambda: sum(each.metric("rulestream_held_partitions") for each in running) == count, "a hold")


def test_a_miss_holds_only_its_partition_until_the_key_arrives(shop, customers, start):
    shop.kafka.publish(customers, [customer("a")])
    shop.publish([order("a"), order("late"), order("a"), order("a", 1), order(None, 1)], partitions=2)
    running = start("run", shop.file, "--until-idle", 0.1).wait_until_ready()
    wait_until_held(running)
    shop.publish([order("a"), order("a", 1)])
    assert [each.partition for each in shop.outputs(at_least=4)] == [0, 1, 1, 1]

    running.wait_for(lambda: running.metric("rulestream_held_seconds_total", lookup="customers") > 1, "a long hold")
    running.wait_for(lambda: running.metric("rulestream_lag") == 3, "the held records to count as lag")
    assert running.get("/readyz").status_code == 200
    assert running.metric("rulestream_paused_topics") == 0

    shop.kafka.publish(customers, [customer("late")])
    assert running.wait() == 0
    assert verdicts(shop)[:4] == [("a", "PASS"), ("late", "PASS"), ("a", "PASS"), ("a", "PASS")]
    assert '"warning"' not in running.log


def test_a_backlog_does_not_wait(shop, customers):
    shop.publish([order(f"nobody {n}", n % 2, age=DAY) for n in range(2000)], partitions=2)
    shop.run()
    assert [status for _, status in verdicts(shop)] == ["FAIL"] * 2000


@pytest.mark.parametrize("age", [0, -DAY], ids=["timestamp", "arrival"])
def test_a_run_of_misses_waits_once(shop, customers, start, age):
    write_rules(shop, customers, "wait: 1s")
    shop.publish([], config={"message.timestamp.after.max.ms": str(2 * DAY)})
    running = start("run", shop.file).wait_until_ready()
    published = time.time()
    shop.publish([order(f"nobody {n}", age=age) for n in range(500)])
    assert [status for _, status in verdicts(shop, at_least=500)] == ["FAIL"] * 500
    assert time.time() > published + 1
    assert running.stop() == 0


def test_an_old_record_waits_for_the_lookup_to_catch_up(shop, customers, start):
    shop.publish([order("nobody", age=DAY)])
    running = start("run", shop.file).wait_until_ready()
    shop.outputs(at_least=1)
    producer = shop.kafka.producer(transactional_id=unique())
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(customers, "{}", "slow")
    producer.flush(60)
    shop.publish([order("slow", age=DAY), order("nobody", age=DAY)])
    wait_until_held(running)
    producer.commit_transaction(60)
    assert verdicts(shop, at_least=3) == [("nobody", "FAIL"), ("slow", "PASS"), ("nobody", "FAIL")]


def test_many_waits_although_it_has_rows(shop, customers, start):
    test = "len(lookup('customers', customer)) == 2"
    write_rules(shop, customers, "key: name, many: true, wait: 1h", test)
    shop.kafka.publish(customers, [Record({"name": "a"}, "1")])
    shop.publish([order("a", age=DAY), order("a")])
    running = start("run", shop.file).wait_until_ready()
    assert verdicts(shop, at_least=1) == [("a", "FAIL")]
    wait_until_held(running)
    shop.kafka.publish(customers, [Record({"name": "a"}, "2")])
    write_rules(shop, customers, "key: name, many: true, wait: 1s", test)
    assert verdicts(shop, at_least=2) == [("a", "FAIL"), ("a", "PASS")]


def test_holds_outlast_a_reload_a_rebalance_and_a_stop(shop, customers, start):
    shop.publish([order(name, partition) for name in ("late", "later") for partition in (0, 1)], partitions=2)
    first = start("run", shop.file).wait_until_ready()
    wait_until_held(first, count=2)
    write_rules(shop, customers, "wait: 2h")
    first.process.send_signal(signal.SIGHUP)
    first.wait_for(lambda: first.metric("rulestream_reloads_total", result="applied"), "the reload")

    second = start("run", shop.file).wait_until_ready()
    wait_until_held(second)
    wait_until_held(first)
    shop.kafka.publish(customers, [customer("late")])
    assert verdicts(shop, at_least=2) == [("late", "PASS")] * 2

    assert first.stop() == 0
    wait_until_held(second, count=2)
    shop.kafka.publish(customers, [customer("later")])
    assert verdicts(shop, at_least=4) == [("late", "PASS"), ("later", "PASS")] * 2


def test_a_held_record_is_remembered_once_and_in_its_order(shop, customers, start):
    known = "lookup('customers', customer) != null"
    follows = "n == coalesce(previous('{}').n + 1, 0)"
    stages = [
        {"rules": [{"name": "early", "test": follows.format("early")}]},
        {"rules": [{"name": "known", "test": known}]},
        {"rules": [{"name": "late", "test": follows.format("late")}]},
    ]
    history = {name: {"per": "_topic", "keep": ["n"]} for name in ("early", "late")}
    lookups = {"customers": {"topic": customers, "wait": "1h"}}
    write_yaml(shop.rules, {"ruleset": "orders", "lookups": lookups, "history": history, "stages": stages})
    names = ["a", "late", "a", "a"]
    shop.kafka.publish(customers, [customer("a")])
    shop.publish([{"customer": name, "n": n} for n, name in enumerate(names)])
    wait_until_held(start("run", shop.file))
    shop.kafka.publish(customers, [customer("late")])
    assert verdicts(shop, at_least=4) == [(name, "PASS") for name in names]
