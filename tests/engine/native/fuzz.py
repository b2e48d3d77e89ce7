"""`make fuzz`: runs cargo-fuzz on the native readers, then gives each input that it kept to both engines."""

import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.messages import PlainMessage
from rulestream.engine.engine import Engine
from rulestream.engine.native import accelerator
from rulestream.engine.native.types import TypeTable
from tests.engine.native import random_records
from tests.engine.support import client_of, encode, record, ruleset
from tests.support.engine import in_both_engines
from tests.support.registry import Registry, framed

CRATE = Path(__file__).parents[3] / "native"
RULES = """
- {name: shown, test: "false", message: "{_root}"}
- {name: replaced, field: s, set: {value: é}}
- {name: added, field: new, set: text(s)}
"""
SCHEMA = record(
    {
        "s": ["null", "string"],
        "b": "boolean",
        "e": {"type": "enum", "name": "E", "symbols": ["A", "B"]},
        "xs": {"type": "array", "items": ["null", "long", "double", "float", "bytes", "Order"]},
        "m": {"type": "map", "values": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        "d": ["null", {"type": "int", "logicalType": "date"}],
        "t": ["null", {"type": "long", "logicalType": "timestamp-nanos"}],
        "f": ["null", {"type": "fixed", "name": "F", "size": 2}],
    }
)


def corpus_after_fuzzing(target, seeds, seconds, **environment):
    (folder := CRATE / "fuzz" / "corpus" / target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-max_len=1024", "-verbosity=0", "-print_final_stats=1"]
    command = ["cargo", "+nightly", "fuzz", "run", "--sanitizer=none", "--debug-assertions", target, "--", *limits]
    subprocess.run(command, cwd=CRATE, env=os.environ | environment, check=True)
    return [file.read_bytes() for file in sorted(folder.iterdir())]


def compare(title, engine, values):
    in_both_engines(engine, list(map(PlainMessage, values)), "out")
    assert engine.native.taken
    assert "panic" not in engine.native.declined
    print(f"{title}: both engines agree on {len(values):,} inputs, of which {engine.native.taken:,} ran natively")


def main(seconds="120"):
    accelerator._FREE_DECLINES = sys.maxsize
    random, types = Random(0), TypeTable({})
    documents = [random_records.as_json(random, random_records.loose_row(random))[:1024] for _ in range(200)]
    compare("JSON", Engine(ruleset(RULES)), corpus_after_fuzzing("json", documents, seconds))

    types.number_of(AvroSchema(SCHEMA).root)
    inner = {"s": "a", "b": True, "e": "B", "xs": [None, 1, 2.5, b"x"], "m": {"k": b"\1"}, "d": 1, "t": 1, "f": b"ab"}
    seeds = [encode(SCHEMA, datum) for datum in (inner, inner | {"xs": [inner], "f": None})]
    datums = corpus_after_fuzzing("avro", seeds, seconds, TYPES=json.dumps(types.entries))
    with Registry() as registry:
        schema_id = registry.register("in-value", SCHEMA)
        compare("Avro", Engine(ruleset(RULES), registry=client_of(registry)), [framed(schema_id, d) for d in datums])


if __name__ == "__main__":
    main(*sys.argv[1:])
