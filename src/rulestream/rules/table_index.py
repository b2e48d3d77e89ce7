"""Finds the first row of a long decision table that matches, without trying the rows in turn.

A set of rows is an integer with a bit for each, the first row's highest. Each column finds the rows that its value
lets through, by a binary search, and the answer is the highest bit that all columns leave.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple
from weakref import WeakKeyDictionary

from rulestream.expr.expression import Expression
from rulestream.expr.syntax import COMPARISONS, constant, value_of
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import KINDS, Kind, Value, as_timestamp
from rulestream.rules.cells import Cell, Interval, OneOf, edges
from rulestream.rules.tree import DecisionTable, TableRow

BLOCK_ROWS = 2**14
"""The sets of n rows take n * n bits, so a longer table is cut into blocks."""


class TableIndex:
    def __init__(self, rows: Sequence[TableRow]) -> None:
        keys = {condition.key.canonical: condition.key for row in rows for condition in row.conditions}
        self.keys: list[Expression] = list(keys.values())
        places = {name: place for place, name in enumerate(keys)}
        self._blocks = [_Block(rows[start : start + BLOCK_ROWS], places) for start in range(0, len(rows), BLOCK_ROWS)]

    def first_match(self, *values: Value) -> TableRow | None:
        """Takes each key's value, or the exception that it raised. Raises what trying the rows in turn would."""
        for block in self._blocks:
            if row := block.first_match(values):
                return row
        return None


_INDEXES: WeakKeyDictionary[DecisionTable, TableIndex] = WeakKeyDictionary()


def index_of(table: DecisionTable) -> TableIndex:
    """One for all the schemas that the table is compiled for."""
    return _INDEXES.get(table) or _INDEXES.setdefault(table, TableIndex(table.rows))


class _Block:
    def __init__(self, rows: Sequence[TableRow], places: dict[str, int]) -> None:
        self._rows, self._places = rows, places
        self._every_row = (1 << len(rows)) - 1
        # A row's cells go to columns from left to right, so a key has two columns if rows differ in their order.
        columns: list[tuple[int, dict[int, Cell]]] = []
        for bit, row in enumerate(reversed(rows)):
            position = -1
            for condition in row.conditions:
                place = places[condition.key.canonical]
                position = next((n for n in range(position + 1, len(columns)) if columns[n][0] == place), len(columns))
                if position == len(columns):
                    columns.append((place, {}))
                columns[position][1][bit] = condition.cell
        self._columns = [(place, _Column(cells, self._every_row)) for place, cells in columns]

    def first_match(self, values: Sequence[Value]) -> TableRow | None:
        matching, doubtful = self._every_row, 0
        for place, column in self._columns:
            value = values[place]
            marks, passing, unsure, is_date = column[type(value)]
            if unsure:
                doubtful |= matching & unsure
            if is_date:
                value = as_timestamp(value)
            index = bisect_left(marks, value)
            matching &= passing[2 * index + (index < len(marks) and marks[index] == value)]
        while doubtful > matching:
            row = self._rows[-doubtful.bit_length()]
            if all(_holds(each.cell, values[self._places[each.key.canonical]]) for each in row.conditions):
                return row
            doubtful ^= 1 << doubtful.bit_length() - 1
        return self._rows[-matching.bit_length()] if matching else None


class _ColumnIndex(NamedTuple):
    """What one column does with the values of one type."""

    marks: list[Value]
    """The values that its cells name, in order."""
    passing: list[int]
    """The rows that it lets through: below the first mark, at it, between it and the second, and so on."""
    unsure: int
    """The rows whose cell may raise an error. They are never among `passing`."""
    is_date: bool = False


class _Column(dict[type, _ColumnIndex]):
    """The index for a type is built when a value of its type first arrives."""

    def __init__(self, cells: dict[int, Cell], every_row: int) -> None:
        self._cells = cells
        self._tested = sum(1 << bit for bit in cells)
        self._untested = every_row ^ self._tested

    def __missing__(self, type_: type) -> _ColumnIndex:
        if type_ is Decimal:  # beside a decimal, Python would convert an integer at every comparison
            found = self[int]._replace(marks=[Decimal(mark) for mark in self[int].marks])
        elif type_ is date:
            found = self[datetime]._replace(is_date=True)
        elif type_ in KINDS:
            found = self._index_for(KINDS[type_])
        else:
            found = _ColumnIndex([], [self._untested], self._tested)
        self[type_] = found
        return found

    def _index_for(self, kind: Kind) -> _ColumnIndex:
        if kind is Kind.NULL:
            nulls = [bit for bit, cell in self._cells.items() if isinstance(cell, OneOf) and None in cell.values]
            return _ColumnIndex([], [self._untested + sum(1 << bit for bit in nulls)], 0)
        named = {bit: [*_comparable(cell, kind)] for bit, cell in self._cells.items()}
        marks = sorted({mark for own in named.values() for mark in own})
        regions = {mark: 2 * index + 1 for index, mark in enumerate(marks)}
        switches: defaultdict[int, list[int]] = defaultdict(list)
        unsure = 0
        for bit, cell in self._cells.items():
            if isinstance(cell, Interval) and len(named[bit]) < len([*cell.constants]):
                unsure |= 1 << bit
            else:
                for region in edges(cell, [regions[mark] for mark in named[bit]]):
                    switches[region].append(bit)
        rows, passing = self._untested, []
        shared: dict[tuple[int, int], int] = {}  # by the length too, since powers of two have few hashes
        for region in range(2 * len(marks) + 1):
            for bit in switches.get(region, ()):
                rows ^= 1 << bit
            passing.append(shared.setdefault((rows.bit_length(), rows), rows))
        return _ColumnIndex(marks, passing, unsure)


def _comparable(cell: Cell, kind: Kind) -> Iterator[Value]:
    """Those of the cell's values that a value of this kind can be compared with."""
    for value in cell.constants:
        if KINDS[type(value)] is kind:
            yield value
        elif kind is Kind.TIMESTAMP and type(value) is str and (moment := parse_timestamp(value)):
            yield moment


def _holds(cell: Cell, value: Value) -> bool:
    """Evaluates the cell exactly as its expression would, errors included."""
    if isinstance(value, Exception):
        raise value
    test = cell.test(constant(value))
    operands = [value_of(node) for node in (test.left, *test.comparators)]
    return all(COMPARISONS[type(link)](*operands[n : n + 2]) for n, link in enumerate(test.ops))
