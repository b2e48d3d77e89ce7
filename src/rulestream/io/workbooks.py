"""Reads a sheet of an xlsx workbook as rows of text cells, which then are treated as those of a CSV file."""

import re
import warnings
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from rulestream.errors import SetupError
from rulestream.expr.values import to_json, to_text
from rulestream.io.cells import ErrorCell, NumberCell
from rulestream.io.items import ReadOptions
from rulestream.io.tables import MAX_TITLE_ROWS, SAMPLE_LINES, CsvRow, Table, matching_name
from rulestream.io.text import Note

_WORKBOOK = "xl/workbook.xml"
_OTHER_ARCHIVES = {
    "xl/workbook.bin": "an .xlsb workbook; save it as .xlsx",
    "content.xml": "an OpenDocument file; save it as .xlsx",
}
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)[\"']")
_UNCALCULATED = re.compile(rb"fullCalcOnLoad=.(1|true)")
_CONTROL_CHARACTER = re.compile(r"_x(00[01][0-9A-F])_")
_CHUNK = 1 << 20
_EXCEL_DIGITS = 15
_ZEROS = (0, time.min)


class Sheet(Table):
    def __init__(self, name: str, file: BinaryIO, options: ReadOptions, note: Note) -> None:
        self._name = name
        with _reading(name):
            self._awaits_calculation = bool(_UNCALCULATED.search(_workbook_part(name, file)))
            self._book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheet = self._chosen(options, note)
        with _reading(name):
            self._merged = sorted(_merged_ranges(sheet), key=lambda bounds: bounds[1])
        rows = (row for row in self._rows_of(sheet) if row.line >= (options.header_line or 1))
        head = list(islice(rows, SAMPLE_LINES))
        self._rows = chain(head, rows)
        self._width = max((len(row.cells) for row in head), default=0)
        super().__init__(name, list(self._unmerged(head, None)), options)

    def __iter__(self) -> Iterator[CsvRow]:
        for row in self._unmerged(self._rows, self.header_line):
            if row.line <= self.header_line:
                continue
            if stray := row.filled.difference(self._places):
                cell = f"{get_column_letter(min(stray) + 1)}{row.line}"
                yield row._replace(problem=f"cell {cell} has a value, and its column has no name")
            else:
                yield row._replace(cells=[row.cells[place] for place in self._places])

    def _chosen(self, options: ReadOptions, note: Note) -> Any:
        sheets = {sheet.title: sheet for sheet in self._book.worksheets}
        if options.sheet is not None:
            if title := matching_name(options.sheet, sheets):
                return sheets[title]
            raise SetupError(
                f"{self._name}: there is no sheet {options.sheet!r}; it has {', '.join(map(repr, sheets))}"
            )
        used = [each for each in sheets.values() if each.sheet_state == "visible" and next(self._rows_of(each), None)]
        if len(used) == 1:
            return used[0]
        if not used:
            raise SetupError(f"{self._name}: every visible sheet is empty")
        if len(fitting := [sheet for sheet in used if self._names_any(sheet, options.expected.kinds)]) == 1:
            note(f"read only the sheet {fitting[0].title!r}, which alone has columns that are used")
            return fitting[0]
        titles = ", ".join(repr(sheet.title) for sheet in used)
        raise SetupError(f"{self._name}: it has the sheets {titles}; {options.remedy('sheet')}")

    def _names_any(self, sheet: Any, columns: Iterable[str]) -> bool:
        top = islice(self._rows_of(sheet), MAX_TITLE_ROWS)
        return any(matching_name(column, row.cells) for row in top for column in columns)

    def _rows_of(self, sheet: Any) -> Iterator[CsvRow]:
        """Those that are not blank."""
        with _reading(self._name):
            parsed = _Parser(sheet).parse()
        while True:
            with _reading(self._name):
                if (found := next(parsed, None)) is None:
                    return
                row = self._row(sheet, *found)
            if row.cells or row.problem:
                yield row

    def _row(self, sheet: Any, line: int, parsed: list[dict[str, Any]]) -> CsvRow:
        texts, problem = {}, None
        for each in parsed:
            is_formula = each.pop("is_formula")
            cell = ReadOnlyCell(sheet, **each)
            # A program that cannot calculate stores no result, or else 0 and a request to calculate on opening.
            has_no_result = cell.value is None and cell.data_type != "str"
            if is_formula and (has_no_result or (self._awaits_calculation and cell.value in _ZEROS)):
                problem = problem or (
                    f"the formula in {cell.coordinate} has no stored result; "
                    "recalculate the workbook in a spreadsheet program, and save it"
                )
                texts[cell.column] = "="
            elif cell.value not in (None, ""):
                texts[cell.column] = _text_of(cell, is_formula)
        width = max(texts) if any(text.strip() for text in texts.values()) else 0
        cells = [texts.get(column, "") for column in range(1, width + 1)]
        return CsvRow(line, to_json(list(map(str, cells))), cells, problem)

    def _unmerged(self, rows: Iterable[CsvRow], header_line: int | None) -> Iterator[CsvRow]:
        """Gives each cell of a merged range its value. A title or a column's name is not repeated sideways."""
        waiting = deque(self._merged)
        current: list[tuple[range, int, str]] = []
        for row in rows:
            cells = row.cells + [""] * (self._width - len(row.cells))
            current = [each for each in current if each[1] >= row.line]
            while waiting and waiting[0][1] <= row.line:
                left, top, right, bottom = waiting.popleft()
                if top == row.line and left <= len(cells):
                    end = min(right, len(cells)) if header_line is not None and top > header_line else left
                    current.append((range(left - 1, end), bottom, cells[left - 1]))
            for places, _, value in current:
                cells[places.start : places.stop] = [value] * len(places)
            yield row._replace(cells=cells)


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's public readers give either formulas or their results, and trust the size that a sheet claims."""

    def __init__(self, sheet: Any) -> None:
        book = sheet.parent
        formats = book._date_formats, book._timedelta_formats
        super().__init__(sheet._get_source(), sheet._shared_strings, True, book.epoch, *formats)

    def parse_cell(self, element: Any) -> dict[str, Any]:
        self.row_dimensions.clear()  # they would pile up
        return {**super().parse_cell(element), "is_formula": element.find(FORMULA_TAG) is not None}


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """openpyxl has no exception of its own for damage, and warns of every feature that it would not write back."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except SetupError:
        raise
    except Exception:
        remedy = "copy it again, or open it and save it as CSV"
        raise SetupError(f"{name}: this workbook or zip archive is damaged or cut short; {remedy}") from None


def _workbook_part(name: str, file: BinaryIO) -> bytes:
    with zipfile.ZipFile(file) as archive:
        members = archive.namelist()
        if _WORKBOOK in members:
            return archive.read(_WORKBOOK)
    what = next((what for member, what in _OTHER_ARCHIVES.items() if member in members), "a zip archive; unpack it")
    raise SetupError(f"{name}: this is {what}")


def _merged_ranges(sheet: Any) -> set[tuple[int, int, int, int]]:
    """Left, top, right and bottom. They are listed after the rows, and parsing those twice would double the time."""
    found, tail = set(), b""
    with sheet._get_source() as source:
        while chunk := source.read(_CHUNK):
            found.update(_MERGED.findall(tail + chunk))
            tail = chunk[-100:]
    return {range_boundaries(reference.decode()) for reference in found}


def _text_of(cell: Any, is_formula: bool) -> str:
    value = cell.value
    if isinstance(value, str):
        text = _CONTROL_CHARACTER.sub(lambda found: chr(int(found[1], 16)), value)
        return ErrorCell(text) if cell.data_type == "e" else text
    if isinstance(value, datetime):
        is_date = value.time() == time.min and "h" not in cell.number_format.lower()
        return to_text(value.date() if is_date else value).removesuffix("Z")
    if type(value) is float:
        # Past the digits that Excel shows, a result has only the noise of binary arithmetic.
        value = Decimal(f"{value:.{_EXCEL_DIGITS}g}" if is_formula else repr(value))
        value = int(value) if value == value.to_integral_value() else value
    if type(value) is int and not cell.number_format.strip("0"):  # a code, shown with its leading zeros
        return NumberCell(f"{value:0{len(cell.number_format) + (value < 0)}}")
    return NumberCell(to_text(value)) if type(value) in (int, Decimal) else to_text(value)
