"""Splits CSV and TSV text into rows of cells, and detects the delimiter and the header."""

import csv
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from rulestream.errors import SetupError
from rulestream.formatting import counted
from rulestream.io.cells import is_numeral
from rulestream.io.items import ReadOptions
from rulestream.io.text import split_lines

MAX_ROW_LENGTH = 1 << 24
_MAX_CELLS = 100_000
_MAX_LINES = 250_000
_FEW_LINES = 100
_DELIMITERS = "\t;|,"  # a comma loses a tie: the others are seldom part of a value, and it often is
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")
_DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}\b.*")
_STRAY_QUOTE = 'a quote is left open or out of place; inside quotes, write " as ""'
MAX_TITLE_ROWS = 30
_MAX_NAME_LENGTH = 10_000
SAMPLE_LINES = 200
_SAMPLE_SIZE = 1 << 22


class _Dialect(NamedTuple):
    delimiter: str
    spaced: bool = False
    """Whether a space after the delimiter is part of it."""
    escape: str | None = None


class CsvRow(NamedTuple):
    line: int
    text: str
    cells: list[str]
    problem: str | None = None

    @property
    def filled(self) -> set[int]:
        """The positions of the cells that are not blank."""
        return {place for place, cell in enumerate(self.cells) if cell.strip()}

    @property
    def last_line(self) -> int:
        return self.line + (len(_LINE_END.findall(self.text)) if "\n" in self.text or "\r" in self.text else 0)


def _split_rows(lines: Iterable[tuple[int, str]], dialect: _Dialect, width: int | None = None) -> Iterator[CsvRow]:
    """Yields the rows that are not blank, as a lone "" is not. A stray quote spoils only its own line.

    If `width` is given, lines are joined inside quotes only if that makes a row of that width.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
    source = iter(lines)
    put_back: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []
    joins_from = 0

    def take() -> Iterator[str]:
        size = 0
        while line := put_back.popleft() if put_back else next(source, None):
            taken.append(line)
            size += len(line[1])
            if size > MAX_ROW_LENGTH or len(taken) > _MAX_LINES:
                return
            yield line[1]
            if line[0] < joins_from:
                return

    while first := put_back.popleft() if put_back else next(source, None):
        number, text = first[0], first[1].rstrip("\r\n")
        if len(first[1]) > MAX_ROW_LENGTH:
            yield CsvRow(number, "", [], f"the row is longer than {MAX_ROW_LENGTH >> 20} MiB")
            continue
        if '"' not in text and not dialect.spaced and not dialect.escape:
            cells: list[str] | None = text.split(dialect.delimiter, _MAX_CELLS)
        else:
            put_back.appendleft(first)
            taken.clear()
            cells = _quoted_row(take(), dialect)
            if cells is None or (len(taken) > 1 and width not in (None, len(cells))):
                if len(taken) > _FEW_LINES:  # a quote left open in any of these lines would run on just as far
                    joins_from = taken[-1][0]
                put_back.extendleft(reversed(taken[1:]))
                yield CsvRow(number, text, [], _STRAY_QUOTE)
                continue
            text = "".join(line for _, line in taken).rstrip("\r\n")
        if cells and len(cells) > _MAX_CELLS:
            yield CsvRow(number, text, [], f"the row has over {_MAX_CELLS:,} cells")
        elif cells and (cells[0].strip() or "".join(cells).strip() or (text == '""' and width == 1)):
            yield CsvRow(number, text, cells)


def _quoted_row(lines: Iterator[str], dialect: _Dialect) -> list[str] | None:
    delimiter, spaced, escape = dialect
    if escape:  # the csv module would make N of \N, and C:temp of C:\temp
        escaped, special = re.compile(re.escape(escape) + "(.)"), ('"', "\r", delimiter, escape)
        lines = (escaped.sub(lambda pair: escape * (pair[1] not in special) + pair[0], line) for line in lines)
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, escapechar=escape, strict=True))
    except csv.Error:
        return None


def _folded(name: str) -> str:
    """The name without differences of case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def matching_name(name: str, among: Iterable[str]) -> str | None:
    """The one candidate that equals the name, exactly or ignoring case and spacing."""
    alike = [other for other in among if _folded(other) == _folded(name)]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def _detect_dialect(lines: Sequence[tuple[int, str]], delimiter: str | None, options: ReadOptions) -> _Dialect:
    """The dialect that finds most of the expected names, and then most rows of one width."""
    dialects = [_Dialect(each, gap, options.escape) for each in delimiter or _DELIMITERS for gap in (False, True)]
    wanted = set(map(_folded, options.expected.kinds))

    def score(dialect: _Dialect) -> tuple[int, int, bool]:
        rows = [row for row in _split_rows(lines, dialect) if row.cells]
        named = max((_named(row, wanted) for row in rows[:MAX_TITLE_ROWS]), default=0)
        alike = max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)
        if dialect.spaced and not _is_spaced(rows, dialect.delimiter):
            return -1, 0, False
        return named, alike if alike * 2 >= len(rows) or named > 1 else 0, dialect.spaced

    scores = {dialect: score(dialect) for dialect in dialects}
    best = max(scores, key=scores.__getitem__)
    if scores[best][1] or delimiter:
        return best
    # No width prevails: there is one column, or the rows are ragged and the first line has to tell.
    first = next((text for _, text in lines if text.strip()), "")
    return _Dialect(max(reversed(_DELIMITERS), key=first.count), escape=options.escape)


