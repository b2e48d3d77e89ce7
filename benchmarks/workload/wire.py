"""Orders as bytes, written by ordinary libraries."""

import io
import json
from pathlib import Path

import fastavro
import msgspec

from tests.support.protobuf import compiled

SCHEMA = json.loads(Path(__file__).with_name("order.avsc").read_text())
PROTO = Path(__file__).with_name("order.proto").read_text()
_PARSED = fastavro.parse_schema(SCHEMA)

as_json = msgspec.json.Encoder(decimal_format="number").encode


def as_avro(order, schema_id, schema=_PARSED):
    """In Confluent's wire format."""
    buffer = io.BytesIO()
    buffer.write(b"\0" + schema_id.to_bytes(4))
    fastavro.schemaless_writer(buffer, schema, order)
    return buffer.getvalue()


def as_protobuf(order, schema_id):
    """In Confluent's wire format."""
    items = [item | {"price": _cents(item["price"])} for item in order["items"]]
    message = compiled(PROTO)(
        **order | {name: _cents(order[name]) for name in ("shipping", "total")} | {"items": items}
    )
    return b"\0" + schema_id.to_bytes(4) + b"\0" + message.SerializeToString()


def _cents(amount):
    cents = int(amount * 100)
    return {"value": cents.to_bytes(cents.bit_length() // 8 + 1, signed=True), "scale": 2}
