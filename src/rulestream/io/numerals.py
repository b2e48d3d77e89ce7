"""Numbers as spreadsheets spell them: 1,234.5 and 1.234,5 and 1 234,5."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal, TypeAlias

from rulestream.expr.values import Number

Mark: TypeAlias = Literal[".", ","]
"""What stands before the decimals."""

_SPACES = " \u00a0\u202f'\u2019"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF0B, 0xFF1A)}  # as East Asian keyboards type them
_LONGEST = 1000
_MARKED_DIGIT = re.compile(r"[.,][0-9]")


def _numeral(mark: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands}{_SPACES}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(rf"[-+\u2212]?(?:(?:\d+|{grouped})(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_NUMERALS: dict[Mark, re.Pattern[str]] = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_TO_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(thousands + _SPACES), mark: ".", "\u2212": "-"})
    for mark, thousands in (".,", ",.")
}


class AmbiguousNumberError(ValueError):
    """The cell is one number with a decimal point and another with a decimal comma."""


def read_number(cell: str, mark: Mark | None) -> Number | None:
    """None if the cell is no number. Without a mark, the cell has to show its own."""
    cell = cell.strip()
    if len(cell) > _LONGEST:
        return None
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH)
    elif cell.isdigit():
        return int(cell)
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


def evident_mark(cells: Iterable[str]) -> Mark | None:
    """The mark of most of the cells that can be read in one way only."""
    shown = Counter(marks[0] for marks in map(_marks_for, filter(_MARKED_DIGIT.search, cells)) if len(marks) == 1)
    return None if shown["."] == shown[","] else max(shown, key=shown.__getitem__)


def _marks_for(cell: str) -> list[Mark]:
    return [mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(cell.strip())]
