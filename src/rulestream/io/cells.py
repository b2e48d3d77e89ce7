"""Parses CSV cells as spreadsheets format them: 1,234.5 and 1.234,5; 31.01.2024 and 1/31/2024."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Literal, TypeAlias

from rulestream.expr.times import parse_date, parse_time, parse_timestamp
from rulestream.expr.values import Kind, Number, Value

DecimalSeparator: TypeAlias = Literal[".", ","]
"""The mark before the decimals."""
Parser: TypeAlias = Callable[[str], Value]
"""Returns None for a cell that is not a value of its kind."""

_SPACES = " \u00a0\u202f'\u2019"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF0B, 0xFF1A)}  # as East Asian keyboards type them
_MAX_NUMBER_LENGTH = 1000
_MARKED_DIGIT = re.compile(r"[.,][0-9]")
_DAYS = ("%d.%m.%Y", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_CLOCK = re.compile(r" +[0-9]+:.*")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_BOOLEANS = {"true": True, "t": True, "yes": True, "1": True, "false": False, "f": False, "no": False, "0": False}
_PARSERS: dict[Kind, Parser] = {
    Kind.BOOLEAN: lambda cell: _BOOLEANS.get(cell.lower()),
    Kind.DATE: parse_date,
    Kind.TIME: parse_time,
    Kind.TIMESTAMP: parse_timestamp,
}

UNAMBIGUOUS_NUMBER = "write it with no thousands separator, or with more or fewer than three decimals"
EXPECTED_FORMS = {
    Kind.NUMBER: "a number",
    Kind.BOOLEAN: "true or false",
    Kind.DATE: "a date like 2024-01-31, or its day cannot be told from its month",
    Kind.TIME: "a time like 17:30:00",
    Kind.TIMESTAMP: "a timestamp like 2024-01-31T17:30:00Z, or its day cannot be told from its month",
}


def _numeral(mark: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands}{_SPACES}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(rf"[-+\u2212]?(?:(?:\d+|{grouped})(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_NUMERALS: dict[DecimalSeparator, re.Pattern[str]] = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_TO_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(thousands + _SPACES), mark: ".", "\u2212": "-"})
    for mark, thousands in (".,", ",.")
}


class AmbiguousNumberError(ValueError):
    """The cell is one number with a decimal point and another with a decimal comma."""


class NumberCell(str):
    """What a workbook stores as a number. Its decimal mark is a point, whatever the text cells around it use."""

    def strip(self, _: str | None = None, /) -> "NumberCell":
        """It has no spaces, and a plain `str` would lose what is known of it."""
        return self


class ErrorCell(str):
    """A workbook's error value, such as #N/A."""


def read_number(cell: str, mark: DecimalSeparator | None) -> Number | None:
    """None if the cell is not a number. Without a mark, the cell has to be unambiguous."""
    cell = cell.strip()
    if len(cell) > _MAX_NUMBER_LENGTH:
        return None
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH)
    elif cell.isdigit():
        return int(cell)
    if type(cell) is NumberCell:
        mark = "."
    if mark is None:
        point, comma = read_number(cell, "."), read_number(cell, ",")
        if None not in (point, comma) and point != comma:
            raise AmbiguousNumberError(f"{point} or {comma}")
        return comma if point is None else point
    if not _NUMERALS[mark].fullmatch(cell):
        return None
    plain = cell.translate(_TO_PLAIN[mark])
    return int(plain) if plain.lstrip("+-").isdigit() else Decimal(plain)


def is_numeral(cell: str) -> bool:
    return bool(_marks_for(cell))


def evident_mark(cells: Iterable[str]) -> DecimalSeparator | None:
    """The mark of most of the cells that can be read in one way only."""
    marked = (cell for cell in cells if _MARKED_DIGIT.search(cell) and type(cell) is not NumberCell)
    shown = Counter(marks[0] for marks in map(_marks_for, marked) if len(marks) == 1)
    return None if shown["."] == shown[","] else max(shown, key=shown.__getitem__)


def _marks_for(cell: str) -> list[DecimalSeparator]:
    return [mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(cell.strip())]


def evident_layouts(cells: Sequence[str], *, with_clock: bool) -> list[str]:
    """The `strptime` formats of a column. None at all if its cells could be read either way, as 01/02/2024 can."""
    others = {cell for cell in map(str.strip, cells) if cell and parse_timestamp(cell) is None}
    days = {_CLOCK.sub("", cell) for cell in others}
    fitting = {layout: sum(parse_timestamp(day, layout) is not None for day in days) for layout in _DAYS}
    best = [layout for layout, count in fitting.items() if count == max(fitting.values())]
    return [best[0] + clock for clock in (_CLOCKS if with_clock else [""])] if len(best) == 1 else []


@dataclass(frozen=True, slots=True)
class ExpectedColumns:
    """What the reader's caller expects of a table."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """A header that differs from one of these names only in case or spaces takes that name."""
    errors: Mapping[str, str] = field(default_factory=dict)
    """Columns that the file must not have, each with the error message."""
    compared: frozenset[str] = frozenset()
    """Columns that are text only because nothing shows their kind, and are compared with another."""
    guess: Callable[[Sequence[str]], Kind] = field(default=lambda _: Kind.TEXT)
    """The kind of a column that is not among `kinds`, from its first cells."""


def parser_for(kind: Kind, sample: Sequence[str], mark: DecimalSeparator | None) -> Parser:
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
