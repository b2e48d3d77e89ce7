"""Runs fields/*.toml: what rules see of one field `v`, and what a write puts there. README.md describes the files."""

import json
import re

import pytest

from tests.conformance.adapter import pipeline
from tests.conformance.protobuf import read_back
from tests.conformance.support import both_evaluators, read_files, split_avro, write_rules
from tests.support.protobuf import proto, publish
from tests.support.registry import Registry, framed

FILES = read_files("conformance/fields")
SECTIONS = {f"{stem}: {name}": section for stem, file in FILES.items() for name, section in file.items()}
RESULT_TAG = bytes.fromhex("eab699bc07")


@pytest.fixture(scope="module")
def registry():
    with Registry() as without_compatibility_checks:
        yield without_compatibility_checks


def through_json(process, section, _, number, value):
    record = f'{{"n":{number},"v":{value}}}'
    if of := section.get("connect"):
        fields = [{"field": "n", "type": "int32"}, {"field": "v", **of}]
        record = f'{{"schema":{json.dumps({"type": "struct", "fields": fields})},"payload":{record}}}'
    output = process(record.encode())
    if output.status == "DEAD":
        return None, None
    document = json.loads(output.value)
    written = re.search(r'\{"n":\d+,"v":(.*),"_quality":', output.value.decode())[1]
    return written, document.get("payload", document)["_quality"]


def through_avro(process, section, registry, number, value):
    fields = [{"name": "n", "type": "int"}, {"name": "v", "type": section["avro"]}]
    schema_id = registry.register("in-value", {"type": "record", "name": "Row", "fields": fields})
    output = process(framed(schema_id, bytes([number * 2]) + bytes.fromhex(value)))
    if output.status == "DEAD":
        return None, None
    data, result = split_avro(registry, output.value)
    return data[1:].hex(), result


def through_protobuf(process, section, registry, number, value):
    schema = proto(f"message Order {{ optional int32 n = 1; {section['protobuf']} }}")
    output = process(publish(registry, schema, bytes([8, number]) + bytes.fromhex(value)))
    if output.status == "DEAD":
        return None, None
    result = read_back(registry, output.value)["_quality"]
    return output.value[8 : output.value.rindex(RESULT_TAG)].hex(), result


@both_evaluators
@pytest.mark.parametrize("name", SECTIONS)
def test_field(name, interpreted, tmp_path, registry):
    section = SECTIONS[name]
    reads, writes = section.get("reads", {}), section.get("writes", {})
    rules = [{"name": "read", "when": "n == 0", "test": "text([v]) == ''", "message": "{text([v])}"}]
    rules += [{"name": f"w{n}", "when": f"n == {n}", "field": "v", "set": each} for n, each in enumerate(writes, 1)]
    file = write_rules(tmp_path, rules, types={"v": section["declared"]} if "declared" in section else {})
    send = through_avro if "avro" in section else through_protobuf if "protobuf" in section else through_json
    url = None if send is through_json else registry.url
    process = pipeline(file, {"envelope": "debezium"}, url, interpreted=interpreted)

    def outcome(number, value):
        after, result = send(process, section, registry, number, value)
        if result is None:
            return "DEAD"
        entry = result["results"][number]
        problem = "ERROR" if entry.get("error") else entry.get("reason") == "unavailable" and "UNAVAILABLE"
        if problem or number == 0:
            assert after == value, "what no rule wrote keeps its bytes"
            return problem or entry["message"][1:-1]
        return after

    assert {value: outcome(0, value) for value in reads} == reads
    assert {each: outcome(n, section["old"]) for n, each in enumerate(writes, 1)} == writes
