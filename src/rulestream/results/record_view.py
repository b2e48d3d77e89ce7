"""What each rule saw in a record and what it wrote, reconstructed from the output alone.

An output holds the row after all rules ran. Earlier values survive only in the `was` of the entries that overwrote
them, so the value that a rule saw is what remains once every write from that rule on is undone.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from rulestream.expr.paths import DESCENT, Place, format_field, format_path, parse_pattern, parse_place, value_at
from rulestream.expr.values import MASK, Value, to_json
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.result import VIOLATION_STATUSES, ResultEntry, Status


class RuleValues(NamedTuple):
    """The values at an entry's path as JSON text, or `***`. Each is None if it is unknown or does not apply."""

    seen: str | None = None
    """What was there when the rule ran."""
    written: str | None = None
    """What this rule wrote there."""
    changed_to: str | None = None
    """What the output has there, if this rule or a later one changed it."""
    may_be_missing: bool = False
    """Whether a later rule may have filled in what is given as `seen`, or a part of it."""


@dataclass(frozen=True)
class TableWrite:
    """One of the values that a decision table's row set, as JSON text or `***`."""

    path: str
    was: str | None
    """None if the field was missing, or had this value already."""
    written: str | None
    """None if it is unknown."""


class _Write(NamedTuple):
    number: int
    """Its entry's index."""
    place: Place
    was: str | None = None
    is_certain: bool = True
    """A `set` or a table leaves no `was` both where the field was missing and where it had that value."""


@dataclass(frozen=True)
class RecordView:
    entries: Sequence[ResultEntry]
    masked_row: Value
    """The output's row with its sensitive values masked, or None if it is not available."""
    definition: RuleSetDefinition

    def values(self, number: int) -> RuleValues:
        """Returns the values for the entry with this index."""
        if not (place := _place_of(self.entries[number])):
            return RuleValues()
        later = self._overlapping(place, number)
        own = next((each for each in later if (each.number, each.place) == (number, place) and each.is_certain), None)
        if self._is_masked(place):
            return RuleValues(MASK, MASK if own and own.was else None)
        first_writes = {each.place: each for each in reversed(later)}
        return RuleValues(
            seen=None if own and own.was is None else self._before(number, place),
            written=self._before(number + 1, place) if own else None,
            changed_to=self._before(len(self.entries), place) if any(each.is_certain for each in later) else None,
            may_be_missing=any(each.number > number and not each.is_certain for each in first_writes.values()),
        )

    def table_writes(self, number: int) -> list[TableWrite]:
        """Returns nothing unless the entry is that of a table's row."""
        return [
            TableWrite(format_path(each.place), each.was, self._before(number + 1, each.place))
            for each in self._table_writes(number)
        ]

    def _is_masked(self, place: Place) -> bool:
        return any(value_at(self.masked_row, place[:depth]) == MASK for depth in range(len(place) + 1))

    def _before(self, number: int, place: Place) -> str | None:
        """Returns what was at the place before the entry with this index."""
        if self._is_masked(place):
            return MASK
        value, is_known = deepcopy(value_at(self.masked_row, place)), self.masked_row is not None
        for write in reversed([each for each in self._overlapping(place, number) if each.is_certain]):
            was = MASK if write.was == MASK else json.loads(write.was or "null", parse_float=Decimal)
            if len(write.place) <= len(place):
                value, is_known = was if was == MASK else value_at(was, place[len(write.place) :]), True
            elif type(holder := value_at(value, write.place[len(place) : -1])) is dict:
                holder[write.place[-1]] = was
                if write.was is None:
                    del holder[write.place[-1]]
        return None if not is_known else MASK if value == MASK else to_json(value)

    def _overlapping(self, place: Place, first: int) -> list[_Write]:
        """Returns the writes to the place, within it or around it, in order from the entry with this index on."""
        at, within = self._index
        around = (each for depth in range(1, len(place) + 1) for each in at.get(place[:depth], ()))
        found = [each for each in (*around, *within.get(place, ())) if each.number >= first]
        return sorted(found, key=lambda each: each.number)

    @cached_property
    def _index(self) -> tuple[dict[Place, list[_Write]], dict[Place, list[_Write]]]:
        """The writes by their place, and by each place that holds it."""
        at, within = defaultdict(list), defaultdict(list)
        for number in range(len(self.entries)):
            for write in (*self._field_write(number), *self._table_writes(number)):
                at[write.place].append(write)
                for depth in range(1, len(write.place)):
                    within[write.place[:depth]].append(write)
        return at, within

    def _field_write(self, number: int) -> Iterator[_Write]:
        entry = self.entries[number]
        rule = self.definition.rules.get(entry.rule)
        if entry.row is not None or entry.shadow:
            return
        if entry.was is not None:
            yield _Write(number, _place_of(entry), entry.was)
        elif rule and "set" in rule.content and entry.status is Status.PASS:
            yield _Write(number, _place_of(entry), is_certain=False)
        elif rule and rule.has_fix and entry.status in VIOLATION_STATUSES and entry.error is None:
            # A fix that leaves no `was` has filled in a missing field, unless its own value was null.
            place = _place_of(entry)
            if value_at(self.masked_row, place) is not None:
                yield _Write(number, place)

    def _table_writes(self, number: int) -> list[_Write]:
        entry = self.entries[number]
        if entry.row is None or entry.shadow:
            return []
        with suppress(LookupError, ValueError):
            row = self.definition.rules[entry.rule].content["table"]["rows"][entry.row - 1]
            paths = [parse_pattern(path) for path, _ in row["then"]]
            was = {} if entry.was in (None, MASK) else json.loads(entry.was, parse_float=Decimal)
            # The entry's path has the element's indexes, and `was` names the fields from the element on.
            indexed = max(
                (at + 1 for path in paths for at, step in enumerate(path) if type(step) is not str), default=0
            )
            for depth in range(indexed, min(map(len, paths))):
                names = [format_field(path[depth:]) for path in paths]
                if was.keys() <= set(names) and DESCENT not in paths[0]:
                    places = [(*_place_of(entry)[:indexed], *map(str, path[indexed:])) for path in paths]
                    olds = [
                        MASK if entry.was == MASK else to_json(was[name]) if name in was else None for name in names
                    ]
                    return [_Write(number, *each, is_certain=bool(each[1])) for each in zip(places, olds, strict=True)]
        return []


def _place_of(entry: ResultEntry) -> Place:
    try:
        return parse_place(entry.path)
    except ValueError:
        return ()
