"""Seeded schemas and records for `random_rules`, in every format that the native engine reads."""

import base64
import json
import struct
from decimal import Decimal

from rulestream.codecs.avro.binary import write_bytes, write_long
from rulestream.codecs.messages import FileRecord, PlainMessage
from rulestream.expr.values import UNAVAILABLE
from tests.rules import random_rules

NUMBERS = ["0", "1", "2", "-7", "2.50", "0.1", "-0.125", "100", "3"] * 6
NUMBERS += ["1e3", "1E+3", "1e0", "1.0E-7", "0.0000001", "-0", "-0.0", "0.00", str(10**30), "9" * 38, "1e60"]
TEXTS = ["a", "B", " a b ", "", "12", "ab1", "[1]", "2024-02-29", "2024-03-01T00:30:00+02:00"] * 4
TEXTS += ["Straße", "ΟΔΟΣ", "\x1f\xa0a\u3000", 'a"\\/\n\x7f%b', "😀", "20240229", "{", UNAVAILABLE.text]

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_TYPES = {
    "b": [("boolean", {"type": "boolean"}, lambda random: random.random() < 0.5)],
    "n": [
        ("int", {"type": "int32"}, lambda random: random.randint(-3, 9)),
        ("long", {"type": "int64"}, lambda random: random.choice([0, 1, 2, -(2**63), 2**40])),
        ("double", {"type": "double"}, lambda random: random.choice([0.0, 2.5, 0.1, -7.0, 1e22, random.random()])),
        ("float", {"type": "float"}, lambda random: random.choice([0.0, 2.5, 0.1, random.uniform(-1e9, 1e9)])),
        (
            {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
            {"type": "bytes", "name": _DECIMAL, "parameters": {"scale": "2", "connect.decimal.precision": "6"}},
            lambda random: random.choice([0, 100, 250, -128, 128, -700]).to_bytes(random.randint(2, 3), signed=True),
        ),
    ],
    "s": [("string", {"type": "string"}, lambda random: random.choice(TEXTS))],
    "d": [
        (
            {"type": "int", "logicalType": "date"},
            {"type": "int32", "name": "io.debezium.time.Date"},
            lambda random: random.choice([19782, 0, -1, 2932896, 2**31 - 1]),
        ),
        *(
            (
                {"type": "long", "logicalType": f"timestamp-{avro}"},
                {"type": "int64", "name": f"io.debezium.time.{connect}"},
                lambda random: random.choice([0, -1, 1709251200000, 1709251200123456, 9223372036825200000]),
            )
            for avro, connect in [("millis", "Timestamp"), ("micros", "MicroTimestamp"), ("nanos", "NanoTimestamp")]
        ),
        (
            {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"},
            {"type": "string", "name": "io.debezium.time.ZonedTimestamp"},
            lambda random: random.choice(["2024-02-29T23:30:00Z", "2024-03-01T00:30:00.5+02:00", "infinity"]),
        ),
    ],
}
_KINDS = {"m": "n", "t": "s"}


class Shape:
    """A type in both dialects, which makes physical values and writes them in Avro."""

    def __init__(self, random, name, depth=0, prefix="Row"):
        self.is_optional, self.fields, self.items = depth > 0 and random.random() < 0.7, None, None
        if name == "o":
            names = ["b", "n", "m", "s", "t", "d", "xs", *["o", "items"] * (depth < 2)]
            self.fields = {each: Shape(random, each, depth + 1, f"{prefix}_{each}") for each in names}
            fields = [{"name": each, "type": of.avro} for each, of in self.fields.items()]
            self.avro = {"type": "record", "name": prefix, "fields": fields}
            members = [of.connect | {"field": each} for each, of in self.fields.items()]
            self.connect = {"type": "struct", "name": prefix, "fields": members}
        elif name in ("items", "xs"):
            self.items = Shape(random, "o" if name == "items" else random.choice("nns"), depth, prefix)
            self.avro = {"type": "array", "items": self.items.avro}
            self.connect = {"type": "array", "items": self.items.connect}
        else:
            self.avro, self.connect, self._make = random.choice(_TYPES[_KINDS.get(name, name)])
        self._plain, self.connect = self.avro, self.connect | {"optional": self.is_optional}
        self.avro = ["null", self.avro] if self.is_optional else self.avro

    def value(self, random):
        if self.is_optional and random.random() < 0.15:
            return None
        if self.fields:
            return {name: of.value(random) for name, of in self.fields.items()}
        return [self.items.value(random) for _ in range(random.randint(0, 3))] if self.items else self._make(random)

    def in_avro(self, value):
        return b"\0" if value is None else b"\2" * self.is_optional + self._required_in_avro(value)

    def _required_in_avro(self, value):
        if self.fields:
            return b"".join(of.in_avro(value[name]) for name, of in self.fields.items())
        if self.items:
            blocks = [value[:2], value[2:]]
            return b"".join(write_long(len(b)) + b"".join(map(self.items.in_avro, b)) for b in blocks if b) + b"\0"
        if type(value) is float:
            return struct.pack("<f" if self._plain == "float" else "<d", value)
        if type(value) in (bool, int):
            return bytes([value]) if type(value) is bool else write_long(value)
        return write_bytes(value.encode() if type(value) is str else value)


class _Number(str):
    """Written as it is."""


def as_json(random, document):
    """In one of the ways that producers write it."""
    comma, colon = random.choice([",:", ",:", (", ", ": "), (",\n  ", " : ")])
    ensure_ascii = random.random() < 0.3

    def write(value):
        if type(value) is dict:
            return "{" + comma.join(write(key) + colon + write(member) for key, member in value.items()) + "}"
        if type(value) is list:
            return "[" + comma.join(map(write, value)) + "]"
        if type(value) is bytes:
            return write(base64.b64encode(value).decode())
        return value if type(value) is _Number else json.dumps(value, ensure_ascii=ensure_ascii)

    return (write(document) + random.choice(["", "", "\n"])).encode()


def loose_row(random):
    """Without a schema, any field may hold anything."""

    def respelt(value):
        if type(value) is dict:
            return {key: respelt(member) for key, member in value.items()} | ({"é": 1} if random.random() < 0.1 else {})
        if type(value) is list:
            return list(map(respelt, value))
        if type(value) in (int, Decimal):
            return _Number(random.choice(NUMBERS))
        return value if value is None or type(value) is bool else random.choice(TEXTS)

    return respelt(random_rules.record(random, oddities=[None] * 12 + [[], {}, 1, "a"]))


def _op(random):
    return random.choice("ccuuurd")


def _envelope(random, make_row):
    before = make_row() if random.random() < 0.7 else None
    return {"before": before, "after": make_row(), "source": {"table": "t"}, "op": _op(random)}


def plain_json(random, _):
    def document():
        row = loose_row(random)
        flattened = row | {"__op": _op(random), "__deleted": random.choice(["false"] * 5 + ["true"])}
        odd = row | {random.choice(["op", "ts_ms", "payload", "after", "_quality"]): random.choice(["c", None, {}])}
        return random.choice([row, row, flattened, odd, _envelope(random, lambda: loose_row(random))])

    return lambda: PlainMessage(as_json(random, document()), b"a")


def typed_rows(random, _):
    return lambda: FileRecord(random_rules.record(random, oddities=[None] * 150 + random_rules.ODDITIES))


def connect(random, _):
    row, is_change = Shape(random, "o"), random.random() < 0.5
    sides = [row.connect | {"field": side, "optional": True} for side in ("before", "after")]
    source = {"type": "struct", "fields": [{"type": "string", "field": "table"}], "field": "source"}
    fields = [*sides, source, {"type": "string", "field": "op"}]
    schema = json.dumps({"type": "struct", "name": "t.Envelope", "fields": fields} if is_change else row.connect)

    def message():
        payload = _envelope(random, lambda: row.value(random)) if is_change else row.value(random)
        return PlainMessage(b'{"schema":%b,"payload":%b}' % (schema.encode(), as_json(random, payload)), b"a")

    return message


def avro(random, registry):
    row, form = Shape(random, "o"), random.choice(["row", "change", "union"])
    sides = [{"name": "before", "type": ["null", row.avro]}, {"name": "after", "type": ["null", "Row"]}]
    envelope = {"type": "record", "name": "Envelope", "fields": [*sides, {"name": "op", "type": "string"}]}
    schema = {"row": row.avro, "change": envelope, "union": ["string", row.avro]}[form]
    prefix = b"\0" + registry.register("in-value", schema).to_bytes(4) + b"\2" * (form == "union")

    def message():
        if form != "change":
            return PlainMessage(prefix + row.in_avro(row.value(random)), b"a")
        change = _envelope(random, lambda: row.value(random))
        sides = [b"\2" + row.in_avro(change[side]) if change[side] else b"\0" for side in ("before", "after")]
        return PlainMessage(prefix + b"".join(sides) + write_bytes(change["op"].encode()), b"a")

    return message


FORMATS = {each.__name__: each for each in (plain_json, connect, avro, typed_rows)}
"""Each takes a `Random` and a registry, chooses a schema, and returns a function that makes a message."""


def damaged(random, message):
    data = bytearray(message.value())
    at = random.randrange(max(0, len(data) - 300), len(data))
    data[at : at + random.randint(0, 2)] = random.choice([b"", b'"', b",", b"\\", b"\x80", b"\0", b"1", b"}", b"\3"])
    return PlainMessage(bytes(data))
