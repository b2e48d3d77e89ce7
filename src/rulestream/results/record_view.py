"""What each rule saw in a record and what it wrote, reconstructed from the output alone.

An output holds the row after all rules ran. Earlier values survive only in the `was` of the entries that overwrote
them, so the value that a rule saw is the `was` of the first write to its path from that rule on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rulestream.expr.paths import Place, parse_place, value_at
from rulestream.expr.values import MASK, Value, to_json
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.result import ResultEntry, Status


class RuleValues(NamedTuple):
    """The values at an entry's path as JSON text, or `***`. Each is None if it is unknown or does not apply."""

    seen: str | None = None
    """What was there when the rule ran."""
    written: str | None = None
    """What this rule wrote there."""
    changed_to: str | None = None
    """What the output has there, if this rule or a later one changed it."""


@dataclass(frozen=True)
class RecordView:
    entries: Sequence[ResultEntry]
    masked_row: Value
    """The output's row with its sensitive values masked, or None if it is not available."""
    definition: RuleSetDefinition

    def values(self, number: int) -> RuleValues:
        """Returns the values for the entry with this index."""
        entry = self.entries[number]
        if not (place := _place_of(entry)):
            return RuleValues()
        if any(value_at(self.masked_row, place[:depth]) == MASK for depth in range(len(place) + 1)):
            return RuleValues(MASK, MASK if _overwrites_its_path(entry) else None)
        value = value_at(self.masked_row, place)
        final = None if self.masked_row is None else to_json(value)
        later = (each for each in self.entries[number + 1 :] if each.path == entry.path)
        next_was = next((each.was for each in later if _overwrites_its_path(each)), None)
        if _overwrites_its_path(entry):
            return RuleValues(entry.was, next_was or final, final)
        if next_was is not None:
            return RuleValues(next_was, None, final)
        if value is not None and self._filled_in(entry):
            return RuleValues(None, final, final)
        return RuleValues(final)

    def _filled_in(self, entry: ResultEntry) -> bool:
        """A fix that leaves no `was` has filled in a missing field, so the rule never saw what is there now."""
        return self.definition.has_fix(entry.rule) and entry.status is not Status.PASS and entry.error is None


def _place_of(entry: ResultEntry) -> Place:
    try:
        return parse_place(entry.path)
    except ValueError:
        return ()


def _overwrites_its_path(entry: ResultEntry) -> bool:
    # A table's `was` holds other fields than the one at its path.
    return entry.was is not None and entry.row is None
