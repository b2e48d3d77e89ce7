"""Parses cells as spreadsheets and databases write them: 1,234.5 and 1.234,5; 31.01.2024, 1/31/2024 and 31-Jan-24."""

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from rulestream.expr.times import parse_time, parse_timestamp
from rulestream.expr.values import Kind, Number, Value

_SPACES = " \u00a0\u202f'\u2019"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF0B, 0xFF1A)}  # as East Asian keyboards type them
_MAX_NUMBER_LENGTH = 1000
_CODE = re.compile(r"0[0-9]+|\+[0-9]{9,}")
_CODE_NAME = re.compile(r"(?<![a-z])(zip|postal|post.?code|plz|tel|(tele)?phone|fax|ean|isbn|ssn)(code)?(?![a-z])")
_NO_LOCAL_DATE = re.compile(r"\d{4}-?\d\d-?\d\d(?!.* [-+A-Z])|\d\d?\.\d\d?\.\d\d$")  # ISO 8601, or a version
_BOOLEANS = {"true": True, "t": True, "yes": True, "1": True, "false": False, "f": False, "no": False, "0": False}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, 4, None)}
_DAY = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/ ]|\. ?)(\d\d?|[a-z]{3,9})(?:\2|,? )(\d{4}|\d\d?)(?:,?[ T]+(\d.*))?", re.ASCII | re.I
)
_CLOCK = re.compile(r"(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*([AP]M)?\s*(?:Z|UTC|GMT)?([-+][\d:]{2,5})?", re.I)


def _numeral(mark: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands}{_SPACES}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(rf"[-+\u2212]?(?:(?:\d+|{grouped})(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_TO_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(thousands + _SPACES), mark: ".", "\u2212": "-"})
    for mark, thousands in (".,", ",.")
}


class AmbiguousCellError(ValueError):
    """The cell has one value under each of two conventions: a decimal point or comma, or the day or month first."""


class NumberCell(str):
    """What a workbook stores as a number. Its decimal mark is a point, whatever the text cells around it use."""

    def strip(self, _: str | None = None, /) -> "NumberCell":
        """It has no spaces, and a plain `str` would lose what is known of it."""
        return self


class ErrorCell(str):
    """A workbook's error value, such as #N/A."""


def read_number(cell: str, mark: str | None) -> Number | None:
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
        return _only(read_number(cell, "."), read_number(cell, ","))  # type: ignore[no-any-return]
    if not _NUMERALS[mark].fullmatch(cell):
        return None
    plain = cell.translate(_TO_PLAIN[mark])
    return int(plain) if plain.lstrip("+-").isdigit() else Decimal(plain)


def read_timestamp(cell: str, order: str | None) -> datetime | None:
    """`order` is dmy or mdy. Without it, a date with points has its day first, and any other has to be unambiguous."""
    if (iso := parse_timestamp(cell)) or not (parts := _DAY.fullmatch(cell)):
        return iso
    first, separator, second, last, clock = parts.groups()
    if len(first) == 4 and first.isdigit():
        last, first, second = first, second, last
    elif first.isdigit() and (second.isalpha() or (order or (separator[0] == "." and "dmy")) == "dmy"):
        first, second = second, first
    elif first.isdigit() and not order:
        return _only(read_timestamp(cell, "dmy"), read_timestamp(cell, "mdy"))  # type: ignore[no-any-return]
    year = last if len(last) != 2 else f"{19 if last > '68' else 20}{last}"
    return parse_timestamp(f"{year}-{_MONTHS.get(first.lower(), first):0>2}-{second:0>2}T{_iso_clock(clock or '0:00')}")


def _read_date(cell: str, order: str | None) -> date | None:
    moment = read_timestamp(cell, order)
    return moment.date() if moment and moment.time() == time.min else None


def _iso_clock(text: str) -> str:
    if not (parts := _CLOCK.fullmatch(text)) or (parts[3] and int(parts[1]) > 12):
        return text
    hour = int(parts[1]) % 12 + 12 * (parts[3].upper() == "PM") if parts[3] else int(parts[1])
    return f"{hour:02}{parts[2]}{parts[4] or ''}"


def _only(one: Value, other: Value) -> Any:
    if None not in (one, other) and one != other:
        raise AmbiguousCellError
    return other if one is None else one


PARSERS: dict[Kind, Callable[[str, str | None], Value]] = {
    Kind.NUMBER: read_number,
    Kind.BOOLEAN: lambda cell, _: _BOOLEANS.get(cell.lower()),
    Kind.DATE: _read_date,
    Kind.TIME: lambda cell, _: parse_time(_iso_clock(cell)),
    Kind.TIMESTAMP: read_timestamp,
}
"""Each takes a cell and its column's convention, if that is known, and returns None for a cell of another kind."""


def is_numeral(cell: str) -> bool:
    return any(numeral.fullmatch(cell.strip()) for numeral in _NUMERALS.values())


def conventions_of(cell: str) -> list[str]:
    """The decimal marks or date orders under which the cell has a value."""
    if type(cell) is NumberCell or len(cell := cell.strip()) > _MAX_NUMBER_LENGTH:
        return []
    marks = [mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(cell)]
    return marks or [order for order in ("dmy", "mdy") if read_timestamp(cell, order)]


def apparent_kind(name: str, cells: Iterable[str], order: str | None) -> Kind:
    """What most cells of a column are. Leading zeros make digits a code. Dates in ISO 8601 can stay text."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if filled and all(cell.lower() in ("true", "false") for cell in filled):
        return Kind.BOOLEAN
    if 2 * sum(map(is_numeral, filled)) >= len(filled):
        return Kind.TEXT if is_code_name(name) or any(map(_CODE.fullmatch, filled)) else Kind.NUMBER
    days = [cell for cell in filled if {"dmy", "mdy"} & {*conventions_of(cell)} and not _NO_LOCAL_DATE.match(cell)]
    is_evident = order or any(len(conventions_of(cell)) == 1 or not re.match(r"\d\d?[-/]\d", cell) for cell in days)
    if is_evident and 2 * len(days) >= len(filled):
        return Kind.TIMESTAMP if any(":" in cell for cell in days) else Kind.DATE
    return Kind.TEXT


def is_code_name(name: str) -> bool:
    """Whether the digits of a field so named are no number."""
    return bool(_CODE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
