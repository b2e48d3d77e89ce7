import json

import fastavro
import pytest

from tests.engine.support import avro_envelope, record
from tests.support.command import rulestream
from tests.tools.support import ROOT, call, ruleset_text

ORDER = record({"id": "long", "status": "string"})


def test_lint_exits_0_on_none_1_on_findings_and_2_on_a_file_that_does_not_load(write):
    tests = {0: "qty > 0", 1: "qty > 5 and qty < 3", 2: "qty >"}
    for status, test in tests.items():
        done = rulestream("lint", write("r.yaml", ruleset_text(f"- {{name: r, test: {test}}}")))
        assert (done.returncode, "[never]" in done.stdout) == (status, status == 1), done.stderr


@pytest.mark.parametrize(
    "option", [("--schema", "s.avsc"), *(("--sample", f"s.{end}") for end in ("jsonl", "csv", "avro"))]
)
def test_fields_come_from_a_schema_or_a_sample(write, tmp_path, option):
    write("s.avsc", json.dumps(ORDER))
    write("s.jsonl", '{"id":1}\nnot JSON\n{"status":"A"}\n')
    write("s.csv", "id,status\n1,A\n")
    with (tmp_path / "s.avro").open("wb") as file:
        fastavro.writer(file, ORDER, [{"id": 1, "status": "A"}])
    write("r.yaml", ruleset_text("- {name: r, test: id > 0 and stauts == 'A'}"))
    status, output = call("lint", "r.yaml", *option)
    assert (status, "did you mean status?" in output, "1 finding" in output) == (1, True, True), output


def test_a_sample_proves_nothing_of_what_was_always_null_or_empty_or_of_mixed_kinds(write):
    write("s.jsonl", '{"a":null,"items":[],"x":1,"qty":"3"}\n{"x":"one"}\n')
    rules = """
        - {name: a, test: "a.b > 0 and all(i.qty > 0 for i in items) and x > 0 and len(x) > 0 and rare > 0"}
        - {name: b, field: qty, set: number(qty)}
        - {name: c, test: qty > 0}
    """
    assert call("lint", write("r.yaml", ruleset_text(rules, "types: {rare: int}")), "--sample", "s.jsonl")[0] == 0


def test_a_sample_says_how_fine_numbers_are(write):
    rows = '[{if: {p: "<= 9"}, then: {o: 1}}, {if: {p: ">= 10"}, then: {o: 2}}]'
    write("r.yaml", ruleset_text(f"- {{name: t, table: {{rows: {rows}}}}}"))
    assert call("lint", "r.yaml", "--sample", write("s.jsonl", '{"p":3}'))[0] == 0
    assert "no row takes p = 9.5" in call("lint", "r.yaml", "--sample", write("s.jsonl", '{"p":3.25}'))[1]


def test_the_schema_of_captured_change_records_is_used(write):
    captured = (ROOT / "tests/captures/debezium/orders.schemas.jsonl").read_text().splitlines()
    write("s.jsonl", "\n".join(json.loads(line)["value"] or "null" for line in captured))
    rules = """
        - {name: fine, test: "total > 0 and ordered_on <= created_at and fx_rate > 1 and 'gift' in tags"}
        - {name: toasted, field: has_notes, set: notes != null}
    """
    status, output = call("lint", write("r.yaml", ruleset_text(rules)), "--sample", "s.jsonl")
    assert (status, "[unavailable]" in output, "1 finding" in output) == (1, True, True), output


JSON_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "allOf": [{"$ref": "#/$defs/order"}, {"properties": {"day": {"type": "string", "format": "date"}}}],
    "$defs": {
        "order": {
            "type": "object",
            "properties": {
                "items": {"type": "array", "items": {"properties": {"qty": {"type": ["integer", "null"]}}}},
                "attrs": {"type": "object"},
                "parent": {"$ref": "#/$defs/order"},
                "other": {"$ref": "other.json#/$defs/order"},
            },
        }
    },
}


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("test: attrs.a.b > 0 and parent.parent.x and other.y and day < today()", "no findings"),
        ("field: new, set: 'sum(i.qty for i in items) / 3'", "no findings"),
        ("each: 'items[*]', test: qyt > 0", "did you mean qty?"),
        ("each: 'items[*]', test: qty == '1'", "never equal"),
    ],
)
def test_a_json_schema_gives_names_and_kinds(write, rule, words):
    write("r.yaml", ruleset_text(f"- {{name: r, {rule}}}"))
    row = {"allOf": JSON_SCHEMA["allOf"]}
    as_envelope = JSON_SCHEMA | {"allOf": [], "properties": {"op": {}, "before": row, "after": row}}
    for schema in (JSON_SCHEMA, as_envelope):
        assert words in call("lint", "r.yaml", "--schema", write("s.json", json.dumps(schema)))[1]


@pytest.mark.parametrize("reference", ["#home", "#/$defs/a~1b%20c/anyOf/0", "urn:shop#/$defs/a~1b%20c"])
def test_a_json_schemas_references_are_followed_in_any_spelling(write, reference):
    home = {"$anchor": "home", "type": "object", "properties": {"zip": {"type": "string"}}}
    schema = {"$id": "urn:shop", "type": "object", "properties": {"home": {"$ref": reference}}}
    write("s.json", json.dumps(schema | {"$defs": {"a/b c": {"anyOf": [home]}}}))
    write("r.yaml", ruleset_text("- {name: r, test: home.zip != home.zipp}"))
    output = call("lint", "r.yaml", "--schema", "s.json")[1]
    assert ("no field home.zipp" in output, "1 finding" in output) == (True, True)


def test_a_proto_file_without_a_message(write):
    write("r.yaml", ruleset_text("- {name: r, test: id > 0}"))
    output = call("lint", "r.yaml", "--schema", write("S.PROTO", 'syntax = "proto3";'))[1]
    assert "S.PROTO: this Protobuf schema has no message" in output


def test_a_subject_brings_its_key(write, registry):
    registry.register("orders-value", avro_envelope({"id": "long", "status": "string"}))
    write("c.yaml", f"name: shop\nregistry: {{url: '{registry.url}'}}")
    write("r.yaml", ruleset_text("- {name: r, field: id, set: abs(id)}"))
    lint = ("lint", "r.yaml", "--config", "c.yaml", "--schema")
    assert call(*lint, "orders-value")[0] == 0
    assert "[key]" in call(*lint, "orders-value", "--key", "id")[1]
    registry.register("orders-key", record({"id": "long"}, "Key"))
    assert "id is part of the Kafka key" in call(*lint, "orders-value")[1]
    assert call(*lint, "others-value")[0] == 2


@pytest.mark.parametrize(
    ("option", "words"),
    [
        (("--schema", "nothing.avsc"), "add --config"),
        (("--schema", "r.yaml"), "cannot be read as an Avro"),
        (("--schema", "null.avsc"), "null is no type"),
        (("--sample", "empty.jsonl"), "has no record"),
        (("--key", "a[*]"), "--key"),
    ],
)
def test_a_wrong_option_is_refused(write, option, words):
    write("empty.jsonl", "")
    write("null.avsc", json.dumps(record({"a": [None, "string"]})))
    status, output = call("lint", write("r.yaml", ruleset_text("- {name: r, test: a}")), *option)
    assert (status, words in output) == (2, True), output
