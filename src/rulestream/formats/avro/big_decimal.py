"""Avro's `big-decimal`: bytes that hold, in Avro's own encoding, an unscaled integer and its scale."""

from rulestream.formats.avro.reading import FAULTS, read_long, read_size
from rulestream.formats.avro.writing import write_bytes, write_long
from rulestream.formats.meanings.base import Meaning
from rulestream.formats.meanings.numbers import VariableDecimal
from rulestream.language.values import Kind, Number, Value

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
