"""Reads a pipeline's output back in bulk, deserializing no more of it than the caller asks for."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from rulestream.codecs.json import exact
from rulestream.codecs.messages import Message, PlainMessage
from rulestream.engine.reader import ParsedRecord, RecordReader
from rulestream.expr.paths import Path
from rulestream.expr.values import Row

_WRAPPERS = ("payload", "after")
"""The members that hold the row in Connect JSON and in a change envelope."""
_HOW_TO_READ = ("schema", "op")
"""The members beside a wrapper that decide what the row's bytes mean."""
_OPENING_BRACE = ord("{")


class LazyOutput:
    """An output whose result stays serialized, so that a caller can skip parsing one that it has seen before.

    A nested JSON result, which is most of its record, is cut out of the bytes. Any other format or layout goes through
    the reader at once. Raises what the reader raises.
    """

    __slots__ = ("_members", "_parsed", "_reader", "_wrappers", "result_json")

    def __init__(self, reader: RecordReader, result_field: str, message: Message) -> None:
        self._reader = reader
        self._members: dict[str, msgspec.Raw] = {}
        self._wrappers: list[tuple[dict[str, msgspec.Raw], str]] = []
        self._parsed: ParsedRecord | None = None
        self.result_json = self._cut_out(message.value(), result_field)
        """The result in the nested layout's JSON, or None if the record has none."""
        if self.result_json is None:
            self._parsed = reader.read(message)
            if self._parsed.result:
                self.result_json = msgspec.json.encode(self._parsed.result)

    @property
    def has_row(self) -> bool:
        """False for a delete, a heartbeat and the like."""
        return self._parsed is None or self._parsed.row is not None

    @property
    def op(self) -> str | None:
        """The change operation of a record that has no row."""
        return self._parsed.op if self._parsed else None

    def row(self, fields: Collection[str] | None = None) -> Row:
        """Returns the row without its result. It has at least these top-level fields, or all if none are given."""
        if self._parsed:
            return self._parsed.row or {}
        members = self._members
        if fields is not None:
            members = {name: members[name] for name in fields if name in members}
        if not members:
            return {}
        value = exact.encode(members)
        for outer, name in reversed(self._wrappers):
            value = exact.encode(outer | {name: msgspec.Raw(value)})
        return self._reader.read(PlainMessage(value)).row or {}

    def excerpt(self, paths: Iterable[Path]) -> bytes | None:
        """Returns a cache key: outputs with the same excerpt have the same values at these paths, for one reader.

        None if the row has been deserialized already.
        """
        if self._parsed:
            return None
        parts: list[object] = [_narrowed(self._members, path) for path in paths]
        for outer, name in self._wrappers if parts else ():
            parts += name, *map(outer.get, _HOW_TO_READ)
        return exact.encode(parts)

    def _cut_out(self, value: bytes, result_field: str) -> bytes | None:
        try:
            members = exact.members(value)
            while result_field not in members:
                if not (wrapper := next((name for name in _WRAPPERS if name in members), None)):
                    return None
                self._wrappers.append((members, wrapper))
                members = exact.members(bytes(members[wrapper]))
        except (ValueError, RecursionError):
            return None
        self._members = members
        return bytes(members.pop(result_field))


def _narrowed(members: dict[Any, msgspec.Raw], path: Path) -> tuple[int, msgspec.Raw | None]:
    """Follows the path as far as it exists. Returns how many steps into the field that is, and the JSON there."""
    depth, found = 0, members.get(path[0])
    for step in path[1:]:
        if found is None or memoryview(found)[0] != _OPENING_BRACE or step not in (members := exact.members(found)):
            break
        depth, found = depth + 1, members[step]
    return depth, found
