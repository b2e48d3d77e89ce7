"""Gives the cells of a CSV column the kind of value that the rules expect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from rulestream.expr.times import parse_date, parse_time, parse_timestamp
from rulestream.expr.values import Kind, Value
from rulestream.io.calendars import evident_layouts
from rulestream.io.numerals import Mark, read_number

Parser: TypeAlias = Callable[[str], Value]
"""Gives None for a cell that is no such value."""

_BOOLEANS = {"true": True, "t": True, "yes": True, "1": True, "false": False, "f": False, "no": False, "0": False}
_PARSERS: dict[Kind, Parser] = {
    Kind.BOOLEAN: lambda cell: _BOOLEANS.get(cell.lower()),
    Kind.DATE: parse_date,
    Kind.TIME: parse_time,
    Kind.TIMESTAMP: parse_timestamp,
}
SPELLINGS = {
    Kind.NUMBER: "a number",
    Kind.BOOLEAN: "true or false",
    Kind.DATE: "a date like 2024-01-31, or its day cannot be told from its month",
    Kind.TIME: "a time like 17:30:00",
    Kind.TIMESTAMP: "a timestamp like 2024-01-31T17:30:00Z, or its day cannot be told from its month",
}


@dataclass(frozen=True, slots=True)
class Columns:
    """What the reader's caller expects of a table."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """A header that differs from one of these names only in case or spaces takes that name."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Columns that cannot be read, and why."""
    compared: frozenset[str] = frozenset()
    """Columns that are text only because nothing tells their kind, and are compared with another."""
    guess: Callable[[Sequence[str]], Kind] = field(default=lambda _: Kind.TEXT)
    """The kind of a column that is not among `kinds`, from its first cells."""


def parser_for(kind: Kind, sample: Sequence[str], mark: Mark | None) -> Parser:
    """`sample` holds the column's first cells, and `mark` is the decimal mark, if it is known."""
    if kind is Kind.NUMBER:
        return partial(read_number, mark=mark)
    if kind in (Kind.DATE, Kind.TIMESTAMP) and (layouts := evident_layouts(sample, with_clock=kind is Kind.TIMESTAMP)):
        return partial(_read_moment, kind=kind, layouts=layouts)
    return _PARSERS[kind]


def _read_moment(cell: str, kind: Kind, layouts: list[str]) -> Value:
    for layout in layouts:
        if moment := parse_timestamp(cell, layout):
            return moment.date() if kind is Kind.DATE else moment
    return _PARSERS[kind](cell)
