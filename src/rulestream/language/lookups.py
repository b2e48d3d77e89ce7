"""Reference data that `lookup()` reads."""

from dataclasses import dataclass, field
from decimal import Decimal

from rulestream.language.numbers import without_trailing_zeros
from rulestream.language.values import KINDS, EvaluationError, Kind, Value, to_text


def key_text(key: Value) -> str:
    """Keys match by their text, so that 3, 3.0 and "3" are one key."""
    if type(key) is str:
        return key
    if type(key) is int and key.bit_length() < 64:
        return str(key)
    if type(key) in (list, dict):
        raise EvaluationError("{} cannot be a key", key)
    return to_text(without_trailing_zeros(key) if type(key) is Decimal else key)


@dataclass(eq=False)
class Lookup:
    name: str
    topic: str | None = None
    """The compacted topic that fills it. Other lookups never change once loaded."""
    key: str | None = None
    """The field of a row that is its key."""
    value: str | None = None
    """The field of a row that is given in the row's place."""
    entries: dict[str, Value] = field(default_factory=dict, repr=False)

    def put(self, key: Value, row: Value) -> None:
        self.entries[key_text(key)] = row.get(self.value) if self.value and type(row) is dict else row

    def remove(self, key: Value) -> None:
        self.entries.pop(key_text(key), None)

    def kind(self, column: str | None = None) -> Kind | None:
        """The one kind of all its values, or of one column of its rows, if that is known at load."""
        values = list(self.entries.values()) if self.topic is None else []
        if column is not None:
            values = [row.get(column) for row in values if type(row) is dict]
        kinds = {KINDS[type(value)] for value in values} - {Kind.NULL}
        return kinds.pop() if len(kinds) == 1 else None
