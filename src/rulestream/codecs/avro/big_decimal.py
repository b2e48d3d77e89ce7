"""Avro's `big-decimal`: bytes that hold, in Avro's own encoding, an unscaled integer and its scale."""

from rulestream.codecs.avro.reading import FAULTS, read_long, read_size
from rulestream.codecs.avro.writing import write_bytes, write_long
from rulestream.codecs.meanings.base import Meaning
from rulestream.codecs.meanings.numbers import VariableDecimal
from rulestream.expr.values import Kind, Number, Value

_PARTS = VariableDecimal()


class BigDecimal(Meaning):
    kind, carrier = Kind.NUMBER, Kind.BYTES

    def decode(self, carried: bytes) -> Value:
        try:
            size, start = read_size(carried, 0)
            parts = {"value": carried[start : start + size], "scale": read_long(carried, start + size)[0]}
        except FAULTS:
            parts = {}
        return _PARTS.decode(parts)

    def encode(self, value: Number) -> bytes:
        parts = _PARTS.encode(value)
        return write_bytes(parts["value"]) + write_long(parts["scale"])
