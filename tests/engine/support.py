"""Small ways to build processors, schemas and records for tests of the engine and the formats."""

import io
import json
import tempfile
import textwrap
from decimal import Decimal
from pathlib import Path

import fastavro

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry, RegistrySettings
from rulestream.rules.loader import load_ruleset
from tests.support.engine import OneAtATime
from tests.support.registry import framed

PLACEHOLDER = "__debezium_unavailable_value"


def ruleset(rules, types=None, name="test"):
    """`rules` is one stage's list, in YAML."""
    head = f"ruleset: {name}\n" + (f"types: {json.dumps(types)}\n" if types else "")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.yaml")
        body = textwrap.indent(textwrap.dedent(rules), " " * 6)
        path.write_text(f"{head}stages:\n  - name: only\n    rules:\n{body}\n", encoding="utf-8")
        return load_ruleset(path)


def processor(rules, types=None, registry=None, **options):
    return OneAtATime(ruleset(rules, types), RecordOptions(**options), registry and client_of(registry))


def client_of(registry, **settings):
    return Registry(RegistrySettings(url=registry.url, **settings))


def compact(document):
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()


def loads(data):
    return json.loads(data, parse_float=Decimal)


def without_result(output):
    """A JSON output's bytes as they would be without the result, which is its last member."""
    return output[: output.rindex(b',"_quality":')] + b"}"


def statuses(outcome):
    return [entry.status.value for entry in outcome.entries]


def struct(fields, name=None, optional=False):
    """A Kafka Connect struct. A field's type is a name or a dict; fields are optional unless they say otherwise."""
    members = [
        {"optional": True} | ({"type": of} if isinstance(of, str) else of) | {"field": field}
        for field, of in fields.items()
    ]
    return {"type": "struct", "fields": members, "optional": optional} | ({"name": name} if name else {})


def connect(schema, payload):
    return compact({"schema": schema, "payload": payload})


def envelope(after, op="c", before=None, table="orders"):
    return {"before": before, "after": after, "source": {"db": "shop", "schema": "public", "table": table}, "op": op}


def record(fields, name="Order"):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": of} for field, of in fields.items()]}


def avro_envelope(fields, name="shop.public.orders"):
    source = record({"table": "string"}, "io.debezium.connector.postgresql.Source")
    rows = {"before": ["null", record(fields, "Value")], "after": ["null", "Value"]}
    return record(rows | {"source": source, "op": "string"}, "Envelope") | {"namespace": name}


def encode(schema, datum):
    fastavro.schemaless_writer(buffer := io.BytesIO(), schema, datum)
    return buffer.getvalue()


def decode(schema, data):
    datum = fastavro.schemaless_reader(buffer := io.BytesIO(data), schema)
    assert buffer.tell() == len(data)
    return datum


def publish(registry, schema, datum):
    """The value as a producer would send it. `datum` may be bytes already."""
    schema_id = registry.register(f"in-{len(registry.subjects)}-value", schema)
    return framed(schema_id, datum if isinstance(datum, bytes) else encode(schema, datum))


def schema_of(registry, value):
    assert value[0] == 0
    return registry.schema(int.from_bytes(value[1:5]))


def consume(registry, value):
    return decode(schema_of(registry, value), value[5:])
