"""Splits CSV and TSV text into rows of cells, and detects the delimiter and the header."""

import csv
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from rulestream.errors import SetupError
from rulestream.expr.values import Number
from rulestream.formatting import counted
from rulestream.io.cells import AmbiguousNumberError, DecimalSeparator, evident_mark, is_numeral, read_number
from rulestream.io.text import read_text

LONGEST_ROW = 1 << 24
_MOST_CELLS = 100_000
_MOST_LINES = 250_000
_FEW_LINES = 100


@dataclass(frozen=True, slots=True)
class CsvDialect:
    delimiter: str
    spaced: bool = False
    """Whether a space after the delimiter is part of it."""


class CsvRow(NamedTuple):
    line: int
    text: str
    cells: list[str]
    problem: str | None = None

    @property
    def filled(self) -> set[int]:
        return {place for place, cell in enumerate(self.cells) if cell.strip()}


def split_rows(lines: Iterable[tuple[int, str]], dialect: CsvDialect, width: int | None = None) -> Iterator[CsvRow]:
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
            yield CsvRow(number, "", [], f"the row is longer than {LONGEST_ROW >> 20} MiB")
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
                yield CsvRow(number, text, [], 'a quote is left open or out of place; inside quotes, write " as ""')
                continue
            text = "\n".join(line for _, line in taken)
        if cells and len(cells) > _MOST_CELLS:
            yield CsvRow(number, text, [], f"the row has over {_MOST_CELLS:,} cells")
        elif cells and (cells[0].strip() or "".join(cells).strip()):
            yield CsvRow(number, text, cells)


def _quoted_row(lines: Iterator[str], dialect: CsvDialect) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=dialect.spaced, strict=True))
    except csv.Error:
        return None


_DELIMITERS = "\t;|,"  # a comma loses a tie: the others are seldom part of a value, and it often is
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}\b.*")
_MOST_TITLE_ROWS = 30
_LONGEST_NAME = 10_000


def folded(name: str) -> str:
    """What is left of a name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def matching_name(name: str, among: Iterable[str]) -> str | None:
    """The one of them that is this name, exactly or but for case and spaces."""
    alike = [other for other in among if folded(other) == folded(name)]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def declared_delimiter(first_line: str) -> str | None:
    """Excel's `sep=;`."""
    found = _SEP_LINE.fullmatch(first_line)
    return found[1] if found else None


def find_dialect(lines: Sequence[tuple[int, str]], delimiter: str | None, names: Collection[str]) -> CsvDialect:
    """The dialect that finds most of the expected names, and then most rows of one width."""
    dialects = [CsvDialect(each, spaced) for each in delimiter or _DELIMITERS for spaced in (False, True)]
    wanted = set(map(folded, names))

    def merit(dialect: CsvDialect) -> tuple[int, int, bool]:
        rows = [row for row in split_rows(lines, dialect) if row.cells]
        named = max((_named(row, wanted) for row in rows[:_MOST_TITLE_ROWS]), default=0)
        alike = max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)
        if dialect.spaced and not _is_spaced(rows, dialect.delimiter):
            return -1, 0, False
        return named, alike if alike * 2 >= len(rows) or named > 1 else 0, dialect.spaced

    merits = {dialect: merit(dialect) for dialect in dialects}
    best = max(merits, key=merits.__getitem__)
    if merits[best][1] or delimiter:
        return best
    # No width prevails: there is one column, or the rows are ragged and the first line has to tell.
    first = next((text for _, text in lines if text.strip()), "")
    return CsvDialect(max(reversed(_DELIMITERS), key=first.count))


