"""Which rows of a decision table can match the same record."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from rulestream.language.analysis import locate
from rulestream.language.paths import Path
from rulestream.language.syntax import Expression
from rulestream.language.types import DeclaredType
from rulestream.language.values import KINDS, Kind, Value, to_json
from rulestream.rules.cells import Cell, representatives
from rulestream.rules.tree import TableRow


class Dimension:
    """One `if` key, cut into regions that no cell tells apart. A set of regions is a mask, with a bit for each."""

    def __init__(self, key: Expression, cells_by_row: Sequence[Sequence[Cell]], *, whole_numbers: bool) -> None:
        self._key = key
        self._examples = representatives((cell for row in cells_by_row for cell in row), whole_numbers=whole_numbers)
        self._regions = sorted(map(_sortable, self._examples))
        self._edges = {len(self._regions), *(bisect_left(self._regions, (kind,)) for kind in Kind)}
        self.masks = [self._matched_by_all(cells) for cells in cells_by_row]

    def example(self, mask: int) -> str:
        value = next(value for value in self._examples if mask >> bisect_left(self._regions, _sortable(value)) & 1)
        return f"{self._key.text} = {to_json(value)}"

    def _matched_by_all(self, cells: Sequence[Cell]) -> int:
        mask = (1 << len(self._regions)) - 1
        for cell in cells:
            mask &= self._matched_by(cell)
        return mask

    def _matched_by(self, cell: Cell) -> int:
        """A cell's answer changes only at its own values and between kinds, so one region speaks for its stretch."""
        own = {side(self._regions, _sortable(mark)) for mark in cell.landmarks for side in (bisect_left, bisect_right)}
        stretches = pairwise(sorted(self._edges | own))
        return sum((1 << end) - (1 << start) for start, end in stretches if cell.matches(self._regions[start][1]))


def declared_type(key: Expression, types: Mapping[Path, DeclaredType]) -> DeclaredType | None:
    location = locate(key.tree, key.scope, {})
    return types.get(location.path) if location else None


def dimensions(rows: Sequence[TableRow], types: Mapping[Path, DeclaredType]) -> list[Dimension]:
    keys = {condition.key.canonical: condition.key for row in rows for condition in row.conditions}
    found = []
    for name, key in keys.items():
        by_row = [[condition.cell for condition in row.conditions if condition.key.canonical == name] for row in rows]
        declared = declared_type(key, types)
        is_whole = declared is not None and declared.name in ("int", "long")
        found.append(Dimension(key, by_row, whole_numbers=is_whole))
    return found


def overlaps(rows: Sequence[TableRow], types: Mapping[Path, DeclaredType]) -> Iterator[tuple[TableRow, TableRow, str]]:
    """For each row that overlaps an earlier one: the first such, the row itself, and a record that both match."""
    space = dimensions(rows, types)
    taken = [0] * len(space)
    for later, row in enumerate(rows):
        breaks_new_ground = any(not axis.masks[later] & mask for axis, mask in zip(space, taken, strict=True))
        taken = [axis.masks[later] | mask for axis, mask in zip(space, taken, strict=True)]
        for earlier in range(0 if breaks_new_ground else later):
            if all(axis.masks[earlier] & axis.masks[later] for axis in space):
                shared = [axis.example(axis.masks[earlier] & axis.masks[later]) for axis in space]
                yield rows[earlier], row, ", ".join(shared) or "any record"
                break


def _sortable(value: Value) -> tuple[Kind, Value]:
    return KINDS[type(value)], value
