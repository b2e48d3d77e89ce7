import json
from pathlib import Path

import fastavro
import jsonschema
import pytest

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.result_encoders import json_encoder
from rulestream.codecs.result_schemas import avro_schema, json_schema, published
from rulestream.engine.reader import RecordReader
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.program import Program
from tests.engine.support import (
    client_of,
    compact,
    connect,
    consume,
    loads,
    processor,
    publish,
    record,
    ruleset,
    struct,
)
from tests.support.engine import read

RULES = """
- {name: passes, test: n != null}
- {name: says, field: s, test: n > 100, fix: {value: new}, severity: WARN, message: '100% "{s}" %b'}
- {name: odd-path, field: "['a %s, \\"b']", test: true}
- {name: errs, test: s > 1}
- {name: null-test, test: missing > 1}
- name: either
  until_pass:
    - {name: first, test: n > 100, message: "dropped, with {n}"}
    - {name: second, table: {rows: [{if: {n: 0}}, {if: {n: "> 0"}}]}}
- {name: many, each: "list[*]", test: _item > 1, message: "{_item}"}
"""
ROW = {"n": 1, "s": 'é\n\\"%d' * 30, "list": [*range(37)]}
SCHEMA = record({"n": "int", "s": "string", "list": {"type": "array", "items": "int"}})
STRUCT = struct({"n": "int32", "s": "string", "list": {"type": "array", "items": {"type": "int32"}}})


@pytest.mark.parametrize("layout", ["nested", "flat"])
@pytest.mark.parametrize("results", ["all", "violations", "none"])
def test_every_format_carries_the_same_result(registry, layout, results):
    rules = processor(RULES, registry=registry, layout=layout, results=results)
    reader = RecordReader(RecordOptions(), client_of(registry))
    outcome, details = Program(loaded := ruleset(RULES)).run(dict(ROW))
    expected = {"status": "FAIL", "ruleset": "test", "version": loaded.version}
    expected["results"] = outcome.result(details, "", "", results).as_dict()["results"]
    for value in (compact(ROW), connect(STRUCT, ROW), publish(registry, SCHEMA, ROW)) * 2:
        reading = read(reader, rules.process(value, output="out")[0])
        assert (reading.result.as_dict(), reading.row) == (expected, ROW | {"s": "new"})
    jsonschema.validate(expected, json_schema())


def test_fastavro_reads_results_of_any_length(registry):
    rules = processor("- {name: a, each: 'list[*]', test: _item > 1, message: '{_item}'}", registry=registry)
    for length in range(1, 140, 3):
        output = rules.process(publish(registry, SCHEMA, ROW | {"list": [*range(length)]}), output="out")[0]
        entries = consume(registry, output)["_quality"]["results"]
        assert [entry["message"] for entry in entries] == ["0", "1", *[None] * length][:length]


def test_the_flat_layout_is_four_texts():
    output = loads(processor("- {name: a, test: n > 1}", layout="flat", result_field="dq").process(b'{"n":1}')[0])
    assert list(output) == ["n", "dq_status", "dq_ruleset", "dq_version", "dq_results"]
    assert json.loads(output["dq_results"]) == [{"rule": "a", "path": "$", "status": "FAIL"}]


def test_half_a_surrogate_pair_in_a_message_is_escaped():
    outcome = Outcome([OutcomeEntry("a", "$", Status.FAIL, details=("message",))])
    result = json_encoder(ruleset("- {name: a}"), RecordOptions()).encode(outcome, ["\ud800"])
    assert loads(b"{" + result[1:])["_quality"]["results"][0]["message"] == "\\ud800"


@pytest.mark.parametrize("name", published())
def test_the_published_schemas_are_current(name):
    mend = "run: make generate"
    assert (Path(__file__).parents[2] / "schemas" / name).read_text() == published()[name], mend


def test_the_published_schemas_are_valid():
    assert fastavro.parse_schema(avro_schema())["name"] == "rulestream.Result"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"status": "SKIP", "ruleset": "a", "version": "b", "results": []}, json_schema())
