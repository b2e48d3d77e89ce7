"""Gives the cells of a CSV column the kind of value that the rules expect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from rulestream.files.numerals import Mark, read_number
from rulestream.language.times import parse_date, parse_time, parse_timestamp
from rulestream.language.values import Kind, Value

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
    Kind.DATE: "a date like 2024-01-31",
    Kind.TIME: "a time like 17:30:00",
    Kind.TIMESTAMP: "a timestamp like 2024-01-31T17:30:00Z",
}


@dataclass(frozen=True, slots=True)
class Columns:
    """What the reader's caller expects of a table."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """A header that differs from one of these names only in case or spaces takes that name. Other columns are text."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Columns that cannot be read, and why."""


def parser_for(kind: Kind, mark: Mark | None) -> Parser:
    return partial(read_number, mark=mark) if kind is Kind.NUMBER else _PARSERS[kind]
