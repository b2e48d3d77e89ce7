"""Reference data that `lookup()` reads."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import TypeAlias

import msgspec

from rulestream.errors import OutageError
from rulestream.expr.context import Context
from rulestream.expr.numbers import without_trailing_zeros
from rulestream.expr.values import (
    KINDS,
    EvaluationError,
    Kind,
    Row,
    UnreadableValue,
    Value,
    from_json,
    readable,
    to_text,
)

_Layout: TypeAlias = tuple[tuple[str, ...], tuple[type, ...]]

_FROM_TEXT: dict[type, Callable[[str], Value]] = {kind: kind.fromisoformat for kind in (date, time, datetime)}
_encode = msgspec.json.Encoder(decimal_format="number").encode


def key_text(key: Value) -> str:
    """Keys match by their text, so that 3, 3.0 and "3" are one key."""
    if type(key) is str:
        return key
    if type(key) is int and key.bit_length() < 64:
        return str(key)
    if type(key) in (list, dict):
        raise EvaluationError("{} cannot be a key", key)
    return to_text(without_trailing_zeros(key) if type(key) is Decimal else key)


def _joined(parts: Iterable[Value]) -> str:
    """The text of a key that has several parts."""
    return _encode([key_text(readable(part)) for part in parts]).decode()


class RowPacker:
    """Rows as JSON arrays, which take a third of the memory of dicts and about a microsecond to read."""

    def __init__(self) -> None:
        self.layouts: dict[_Layout, int] = {}
        self._readers: list[tuple[tuple[str, ...], list[tuple[str, Callable[[str], Value]]]]] = []

    def pack(self, row: Row) -> bytes:
        names, types = layout = _layout_of(row)
        number = self.layouts.setdefault(layout, len(self._readers))
        if number == len(self._readers):
            times = [(name, _FROM_TEXT[of]) for name, of in zip(names, types, strict=True) if of in _FROM_TEXT]
            self._readers.append((names, times))
        return bytes(memoryview(_encode([*row.values(), number])))  # a copy, without the encoder's spare room

    def unpack(self, packed: bytes) -> Row:
        values = from_json(packed)
        names, times = self._readers[values[-1]]
        row = dict(zip(names, values, strict=False))
        for name, from_text in times:
            row[name] = from_text(row[name])
        return row


@dataclass(frozen=True)
class LookupType:
    """What the checker knows about a lookup. About a topic's rows, it knows nothing."""

    kind: Kind | None = None
    """The kind of its values, if they all have the same one."""
    columns: Mapping[str, Kind | None] = field(default_factory=dict)
    """The same for each column of its rows."""
    key_parts: tuple[str, ...] = ()
    """The fields of its key, if `key` is a list."""


class LookupPendingError(OutageError):
    """The record has to wait, since its lookup may yet receive rows for the key."""

    def __init__(self, lookup: "Lookup", key: str) -> None:
        super().__init__(f"a record waits for the lookup {lookup.name}")
        self.lookup, self.key = lookup, key


