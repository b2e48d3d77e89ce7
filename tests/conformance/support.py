"""What the runners of the data files share."""

import io
import json
import tomllib
from pathlib import Path

import fastavro
import pytest

both_evaluators = pytest.mark.parametrize("interpreted", [False, True], ids=["compiled", "interpreted"])


def read_files(folder):
    """The TOML files in that folder of tests/, by name."""
    paths = sorted(Path(__file__).parents[1].glob(f"{folder}/*.toml"))
    assert paths
    return {path.stem: tomllib.loads(path.read_text("utf-8")) for path in paths}


def write_rules(folder, rules, **head):
    path = folder / "rules.yaml"
    content = {"ruleset": "case", **head, "stages": [{"name": "only", "rules": rules}]}
    path.write_text(json.dumps(content, ensure_ascii=False), "utf-8")
    return path


def plain_avro(schema):
    """Without logical types, so that fastavro converts nothing."""
    return json.loads(json.dumps(schema).replace('"logicalType"', '"ignored"'))


def split_avro(registry, value):
    """The bytes of an output's fields before the result, and the result."""
    schema = plain_avro(registry.schema(int.from_bytes(value[1:5])))
    *fields, result = schema["fields"]
    fastavro.schemaless_reader(data := io.BytesIO(value[5:]), schema | {"fields": fields})
    split = value[5 : 5 + data.tell()], fastavro.schemaless_reader(data, result["type"])
    assert not data.read()
    return split
