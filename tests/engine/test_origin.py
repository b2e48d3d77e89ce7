"""`origin()`, in each format and form of record."""

from dataclasses import replace

import pytest

from rulestream.codecs.messages import PlainMessage
from rulestream.engine.reader import RecordReader
from rulestream.expr.parser import parse
from tests.engine.support import (
    avro_envelope,
    compact,
    connect,
    consume,
    envelope,
    loads,
    processor,
    publish,
    record,
    struct,
)

RULES = "- {name: r, field: at, set: text(origin())}"
MESSAGE = PlainMessage(topic_name="in", partition_number=2, offset_number=7)
IN_KAFKA = {"topic": "in", "partition": 2, "offset": 7}
OF_ORDERS = IN_KAFKA | {"database": "shop", "schema": "public", "table": "orders"}
FLATTENED = {"id": 1, "__op": "c", "__db": "shop", "__source_schema": "public", "__table": "orders"}


@pytest.mark.parametrize(
    ("document", "origin"),
    [({"id": 1, "source": {"table": "a"}}, IN_KAFKA), (envelope({"id": 1}), OF_ORDERS), (FLATTENED, OF_ORDERS)],
    ids=["row", "envelope", "flattened"],
)
def test_json(document, origin):
    output = loads(processor(RULES).process(compact(document), MESSAGE)[0])
    assert loads(output.get("after", output)["at"]) == origin


def test_connect_json():
    row, source = struct({"id": "int32"}, "Value", True), struct(dict.fromkeys(("db", "schema", "table"), "string"))
    schema = struct({"before": row, "after": row, "source": source, "op": "string"}, "orders.Envelope")
    output = loads(processor(RULES).process(connect(schema, envelope({"id": 1})), MESSAGE)[0])
    assert loads(output["payload"]["after"]["at"]) == OF_ORDERS


def test_avro_whose_other_fields_are_not_decoded(registry):
    rules = processor(RULES, registry=registry)
    value = publish(registry, avro_envelope({"id": "int"}), envelope({"id": 1}))
    origin = loads(consume(registry, rules.process(value, MESSAGE, "out")[0])["after"]["at"])
    assert origin == OF_ORDERS | {"database": None, "schema": None}

    value = publish(registry, record(dict.fromkeys(FLATTENED, "string") | {"id": "int"}), FLATTENED)
    assert loads(consume(registry, rules.process(value, MESSAGE, "flat")[0])["at"]) == OF_ORDERS


def test_a_record_from_a_file_has_no_topic():
    assert loads(loads(processor(RULES).process_row({"id": 1})[0])["at"]) == dict.fromkeys(IN_KAFKA)


def test_an_expression_on_a_record_that_is_read_back():
    reader, message = RecordReader(), PlainMessage(compact(envelope({"id": 1})), None, None, "in", None, 2, 7)
    parsed = reader.read(message)
    assert parse("origin()").evaluate(parsed.row, reader.context(parsed, message)) == OF_ORDERS


def test_each_record_of_a_batch_keeps_its_own_while_rules_wait_for_state():
    rules = processor(f"- {{name: once, field: id, unique: true}}\n{RULES}")
    batch = [replace(MESSAGE, value_bytes=b'{"id": 1}', offset_number=offset) for offset in (7, 8)]
    assert [loads(loads(each.value)["at"])["offset"] for each in rules.engine.process(batch)] == [7, 8]
