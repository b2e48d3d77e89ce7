"""Which rows of a decision table can match the same record."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import TypeAlias

from rulestream.expr.expression import Expression
from rulestream.expr.paths import Path
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import KINDS, Kind, Value, to_json
from rulestream.rules.cells import Cell, OneOf, representatives
from rulestream.rules.table_index import BLOCK_ROWS
from rulestream.rules.tree import TableRow

Stretch: TypeAlias = tuple[int, int]
"""The regions from one up to, but not including, another."""

_GROUP = 64


class Dimension:
    """One `if` key, cut into regions that no cell tells apart."""

    def __init__(self, key: Expression, cells_by_row: Sequence[Sequence[Cell]], *, whole_numbers: bool) -> None:
        self._key = key
        cells = {id(cell): cell for row in cells_by_row for cell in row}  # rows from a CSV file share their cells
        self._examples = representatives(cells.values(), whole_numbers=whole_numbers)
        ranks = {_sortable(value): rank for rank, value in enumerate(self._examples)}
        self._regions = sorted(ranks)
        self._ranks = [ranks[region] for region in self._regions]
        self._places = {region: place for place, region in enumerate(self._regions)}
        self._edges = {len(self._regions), *(bisect_left(self._regions, (kind,)) for kind in Kind)}
        matched = {identity: self._matched_by(cell) for identity, cell in cells.items()}
        self._stretches = [
            reduce(_shared, [matched[id(cell)] for cell in row] or [[(0, len(self._regions))]]) for row in cells_by_row
        ]

    def example(self, one: int, other: int) -> str:
        """A value that both of these rows match."""
        shared = _shared(self._stretches[one], self._stretches[other])
        rank = min(min(self._ranks[start:end]) for start, end in shared)
        return f"{self._key.text} = {to_json(self._examples[rank])}"

    def neighbours(self, block: range) -> dict[int, int]:
        """For each row from the block on: a bit for each of the block's rows that shares a region with it."""
        owners: defaultdict[Stretch, list[int]] = defaultdict(list)
        for row in range(block.start, len(self._stretches)):
            for stretch in self._stretches[row]:
                owners[stretch].append(row)
        own = sorted((*stretch, row - block.start) for stretch, rows in owners.items() for row in rows if row in block)
        starts, bits = [start for start, _, _ in own], [bit for _, _, bit in own]
        groups = [_mask(bits[index : index + _GROUP]) for index in range(0, len(bits), _GROUP)]
        switches = sorted(((edge, bit) for *stretch, bit in own for edge in stretch), reverse=True)
        found: dict[int, int] = defaultdict(int)
        covering = 0
        for (start, end), rows in sorted(owners.items()):
            while switches and switches[-1][0] <= start:
                covering ^= 1 << switches.pop()[1]
            # The rows that meet a stretch either cover its start, or start within it.
            met = covering | _union(bits, groups, bisect_right(starts, start), bisect_left(starts, end))
            for row in rows:
                found[row] = found[row] | met if row in found else met
        return found

    def _matched_by(self, cell: Cell) -> list[Stretch]:
        """A cell's answer changes only at its own values and between kinds, so one region speaks for its stretch."""
        if isinstance(cell, OneOf):
            places = {self._places.get(_sortable(value)) for value in cell.values}
            return [(place, place + 1) for place in places if place is not None]
        own = {edge for mark in cell.constants for edge in self._stretch_of(mark)}
        stretches: list[Stretch] = []
        for start, end in pairwise(sorted(self._edges | own)):
            if cell.matches(self._regions[start][1]):
                stretches.append((stretches.pop()[0] if stretches and stretches[-1][1] == start else start, end))
        return stretches

    def _stretch_of(self, value: Value) -> Stretch:
        """Empty for a fraction among whole numbers."""
        if (place := self._places.get(_sortable(value))) is not None:
            return place, place + 1
        place = bisect_left(self._regions, _sortable(value))
        return place, place


def declared_type(key: Expression, types: Mapping[Path, DeclaredType]) -> DeclaredType | None:
    location = key.typing.locations.get(key.tree)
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
    firsts: dict[int, int] = {}
    for start in range(0, len(rows), BLOCK_ROWS):
        block = range(start, start + BLOCK_ROWS)
        suspects = {later: (1 << min(later - start, BLOCK_ROWS)) - 1 for later in range(start, len(rows))}
        for axis in space:
            neighbours = axis.neighbours(block)
            suspects = {later: left for later, mask in suspects.items() if (left := mask & neighbours[later])}
        for later, mask in suspects.items():
            if mask:
                firsts.setdefault(later, start + (mask & -mask).bit_length() - 1)
    for later, earlier in sorted(firsts.items()):
        yield rows[earlier], rows[later], ", ".join(axis.example(earlier, later) for axis in space) or "any record"


def _shared(ours: list[Stretch], theirs: list[Stretch]) -> list[Stretch]:
    return [(max(a, c), min(b, d)) for a, b in ours for c, d in theirs if a < d and c < b]


def _union(bits: list[int], groups: list[int], low: int, high: int) -> int:
    """The mask of `bits[low:high]`, given the mask of each group of them."""
    first, last = -(-low // _GROUP), high // _GROUP
    if first >= last:
        return _mask(bits[low:high])
    return reduce(or_, groups[first:last], _mask([*bits[low : first * _GROUP], *bits[last * _GROUP : high]]))


def _mask(bits: Iterable[int]) -> int:
    return reduce(or_, (1 << bit for bit in bits), 0)


def _sortable(value: Value) -> tuple[Kind, Value]:
    return KINDS[type(value)], value