def find_header(rows: Sequence[CsvRow], names: Collection[str]) -> CsvRow | None:
    """The row of column names, below any titles; None if two rows could be it."""
    top = rows[:_MOST_TITLE_ROWS]
    full = _first_full(rows)
    candidates = [row for row in top if row.line <= full.line]
    if len(full.filled) == 2 and (full.cells[0].rstrip().endswith(":") or _holds_data(full)):
        # Export details are as wide as a narrow table, but an empty line sets them off.
        set_off = [row for above, row in pairwise(top) if row.line > full.line and _has_gap(above, row)]
        if set_off and not _holds_data(set_off[0]):
            full = set_off[0]
            candidates.append(full)
    wanted = set(map(folded, names))
    best = max(reversed(candidates), key=lambda row: _named(row, wanted))
    if _named(best, wanted) or full is rows[0]:
        return best
    above = rows[rows.index(full) - 1]
    if _has_gap(above, full) or (len(above.cells) < len(full.cells) and not is_numeral(full.cells[0])):
        return full
    if _holds_data(full):
        return above
    return full if len(above.filled) == 1 or any(map(_holds_data, rows)) else None


def _first_full(rows: Sequence[CsvRow]) -> CsvRow:
    """The first row with something in each column that most rows use. An exported index has no name, so is spared."""
    uses = Counter(place for row in rows for place in row.filled)
    used = {place for place, count in uses.items() if place and count * 2 > len(rows)}
    return next((row for row in rows[:_MOST_TITLE_ROWS] if used <= row.filled), rows[0])


def _named(row: CsvRow, wanted: set[str]) -> int:
    return len(wanted.intersection(folded(cell) for cell in row.cells if len(cell) < _LONGEST_NAME))


def _has_gap(above: CsvRow, row: CsvRow) -> bool:
    return row.line > above.line + above.text.count("\n") + 1


def _holds_data(row: CsvRow) -> bool:
    return any(is_numeral(cell) or _DATE.fullmatch(cell.strip()) for cell in row.cells)


def _is_spaced(rows: Sequence[CsvRow], delimiter: str) -> bool:
    """Whether most rows, the widest at the top among them, have a space after every delimiter."""
    width = max((len(row.cells) for row in rows), default=0)
    spaced = [row.text.count(delimiter + " ") >= width - 1 > 0 for row in rows if len(row.cells) == width]
    return bool(spaced) and spaced[0] and sum(spaced) * 2 > len(spaced)


_SAMPLE_LINES = 200
_SAMPLE_SIZE = 1 << 22
_SPLIT_AT_ONCE = 1 << 16


@dataclass(frozen=True, slots=True)
class TableHints:
    """What is known beforehand. The rest is found from the first lines."""

    names: Collection[str] = ()
    """Columns that are likely to be there."""
    delimiter: str | None = None
    header_line: int | None = None
    header_mend: str = "take out the rows above the column names"
    """What to tell someone whose header cannot be told from a title."""


class TableReader:
    """Yields rows that have one cell for each column, or else a problem."""

    def __init__(self, name: str, lines: Iterable[str], hints: TableHints) -> None:
        numbered = enumerate(lines, 1)
        head = list(_sample(numbered, hints))
        declared = declared_delimiter(head[0][1]) if head else None
        head = head[hints.header_line - 1 if hints.header_line else bool(declared) :]
        self.dialect = find_dialect(head, hints.delimiter or declared, hints.names)
        rows = list(split_rows(head, self.dialect))
        header = _header(name, rows, hints)
        self.header_line = header.line
        self.titles = [row for row in rows if row.line < header.line]
        self.sample = [row for row in rows if row.line > header.line]
        """The first rows, as they were written."""
        self._width = len(header.cells)
        self._places, self.columns = _columns(name, header, self.sample)
        self._place_of = dict(zip(self.columns, self._places, strict=True))
        below = header.line + header.text.count("\n")
        self._lines = chain((line for line in head if line[0] > below), numbered)

    def __iter__(self) -> Iterator[CsvRow]:
        width = len(self.columns) if len(self.columns) == self._width else -1
        for row in split_rows(self._lines, self.dialect, self._width):
            yield row if len(row.cells) == width or row.problem else self._fitted(row)

    def sample_of(self, column: str) -> list[str]:
        place = self._place_of[column]
        return [row.cells[place] for row in self.sample if place < len(row.cells)]

    def decimal_mark(self, columns: Iterable[str]) -> DecimalSeparator | None:
        """What the first rows of these columns show."""
        return evident_mark(chain.from_iterable(map(self.sample_of, columns)))

    def _fitted(self, row: CsvRow) -> CsvRow:
        if len(row.cells) > self._places[-1] and row.filled.issubset(self._places):
            return row._replace(cells=[row.cells[place] for place in self._places])
        count = len(row.cells)
        problem = f"the row has {counted(count, 'cell')} and the header {len(self.columns)}"
        if count > len(self.columns):
            problem += f"; put quotes around a value that holds {self.dialect.delimiter!r}"
        return row._replace(problem=problem)


