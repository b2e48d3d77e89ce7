"""Orders as bytes, written by ordinary libraries."""

import io
import json
from pathlib import Path

import fastavro
import msgspec

SCHEMA = json.loads(Path(__file__).with_name("order.avsc").read_text())
_PARSED = fastavro.parse_schema(SCHEMA)

as_json = msgspec.json.Encoder(decimal_format="number").encode


def as_avro(order, schema_id, schema=_PARSED):
    """In Confluent's wire format."""
    buffer = io.BytesIO()
    buffer.write(b"\0" + schema_id.to_bytes(4))
    fastavro.schemaless_writer(buffer, schema, order)
    return buffer.getvalue()
