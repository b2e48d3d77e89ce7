"""CSV and TSV as people save them: a row at a time, or a small file whole."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.files.headers import declared_delimiter, find_dialect, find_header, meaning
from rulestream.files.numerals import AmbiguousNumberError, Mark, evident_mark, read_number
from rulestream.files.rows import Row, split_rows
from rulestream.files.text import read_text
from rulestream.language.values import Number

_SAMPLE_LINES = 200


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
        head = list(islice(numbered, _SAMPLE_LINES + (hints.header_line or 0)))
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
        below = header.line + header.text.count("\n")
        self._lines = chain((line for line in head if line[0] > below), numbered)

    def __iter__(self) -> Iterator[Row]:
        width = len(self.columns) if len(self.columns) == self._width else -1
        for row in split_rows(self._lines, self.dialect, self._width):
            yield row if len(row.cells) == width or row.problem else self._fitted(row)

    def sample_of(self, column: str) -> list[str]:
        place = self._places[self.columns.index(column)]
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
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise SetupError(f"{name}:{header.line}: two columns are named {repeated[0]!r}; rename one")
    return places, columns


@dataclass(frozen=True, slots=True)
class Table:
    path: Path
    columns: list[str]
    rows: list[tuple[int, dict[str, str | None]]]
    """Each with its line. Cells have no spaces around them, and an empty one is None."""
    mark: Mark | None

    def column(self, name: str) -> str | None:
        """The header that means `name`, whatever its case or stray spaces."""
        return meaning(name, self.columns)

    def number(self, cell: str) -> Number | None:
        """None if the cell is no number. Raises SetupError if it could be two."""
        try:
            return read_number(cell, self.mark)
        except AmbiguousNumberError as error:
            mend = "write it with no thousands separator, or with more or fewer than three decimals"
            raise SetupError(f"{self.path}: {cell} could be {error}; {mend}") from None


def read_table(path: Path, names: Collection[str] = ()) -> Table:
    """`names` are columns that should be there, which helps to tell the header from a title."""
    reader = TableReader(str(path), read_text(path).split("\n"), TableHints(names))
    rows = list(reader)
    if problems := [f"{path}:{row.line}: {row.problem}" for row in rows if row.problem]:
        raise SetupError("\n".join(problems))
    mark = evident_mark(cell for row in rows for cell in row.cells)
    return Table(
        path,
        reader.columns,
        [
            (row.line, {name: cell.strip() or None for name, cell in zip(reader.columns, row.cells, strict=True)})
            for row in rows
        ],
        mark or ("." if reader.dialect.delimiter == "," else None),
    )