def _header(name: str, rows: list[CsvRow], hints: TableHints) -> CsvRow:
    if not rows:
        where = f" from line {hints.header_line} on" if hints.header_line else ""
        raise SetupError(f"{name}: there is no row of column names; the file is empty{where}")
    header = rows[0] if hints.header_line else find_header(rows, hints.names)
    if header is None:
        raise SetupError(f"{name}:{rows[0].line}: cannot tell which row holds the column names; {hints.header_mend}")
    if header.problem:
        raise SetupError(f"{name}:{header.line}: {header.problem}")
    return header


def _columns(name: str, header: CsvRow, sample: list[CsvRow]) -> tuple[list[int], list[str]]:
    """Where each column is, and its name. A column with neither a name nor values is none."""
    used = header.filled.union(*(row.filled for row in sample if len(row.cells) == len(header.cells)))
    places = sorted(used)
    columns = [header.cells[place].strip().lstrip("\ufeff") or f"column_{place + 1}" for place in places]
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise SetupError(f"{name}:{header.line}: two columns are named {repeated[0]!r}; rename one")
    return places, columns


class CsvTable:
    """A file's table. A long one is gone through, since its rows take ten times the memory of its text."""

    def __init__(self, path: Path, names: Collection[str] = ()) -> None:
        """`names` are columns that should be there, which helps to tell the header from a title."""
        self.path, self._text, self._hints = path, read_text(path), TableHints(names)
        self.rows: list[tuple[int, dict[str, str | None]]] = []
        """Filled by `read_table`."""
        reader = self._reader()
        self.columns, self._delimiter = reader.columns, reader.dialect.delimiter

    def __iter__(self) -> Iterator[tuple[int, dict[str, str | None]]]:
        """Each row with its line. Cells have no spaces around them, and an empty one is None.

        Raises SetupError at the end, if rows were unreadable.
        """
        problems = []
        for row in self._reader():
            if row.problem:
                problems.append(f"{self.path}:{row.line}: {row.problem}")
            else:
                yield row.line, {name: cell.strip() or None for name, cell in zip(self.columns, row.cells, strict=True)}
        if problems:
            raise SetupError("\n".join(problems))

    @cached_property
    def mark(self) -> DecimalSeparator | None:
        mark = evident_mark(chain.from_iterable(row.cells for row in self._reader()))
        return mark or ("." if self._delimiter == "," else None)

    def column(self, name: str) -> str | None:
        """The header that means `name`, whatever its case or stray spaces."""
        return matching_name(name, self.columns)

    def number(self, cell: str) -> Number | None:
        """None if the cell is no number. Raises SetupError if it could be two."""
        try:
            return read_number(cell, None if cell.isdigit() else self.mark)
        except AmbiguousNumberError as error:
            mend = "write it with no thousands separator, or with more or fewer than three decimals"
            raise SetupError(f"{self.path}: {cell} could be {error}; {mend}") from None

    def _reader(self) -> TableReader:
        return TableReader(str(self.path), _lines(self._text), self._hints)


def read_table(path: Path, names: Collection[str] = ()) -> CsvTable:
    """A short table, with all its rows."""
    table = CsvTable(path, names)
    table.rows += table
    return table


def _lines(text: str) -> Iterator[str]:
    start = 0
    while (end := text.find("\n", start + _SPLIT_AT_ONCE)) >= 0:
        yield from text[start:end].split("\n")
        start = end + 1
    yield from text[start:].split("\n")


def _sample(lines: Iterator[tuple[int, str]], hints: TableHints) -> Iterator[tuple[int, str]]:
    size = 0
    for line in islice(lines, _SAMPLE_LINES + (hints.header_line or 0)):
        yield line
        size += len(line[1])
        if size > _SAMPLE_SIZE and line[0] > (hints.header_line or 1):
            return
