"""CSV and TSV files as rows of true values."""

import re
from collections.abc import Iterator

from rulestream.errors import SetupError
from rulestream.expr.values import Kind, Value
from rulestream.io.cells import (
    SPELLINGS,
    AmbiguousNumberError,
    DecimalSeparator,
    ExpectedColumns,
    evident_layouts,
    evident_mark,
    is_numeral,
    parser_for,
)
from rulestream.io.items import Item, ReadOptions, Unreadable
from rulestream.io.tables import LONGEST_ROW, CsvRow, TableHints, TableReader, matching_name
from rulestream.io.text import NOT_UTF8, Note, line_batches

_UNDECODED = re.compile("[\udc80-\udcff]")
_TOTALS = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)\W*", re.IGNORECASE)


def csv_rows(name: str, chunks: Iterator[bytes], options: ReadOptions, note: Note) -> Iterator[Item]:
    # A line that was cut short is left a character a byte, so that it is still seen to be too long.
    lines = (
        line.decode(errors="surrogateescape") if len(line) <= LONGEST_ROW else line.decode("latin-1")
        for batch in line_batches(chunks, LONGEST_ROW)
        for line in batch
    )
    mend = "name its line with --header-line"
    table = TableReader(name, lines, TableHints(options.columns.kinds, options.delimiter, options.header_line, mend))
    if _UNDECODED.search("".join(table.columns)):
        raise SetupError(f"{name}:{table.header_line}: {NOT_UTF8}")
    if table.titles:
        note(f"took line {table.header_line} for the column names and passed over those above; --header-line sets it")
    cells = _Cells(name, table, options, note)
    row = None
    for row in table:
        problem = NOT_UTF8 if not row.text.isascii() and _UNDECODED.search(row.text) else row.problem
        yield row.line, Unreadable(problem, row.text.encode(errors="surrogateescape")) if problem else cells.read(row)
    if row and row.cells and any(map(_TOTALS.fullmatch, row.cells[:2])):
        note(f"line {row.line} looks like a row of totals, and was taken as a record")


class _Cells:
    def __init__(self, name: str, table: TableReader, options: ReadOptions, note: Note) -> None:
        self._file, self._note = name, note
        self._names = _field_names(table.columns, options.columns)
        if refusals := [text for column, text in options.columns.refusals.items() if column in self._names]:
            raise SetupError("\n".join(f"{name}: {text}" for text in refusals))
        headers = dict(zip(self._names, table.columns, strict=True))
        kinds = {
            column: options.columns.kinds.get(column) or options.columns.guess(table.sample_of(header))
            for column, header in headers.items()
        }
        self._unnoted = {column: kind for column, kind in kinds.items() if kind in SPELLINGS}
        mark = options.decimal_mark or _mark(table, [headers[each] for each in kinds if kinds[each] is Kind.NUMBER])
        for column in sorted(options.columns.compared.intersection(headers)):
            if type_name := _apparent_type(table.sample_of(headers[column])):
                mend = f"if that is wrong, make it {type_name} under `types`"
                note(f"{column!r} is compared as text, where 9 comes after 10; {mend}")
        self._parsers = []
        for column, kind in self._unnoted.items():
            sample = table.sample_of(headers[column])
            self._parsers.append(
                (column, parser_for(kind, sample, options.decimal_mark or evident_mark(sample) or mark))
            )

    def read(self, row: CsvRow) -> dict[str, Value]:
        record: dict[str, Value] = dict(zip(self._names, row.cells, strict=True))
        if "" in row.cells:
            record = {column: cell or None for column, cell in record.items()}
        for column, parse in self._parsers:
            if not (cell := (record[column] or "").strip()):
                record[column] = None
                continue
            try:
                value = parse(cell)
            except AmbiguousNumberError:
                raise SetupError(
                    f"{self._file}:{row.line}: cannot tell whether the mark in column {column!r} sets off decimals or"
                    " thousands; give --decimal-mark . or --decimal-mark ,"
                ) from None
            if value is not None:
                record[column] = value
            elif kind := self._unnoted.pop(column, None):
                self._note(f"line {row.line}: {column!r} is not {SPELLINGS[kind]}; such cells stay text")
        return record


def _field_names(headers: list[str], columns: ExpectedColumns) -> list[str]:
    wanted = {matching_name(name, headers): name for name in sorted(columns.kinds)}
    return [header if header in columns.kinds else wanted.get(header, header) for header in headers]


def _apparent_type(sample: list[str]) -> str | None:
    cells = [cell for cell in sample if cell.strip()]
    if sum(map(is_numeral, cells)) * 2 > len(cells):
        return "double"
    return "date or timestamp" if evident_layouts(cells, with_clock=True) else None


def _mark(table: TableReader, numeric: list[str]) -> DecimalSeparator | None:
    """Where the numbers do not show it: a file with commas between its cells comes from a land of decimal points."""
    if mark := table.decimal_mark(numeric):
        return mark
    has_commas = any("," in cell for column in numeric for cell in table.sample_of(column))
    return "." if table.dialect.delimiter == "," and not has_commas else table.decimal_mark(table.columns)