def _detect_header(rows: Sequence[CsvRow], names: Collection[str]) -> CsvRow | None:
    """The row of column names, below any titles; None if two rows could be it."""
    top = rows[:MAX_TITLE_ROWS]
    full = _first_full(rows)
    candidates = [row for row in top if row.line <= full.line]
    if len(full.filled) == 2 and (full.cells[0].rstrip().endswith(":") or _holds_data(full)):
        # Export details are as wide as a narrow table, but an empty line sets them off.
        set_off = [row for above, row in pairwise(top) if row.line > full.line and _has_gap(above, row)]
        if set_off and not _holds_data(set_off[0]):
            full = set_off[0]
            candidates.append(full)
    wanted = set(map(_folded, names))
    best = max(reversed(candidates), key=lambda row: _named(row, wanted))
    if _named(best, wanted) or full is rows[0]:
        return best
    above = rows[rows.index(full) - 1]
    # Several names above rows of data are their header, even if every row has a cell too many.
    is_title = len(above.filled) == 1 or _holds_data(above) or not _holds_data(full)
    if _has_gap(above, full) or (len(above.cells) < len(full.cells) and is_title and not is_numeral(full.cells[0])):
        return full
    if _holds_data(full):
        return above
    return full if len(above.filled) == 1 or any(map(_holds_data, rows)) else None


def _first_full(rows: Sequence[CsvRow]) -> CsvRow:
    """The first row with something in each column that most rows use. An exported index column may be unnamed."""
    uses = Counter(place for row in rows for place in row.filled)
    used = {place for place, count in uses.items() if place and count * 2 > len(rows)}
    return next((row for row in rows[:MAX_TITLE_ROWS] if used <= row.filled), rows[0])


def _named(row: CsvRow, wanted: set[str]) -> int:
    return len(wanted.intersection(_folded(cell) for cell in row.cells if len(cell) < _MAX_NAME_LENGTH))


def _has_gap(above: CsvRow, row: CsvRow) -> bool:
    return row.line > above.last_line + 1


def _holds_data(row: CsvRow) -> bool:
    return any(is_numeral(cell) or _DATE.fullmatch(cell.strip()) for cell in row.cells)


def _is_spaced(rows: Sequence[CsvRow], delimiter: str) -> bool:
    """Whether most rows, the widest at the top among them, have a space after every delimiter."""
    width = max((len(row.cells) for row in rows), default=0)
    spaced = [row.text.count(delimiter + " ") >= width - 1 > 0 for row in rows if len(row.cells) == width]
    return bool(spaced) and spaced[0] and sum(spaced) * 2 > len(spaced)


