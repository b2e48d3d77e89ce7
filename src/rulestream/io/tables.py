"""CSV and TSV as people save them: a row at a time, or a small file whole."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.expr.values import Number
from rulestream.io.headers import declared_delimiter, find_dialect, find_header, meaning
from rulestream.io.numerals import AmbiguousNumberError, Mark, evident_mark, read_number
from rulestream.io.rows import Row, split_rows
from rulestream.io.text import read_text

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

    def __iter__(self) -> Iterator[Row]:
        width = len(self.columns) if len(self.columns) == self._width else -1
        for row in split_rows(self._lines, self.dialect, self._width):
            yield row if len(row.cells) == width or row.problem else self._fitted(row)

    def sample_of(self, column: str) -> list[str]:
        place = self._place_of[column]
        return [row.cells[place] for row in self.sample if place < len(row.cells)]

    def decimal_mark(self, columns: Iterable[str]) -> Mark | None:
        """What the first rows of these columns show."""
        return evident_mark(chain.from_iterable(map(self.sample_of, columns)))

    def _fitted(self, row: Row) -> Row:
        if len(row.cells) > self._places[-1] and row.filled.issubset(self._places):
            return row._replace(cells=[row.cells[place] for place in self._places])
        count = len(row.cells)
        problem = f"the row has {count} cell{'s' * (count != 1)} and the header {len(self.columns)}"
        if count > len(self.columns):
            problem += f"; put quotes around a value that holds {self.dialect.delimiter!r}"
        return row._replace(problem=problem)


def _header(name: str, rows: list[Row], hints: TableHints) -> Row:
    if not rows:
        where = f" from line {hints.header_line} on" if hints.header_line else ""
        raise SetupError(f"{name}: there is no row of column names; the file is empty{where}")
    header = rows[0] if hints.header_line else find_header(rows, hints.names)
    if header is None:
        raise SetupError(f"{name}:{rows[0].line}: cannot tell which row holds the column names; {hints.header_mend}")
    if header.problem:
        raise SetupError(f"{name}:{header.line}: {header.problem}")
    return header


def _columns(name: str, header: Row, sample: list[Row]) -> tuple[list[int], list[str]]:
    """Where each column is, and its name. A column with neither a name nor values is none."""
    used = header.filled.union(*(row.filled for row in sample if len(row.cells) == len(header.cells)))
    places = sorted(used)
    columns = [header.cells[place].strip().lstrip("\ufeff") or f"column_{place + 1}" for place in places]
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise SetupError(f"{name}:{header.line}: two columns are named {repeated[0]!r}; rename one")
    return places, columns


class Table:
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
    def mark(self) -> Mark | None:
        mark = evident_mark(chain.from_iterable(row.cells for row in self._reader()))
        return mark or ("." if self._delimiter == "," else None)

    def column(self, name: str) -> str | None:
        """The header that means `name`, whatever its case or stray spaces."""
        return meaning(name, self.columns)

    def number(self, cell: str) -> Number | None:
        """None if the cell is no number. Raises SetupError if it could be two."""
        try:
            return read_number(cell, None if cell.isdigit() else self.mark)
        except AmbiguousNumberError as error:
            mend = "write it with no thousands separator, or with more or fewer than three decimals"
            raise SetupError(f"{self.path}: {cell} could be {error}; {mend}") from None

    def _reader(self) -> TableReader:
        return TableReader(str(self.path), _lines(self._text), self._hints)


def read_table(path: Path, names: Collection[str] = ()) -> Table:
    """A short table, with all its rows."""
    table = Table(path, names)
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
