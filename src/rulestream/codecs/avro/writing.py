"""Encoding the values that rules wrote. Each has passed its type's `fit`."""

import struct
from collections.abc import Callable
from typing import TypeAlias

from rulestream.codecs.schema import Array, Binary, Enum, Floating, Integer, Logical, Map, Record, Type, Union
from rulestream.expr.values import Kind, Value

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


def writer(of: Type) -> Write:
    match of:
        case Union():
            return _union_writer(of)
        case Logical(wire=wire, meaning=meaning):
            write_carrier, encode = writer(wire), meaning.encode
            return lambda value: write_carrier(encode(value))
        case Record():
            return _record_writer(of)
        case Array(items=items):
            write_item = writer(items)
            return lambda value: _blocks(list(map(write_item, value)))
        case Map(values=values):
            write_member = writer(values)
            return lambda value: _blocks([write_text(key) + write_member(member) for key, member in value.items()])
    return _scalar_writer(of)


def _scalar_writer(of: Type) -> Write:
    match of:
        case Integer():
            return lambda value: write_long(int(value))
        case Floating(bits=bits):
            return struct.Struct("<f" if bits == 32 else "<d").pack
        case Binary(size=size):
            return write_bytes if size is None else bytes
        case Enum(symbols=symbols):
            return lambda value: write_long(symbols.index(value))
    if of.kind is Kind.BOOLEAN:
        return lambda value: b"\1" if value else b"\0"
    return write_text if of.kind is Kind.TEXT else lambda _: b""


def _union_writer(union: Union) -> Write:
    writers = list(map(writer, union.members))
    if len(writers) == 2 and len(union.branches) == 1:
        index = union.members.index(union.branches[0])
        write, present, null = writers[index], write_long(index), write_long(1 - index)
        if write is write_text:
            return _optional_text_writer(present, null)
        return lambda value: null if value is None else present + write(value)

    def write_chosen(value: Value) -> bytes:
        index, fitted = union.choose(value)
        return write_long(index) + writers[index](fitted)

    return write_chosen


def _optional_text_writer(present: bytes, null: bytes) -> Write:
    """Most new fields are of this type, so it is worth saving a call."""
    starts = [present + size for size in _ONE_BYTE]

    def write(text: str | None) -> bytes:
        if text is None:
            return null
        data = text.encode()
        return starts[len(data)] + data if len(data) < 64 else present + write_bytes(data)

    return write


def _record_writer(record: Record) -> Write:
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