class Table(ABC):
    """Finds the header and the columns in the first rows of a file or a sheet."""

    delimiter: str | None = None

    def __init__(self, name: str, rows: list[CsvRow], options: ReadOptions) -> None:
        self._header = header = _header(name, rows, options)
        self.header_line = header.line
        self._sample = [row for row in rows if row.line > header.line]
        self._width = len(header.cells)
        # A column with neither a name nor values is dropped.
        self._places = sorted(
            header.filled.union(*(row.filled for row in self._sample if len(row.cells) == self._width))
        )
        self.columns = [header.cells[place].strip().lstrip("\ufeff") or f"column_{place + 1}" for place in self._places]
        if_none = f"if the file has no header, {options.remedy('no_header' if options.has_flags else 'columns')}"
        if repeated := [column for column, count in Counter(self.columns).items() if count > 1]:
            raise SetupError(f"{name}:{header.line}: two columns are named {repeated[0]!r}; rename one, or {if_none}")
        self.notes = []
        if rows[0].line < header.line:
            remedy = f"if that is wrong, {options.remedy('header_line')}"
            self.notes.append(f"took line {header.line} for the column names and skipped those above; {remedy}")
        is_known = options.header_line or _named(header, set(map(_folded, options.expected.kinds)))
        if not is_known and (
            _holds_data(header) or any(name in cells for name, cells in zip(self.columns, self.samples(), strict=True))
        ):
            self.notes.append(f"line {header.line} looks like data, and was taken for the column names; {if_none}")

    @abstractmethod
    def __iter__(self) -> Iterator[CsvRow]:
        """Yields the rows below the header, once. Each has one cell for each column, or else a `problem`."""

    def samples(self) -> list[list[str]]:
        """The first cells of each column."""
        return [[row.cells[place] for row in self._sample if place < len(row.cells)] for place in self._places]

    def joins_rows(self, row: CsvRow) -> bool:
        """Whether each line of the row has the cells of a whole one."""
        return all(line.count(self.delimiter or "\n") + 1 >= self._width > 1 for line in _LINE_END.split(row.text))


class TableReader(Table):
    def __init__(self, name: str, chunks: Iterator[bytes], options: ReadOptions) -> None:
        # A truncated line is decoded to one character for each byte, so that it is still seen to be too long.
        lines = split_lines(chunks, MAX_ROW_LENGTH)
        numbered = enumerate(
            (each.decode("latin-1" if len(each) > MAX_ROW_LENGTH else "utf-8", "surrogateescape") for each in lines), 1
        )
        head = list(_sample(numbered, options))
        declared = _SEP_LINE.fullmatch(head[0][1]) if head else None  # Excel's `sep=;`
        head = head[options.header_line - 1 if options.header_line else bool(declared) :]
        self.dialect = _detect_dialect(head, options.delimiter or (declared[1] if declared else None), options)
        self.delimiter, self._if_escaped = self.dialect.delimiter, ", or " + options.remedy("escape", "'\\'")
        super().__init__(name, list(_split_rows(head, self.dialect)), options)
        self._lines = chain((line for line in head if line[0] > self._header.last_line), numbered)

    def __iter__(self) -> Iterator[CsvRow]:
        width = len(self.columns) if len(self.columns) == self._width else -1
        for row in _split_rows(self._lines, self.dialect, self._width):
            if row.problem == _STRAY_QUOTE and '\\"' in row.text and not self.dialect.escape:
                row = row._replace(problem=_STRAY_QUOTE + self._if_escaped)
            yield row if len(row.cells) == width or row.problem else self._fitted(row)

    def _fitted(self, row: CsvRow) -> CsvRow:
        if len(row.cells) > self._places[-1] and row.filled.issubset(self._places):
            return row._replace(cells=[row.cells[place] for place in self._places])
        count = len(row.cells)
        problem = f"the row has {counted(count, 'cell')} and the header {len(self.columns)}"
        if count > len(self.columns):
            problem += f"; put quotes around a value that holds {self.dialect.delimiter!r}"
        return row._replace(problem=problem)


def _header(name: str, rows: list[CsvRow], options: ReadOptions) -> CsvRow:
    if not rows:
        where = f" from line {options.header_line} on" if options.header_line else ""
        raise SetupError(f"{name}: there is no row of column names; the file is empty{where}")
    if options.no_header or options.columns:
        [(width, _)] = Counter(len(row.cells) for row in rows).most_common(1)
        if options.columns and len(options.columns) != width:
            raise SetupError(f"{name}: its rows have {counted(width, 'cell')}; name that many columns")
        return CsvRow(0, "", list(options.columns) or [f"column_{place + 1}" for place in range(width or 1)])
    header = rows[0] if options.header_line else _detect_header(rows, options.expected.kinds)
    if header is None:
        remedy = options.remedy("header_line")
        raise SetupError(f"{name}:{rows[0].line}: cannot tell which row holds the column names; {remedy}")
    if header.problem:
        raise SetupError(f"{name}:{header.line}: {header.problem}")
    return header


def _sample(lines: Iterator[tuple[int, str]], options: ReadOptions) -> Iterator[tuple[int, str]]:
    size = 0
    for line in islice(lines, SAMPLE_LINES + (options.header_line or 0)):
        yield line
        size += len(line[1])
        if size > _SAMPLE_SIZE and line[0] > (options.header_line or 1):
            return
