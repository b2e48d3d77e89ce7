"""Slots: the stretches of a datum that may have to be written anew. All else is copied."""

from typing import Any, TypeAlias

from rulestream.codecs.avro.binary import Write, write_long, write_text
from rulestream.errors import BadRecordError
from rulestream.expr.values import Value

Slot: TypeAlias = tuple[int, int, Any, Any, Value, Write]
"""Its start and end, the dict or list and the key where its value is, the value that was read, and its encoder."""

NEW = object()
"""In place of the value read, where there was none: the slot is always written, with None if the key is missing."""
NOWHERE: dict[str, Value] = {}
"""The holder of a slot in a record that was skipped."""
RESULT = ""
"""The key under which a row holds its encoded result. No field can have this name."""


def splice(head: bytes, data: bytes, slots: list[Slot], position: int, end: int) -> bytes:
    """`head`, then `data[position:end]` with every slot encoded anew whose value is no longer the one read."""
    parts = [head]
    for start, stop, holder, key, was, write in slots:
        value = holder.get(key) if was is NEW else holder[key]
        if value is not was:
            parts += data[position:start], write(value)
            position = stop
    parts.append(data[position:end])
    return b"".join(parts)


def enclose(data: bytes, slots: list[Slot], mark: int, outer: Slot) -> None:
    """Adds the slot of a container. The slots within it, from `mark` on, count only while it is not replaced."""
    start, stop, holder, key, was, write = outer
    inner = slots[mark:]

    def write_either(_: None) -> bytes:
        return splice(b"", data, inner, start, stop) if holder[key] is was else write(holder[key])

    slots[mark:] = [(start, stop, NOWHERE, None, NEW, write_either) if inner else outer]


def resize(data: bytes, slots: list[Slot], header: int, stop: int) -> None:
    """For a block of an array or map that states its size in bytes: keeps that true if anything in it changes."""
    mark = len(slots)
    while mark and slots[mark - 1][0] > header:
        mark -= 1
    if inner := slots[mark:]:
        size_start = _after_number(data, header)

        def write_sized(_: None) -> bytes:
            block = splice(b"", data, inner, _after_number(data, size_start), stop)
            return write_long(len(block)) + block

        slots[mark:] = [(size_start, stop, NOWHERE, None, NEW, write_sized)]


def entry_writer(key: str, write: Write) -> Write:
    """For a key that a map may gain: a block of its own."""
    return lambda value: b"" if value is None else write_long(1) + write_text(key) + write(value)


def rejecting_writer(name: str, record: str) -> Write:
    """For a field that another record of the same union has, and this one lacks."""

    def reject(value: Value) -> bytes:
        if value is not None:
            raise BadRecordError(f"a rule wrote {name}, which {record} lacks; guard the rule with `when`")
        return b""

    return reject


def _after_number(data: bytes, position: int) -> int:
    while data[position] > 127:
        position += 1
    return position + 1
