"""The files in tests/cases and tests/conformance/cases, bytes to bytes, on the compiler and on the interpreter."""

import io
import json
import re

import fastavro
import pytest

import rulestream
from tests.conformance.adapter import pipeline
from tests.conformance.support import both_evaluators, plain_avro, read_files
from tests.rules.support import parse_json, ruleset_text, shorthand
from tests.support.registry import Registry, framed

FILES = read_files("cases")
EXPRESSIONS = FILES.pop("expressions")
BYTE_FOR_BYTE = [case for file in read_files("conformance/cases").values() for case in file["case"]]
CASES = [case for file in FILES.values() for case in file["case"]] + BYTE_FOR_BYTE
RESULT = re.compile(r',?"_quality":(\{"status":"\w+","ruleset":"\w+","version":"\w+","results":\[.*?\]\})(?=\s*\})')


@pytest.fixture(scope="module")
def registry():
    with Registry() as without_compatibility_checks:
        yield without_compatibility_checks


def cases(key):
    return pytest.mark.parametrize("case", [case for case in CASES if key in case], ids=lambda case: case["name"])


def write(case, folder):
    text = case.get("ruleset") or ruleset_text(case["rules"], case.get("head", ""))
    for name, content in {"rules.yaml": text, **case.get("files", {})}.items():
        (folder / name).write_text(content, encoding="utf-8")
    return folder / "rules.yaml"


def send(process, record, case, registry):
    """The output, its row or envelope as JSON text, and its schema. A case's schema goes around each record."""
    value, headers = record["in"].encode(), [(name, text.encode()) for name, text in record.get("headers", [])]
    if "connect" in case:
        value = b'{"schema":%b,"payload":%b}' % (case["connect"].encode(), value)
    elif "avro" in case:
        fastavro.schemaless_writer(data := io.BytesIO(), plain_avro(json.loads(case["avro"])), json.loads(value))
        value = framed(registry.register("in-value", case["avro"]), data.getvalue())
    output = process(value, record["key"].encode() if "key" in record else None, headers)
    if output.value is None:
        return output, None, None
    if "connect" in case:
        schema, _, payload = output.value.decode().partition(',"payload":')
        return output, payload[:-1], schema
    if "avro" in case:
        schema = registry.schema(int.from_bytes(output.value[1:5]))
        datum = fastavro.schemaless_reader(io.BytesIO(output.value[5:]), plain_avro(schema))
        return output, compact(datum), compact(schema)
    return output, output.value.decode(), None


def compact(document):
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False, default=bytes.hex)


@both_evaluators
@pytest.mark.parametrize(("test", "outcome"), EXPRESSIONS["expressions"])
def test_expression(test, outcome, interpreted, tmp_path):
    file = write({"rules": f"- {{name: e, test: {json.dumps(test)}}}"}, tmp_path)
    output = pipeline(file, now=None, interpreted=interpreted)(EXPRESSIONS["record"].encode())
    [entry] = parse_json(output.value)["_quality"]["results"]
    assert shorthand(entry) == "e $ " + outcome.replace("ERROR", "FAIL error")


@both_evaluators
@cases("records")
def test_records(case, interpreted, tmp_path, registry):
    options = {"results": case["args"][1]} if "args" in case else case.get("options")
    as_compared = str if case in BYTE_FOR_BYTE else lambda text: repr(parse_json(text))
    process = pipeline(write(case, tmp_path), options, "avro" in case and registry.url, interpreted=interpreted)
    for record in case["records"]:
        output, text, schema = send(process, record, case, registry)
        assert output.status == record.get("status", output.status)
        assert "op" not in record or output.op == (record["op"] or None)
        assert [part for part in case.get("schema_has", []) if part not in schema] == []
        assert (text is None) == (record.get("status") == "DEAD" or "dropped" in record)
        if text is None:
            continue
        quality = None
        if output.status != "SKIP":
            result = RESULT.search(text)
            text, quality = text[: result.start()] + text[result.end() :], parse_json(result[1])
            assert quality["status"] == output.status
            assert [word for word in record.get("hidden", []) if word in str(quality)] == []
        if "results" in record:
            entries = [{key: each for key, each in entry.items() if each is not None} for entry in quality["results"]]
            assert list(map(shorthand, entries)) == record["results"]
        assert as_compared(text) == as_compared(record.get("out", record["in"]))


@cases("refused")
def test_rejection(case, tmp_path):
    with pytest.raises(rulestream.SetupError) as raised:
        rulestream.load(write(case, tmp_path))
    assert [word for word in case["refused"] if word not in str(raised.value)] == []
