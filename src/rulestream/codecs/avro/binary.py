"""Avro's binary encoding: the primitives that generated readers call, and writers for the values that rules wrote."""

import struct
from collections.abc import Callable
from typing import TypeAlias

from rulestream.codecs.logical.conversions import Conversion, VariableDecimal
from rulestream.codecs.types import (
    ArrayType,
    BytesType,
    EnumType,
    FloatType,
    IntegerType,
    LogicalType,
    MapType,
    RecordType,
    SchemaType,
    UnionType,
)
from rulestream.errors import BadRecordError
from rulestream.expr.values import Kind, Number, Value

ONE_BYTE = [(byte >> 1) ^ -(byte & 1) if byte < 128 else None for byte in range(256)]
"""The number that a byte stands for by itself, if it does."""
ONE_BYTE_SIZES = [number if number is not None and number >= 0 else None for number in ONE_BYTE]
DECODE_ERRORS = (IndexError, ValueError, struct.error, OverflowError)

_EMPTY_ITEMS = 4096  # nulls take no bytes, so a block may hold more items than the datum has bytes


def read_long(data: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[position]) > 127:
        number |= (byte & 127) << shift
        position += 1
        shift += 7
        if shift > 63:
            raise ValueError("a number runs past 64 bits")
    number |= byte << shift
    return (number >> 1) ^ -(number & 1), position + 1


def read_size(data: bytes, position: int) -> tuple[int, int]:
    size, position = read_long(data, position)
    if size < 0:
        raise ValueError("a length or an index is negative")
    return size, position


def read_count(data: bytes, position: int) -> tuple[int, int]:
    """The number of items in a block. A negative count is followed by the block's size."""
    count, position = read_long(data, position)
    if count < 0:
        count, position = -count, read_size(data, position)[1]
    if not 0 < count <= max(len(data), _EMPTY_ITEMS):
        raise ValueError("an array or a map claims more items than it can hold")
    return count, position


def unreadable(error: Exception) -> BadRecordError:
    if isinstance(error, UnicodeError):
        reason = "a string is not UTF-8"
    else:
        reason = str(error) if type(error) is ValueError else "it ends too soon, or an index is out of range"
    return BadRecordError(f"it does not match its Avro schema: {reason}")


def wrong_length(data: bytes, end: int) -> BadRecordError:
    """For a datum that does not end where its bytes do."""
    return unreadable(ValueError(f"{len(data) - end} bytes are left over" if end < len(data) else "it ends too soon"))


def branch_of(data: bytes, position: int, branches: int) -> tuple[int, int]:
    """For a union at the top of a schema: which branch the datum takes, and where that starts."""
    try:
        index, position = read_size(data, position)
        return range(branches)[index], position
    except DECODE_ERRORS as error:
        raise unreadable(error) from None


Write: TypeAlias = Callable[[Value], bytes]

NULL = b"\0"
"""The first branch of a union, which is null in every field that we add."""
PRESENT = b"\2"

_ONE_BYTE = [bytes([number * 2]) for number in range(64)]


def write_long(number: int) -> bytes:
    if 0 <= number < 64:
        return _ONE_BYTE[number]
    rest = (number << 1) ^ (number >> 63)
    data = bytearray()
    while rest > 127:
        data.append(rest & 127 | 128)
        rest >>= 7
    data.append(rest)
    return bytes(data)


def write_bytes(data: bytes) -> bytes:
    return (_ONE_BYTE[len(data)] if len(data) < 64 else write_long(len(data))) + data


def write_text(text: str) -> bytes:
    data = text.encode()
    return (_ONE_BYTE[len(data)] if len(data) < 64 else write_long(len(data))) + data


def writer(of: SchemaType) -> Write:
    match of:
        case UnionType():
            return _union_writer(of)
        case LogicalType(physical=physical, conversion=conversion):
            write_physical, encode = writer(physical), conversion.encode
            return lambda value: write_physical(encode(value))
        case RecordType():
            return _record_writer(of)
        case ArrayType(items=items):
            write_item = writer(items)
            return lambda value: _blocks(list(map(write_item, value)))
        case MapType(values=values):
            write_member = writer(values)
            return lambda value: _blocks([write_text(key) + write_member(member) for key, member in value.items()])
    return _scalar_writer(of)


def _scalar_writer(of: SchemaType) -> Write:
    match of:
        case IntegerType():
            return lambda value: write_long(int(value))
        case FloatType(bits=bits):
            return struct.Struct("<f" if bits == 32 else "<d").pack
        case BytesType(size=size):
            return write_bytes if size is None else bytes
        case EnumType(symbols=symbols):
            return lambda value: write_long(symbols.index(value))
    if of.kind is Kind.BOOLEAN:
        return lambda value: b"\1" if value else b"\0"
    return write_text if of.kind is Kind.TEXT else lambda _: b""


def _union_writer(union: UnionType) -> Write:
    writers = list(map(writer, union.members))
    if len(writers) == 2 and len(union.branches) == 1:
        index = union.members.index(union.branches[0])
        write, present, null = writers[index], write_long(index), write_long(1 - index)
        match union.branches[0]:
            case _ if write is write_text:
                return _optional_bytes_writer(str.encode, present, null)
            case LogicalType(physical=BytesType(size=None), conversion=conversion):
                return _optional_bytes_writer(conversion.encode, present, null)
        return lambda value: null if value is None else present + write(value)

    def write_chosen(value: Value) -> bytes:
        index, fitted = union.choose(value)
        return write_long(index) + writers[index](fitted)

    return write_chosen


def _optional_bytes_writer(to_bytes: Write, present: bytes, null: bytes) -> Write:
    """Most new fields are nullable text or decimals, so it is worth saving two calls."""
    starts = [present + size for size in _ONE_BYTE]

    def write(value: Value) -> bytes:
        if value is None:
            return null
        data = to_bytes(value)
        return starts[len(data)] + data if len(data) < 64 else present + write_bytes(data)

    return write


def _record_writer(record: RecordType) -> Write:
    writers: dict[str, Write] = {}

    def write(value: Value) -> bytes:
        if not writers:  # not before it is needed, since a record may hold itself
            writers.update((name, writer(member.type)) for name, member in record.data_fields())
        return b"".join([write_field(value.get(name)) for name, write_field in writers.items()]) + NULL * len(
            record.result
        )

    return write


def _blocks(items: list[bytes]) -> bytes:
    return write_long(len(items)) + b"".join(items) + b"\0" if items else b"\0"


_PARTS = VariableDecimal()


class BigDecimal(Conversion):
    kind, physical_kind = Kind.NUMBER, Kind.BYTES

    def decode(self, physical: bytes) -> Value:
        try:
            size, start = read_size(physical, 0)
            parts = {"value": physical[start : start + size], "scale": read_long(physical, start + size)[0]}
        except DECODE_ERRORS:
            parts = {}
        return _PARTS.decode(parts)

    def encode(self, value: Number) -> bytes:
        parts = _PARTS.encode(value)
        return write_bytes(parts["value"]) + write_long(parts["scale"])
