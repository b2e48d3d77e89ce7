"""Values that take no bytes, of which a small record can claim any number."""

import json

import fastavro
import pytest

from tests.engine.support import consume, encode, processor, publish, record
from tests.support.memory import capped_python, capped_rulestream

RULES = "ruleset: r\nstages: [{name: s, rules: [{name: a, field: many, test: many != null}]}]\n"
PROCESS = """
    import sys
    from pathlib import Path
    from rulestream.engine.engine import Engine
    from rulestream.codecs.messages import PlainMessage
    from rulestream.engine.reader import RecordReader
    from rulestream.errors import BadRecordError
    from rulestream.codecs.registry import Registry, RegistrySettings
    from rulestream.rules.loader import load_ruleset

    registry, rules = Registry(RegistrySettings(url=sys.argv[1])), load_ruleset(Path("rules.yaml"))
    message = PlainMessage(Path("value").read_bytes())
    for engine in (Engine(rules, None, registry), Engine({}, None, registry)):
        print(next(engine.process([message], "out")).error)
    try:
        RecordReader(None, registry).read(message)
    except BadRecordError as error:
        print(error)
"""


def long(number):
    return encode("long", number)


def array(items):
    return {"type": "array", "items": items}


def doubling(depth):
    inner = record({"a": "null"}, "R0")
    for level in range(1, depth):
        inner = record({"a": inner, "b": f"R{level - 1}"}, f"R{level}")
    return inner


FULL = long(80_000) + b"\0"
NESTED = long(20_000) + FULL * 20_000 + b"\0"
BOMBS = {
    "arrays of nulls": (array(array("null")), NESTED),
    "arrays of empty records": (array(array(record({}, "Empty"))), NESTED),
    "arrays of empty fixeds": (array(array({"type": "fixed", "name": "Empty", "size": 0})), NESTED),
    "a map of arrays": ({"type": "map", "values": array("null")}, long(20_000) + (b"\0" + FULL) * 20_000 + b"\0"),
    "many blocks": (array("null"), long(80_000) * 30_000 + b"\0"),
    "records that double": (doubling(40), b""),
}


def container(schema, count, block):
    header = encode({"type": "map", "values": "bytes"}, {"avro.schema": json.dumps(schema).encode()})
    return b"Obj\1" + header + b"s" * 16 + long(count) + long(len(block)) + block + b"s" * 16


def validate(folder, content):
    (folder / "rules.yaml").write_text(RULES)
    (folder / "data.avro").write_bytes(content)
    done = capped_rulestream("validate", "rules.yaml", "data.avro", cwd=folder, seconds=60)
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", BOMBS)
def test_a_kafka_record_with_too_many_is_rejected(registry, tmp_path, name):
    many, data = BOMBS[name]
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "value").write_bytes(publish(registry, record({"many": many}), data))
    assert capped_python(PROCESS, registry.url, cwd=tmp_path, seconds=60).stdout.count("take no bytes") == 3


@pytest.mark.parametrize("name", ["arrays of nulls", "records that double"])
def test_a_files_record_with_too_many_is_rejected(tmp_path, name):
    many, data = BOMBS[name]
    assert "take no bytes" in validate(tmp_path, container(record({"many": many}), 1, data))


def test_the_records_of_a_block_share_the_limit(tmp_path):
    assert "take no bytes" in validate(tmp_path, container(record({"many": array("null")}), 20_000, FULL * 20_000))


def test_a_block_cannot_claim_endless_empty_records(tmp_path):
    assert "claims to hold 500,000,000 records" in validate(
        tmp_path, container(record({"many": "null"}), 5 * 10**8, b"")
    )


def test_ordinary_nulls_are_read_record_after_record(registry, tmp_path):
    schema = record({"n": "int", "many": array("null")} | {f"unused{n}": "null" for n in range(30)})
    row = dict.fromkeys(field["name"] for field in schema["fields"]) | {"n": 1, "many": [None] * 4000}
    rules, value = processor("- {name: n, field: n, set: n + 1}", registry=registry), publish(registry, schema, row)
    for _ in range(5):
        assert consume(registry, rules.process(value)[0])["many"] == row["many"]
    with (tmp_path / "nulls.avro").open("wb") as file:
        fastavro.writer(file, schema, [row | {"many": [None]}] * 5000)
    assert validate(tmp_path, (tmp_path / "nulls.avro").read_bytes()).count('"n":1,') == 5000