@dataclass(eq=False)
class Lookup:
    name: str
    topic: str | None = None
    """The compacted topic that fills it. Other lookups never change once loaded."""
    key: str | tuple[str, ...] | None = None
    """The field of a row that is its key, or the fields that together are."""
    value: str | None = None
    """The field of a row that is returned instead of the row."""
    many: bool = False
    """Whether each entry is a list of rows."""
    wait: timedelta | None = None
    entries: dict[str, Value] = field(default_factory=dict, repr=False)
    packer: RowPacker | None = field(default=None, repr=False)
    """Set partway through a long file. From then on, rows are stored packed."""
    on_unsettled: Callable[[str, Context], None] | None = field(default=None, repr=False)
    """Called with a key that is not settled, and may raise LookupPendingError. Only a running pipeline sets it."""

    @property
    def key_fields(self) -> tuple[str, ...]:
        return (self.key,) if isinstance(self.key, str) else self.key or ()

    def key_of(self, row: Row) -> Value:
        """The row's key. Of several fields, that is one text, or else the first value that cannot be part of a key."""
        parts = [row.get(name) for name in self.key_fields]
        if isinstance(self.key, str):
            return parts[0]
        unfit = [part for part in parts if part is None or type(part) in (list, dict, UnreadableValue)]
        return unfit[0] if unfit else _joined(parts)

    def key_from_parts(self, parts: Value) -> str | None:
        """For what a rule passes, where `key` is a list. None if a part is null."""
        if type(parts) is not list or len(parts) != len(self.key_fields):
            raise EvaluationError(f"the key of the lookup {self.name} is a list of [{', '.join(self.key_fields)}]")
        return None if None in parts else _joined(parts)

    def is_settled(self, key: str) -> bool:
        """Whether no wait could add to the key's entry. A list of rows is never known to be complete."""
        return not self.many and key in self.entries

    def put(self, key: Value, entry: Value) -> None:
        """With `many`, the entry is all of the key's rows; raises ValueError if it is not a list."""
        if not self.many:
            self.entries[key_text(key)] = self._stored(entry)
        elif type(entry) is list:
            self.entries[key_text(key)] = list(map(self._stored, entry))
        else:
            raise ValueError(f"the lookup {self.name} has `many`, so a key has a list of rows; put this in [ ]")

    def put_written(self, key: str, entry: Value, outer: tuple[str, ...] = ()) -> None:
        """For entries in YAML, which nest by one level for each part of the key. Raises ValueError."""
        if not isinstance(self.key, tuple):
            self.put(key, entry)
        elif len(parts := (*outer, key)) == len(self.key):
            self.put(_joined(parts), entry)
        elif type(entry) is dict:
            for inner, member in entry.items():
                self.put_written(inner, member, parts)
        else:
            raise ValueError(f"entries nest by {', then '.join(self.key)}; write a mapping by {self.key[len(parts)]}")

    def append(self, key: Value, row: Value) -> None:
        """Adds one of `many` rows."""
        self.entries.setdefault(key_text(key), []).append(self._stored(row))

    def remove(self, key: Value) -> None:
        self.entries.pop(key_text(key), None)

    def unpacked(self, entry: Value) -> Value:
        if self.many and type(entry) is list:
            return list(map(self._unpacked_row, entry))
        return self._unpacked_row(entry)

    def infer_type(self) -> LookupType:
        """Call once the entries are loaded."""
        key_parts = self.key if isinstance(self.key, tuple) else ()
        if self.topic is not None:
            return LookupType(Kind.LIST if self.many else None, key_parts=key_parts)
        rows = chain.from_iterable(self.entries.values()) if self.many else self.entries.values()
        layouts = {_layout_of(row) for row in rows if type(row) is dict}
        columns: dict[str, set[type]] = {}
        for names, types in layouts.union(self.packer.layouts if self.packer else ()):
            for name, type_ in zip(names, types, strict=True):
                columns.setdefault(name, set()).add(type_)
        if self.many:
            return LookupType(Kind.LIST, dict.fromkeys(columns), key_parts)
        kind = _only_kind(set(map(type, self.entries.values())))
        return LookupType(kind, {name: _only_kind(types) for name, types in columns.items()}, key_parts)

    def _stored(self, row: Value) -> Value:
        value = row.get(self.value) if self.value and type(row) is dict else row
        return self.packer.pack(value) if self.packer and type(value) is dict else value

    def _unpacked_row(self, row: Value) -> Value:
        return self.packer.unpack(row) if self.packer and type(row) is bytes else row


def _only_kind(types: set[type]) -> Kind | None:
    """Bytes are a packed row."""
    kinds = {Kind.OBJECT if type_ is bytes else KINDS[type_] for type_ in types} - {Kind.NULL}
    return kinds.pop() if len(kinds) == 1 else None


def _layout_of(row: Row) -> _Layout:
    return tuple(row), tuple(map(type, row.values()))
