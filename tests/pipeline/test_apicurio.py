"""Avro and JSON Schema through `run` and a real registry, written and read by Confluent's own serializers."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import SerializationContext

from rulestream.codecs.registry import Registry, RegistrySettings, StoredSchema
from rulestream.engine.engine import Engine
from rulestream.rules.loader import load_ruleset
from tests.engine.support import record
from tests.support.apicurio import apicurio
from tests.support.cluster import Record
from tests.support.registry import framed

ORDER = record({"status": "string", "qty": "int"}, "shop.Order")
REFUND = record({"status": "string", "qty": "int", "reason": "string"}, "shop.Refund")
KEY = record({"id": "long"}, "shop.Key")
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@pytest.fixture(scope="module")
def url(java, tmp_path_factory):
    with apicurio(tmp_path_factory.mktemp("apicurio")) as address:
        yield address


@pytest.fixture
def client(url, shop):
    shop.settings["registry"] = {"url": url, "timeout_seconds": 30}
    return SchemaRegistryClient({"url": url, "timeout": 30})


def serialized(client, topic, part, schema, row):
    return AvroSerializer(client, json.dumps(schema), conf=BY_TOPIC)(row, SerializationContext(topic, part))


def as_a_sink_reads(client, topic, part, data, subject=None):
    """Kafka Connect's AvroConverter also asks which version of the topic's subject the schema is."""
    subject, schema_id = subject or f"{topic}-{part}", int.from_bytes(data[1:5])
    assert client.lookup_schema(subject, client.get_schema(schema_id, subject)).version >= 1
    return AvroDeserializer(client, conf=BY_TOPIC)(data, SerializationContext(topic, part))


def test_a_sink_can_read_the_keys_and_values_of_the_output_and_the_quarantine(shop, client):
    held = shop.pipeline["quarantine"] = f"{shop.name}.held"
    keys = [serialized(client, shop.raw, "key", KEY, {"id": number}) for number in (1, 100_000, 3, 4)]
    values = [serialized(client, shop.raw, "value", ORDER, {"status": " a", "qty": qty}) for qty in (1, 0)]
    shop.publish(map(Record, [*values, None, framed(999_999, b"\2a\2")], keys))
    shop.run()
    (passed, tombstone), [failed], [dead] = shop.outputs(), shop.kafka.read(held), shop.dead_letters()
    written = [(shop.good, passed), (held, failed), (shop.good, tombstone), (shop.dead, dead)]
    assert [each.key for _, each in written] == keys
    assert [as_a_sink_reads(client, topic, "key", each.key)["id"] for topic, each in written] == [1, 100_000, 3, 4]
    rows = [as_a_sink_reads(client, topic, "value", each.value) for topic, each in written[:2]]
    assert [(row["status"], row["_quality"]["status"]) for row in rows] == [("A", "PASS"), ("A", "FAIL")]
    assert "999999 is not in the schema registry" in dead.header("rulestream.error")


def test_a_second_record_type_waits_for_a_strategy_that_allows_it(shop, client, start):
    row = {"status": "a", "qty": 1, "reason": "late"}
    shop.publish([serialized(client, schema["name"], "value", schema, row) for schema in (ORDER, REFUND)])
    running = start("run", shop.file)
    assert "HTTP 409" in running.wait_for_log("subject_strategy: topic_record")["message"]
    assert running.stop() == 0
    shop.pipeline["subject_strategy"] = "topic_record"
    shop.run()
    _, refund = shop.outputs()
    assert as_a_sink_reads(client, shop.good, "value", refund.value, f"{shop.good}-shop.Refund")["reason"] == "late"


def test_compatibility_can_be_tested_without_registering(shop, client, url):
    registry = Registry(RegistrySettings(url=url, timeout_seconds=30))
    rules = Engine(load_ruleset(shop.rules), None, registry)
    [(subject, order)], [(_, refund)] = (
        rules.deserializer.new_codec(StoredSchema(json.dumps(schema))).output_schemas(shop.good)
        for schema in (ORDER, REFUND)
    )
    assert registry.is_readable(subject)
    assert registry.is_compatible(subject, order)
    assert subject == f"{shop.good}-value" not in client.get_subjects()
    registry.register(subject, order)
    assert registry.is_compatible(subject, order)
    assert not registry.is_compatible(subject, refund)
    assert client.get_versions(subject) == [1]


def test_json_schema_records_are_read_back_across_a_schema_change(shop, client):
    held = shop.pipeline["quarantine"] = f"{shop.name}.held"
    shop.pipeline["json_schema_output"] = "framed"
    more = "      - {name: contract, conforms: registry}\n      - {name: big, field: is_big, set: qty > 5}\n"
    shop.rules.write_text(shop.rules.read_text() + more)
    fields = {"status": {"type": "string"}, "qty": {"type": "integer", "maximum": 9}}
    first = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Order", "type": "object"}
    first |= {"properties": fields, "required": ["qty"], "additionalProperties": False}
    second = first | {"properties": fields | {"note": {"type": "string"}}}

    def written(schema, row, **settings):
        serializer = JSONSerializer(json.dumps(schema), client, conf=BY_TOPIC | settings)
        return Record(serializer(row, SerializationContext(shop.raw, "value")))

    def read(topic, **settings):
        deserializer = JSONDeserializer(None, schema_registry_client=client, conf=BY_TOPIC | settings)
        return [deserializer(each.value, SerializationContext(topic, "value")) for each in shop.kafka.read(topic)]

    old, new = written(first, {"status": " a", "qty": 1}), written(second, {"status": "b", "qty": 7, "note": "n"})
    shop.publish([old, new, written(second, {"status": "c", "qty": 10}, validate=False)])
    shop.run()
    rows = [(row["status"], row["is_big"], row.get("note"), row["_quality"]["status"]) for row in read(shop.good)]
    assert rows == [("A", False, None, "PASS"), ("B", True, "n", "PASS")]
    assert client.get_versions(f"{shop.good}-value") == [1, 2]
    [failed] = read(held, validate=False)
    assert [each["path"] for each in failed["_quality"]["results"] if each["status"] == "FAIL"] == ["$.qty"]
