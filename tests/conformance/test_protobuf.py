"""The expressions and the cases again, with their records in Protobuf, as far as its types can hold them."""

import json
from contextlib import suppress
from decimal import Decimal

import pytest

from tests.conformance.adapter import pipeline
from tests.conformance.protobuf import InferredSchema, NoSuchTypeError, read_back, without_nulls
from tests.conformance.support import write_rules
from tests.conformance.test_expressions import LOOKUPS, RECORD, SECTIONS, with_fields_for_constants
from tests.rules.support import shorthand
from tests.rules.test_cases import CASES, registry, write  # noqa: F401


def loads(text):
    return json.loads(text, parse_float=Decimal, strict=False)


def records_of(case):
    """With their schemas; none that is about another format, or that no Protobuf schema fits."""
    for record in () if {"avro", "connect"} & case.keys() else case.get("records", ()):
        with suppress(NoSuchTypeError, ValueError):
            if record.get("status") != "DEAD":
                yield record, InferredSchema(*(loads(record[side]) for side in ("in", "out") if side in record))


RECORDS = {case["name"]: found for case in CASES if (found := list(records_of(case)))}
DIFFERENT = {
    # These add fields that a schema needs `types` for, or cannot have.
    "a stage can stop the run",
    "keys and headers",
    "the topic and the timestamp",
    "a null is written only where the rule says null",
    "parents are created, and new fields come last",
    "a copy is independent of its source",
    "a table's row writes its fields",
    "a table's row writes all or nothing",
    "the first alternative that is met writes, or else the group's fix",
    # These write to a field that is missing, or is null and so has no type to infer.
    "a null quantity fails and becomes zero",
    "null policy, and an error is never a pass",
    "set writes when the test is true, and fix when it is false",
    # These have change records that only JSON without a schema recognises or encodes so.
    "without schemas, types say how values are encoded",
    "rules run on after, and only for some ops",
    "truncates and other ops can be dropped, but not deletes",
}


@pytest.mark.parametrize("section", SECTIONS)
def test_expressions(section, tmp_path, monkeypatch, registry):  # noqa: F811
    monkeypatch.setenv("PSEUDONYM_KEY", "Jefe")
    fields = []
    cases = {case: with_fields_for_constants(case, fields) for case in SECTIONS[section] if "Unit Price" not in case}
    rules = [{"name": f"r{n}", "field": f"r{n}", "set": f"text([{each}])"} for n, each in enumerate(cases.values())]
    record = loads("{" + "".join(fields) + RECORD[1:])
    del record["Unit Price"]
    process = pipeline(write_rules(tmp_path, rules, lookups=LOOKUPS), None, registry.url)
    output = read_back(registry, process(InferredSchema(record).publish(registry, record)).value)
    found = ["ERROR" if "error" in each else output[each["rule"]][1:-1] for each in output["_quality"]["results"]]
    expected = [value if isinstance(value := SECTIONS[section][case], str) else json.dumps(value) for case in cases]
    assert dict(zip(cases, found, strict=True)) == dict(zip(cases, expected, strict=True))


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["name"] in RECORDS.keys() - DIFFERENT], ids=lambda case: case["name"]
)
def test_cases(case, tmp_path, registry):  # noqa: F811
    options = {"results": case["args"][1]} if "args" in case else case.get("options")
    process = pipeline(write(case, tmp_path), options, registry.url)
    for record, schema in RECORDS[case["name"]]:
        headers = [(name, text.encode()) for name, text in record.get("headers", [])]
        value = schema.publish(registry, loads(record["in"]))
        output = process(value, record["key"].encode() if "key" in record else None, headers)
        assert output.status == record.get("status", output.status)
        if "dropped" in record:
            assert output.value is None
            continue
        document = read_back(registry, output.value)
        result = document.get("after", {}).pop("_quality", None) or document.pop("_quality", None)
        if "results" in record:
            assert list(map(shorthand, result.get("results", []))) == record["results"]
        assert document == without_nulls(loads(record.get("out", record["in"])))
