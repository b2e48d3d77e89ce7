import json
import time

import pytest

from tests.engine.support import publish, record
from tests.support.cluster import Record, unique
from tests.support.shop import RULES
from tests.tools.support import call, ruleset_text


@pytest.fixture
def name(write, kafka, registry):
    name = unique()
    write(
        "c.yaml",
        f"name: {name}\nkafka: {{bootstrap.servers: '{kafka.bootstrap}'}}\nregistry: {{url: '{registry.url}'}}",
    )
    return name


def test_explain_reads_one_record_with_its_key_schema_and_lookups(write, kafka, registry, name):
    topic, tiers = kafka.create_topic(partitions=2), kafka.create_topic()
    values = [publish(registry, record({"qty": "int"}), {"qty": qty}) for qty in (5, 6, 7)]
    kafka.publish(topic, [Record(value, key="k1", partition=1) for value in values])
    kafka.publish(tiers, [Record({"limit": 6}, key="k1")])
    write(
        "r.yaml",
        ruleset_text("""- {name: r, test: "qty < lookup('t', _key).limit"}""", f"lookups: {{t: {{topic: {tiers}}}}}"),
    )
    subjects = set(registry.subjects)

    status, output = call("explain", "r.yaml", f"{topic}/1/1", "--config", "c.yaml")
    assert (status, "qty  =>  6" in output, ".limit  =>  6" in output, "\nFAIL: " in output) == (0, True, True, True)
    assert set(registry.subjects) == subjects
    write("r.yaml", ruleset_text("- {name: r, test: qty > 0}"))
    for address, words in {
        f"{topic}/1/3": "offsets 0 to 2",
        f"{topic}/2/0": "no partition 2",
        "none/0/0": "no topic",
    }.items():
        status, output = call("explain", "r.yaml", address, "--config", "c.yaml")
        assert (status, words in output) == (2, True), output


def test_diff_takes_the_newest_committed_records_and_commits_nothing(write, kafka, name):
    topic, start = kafka.create_topic(partitions=2), int(time.time()) * 1000 - 60_000
    kafka.publish(topic, [Record({"n": n}, partition=n % 2, timestamp=start + n) for n in range(20)])
    producer = kafka.producer(transactional_id=unique())
    producer.init_transactions(60)
    producer.begin_transaction()
    for _ in range(30):
        producer.produce(topic, b'{"n":99}', partition=1)
    producer.flush(60)
    producer.abort_transaction(60)
    write("old.yaml", ruleset_text("- {name: r, test: n >= 0}"))
    write("new.yaml", ruleset_text("- {name: r, test: 'n not in [15, 16, 17, 18, 19]'}"))

    status, output = call("diff", "old.yaml", "new.yaml", topic, "--config", "c.yaml", "--last", "5", "--json")
    found = json.loads(output)
    assert (status, found["records"], found["transitions"]) == (0, 5, {"PASS->FAIL": 5})
    assert found["rules"]["r"]["examples"]["PASS->FAIL"][0] == f"{topic}/1/7  n = 15"
    assert not [group for group in kafka.admin.list_consumer_groups().result(60).valid if name in group.group_id]


def test_explain_says_where_the_stored_verdict_differs(shop):
    def stored(address):
        status, output = call("explain", shop.rules, f"{shop.raw}/{address}", "--config", shop.file)
        assert status == 0, output
        return output.partition(" under orders ")[2].partition("\n")[2].strip()

    shop.pipeline |= {"quarantine": f"{shop.name}.held", "limits": {"record_bytes": 1000}}
    shop.kafka.create_topic(shop.good, partitions=3)
    values = [{"qty": 3}, {"qty": 0}, {"qty": 9, "status": "a"}, {"qty": 1, "note": "x" * 1000}]
    now = int(time.time() * 1000)
    shop.publish([Record(value, f"k{n}", partition=1, timestamp=now - n) for n, value in enumerate(values)], 2)
    shop.run()
    shop.publish([Record({"qty": 0}, partition=1)])
    version = shop.outputs()[0].header("rulestream.version")
    assert [stored(address) for address in ("1/0", "1/1", "1/4")] == ["", "", ""]

    del shop.pipeline["limits"]
    shop.rules.write_text(RULES.replace("qty > 0", "qty != 3").replace("set: upper", "when: qty < 9, set: upper"))
    assert stored("1/0").endswith(f"as PASS under version {version}; quantity at $.qty was PASS")
    assert stored("1/1").startswith(f"The pipeline orders quarantined it ({shop.name}.held/1/0) as FAIL under")
    assert stored("1/2").endswith(f"as PASS under version {version}; status-case at $.status was PASS")
    assert stored("1/3").startswith(f"The pipeline orders dead-lettered it ({shop.dead}/1/0): it has 1022 bytes")
