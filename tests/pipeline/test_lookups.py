"""Lookups that a compacted topic fills."""

import pytest

from tests.support.cluster import Record
from tests.support.registry import framed

RULES = """\
ruleset: orders
lookups:
  countries: {{topic: {topic}{more}}}
stages:
  - name: augment
    rules:
      - name: country
        field: country
        set: lookup('countries', code, 'unknown')
"""


@pytest.fixture
def topic(shop):
    name = shop.kafka.create_topic(partitions=3, config={"cleanup.policy": "compact"})
    shop.rules.write_text(RULES.format(topic=name, more=""))
    return name


def looked_up(shop, *codes):
    shop.publish([{"code": code} for code in codes])
    shop.run()
    return [record.json["country"] for record in shop.outputs()]


def change(op, key, **row):
    return Record({"before": None, "after": row or None, "source": {"table": "countries"}, "op": op}, key)


def test_the_whole_topic_is_loaded_before_the_first_record(shop, topic):
    entries = [Record({"name": f"land {n}"}, str(n)) for n in range(30_000)]
    others = [Record('"Austria"', "AT"), Record("Plain text", "PT"), Record("1.5", '{"code": "N"}'), Record("x", "XX")]
    shop.kafka.publish(topic, [*entries, *others, Record({"name": "newer"}, "7"), Record(None, "XX")])
    found = looked_up(shop, 29_999, "7", "AT", "PT", "N", "XX")
    assert found == [{"name": "land 29999"}, {"name": "newer"}, "Austria", "Plain text", 1.5, "unknown"]


def test_change_records_fill_it_by_a_field_of_the_row(shop, topic):
    shop.rules.write_text(RULES.format(topic=topic, more=", key: code, value: name"))
    shop.kafka.publish(
        topic,
        [
            change("c", '{"id":1}', code="AT", name="Austria"),
            change("u", '{"id":1}', code="AT", name="__debezium_unavailable_value"),
            change("c", '{"id":2}', code="ZR", name="Zaire"),
            change("u", '{"id":2}', code="CD", name="Congo"),
            change("c", '{"id":3}', code="YU", name="Yugoslavia"),
            change("d", '{"id":3}'),
            Record(None, '{"id":3}'),
        ],
    )
    assert looked_up(shop, "AT", "ZR", "CD", "YU") == ["Austria", "unknown", "Congo", "unknown"]


@pytest.mark.parametrize("many", [False, True])
def test_several_fields_of_the_row_can_be_its_key(shop, topic, many):
    shop.rules.write_text(RULES.format(topic=topic, more=f", key: [code, year], value: name, many: {many}"))
    rows = [{"code": "CD", "year": 1971, "name": "Zaire"}, {"code": "CD", "year": 1997, "name": "Congo"}]
    rows += [{"code": "CD", "year": None, "name": "Never"}, {"code": "CD", "year": 2000, "name": "Deleted"}]
    shop.kafka.publish(topic, [*(change("c", str(n), **row) for n, row in enumerate(rows)), change("d", "3")])
    found = looked_up(shop, ["CD", 1971], ["CD", "1997"], ["CD", None], ["CD", 2000])
    assert found == [*([name] if many else name for name in ("Zaire", "Congo")), "unknown", "unknown"]


def test_it_is_kept_current_through_a_bad_record_and_a_registry_outage(shop, topic, registry, start):
    def latest():
        count = len(shop.outputs())
        shop.publish([{"code": "AT"}])
        return shop.outputs(at_least=count + 1)[-1].json["country"]

    shop.settings["registry"] = {"url": registry.url}
    schema = {"type": "record", "name": "Country", "fields": [{"name": "name", "type": "string"}]}
    shop.publish([])
    running = start("run", shop.file).wait_until_ready()
    assert latest() == "unknown"
    registry.is_down = True
    shop.kafka.publish(topic, [Record("{", "AT"), Record(framed(registry.register("c", schema), b"\x0eAustria"), "AT")])
    running.wait_for_log("orders is waiting")
    registry.is_down = False
    assert latest() == {"name": "Austria"}
    assert running.metric("rulestream_bad_lookup_records_total", lookup="countries") == 1
    shop.kafka.publish(topic, [Record(None, "AT")])
    running.wait_for(lambda: latest() == "unknown", "the entry to go")


def test_a_missing_topic_is_named(shop):
    shop.rules.write_text(RULES.format(topic=f"{shop.name}.absent", more=""))
    assert f"lookup countries reads the topic {shop.name}.absent, which is missing" in shop.run(status=2)


def test_a_recreated_topic_replaces_the_entries(shop, topic, start):
    shop.kafka.publish(topic, [Record('"Austria"', "AT"), Record('"Zaire"', "ZR")])
    shop.publish([])
    running = start("run", shop.file).wait_until_ready()
    shop.kafka.recreate_topic(topic, 3)
    shop.kafka.publish(topic, [Record('"Österreich"', "AT")])
    running.wait_for_log("was deleted and recreated")
    shop.publish([{"code": "AT"}, {"code": "ZR"}])
    assert [record.json["country"] for record in shop.outputs(at_least=2)] == ["Österreich", "unknown"]


def test_many_lists_the_current_rows_of_a_key_in_the_order_of_their_kafka_keys(shop, topic):
    shop.rules.write_text(RULES.format(topic=topic, more=", key: code, value: name, many: true"))
    cities = {10: "Wien", 9: "Graz", 2: "Linz", 3: "Bozen", 4: "Gone", 5: "Nowhere"}
    shop.kafka.publish(
        topic,
        [
            *(change("c", f'{{"id":{number}}}', code="AT", name=name) for number, name in cities.items()),
            change("u", '{"id":9}', code="AT", name="__debezium_unavailable_value"),
            change("u", '{"id":3}', code="IT", name="Bolzano"),
            change("u", '{"id":5}', code=None, name="Nowhere"),
            change("d", '{"id":4}'),
            change("c", '{"id":6}', code="YU", name="Beograd"),
            Record(None, '{"id":6}'),
        ],
    )
    assert looked_up(shop, "AT", "IT", "YU") == [["Linz", "Graz", "Wien"], ["Bolzano"], "unknown"]
