"""Orders from bytes and back, with exact decimals. A result is joined from entries that are already encoded."""

from decimal import Decimal
from functools import cache
from io import BytesIO

import msgspec
from fastavro import parse_schema, schemaless_reader, schemaless_writer

_PREFIX_BYTES = 5
_CENT = Decimal("0.01")
_HUNDRED = Decimal(100)


def codec_for(job):
    return JsonCodec(job) if job["output.schema"] is None else AvroCodec(job)


class JsonCodec:
    """msgspec, since orjson, which Quix Streams uses by itself, would read money as floats."""

    def __init__(self, job):
        self._ruleset, self._version = job["ruleset"], job["version"]
        self.read = msgspec.json.Decoder(float_hook=Decimal).decode
        self.encode_entry = self._encode = msgspec.json.Encoder(decimal_format="number").encode

    def write(self, order, status, entries):
        results = msgspec.Raw(b"[%b]" % b",".join(entries))
        order["_quality"] = {"status": status, "ruleset": self._ruleset, "version": self._version, "results": results}
        return self._encode(order)


class AvroCodec:
    """fastavro in Confluent's wire format, with the schemas known beforehand.

    Its logical types are slow, so money is converted here, and the timestamp, which no rule reads, stays a number.
    """

    def __init__(self, job):
        *fields, quality = job["output.schema"]["fields"]
        *labels, results = quality["type"][1]["fields"]
        self._ruleset, self._version = job["ruleset"], job["version"]
        self._prefix = b"\0" + job["output.schema.id"].to_bytes(4)
        self._input = parse_schema(_without_logical_types(job["input.schema"]))
        self._output = parse_schema(_without_logical_types(job["output.schema"] | {"fields": fields}))
        self._entry = parse_schema(results["type"]["items"])
        self._labels = parse_schema(quality["type"][1] | {"fields": labels})
        self._opening = cache(self._encode_opening)

    def read(self, value):
        order = schemaless_reader(BytesIO(value[_PREFIX_BYTES:]), self._input)
        order["shipping"], order["total"] = _money(order["shipping"]), _money(order["total"])
        for item in order["items"]:
            item["price"] = _money(item["price"])
        return order

    def encode_entry(self, entry):
        return _encoded(self._entry, entry)

    def write(self, order, status, entries):
        order["shipping"], order["total"] = _cents(order["shipping"]), _cents(order["total"])
        for item in order["items"]:
            item["price"] = _cents(item["price"])
            if "line_total" in item:
                item["line_total"] = _cents(item["line_total"])
        opening = self._opening(status, len(entries))
        return b"".join((self._prefix, _encoded(self._output, order), opening, *entries, b"\0"))

    def _encode_opening(self, status, count):
        """A result up to its first entry: the union's branch, the labels, and the length of the array."""
        labels = {"status": status, "ruleset": self._ruleset, "version": self._version}
        return _encoded("long", 1) + _encoded(self._labels, labels) + _encoded("long", count)


def _encoded(schema, value):
    buffer = BytesIO()
    schemaless_writer(buffer, schema, value)
    return buffer.getvalue()


def _money(cents):
    return int.from_bytes(cents, signed=True) * _CENT


def _cents(money):
    cents = int(money * _HUNDRED)
    return cents.to_bytes(cents.bit_length() // 8 + 1, signed=True)


def _without_logical_types(schema):
    if isinstance(schema, list):
        return list(map(_without_logical_types, schema))
    if not isinstance(schema, dict):
        return schema
    if "logicalType" in schema:
        return schema["type"]
    return {key: _without_logical_types(part) for key, part in schema.items()}
