"""Reads CSV, TSV and sheets as records, converting each column to the kind that the caller expects."""

import re
from collections.abc import Iterator
from itertools import chain

from rulestream.errors import SetupError
from rulestream.expr.values import Kind, UnreadableValue, Value
from rulestream.io.cells import (
    EXPECTED_FORMS,
    UNAMBIGUOUS_NUMBER,
    AmbiguousNumberError,
    ErrorCell,
    ExpectedColumns,
    NumberCell,
    Parser,
    evident_layouts,
    evident_mark,
    is_numeral,
    parser_for,
)
from rulestream.io.items import Item, ReadOptions, Unreadable
from rulestream.io.tables import MAX_ROW_LENGTH, CsvRow, Table, matching_name
from rulestream.io.text import NOT_UTF8, UNKNOWN_ENCODING, Note, line_batches

_UNDECODED = re.compile("[\udc80-\udcff]")
_TOTALS = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)\W*", re.IGNORECASE)


class CsvRecords:
    """Yields the records once."""

    def __init__(self, name: str, table: Table, options: ReadOptions, note: Note) -> None:
        self._name, self._options, self._note = name, options, note
        self._not_utf8 = NOT_UTF8 if options.has_flags else UNKNOWN_ENCODING
        self._table = table
        if _UNDECODED.search("".join(table.columns)):
            raise SetupError(f"{name}:{table.header_line}: {self._not_utf8}")
        if table.titles:
            note(f"took line {table.header_line} for the column names and skipped those above; --header-line sets it")
        self.delimiter = table.delimiter
        self.columns = _field_names(table.columns, options.columns)
        if errors := [text for column, text in options.columns.errors.items() if column in self.columns]:
            raise SetupError("\n".join(f"{name}: {text}" for text in errors))
        samples = {column: table.sample_of(header) for column, header in zip(self.columns, table.columns, strict=True)}
        kinds = {
            column: options.columns.kinds.get(column) or options.columns.guess(samples[column]) for column in samples
        }
        self._unreported = {column: kind for column, kind in kinds.items() if kind in EXPECTED_FORMS}
        """The typed columns in which no cell has failed to parse yet."""
        self._parsers = self._choose_parsers(samples)
        for column in sorted(options.columns.compared.intersection(samples)):
            if type_name := _apparent_type(samples[column]):
                hint = f"if that is wrong, make it {type_name} under `types`"
                note(f"{column!r} is compared as text, where 9 comes after 10; {hint}")

    def __iter__(self) -> Iterator[Item]:
        row = None
        for row in self._table:
            problem = self._not_utf8 if not row.text.isascii() and _UNDECODED.search(row.text) else row.problem
            if problem:
                yield row.line, Unreadable(problem, row.text.encode(errors="surrogateescape"))
            else:
                yield row.line, self._record(row)
        if row and row.cells and any(map(_TOTALS.fullmatch, row.cells[:2])):
            self._note(f"line {row.line} looks like a row of totals, and was taken as a record")

    def _choose_parsers(self, samples: dict[str, list[str]]) -> list[tuple[str, Parser]]:
        """A column's decimal mark is the one given, else the one that its own cells show, else the file's."""
        given = self._options.decimal_mark
        numbers = [cell for column, kind in self._unreported.items() if kind is Kind.NUMBER for cell in samples[column]]
        of_file = given or evident_mark(numbers)
        if of_file is None and self.delimiter == "," and not any("," in cell for cell in numbers):
            of_file = "."  # where commas separate cells, people write decimal points
        of_file = of_file or evident_mark(chain.from_iterable(samples.values()))
        return [
            (column, parser_for(kind, samples[column], given or evident_mark(samples[column]) or of_file))
            for column, kind in self._unreported.items()
        ]

    def _record(self, row: CsvRow) -> dict[str, Value]:
        record: dict[str, Value] = dict(zip(self.columns, row.cells, strict=True))
        if "" in row.cells:
            record = {column: cell or None for column, cell in record.items()}
        for column, parse in self._parsers:
            if not (cell := (record[column] or "").strip()):
                record[column] = None
                continue
            try:
                value = parse(cell)
            except AmbiguousNumberError:
                hint = "give --decimal-mark . or --decimal-mark ," if self._options.has_flags else UNAMBIGUOUS_NUMBER
                problem = f"cannot tell whether the mark in column {column!r} sets off decimals or thousands"
                raise SetupError(f"{self._name}:{row.line}: {problem}; {hint}") from None
            if value is not None:
                record[column] = value
            elif kind := self._unreported.pop(column, None):
                self._note(f"line {row.line}: {column!r} is not {EXPECTED_FORMS[kind]}; such cells stay text")
        return record


class SheetRecords(CsvRecords):
    def _record(self, row: CsvRow) -> dict[str, Value]:
        errors = {
            column: UnreadableValue(str(cell), "is an error in the workbook")
            for column, cell in zip(self.columns, row.cells, strict=True)
            if type(cell) is ErrorCell
        }
        record = super()._record(row._replace(cells=["" if type(cell) is ErrorCell else cell for cell in row.cells]))
        return {column: str(value) if type(value) is NumberCell else value for column, value in record.items()} | errors


def text_lines(chunks: Iterator[bytes]) -> Iterator[str]:
    # A truncated line is decoded to one character for each byte, so that it is still seen to be too long.
    return (
        line.decode(errors="surrogateescape") if len(line) <= MAX_ROW_LENGTH else line.decode("latin-1")
        for batch in line_batches(chunks, MAX_ROW_LENGTH)
        for line in batch
    )


def _field_names(headers: list[str], columns: ExpectedColumns) -> list[str]:
    wanted = {matching_name(name, headers): name for name in sorted(columns.kinds)}
    return [header if header in columns.kinds else wanted.get(header, header) for header in headers]


def _apparent_type(sample: list[str]) -> str | None:
    cells = [cell for cell in sample if cell.strip()]
    if sum(map(is_numeral, cells)) * 2 > len(cells):
        return "double"
    return "date or timestamp" if evident_layouts(cells, with_clock=True) else None
