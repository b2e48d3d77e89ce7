"""Protobuf on real Kafka and a real registry, between Confluent's serializers, and through every reader of ours."""

import json
import sqlite3
from contextlib import closing

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from tests.alerts.support import SECRET
from tests.support.apicurio import apicurio
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.protobuf import as_descriptor, compiled, file_of, proto
from tests.support.receiver import Receiver

FIELDS = "string status = 1; int32 qty = 2; confluent.type.Decimal price = 3; google.protobuf.Timestamp at = 4;"
FIRST = proto(f"message Order {{ {FIELDS} }}")
SECOND = proto(f"message Order {{ {FIELDS} map<string, string> notes = 5; }} message Later {{}}")
KEY = proto("message Key { int64 id = 1; }")
SHOP = proto("message Shop { string name = 1; }")
RULES = """\
ruleset: orders
types: {total: "decimal(12,2)"}
lookups: {shops: {topic: %s, value: name}}
stages:
  - rules:
      - {name: status-case, field: status, set: upper(trim(status))}
      - {name: total, field: total, set: qty * price}
      - {name: shop, field: shop, set: "text(lookup('shops', _key.id))"}
      - {name: quantity, field: qty, test: qty > 0, message: "{qty} at {price}"}
"""
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


class TextOnlyClient(SchemaRegistryClient):
    """Confluent's Python serializers send and expect descriptors, and Apicurio 2 has only text. This converts."""

    def register_schema_full_response(self, subject_name, schema, **options):
        sent = file_of(schema.schema_str).message_type
        [text] = [each for each in (FIRST, SECOND, KEY, SHOP) if names_in(file_of(each).message_type) == names_in(sent)]
        return super().register_schema_full_response(subject_name, Schema(text, "PROTOBUF"), **options)

    def get_schema(self, schema_id, *arguments, **options):
        return Schema(as_descriptor(super().get_schema(schema_id).schema_str), "PROTOBUF")


def names_in(messages):
    return [message.name for message in messages]


@pytest.mark.timeout(600)  # the first run fetches the registry
def test_records_cross_a_schema_change_and_reach_every_reader(shop, java, tmp_path):
    held, shops = f"{shop.name}.held", f"{shop.name}.shops"
    shop.pipeline["quarantine"] = held
    shop.rules.write_text(RULES % shops)
    with apicurio(tmp_path) as url, Receiver() as receiver:
        client = TextOnlyClient({"url": url, "timeout": 30})
        hook = {"type": "webhook", "url": receiver.url, "secret": SECRET}
        shop.settings |= {
            "registry": {"url": url, "timeout_seconds": 30},
            "mart": {"url": "sqlite:///mart.db"},
            "alerts": {"channels": {"hook": hook}, "routes": [{"name": "all", "to": "hook", "digest": "none"}]},
        }

        def serialized(topic, part, message):
            return ProtobufSerializer(type(message), client, BY_TOPIC)(message, SerializationContext(topic, part))

        def deserialized(topic, part, data, message_class):
            return ProtobufDeserializer(message_class, BY_TOPIC, client)(data, SerializationContext(topic, part))

        def derived_class(data):
            return compiled(client.get_schema(int.from_bytes(data[1:5])).schema_str)

        key = compiled(KEY, "Key")(id=7)
        common = {"status": " a", "price": {"value": b"\0\x96", "scale": 2}, "at": {"seconds": 9, "nanos": 1}}
        sent = [compiled(FIRST)(qty=2, **common), compiled(SECOND)(qty=3, notes={"a": "b"}, **common)]
        sent.append(compiled(FIRST)(qty=0, **common))
        shop.kafka.create_topic(shops, 1, {"cleanup.policy": "compact"})
        row = serialized(shops, "value", compiled(SHOP, "Shop")(name="Leeds"))
        shop.kafka.publish(shops, [Record(row, serialized(shops, "key", key))])
        shop.publish([Record(serialized(shop.raw, "value", each), serialized(shop.raw, "key", key)) for each in sent])
        shop.run()

        written = [(shop.good, each) for each in shop.outputs()] + [(held, each) for each in shop.kafka.read(held)]
        for (topic, record), original, status in zip(written, sent, ("PASS", "PASS", "FAIL"), strict=True):
            assert deserialized(topic, "key", record.key, type(key)) == key
            order = deserialized(topic, "value", record.value, derived_class(record.value))
            assert (order._quality.status, order.shop, order.total.scale) == (status, "Leeds", 2)
            assert int.from_bytes(order.total.value) == 150 * original.qty
            as_compiled_for_the_input = deserialized(topic, "value", record.value, type(original))
            as_compiled_for_the_input.DiscardUnknownFields()
            original.status = "A"
            assert as_compiled_for_the_input == original
        assert client.get_versions(f"{shop.good}-value") == [1, 2]

        config = ("--config", shop.file)
        commands = {
            "alert": ("alert", shop.file, "--until-idle", 0.5),
            "mart": ("mart", "load", shop.file, "--until-idle", 0.5),
            "explain": ("explain", shop.rules, f"{shop.raw}/0/2", *config),
            "lint": ("lint", shop.rules, "--schema", f"{shop.raw}-value", *config),
            "profile": ("profile", "learn", f"topic:{shop.raw}", *config),
            "doctor": ("doctor", shop.file),
        }
        done = {name: rulestream(*command) for name, command in commands.items()}
    assert {name: each.stdout + each.stderr for name, each in done.items() if each.returncode} == {}
    assert ["0 at 1.50" in json.dumps(alert) for alert in receiver.alerts] == [True]
    with closing(sqlite3.connect(shop.folder / "mart.db")) as mart:
        assert mart.execute("SELECT rule FROM fact_violation JOIN dim_rule USING (rule_id)").fetchall() == [
            ("quantity",)
        ]
    assert "0 at 1.50" in done["explain"].stdout
    assert "price" in done["profile"].stdout
    assert f"compatible with {shop.good}-value" in done["doctor"].stdout
