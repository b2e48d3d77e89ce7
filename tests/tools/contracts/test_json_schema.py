import json

import pytest
from jsonschema import FormatChecker
from jsonschema.validators import validator_for

import rulestream
from tests.tools.contracts.support import FILES, imported, violations

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
VALUES = [
    *(None, True, False, 0, 1, 2, 2.5, -3, 10),
    *("", "a", "ab", "xaby", "it's", "a\\b", "2024-02-29", "2023-02-29", "20240229", "10.0.0.1", "::1", "paid"),
    *([], [1], [1, 1], [None, None], [1, "a"], ["a", 1, 2], [{"qty": 1.5}], [{"qty": 0.2}], [{}], [None], [[1]]),
    *({}, {"a": 1}, {"a": None}, {"a": "x", "b": 2}, {"b": [1]}, {"zip": "01234"}, {"zip": "1"}, {"zip": 1}),
]


def assert_same_verdicts(schema, table, records):
    validator = validator_for(schema)(schema, format_checker=FormatChecker(["date", "ipv4", "ipv6"]))
    rules = rulestream.load(f"out/{table}.yaml")
    verdicts = [validator.is_valid(record) for record in records]
    assert set(verdicts) == {True, False}
    for record, is_valid in zip(records, verdicts, strict=True):
        assert (rules.apply(record)["_quality"]["status"] != "FAIL") == is_valid, record


def imported_schema(write, field, status=0, **top):
    schema = {"type": "object", "properties": {"v": field}, **top}
    return schema, imported(write("s.json", json.dumps(schema, indent="\t")), status)


def test_records_get_the_validators_verdict(write):
    imported(file := FILES / "order.schema.json")
    schema, good = json.loads(file.read_text()), {"id": 1, "status": "open"}
    records = [good | {name: value} for name in [*schema["properties"], "x-a", "other"] for value in VALUES]
    assert_same_verdicts(schema, "order", [*records, {}, {"id": 1, "status": "paid", "paid_on": None}])
    assert violations("order", {"id": 1, "status": "paid"}) == {"paid_on-required": "FAIL"}


@pytest.mark.parametrize(
    ("field", "top"),
    [
        ({"type": ["integer", "string"], "minimum": 1, "maxLength": 1}, {}),
        ({"minimum": 1, "exclusiveMinimum": True, "maximum": 10, "exclusiveMaximum": False}, DRAFT_4),
        ({"enum": [None, 1, "a\\b", "it's", [1], {"a": 1}]}, {}),
        ({"pattern": "ab|^i.'"}, {}),
        ({"pattern": r"^a\\|\u0062$"}, {}),
        ({"anyOf": [{"format": "ipv4"}, {"format": "date"}]}, {}),
        ({"uniqueItems": True, "items": {"type": ["number", "null"]}}, {}),
        ({"prefixItems": [{"type": "integer"}, {"type": "string"}], "items": False}, {}),
        ({"items": [{"type": "string"}], "additionalItems": False}, DRAFT_7),
        ({"contains": {"const": 1}, "maxContains": 1}, {}),
        ({"required": ["a"], "properties": {"a": {"type": "integer"}, "b": False}}, {}),
        ({"additionalProperties": {"type": "integer"}, "propertyNames": {"maxLength": 1}}, {}),
        ({"dependencies": {"a": ["b"], "zip": {"maxProperties": 0}}}, DRAFT_7),
        ({"oneOf": [{"type": "integer"}, {"minimum": 2}]}, {}),
        ({"oneOf": [{"type": "null"}, {"minimum": 2}]}, {}),
        ({"if": {"type": "array"}, "then": {"items": {"const": 1}}, "else": {"type": "boolean"}}, {}),
        ({"$ref": "#/definitions/a~1b"}, {"definitions": {"a/b": {"type": "array", "items": {"type": "array"}}}}),
    ],
)
@pytest.mark.parametrize("is_negated", [False, True], ids=["as rules", "as one expression"])
def test_each_keyword_gets_the_validators_verdict(write, field, top, is_negated):
    schema, _ = imported_schema(write, {"not": field} if is_negated else field, **top)
    assert_same_verdicts(schema, "s", [{}, *({"v": value} for value in VALUES)])


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [("^a$", "a", "a\n"), (r"^\s$", "\xa0", "a"), ("^.$", "é", "\r"), (r"^\d$", "1", "١"), ("^[[:a]]$", ":]", "a")],
)
def test_a_pattern_means_what_it_does_in_javascript(write, pattern, good, bad):
    imported_schema(write, {"pattern": pattern})
    assert (violations("s", {"v": good}), violations("s", {"v": bad})) == ({}, {"v-pattern": "FAIL"})


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date-time", "2024-02-29t23:59:59.5+01:00", "2024-02-29T23:59:59"),
        ("time", "23:59:59Z", "24:00:00Z"),
        ("hostname", "a-1.example.com", "-a.example.com"),
        ("byte", "YWI=", "YWI"),
        ("uri", "urn:a:it's%20", "a/b"),
    ],
)
def test_formats(write, name, good, bad):
    imported_schema(write, {"format": name})
    assert (violations("s", {"v": good}), violations("s", {"v": bad})) == ({}, {"v-format": "FAIL"})


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ({"$ref": "#"}, "recursive"),
        ({"$ref": "other.json#/a"}, "another file"),
        ({"$ref": "#/nowhere"}, "nothing is at"),
        ({"not": {"type": "string", "format": "iri"}}, "not depends on line"),
        ({"unevaluatedProperties": False}, "no rule has the meaning"),
        ({"maxlength": 1}, "did you mean maxLength"),
        ({"minimum": "1"}, "should be a number"),
        ({"not": {}}, "never true"),
    ],
)
def test_what_is_left_out_is_listed_and_fails_no_record(write, field, reason):
    assert reason in imported_schema(write, field, status=1)[1]
    assert violations("s", {"v": "ab"}) == {}
