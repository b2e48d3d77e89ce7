"""Contexts, deleted references, data contracts and Protobuf, as processors and readers meet them."""

import pytest

from rulestream.codecs.messages import PlainMessage
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.results.result import Status
from tests.engine.support import client_of, consume, processor, record, ruleset
from tests.support.engine import OneAtATime, read
from tests.support.registry import RefusalError, framed

RULES = "- {name: known, test: 'true'}"
TO_ADDRESS = [{"name": "Address", "subject": "address", "version": 1}]
ENCRYPT = {"name": "hide", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT", "tags": ["PII"]}
PROTO = """
syntax = "proto3";
package shop;  // message Decoy {
message Ping { enum Kind { A = 0; } message Order { string note = 1 [json_name = "}"]; } }
message Order { int32 qty = 1; }
"""


def on(topic, key=None, headers=None):
    return PlainMessage(None, key, headers, topic)


def test_one_id_means_another_schema_in_each_context(registry):
    for subject, field in (("home", "near"), (":.eu:away", "far")):
        assert registry.register(f"{subject}-value", record({field: "int"}, field.title())) == 1
        assert registry.register(f"{subject}-key", record({f"{field}_id": "int"}, "Key")) == 2
    client, value, key = client_of(registry), framed(1, b"\x0e"), framed(2, b"\x0e")
    rules, reader = OneAtATime(ruleset(RULES), None, client), RecordReader(None, client)
    for topic, field in [("away", "far"), ("home", "near"), (None, "near")] * 2:
        assert consume(registry, rules.process(value, on(topic), f"{field}.out")[0])[field] == 7
        assert read(reader, value, on(topic)).row == {field: 7}
        assert reader.key(on(topic, key)) == {f"{field}_id": 7}


@pytest.mark.parametrize("named", [None, {}], ids=["with rules", "without"])
def test_a_reference_is_read_in_its_schemas_context(registry, named):
    registry.register("address", record({"zip": "int"}, "Address"))
    registry.register(":.eu:address", record({"postcode": "int"}, "Address"))
    value = framed(registry.register(":.eu:in-value", record({"to": "Address"}), TO_ADDRESS), b"\x0e")
    client = client_of(registry)
    output = OneAtATime(ruleset(RULES) if named is None else named, None, client).process(value, on("in"), "out")[0]
    assert read(RecordReader(None, client), output, on("out")).row == {"to": {"postcode": 7}}


def test_a_key_is_not_written_where_its_id_would_mean_another_schema(registry, monkeypatch):
    def without_versions(method, path, *rest, answer=registry.answer):
        if path[0] == "schemas" and path[-1] == "versions":
            raise RefusalError(404, "HTTP 404 Not Found")
        return answer(method, path, *rest)

    monkeypatch.setattr(registry, "answer", without_versions)
    assert registry.register("other-value", '"string"') == registry.register(":.eu:in-key", '"long"')
    with pytest.raises(OutageError, match="would not get its schema"):
        processor(RULES, registry=registry).engine.schemas.register_key(on("in", framed(1, b"\2")), "out")


def test_a_soft_deleted_reference_is_still_read(registry):
    registry.register("address", record({"zip": "int"}, "Address"))
    value = framed(registry.register("in-value", record({"to": "Address"}), TO_ADDRESS), b"\x0e")
    registry.soft_deleted.add("address")
    assert consume(registry, processor(RULES, registry=registry).process(value)[0])["to"] == {"zip": 7}


def test_the_derived_schema_keeps_the_data_contract(registry):
    metadata = {"tags": {"Order.card": ["PII"]}, "properties": {"owner": "shop"}}
    numbered = metadata | {"properties": metadata["properties"] | {"confluent:version": "1"}}
    schema_id = registry.register(
        "in-value", record({"card": "string"}), metadata=numbered, ruleSet={"domainRules": [ENCRYPT]}
    )
    output = processor(RULES, registry=registry).process(framed(schema_id, b"\2x"), on("in"), "out")[0]
    derived = registry.schemas[int.from_bytes(output[1:5])]
    assert {name: part for name, part in derived["metadata"].items() if part} == metadata
    assert derived["ruleSet"]["domainRules"] == [ENCRYPT]


def test_an_encrypted_payload_is_no_dead_letter(registry):
    contract = {"encodingRules": [ENCRYPT | {"type": "ENCRYPT_PAYLOAD"}]}
    schema_id = registry.register("in-value", record({"card": "string"}), ruleSet=contract)
    with pytest.raises(SetupError, match="encodingRules"):
        processor(RULES, registry=registry).process(framed(schema_id, b"\x99\x99"))


def test_a_topic_of_binary_keys_stops_costing_requests(registry):
    reader = RecordReader(None, client_of(registry))
    keys = [(number << 24).to_bytes(8) for number in range(1, 1500)]
    assert [reader.key(on("in", key)) for key in keys] == keys
    assert len(registry.requests) < 500


@pytest.mark.parametrize(
    ("key", "indexes", "applies"),
    [
        ("shop.Order", b"\0", False),
        ("shop.Order", b"\2\2", True),
        ("shop.Order", b"\4\0\0", False),
        ("Ping.Order", b"\4\0\0", True),
        ("events", b"\0", True),
    ],
)
def test_protobuf_passes_unless_a_rule_set_names_its_message_or_topic(registry, key, indexes, applies):
    value = framed(registry.register("shop.events-value", PROTO, schema_type="PROTOBUF"), indexes + b"\x08\x01")
    rules = OneAtATime({key: ruleset(RULES)}, None, client_of(registry))
    output, _, labels = rules.process(value, on("shop.events"), "out")
    if applies:
        assert (labels.status, registry.subjects["out-value"]) == (Status.PASS, [2])
    else:
        assert (output, labels.status, registry.subjects["out-value"]) == (value, Status.SKIP, [1])


@pytest.mark.parametrize("indexes", [b"", b"\2\x08", b"\x01"])
def test_protobuf_with_wrong_message_indexes_is_a_bad_record(registry, indexes):
    value = framed(registry.register("in-value", PROTO, schema_type="PROTOBUF"), indexes)
    with pytest.raises(BadRecordError, match="message indexes"):
        OneAtATime({}, None, client_of(registry)).process(value, on("in"), "out")


def test_readers_pass_over_an_invalid_schema_in_an_output_but_not_in_a_source(registry):
    value = framed(registry.register("in-value", "message Order { int qty = 1; }", schema_type="PROTOBUF"), b"\0")
    reader = RecordReader(None, client_of(registry))
    assert read(reader, value, on("out", headers=[("rulestream.status", b"SKIP")])).row is None
    with pytest.raises(SetupError, match="Protobuf"):
        read(reader, value, on("in"))
