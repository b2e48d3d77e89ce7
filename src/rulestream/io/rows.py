"""Lines of delimited text into rows of cells. A stray quote spoils its own line and no other."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

LONGEST_ROW = 1 << 24
_MOST_CELLS = 100_000
_MOST_LINES = 250_000
_FEW_LINES = 100


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    spaced: bool = False
    """Whether a space after the delimiter is part of it."""


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]
    problem: str | None = None

    @property
    def filled(self) -> set[int]:
        return {place for place, cell in enumerate(self.cells) if cell.strip()}


def split_rows(lines: Iterable[tuple[int, str]], dialect: Dialect, width: int | None = None) -> Iterator[Row]:
    """Rows with something in them. Lines are joined inside quotes only if that gives a row of the width, if given."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    source = iter(lines)
    put_back: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []
    joins_from = 0

    def take() -> Iterator[str]:
        size = 0
        while line := put_back.popleft() if put_back else next(source, None):
            taken.append(line)
            size += len(line[1])
            if size > LONGEST_ROW or len(taken) > _MOST_LINES:
                return
            yield line[1] + "\n"
            if line[0] < joins_from:
                return

    while first := put_back.popleft() if put_back else next(source, None):
        number, text = first
        if len(text) > LONGEST_ROW:
            yield Row(number, "", [], f"the row is longer than {LONGEST_ROW >> 20} MiB")
            continue
        if '"' not in text and not dialect.spaced:
            cells: list[str] | None = text.split(dialect.delimiter, _MOST_CELLS)
        else:
            put_back.appendleft(first)
            taken.clear()
            cells = _quoted_row(take(), dialect)
            if cells is None or (len(taken) > 1 and width not in (None, len(cells))):
                if len(taken) > _FEW_LINES:  # a quote left open in any of these lines would run on just as far
                    joins_from = taken[-1][0]
                put_back.extendleft(reversed(taken[1:]))
                yield Row(number, text, [], 'a quote is left open or out of place; inside quotes, write " as ""')
                continue
            text = "\n".join(line for _, line in taken)
        if cells and len(cells) > _MOST_CELLS:
            yield Row(number, text, [], f"the row has over {_MOST_CELLS:,} cells")
        elif cells and (cells[0].strip() or "".join(cells).strip()):
            yield Row(number, text, cells)


def _quoted_row(lines: Iterator[str], dialect: Dialect) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=dialect.spaced, strict=True))
    except csv.Error:
        return None
