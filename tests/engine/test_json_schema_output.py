"""`json_schema_output: framed`. The stock validator judges each output by the schema that it is framed with."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import SerializationContext
from jsonschema import Draft7Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.jsonschema import DRAFT7

from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import StoredSchema
from tests.engine.support import client_of, compact, envelope, schema_of
from tests.support.engine import OneAtATime
from tests.support.registry import framed
from tests.tools.support import ruleset

FRAMED = RecordOptions(json_schema_output="framed")
RULES = """
    - {name: big, field: is_big, set: qty > 5}
    - {name: zone, field: route.zone, set: {value: north}}
    - {name: line, each: "lines[*]", field: total, set: n * 2}
    - {name: cleared, field: code, set: null}
"""
PROTECT = "protect: {email: {last: 2}, iban: remove, $..pin: remove, qty: {last: 1}}"
LINE = {"type": "object", "properties": {"n": {"type": "integer"}, "pin": {"enum": [1]}}, "additionalProperties": False}
FIELDS = {
    "qty": {"type": "integer"},
    "email": {"type": "string", "pattern": "@"},
    "iban": {"type": "string"},
    "code": {"type": "string"},
    "lines": {"type": "array", "items": {"$ref": "line.json"}},
    "money": {"$ref": "money.json"},
}
OPEN = {"title": "Order", "type": "object", "properties": FIELDS, "required": ["qty", "iban"]}
CLOSED = OPEN | {"additionalProperties": False}
ROW = {"qty": 7, "email": "jo@example.com", "iban": "DE89", "code": "x", "lines": [{"n": 1, "pin": 1}], "money": 1}
REFERRED = {
    "line.json": {"$ref": "#/definitions/line", "definitions": {"line": LINE}},
    "money.json": {"type": "number"},
    "order.json": CLOSED,
}
SHAPES = {
    "open": OPEN,
    "closed": CLOSED,
    "counted": OPEN | {"maxProperties": 6, "propertyNames": {"enum": [*FIELDS]}},
    "patterned": OPEN | {"patternProperties": {"^_": {"type": "string"}}},
    "root $ref": {"$ref": "#/definitions/Order", "definitions": {"Order": CLOSED}},
    "root reference": {"$ref": "order.json"},
    "alternatives": {"oneOf": [CLOSED, {"type": "object", "required": ["refund"]}]},
    "unevaluated": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "allOf": [OPEN],
        "unevaluatedProperties": False,
    },
}


def publish(registry, schema, document):
    references = []
    for name, referred in REFERRED.items():
        registry.register(name, referred, list(references), "JSON")
        references.append({"name": name, "subject": name, "version": 1})
    return framed(registry.register("in-value", schema, references, "JSON"), compact(document))


def violations(schema, document):
    known = Registry().with_resources((name, DRAFT7.create_resource(each)) for name, each in REFERRED.items())
    validator = validator_for(schema, Draft7Validator)
    validator.check_schema(schema)
    return [error.message for error in validator(schema, registry=known).iter_errors(document)]


def consume(registry, value):
    document = json.loads(value[5:])
    assert violations(schema_of(registry, value), document) == []
    return document


@pytest.mark.parametrize("head", ["", PROTECT], ids=["clear", "protected"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_output_fits_its_schema(registry, shape, head):
    value, rules = publish(registry, SHAPES[shape], ROW), ruleset(RULES, head)
    output, *_ = OneAtATime(rules, FRAMED, client_of(registry)).process(value, output="out")
    assert output[5:] == OneAtATime(rules, None, client_of(registry)).process(value)[0]
    row = consume(registry, output)
    assert (row["is_big"], row["route"], row["lines"][0]["total"]) == (True, {"zone": "north"}, 2)
    for wrong in ({"money": "1"}, {"is_big": 1}, {"_quality": {}}, {"lines": [{"other": 1}]}):
        assert violations(schema_of(registry, output), row | wrong)
    assert len(client_of(registry).latest("out-value").references) == len(REFERRED)


@pytest.mark.parametrize("layout", ["nested", "flat"])
def test_changes_and_deletes_share_one_schema_that_a_second_pipeline_can_read(registry, layout):
    side = {"oneOf": [{"type": "null"}, CLOSED]}
    properties = {"before": side, "after": {"$ref": "#/properties/before"}, "source": {}, "op": {}}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    first = OneAtATime(ruleset(RULES, PROTECT), FRAMED, client_of(registry))
    options = FRAMED.model_copy(update={"layout": layout})
    second = OneAtATime(ruleset("- {name: c, conforms: registry}"), options, client_of(registry))
    for change in (envelope(None, "d", ROW), envelope(ROW, "u", ROW)):
        output, *_ = first.process(publish(registry, schema, change), output="out")
        assert consume(registry, output)["before"]["iban"] is None
        again, outcome, _ = second.process(output, output="last")
        consume(registry, again)
    assert outcome.status == "PASS"
    assert len(registry.subjects["out-value"]) == len(registry.subjects["last-value"]) == 1
    planned = first.engine.deserializer.new_codec(client_of(registry).latest("in-value")).output_schemas("out")
    assert planned == [("out-value", client_of(registry).latest("out-value"))]


def test_confluent_s_deserializer_follows_the_references(registry):
    engine = OneAtATime(ruleset(RULES, PROTECT), FRAMED, client_of(registry))
    output, *_ = engine.process(publish(registry, {"$ref": "order.json"}, ROW), output="out")
    client, by_topic = SchemaRegistryClient({"url": registry.url}), {"subject.name.strategy.type": "TOPIC"}
    read = JSONDeserializer(None, schema_registry_client=client, conf=by_topic)
    assert read(output, SerializationContext("out", "value")) == json.loads(output[5:])


def test_each_topic_gets_the_schema_of_its_own_rules(registry):
    engine = OneAtATime({"a": ruleset(RULES)}, FRAMED, client_of(registry))
    value = publish(registry, CLOSED, ROW)
    checked, unchecked = (engine.process(value, PlainMessage(topic_name=name), f"{name}.out")[0] for name in "ab")
    assert "_quality" in consume(registry, checked)
    assert (unchecked[5:], schema_of(registry, unchecked)) == (value[5:], CLOSED)
    assert consume(registry, engine.engine.schemas.redirect(checked, "a.out", "held"))
    assert "held-value" in registry.subjects


def test_new_rules_register_their_schema_before_they_run(registry):
    old, new = (
        OneAtATime(ruleset(each), FRAMED, client_of(registry)) for each in ("- {name: a, test: qty > 0}", RULES)
    )
    old.process(publish(registry, CLOSED, ROW), output="out")
    new.take_over(old)
    assert "is_big" in client_of(registry).latest("out-value").text


def test_plain_output_registers_nothing(registry):
    engine = OneAtATime(ruleset(RULES), None, client_of(registry))
    assert engine.process(publish(registry, CLOSED, ROW), output="out")[0].startswith(b'{"qty":7,')
    assert "out-value" not in registry.subjects
    assert engine.engine.deserializer.new_codec(StoredSchema("{}", "JSON")).output_schemas("out") == []
