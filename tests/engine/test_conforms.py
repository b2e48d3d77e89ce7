"""`conforms` rules, through both evaluators."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import rulestream
from rulestream.codecs.options import Limits, RecordOptions
from rulestream.errors import BadRecordError, SetupError
from rulestream.rules.loader import load_ruleset
from tests.engine.support import PLACEHOLDER, client_of, compact, consume, envelope, loads, publish, record
from tests.rules.support import ruleset_text, shorthand
from tests.support.command import rulestream as command
from tests.support.engine import OneAtATime
from tests.support.registry import framed
from tests.tools.support import call

RULE = "- {name: c, conforms: s.json}"
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))
ORDER = {
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"type": "integer"}, "qty": {"type": "integer", "minimum": 1}, "note": {"maxLength": 3}},
    "additionalProperties": False,
}


@pytest.fixture
def saved(tmp_path):
    def save(schema, rules=RULE, head="", files=()):
        for name, content in {"s.json": schema, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        (tmp_path / "rules.yaml").write_text(ruleset_text(rules, head + "\n"))
        return tmp_path / "rules.yaml"

    return save


def results(file, value, *arguments):
    value = value if isinstance(value, bytes) else compact(value)
    ruleset = load_ruleset(file)
    compiled, interpreted = (
        OneAtATime(ruleset, *arguments, interpreted=way).process(value)[0] for way in (False, True)
    )
    assert compiled == interpreted
    output = loads(compiled)
    entries = output.get("after", output)["_quality"]["results"]
    return [shorthand(entry).removeprefix("c ").replace("message=", "") for entry in entries]


def test_each_violation_has_an_entry_at_its_own_path(saved):
    assert results(saved(ORDER), {"id": 1}) == ["$ PASS"]
    assert results(saved(ORDER), {"qty": -0.5, "a.b": 1, "z": 2}) == [
        "$.id FAIL is required",
        "$.qty FAIL must be a whole number, but is a number",
        "$.qty FAIL must be at least 1",
        "$['a.b'] FAIL is not a field of the schema",
        "$.z FAIL is not a field of the schema",
    ]


@pytest.mark.parametrize(
    ("schema", "valid", "invalid", "entry"),
    [
        ('{"multipleOf": 0.01}', "19.99", "19.991", "$.v FAIL must be a multiple of 0.01"),
        ('{"multipleOf": 0.01}', "1e999999", "1e-999999", "$.v FAIL must be a multiple of 0.01"),
        ('{"maximum": 0.3}', "0.30", "0.30000000000000000001", "$.v FAIL must be at most 0.3"),
        ('{"type": "integer"}', "1.0", "true", "$.v FAIL must be a whole number, but is a boolean"),
        ('{"enum": [1, "a"]}', "1.00", "true", '$.v FAIL must be one of [1,"a"]'),
        ('{"uniqueItems": true}', "[1, true]", '[{"a": 1}, {"a": 1.0}]', "$.v FAIL must not repeat an element"),
        ('{"pattern": "\\\\u00e9$"}', '"café"', '"café\\n"', "$.v FAIL must match the pattern \\u00e9$"),
        ('{"format": "date-time"}', '"2024-02-29T10:00:00.5+02:00"', '"2023-02-29T10:00:00Z"', "$.v FAIL must have"),
        ('{"format": "email"}', '"jo@example.com"', '"jo@"', "$.v FAIL must have the format email"),
        ('{"properties": {"a": false}}', "{}", '{"a": 1}', "$.v.a FAIL is not allowed"),
        ('{"prefixItems": [{}], "items": false}', "[1]", "[1, 2]", "$.v[1] FAIL is not allowed"),
        ('{"dependentRequired": {"a": ["b"]}}', "{}", '{"a": 1}', '$.v.b FAIL is required where there is "a"'),
        ('{"propertyNames": {"maxLength": 1}}', '{"a": 1}', '{"ab": 1}', "$.v.ab FAIL has a name that"),
        ('{"oneOf": [{"type": "null"}, {"required": ["a"]}]}', '{"a": 1}', "{}", "$.v.a FAIL is required"),
        ('{"oneOf": [{"type": "null"}, {"type": "string"}]}', '""', "1", "$.v FAIL must be null or text, but"),
        ('{"oneOf": [{"minimum": 1}, {"maximum": 3}]}', "4", "2", "$.v FAIL fits more than one"),
        ('{"anyOf": [{"minimum": 3}, {"maximum": 1}]}', "4", "2", "$.v FAIL fits none"),
        ('{"if": {"minimum": 3}, "then": {"const": 4}, "else": {"const": 1}}', "4", "2", "$.v FAIL must be 1"),
        (
            '{"allOf": [{"$ref": "#/$defs/a"}], "unevaluatedProperties": false, '
            '"$defs": {"a": {"patternProperties": {"^a": {}}}}}',
            '{"ab": 1}',
            '{"ab": 1, "b": 1}',
            "$.v.b FAIL is not a field",
        ),
        (f'{{"$schema": "{DRAFT_4}", "minimum": 1, "exclusiveMinimum": true}}', "2", "1", "$.v FAIL must be more"),
        (
            f'{{"$schema": "{DRAFT_7}", "type": ["array", "integer"], "items": [{{"$ref": "#"}}]}}',
            "[[1.0]]",
            "[[1.5]]",
            "$.v[0][0]",
        ),
    ],
)
def test_keywords(saved, schema, valid, invalid, entry):
    file = saved(schema, "- {name: c, field: v, conforms: s.json}")
    assert results(file, f'{{"v": {valid}}}'.encode()) == ["$.v PASS"]
    [found] = results(file, f'{{"v": {invalid}}}'.encode())
    assert found.startswith(entry)


def test_it_takes_a_rule_s_usual_keys(saved):
    rules = """
        - {name: c, each: "items[*]", conforms: s.json, severity: WARN, message: "item {_index}"}
        - {name: absent, field: gift, conforms: s.json}
        - {name: needed, field: gift, conforms: s.json, on_null: fail, mode: shadow}
        - {name: either, until_pass: [{name: a, conforms: s.json}, {name: b, when: "true", conforms: any.json}]}
    """
    assert results(saved({"required": ["id"]}, rules, files={"any.json": "true"}), {"items": [{"id": 1}, {}]}) == [
        "$.items[0] PASS",
        "$.items[1].id WARN item 1 (is required)",
        "absent $.gift SKIP",
        "needed $.gift FAIL uncounted shadow is missing or null",
        "either/a $.id FAIL uncounted is required",
        "either/b $ PASS uncounted",
        "either $ PASS",
    ]


def test_an_earlier_result_is_no_violation(saved):
    output, *_ = OneAtATime(load_ruleset(saved(ORDER))).process(b'{"id":1}')
    assert results(saved(ORDER), output) == ["$ PASS"]


@pytest.mark.parametrize(
    "schema",
    [
        ORDER,
        {"not": {"properties": {"note": {"const": "x"}}}},
        {"if": {"properties": {"note": {"const": "x"}}}, "then": False, "else": False},
        {"oneOf": [{"properties": {"note": {"const": word}}} for word in "xy"]},
        {"enum": [{"id": 1, "note": "x"}]},
    ],
)
def test_an_unavailable_value_is_no_violation(saved, schema):
    change = envelope({"id": 1, "note": PLACEHOLDER}, "u")
    assert results(saved(schema), change) == ["$ PASS", "$.note SKIP unavailable"]


def test_the_rest_of_a_row_with_an_unavailable_value_is_checked(saved):
    file = saved(ORDER, RULE + "\n- {name: note, field: note, conforms: s.json}")
    found = results(file, envelope({"note": PLACEHOLDER}, "u"))
    assert found == ["$.id FAIL is required", "$.note SKIP unavailable", "note $.note SKIP unavailable"]


def test_logical_values_are_judged_as_their_json(saved, registry):
    properties = {"day": {"type": "string", "format": "date"}, "at": {"type": "string", "format": "date-time"}}
    file = saved({"properties": properties | {"price": {"type": "number", "multipleOf": 0.05}}})
    row = {"day": date(2024, 1, 2), "at": datetime(2024, 1, 2, tzinfo=UTC), "price": Decimal("0.16")}
    types = {
        "day": {"type": "int", "logicalType": "date"},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
    }
    output, *_ = OneAtATime(load_ruleset(file), None, client_of(registry)).process(
        publish(registry, record(types), row)
    )
    for checked in (consume(registry, output), rulestream.load(file).apply(row)):
        assert [entry["path"] for entry in checked["_quality"]["results"]] == ["$.price"]


def test_json_is_judged_in_its_own_form_whatever_types_says(saved):
    head = "types: {at: {type: timestamp, unit: ms}, due: {type: date, unit: days}}"
    rules = "- {name: due, field: due, set: date(at)}\n" + RULE
    file = saved({"additionalProperties": {"type": "integer"}}, rules, head)
    assert results(file, {"at": 1700000000000})[1:] == ["$ PASS"]
    assert results(file, envelope({"at": 1700000000000}))[1:] == ["$ PASS"]


def test_results_show_nothing_sensitive(saved):
    card = {"properties": {"number": {"pattern": "^5"}}, "additionalProperties": False}
    file = saved({"properties": {"card": card}}, head="sensitive: [card]")
    row = {"card": {"number": "4111", "4222": 1}}
    assert results(file, row) == [
        "$.card.number FAIL must match the pattern ^5",
        "$.card.* FAIL is not a field of the schema",
    ]
    _, explained = call("explain", file, json.dumps(row))
    assert "message: must match the pattern ^5" in explained
    assert "4111" not in explained
    assert "4222" not in explained


def test_no_schema_hangs_a_pipeline(saved):
    text, pattern = "a" * 5000 + "!", "^(a+)+$"
    schema = {"patternProperties": {pattern: {}}, "unevaluatedProperties": {"pattern": pattern}}
    assert len(results(saved(schema), {text: text})) == 1
    assert results(saved({"$ref": "#"}), {}) == ["$ FAIL error"]
    doubling = {str(level): {"allOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(40)}
    file = saved({"$ref": "#/$defs/0", "$defs": doubling | {"40": {}}})
    with pytest.raises(BadRecordError, match="too many steps"):
        results(file, {}, RecordOptions(limits=Limits(work=100_000)))


def test_references_are_files_that_count_towards_the_version(saved, tmp_path):
    root = {"$id": "https://example.com/s/order", "properties": {"a": {"$ref": "parts/a.json#/definitions/a"}}}
    a = {"$schema": DRAFT_7, "definitions": {"a": {"items": [{"$ref": "../b.json"}]}}}
    file = saved(root, files={"parts/a.json": a, "b.json": {"minimum": 1}})
    assert results(file, {"a": [0, 0]}) == ["$.a[0] FAIL must be at least 1"]
    first = load_ruleset(file)
    assert set(first.files) == {tmp_path / name for name in ("rules.yaml", "s.json", "parts/a.json", "b.json")}
    (tmp_path / "b.json").write_text('{\n  "minimum": 1\n}')
    assert load_ruleset(file).version == first.version
    (tmp_path / "b.json").write_text('{"minimum": 2}')
    assert load_ruleset(file).version != first.version


@pytest.mark.parametrize(
    ("schema", "rule", "problem"),
    [
        ('{"type": }', RULE, "s.json is not valid JSON: Expecting value: line 1 column 10"),
        ('{"type": "object", "type": "array"}', RULE, "has the key type twice"),
        ({"properties": {"a": {"minimum": "1"}}}, RULE, "properties.a.minimum must be a number, but is text"),
        (record({"a": "int"}), RULE, "s.json is not a valid JSON Schema: type must be one of"),
        ({"$schema": "urn:other"}, RULE, "is not one of JSON Schema's drafts"),
        ({"$ref": "https://example.invalid/a.json"}, RULE, "never fetches https://example.invalid/a.json"),
        ({"$ref": "#/$defs/a"}, RULE, "#/$defs/a points to nothing"),
        ({"$ref": "gone.json"}, RULE, "gone.json"),
        ({"$ref": "http://["}, RULE, "cannot read its $id, $ref"),
        ({"pattern": "(?=a)"}, RULE, "RE2 has no lookaround"),
        ({}, "- {name: c, conforms: s.json, fix: 1, field: a}", "fix does not go with conforms"),
        ({}, "- {name: c, conforms: registry, field: a}", "of the whole record"),
        ({}, "- {name: c, conforms: null}", "takes the name of a JSON Schema's file"),
    ],
)
def test_mistakes_are_reported_at_load(saved, schema, rule, problem):
    with pytest.raises(SetupError) as raised:
        load_ruleset(saved(schema, rule))
    assert problem in str(raised.value)
    assert "rules.yaml:6" in str(raised.value)


def test_the_schema_gives_csv_columns_their_types(saved, tmp_path):
    (tmp_path / "in.csv").write_text("id,qty,note\n1,2,007\n2,0,x\n")
    printed = command("validate", saved(ORDER), tmp_path / "in.csv").stdout
    rows = [loads(line) for line in printed.splitlines()]
    assert [(row["qty"], row["note"], row["_quality"]["status"]) for row in rows] == [
        (2, "007", "PASS"),
        (0, "x", "FAIL"),
    ]


def test_lint_and_test_know_the_rule(saved, tmp_path):
    file = saved(ORDER)
    assert call("lint", file, "--schema", tmp_path / "s.json")[0] == 0
    tests = "ruleset: rules.yaml\ntests: [{name: t, record: {qty: 0}, results: {c: {status: FAIL, path: $.qty}}}]"
    (tmp_path / "rules.test.yaml").write_text(tests)
    status, printed = call("test", tmp_path / "rules.test.yaml")
    assert (status, "never seen to pass: c" in printed) == (0, True), printed
    status, printed = call(
        "lint", saved(ORDER, "- {name: c, field: qtty, conforms: s.json}"), "--schema", tmp_path / "s.json"
    )
    assert "did you mean qty?" in printed


def test_the_registry_s_schema_is_the_one_that_the_record_was_framed_with(saved, registry):
    def checked(schema, document, *references):
        schema_id = registry.register("in-value", schema, references, "JSON")
        return results(file, framed(schema_id, compact(document)), None, client_of(registry))

    file = saved({}, "- {name: c, conforms: registry}")
    registry.register("order", ORDER, schema_type="JSON")
    reference = {"name": "order.json", "subject": "order", "version": 1}
    side = {"oneOf": [{"type": "null"}, {"$ref": "order.json"}]}
    change = {"properties": {"before": side, "after": side}, "required": ["ts_ms"]}
    assert checked(ORDER, {"id": 1, "qty": 0}) == ["$.qty FAIL must be at least 1"]
    assert checked(change, envelope({"qty": 1}, "u", {"qty": 0}), reference) == ["$.id FAIL is required"]
    assert checked({"$ref": "https://example.invalid/a.json"}, {}) == ["$ FAIL error"]
    assert results(file, {"id": 1}) == ["$ SKIP"]
