"""How rule values are kept in state: as keys that compare like lookup keys, and as entries that keep their types."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from rulestream.expr.lookups import key_text
from rulestream.expr.times import EPOCH, microseconds, parse_timestamp
from rulestream.expr.values import UNAVAILABLE, Row, UnreadableValue, Value, as_timestamp

_pack = msgspec.msgpack.encode
_NATIVE = frozenset({str, bool, bytes, type(None)})
# The position in this list is the MessagePack extension code, so it is part of the stored format.
_EXTENSIONS: list[tuple[type, Callable[[Any], str], Callable[[str], Value]]] = [
    (Decimal, str, Decimal),
    (int, hex, lambda text: int(text, 16)),
    (date, date.isoformat, date.fromisoformat),
    (time, time.isoformat, time.fromisoformat),
    (datetime, datetime.isoformat, lambda text: as_timestamp(datetime.fromisoformat(text))),
    (timedelta, lambda span: str(microseconds(span)), lambda text: timedelta(microseconds=int(text))),
    (
        UnreadableValue,
        lambda value: "" if value is UNAVAILABLE else "unreadable",
        lambda text: UnreadableValue("an earlier record's value", "could not be read") if text else UNAVAILABLE,
    ),
]
_WRITERS = {kind: (code, write) for code, (kind, write, _) in enumerate(_EXTENSIONS)}

decode_entry = msgspec.msgpack.Decoder(ext_hook=lambda code, data: _EXTENSIONS[code][2](str(data, "ascii"))).decode


def encode_entry(entry: Row) -> bytes:
    return _pack(_packable(entry))


def _packable(value: Value) -> Any:
    kind = type(value)
    if kind in _NATIVE or (kind is int and value.bit_length() < 64):
        return value
    if kind is dict:
        return {name: _packable(member) for name, member in value.items()}
    if kind is list:
        return list(map(_packable, value))
    code, write = _WRITERS[kind]
    return msgspec.msgpack.Ext(code, write(value).encode())


def key_of(parts: list[Value]) -> bytes | UnreadableValue | None:
    """Equal for parts that are equal as lookup keys. None if a part is null."""
    if None in parts:
        return None
    try:
        return _pack([part if type(part) is str else _comparable(part) for part in parts])
    except _UnreadablePartError as error:
        unreadable: UnreadableValue = error.args[0]
        return unreadable


class _UnreadablePartError(Exception):
    pass


def _comparable(value: Value) -> Any:
    """Objects and lists can be keys here, since a change record's key is an object."""
    if type(value) is dict:
        return {name: _comparable(value[name]) for name in sorted(value)}
    if type(value) is list:
        return list(map(_comparable, value))
    if type(value) is UnreadableValue:
        raise _UnreadablePartError(value)
    return None if value is None else key_text(value)


def instant_of(value: Value) -> int | None:
    """Microseconds since 1970, if the value is a timestamp, a date or ISO 8601 text."""
    moment = parse_timestamp(value) if type(value) is str else as_timestamp(value) if isinstance(value, date) else None
    return None if moment is None else microseconds(moment - EPOCH)
