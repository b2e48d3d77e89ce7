"""Reads CSV, TSV and sheets as records, converting each column to the kind that the caller expects."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from rulestream.errors import SetupError
from rulestream.expr.values import EvaluationError, Kind, Row, UnreadableValue, Value
from rulestream.io.cells import PARSERS, AmbiguousCellError, ErrorCell, NumberCell, apparent_kind, conventions_of
from rulestream.io.items import Item, ReadOptions, Unreadable
from rulestream.io.tables import SAMPLE_LINES, CsvRow, Table, matching_name
from rulestream.io.text import NOT_UTF8, Note

_UNDECODED = re.compile("[\udc80-\udcff]")
_TOTALS = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)\W*", re.IGNORECASE)
_MISFITS_SHOWN = 5
_EXAMPLES = {Kind.DATE: " like 2024-01-31", Kind.TIME: " like 17:30:00", Kind.TIMESTAMP: " like 2024-01-31T17:30:00Z"}
_LOSSY_NUMBER = re.compile(r"[-+]?0\d|\+\d{9}")
_LOSSY_TIME = re.compile(r".*(?:(:\d\d[.,]\d{6}0*[1-9])|^(?!\d{4})\w+\W+\w+\W+\d\d\b)")


class CsvRecords:
    """Yields the records once. `rereading` has them all as text, and is read only to settle an ambiguous cell."""

    def __init__(self, name: str, table: Table, options: ReadOptions, note: Note, rereading: Iterator[Row]) -> None:
        self._name, self._table, self._options, self._note, self._rereading = name, table, options, note, rereading
        self._not_utf8 = f"{NOT_UTF8}; {options.remedy('encoding')}"
        if _UNDECODED.search("".join(table.columns)):
            raise SetupError(f"{name}:{table.header_line}: {self._not_utf8}")
        for text in table.notes:
            note(text)
        expected = options.expected
        wanted = {matching_name(name, table.columns): name for name in sorted(expected.kinds)}
        self.columns = [each if each in expected.kinds else wanted.get(each, each) for each in table.columns]
        if errors := [text for column, text in expected.errors.items() if column in self.columns]:
            raise SetupError("\n".join(f"{name}: {text}" for text in errors))
        samples = dict(zip(self.columns, table.samples(), strict=True))
        self._kinds: dict[str, Kind] = {}
        for column, cells in samples.items():
            guessed = apparent_kind(column, cells, options.date_order) if expected.guesses else Kind.TEXT
            if (kind := expected.kinds.get(column, guessed)) in PARSERS:
                self._kinds[column] = kind
        self._evidence: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._conventions: dict[tuple[str, Kind], str | None] = {}
        self._weigh((column, cell) for column, cells in samples.items() for cell in cells)
        self._noted: Counter[tuple[str, str]] = Counter()
        for column in sorted(expected.compared.intersection(samples)):
            if (kind := apparent_kind(column, samples[column], "dmy")) not in (Kind.TEXT, Kind.BOOLEAN):
                hint = f"if that is wrong, make it {'double' if kind is Kind.NUMBER else kind} under `types`"
                note(f"{column!r} is compared as text, where 9 comes after 10; {hint}")

    def __iter__(self) -> Iterator[Item]:
        row, next_line = None, None
        for row in self._table:
            if next_line and row.line > next_line:
                self._note_once(next_line, "the row", 'is empty; such rows are skipped, but not a lone "" for a null')
            next_line = row.last_line + 1
            if next_line - row.line > 1 and self._table.joins_rows(row):
                self._note_once(row.line, "a quoted cell", "spans lines that look like whole rows; is its quote stray?")
            if problem := self._not_utf8 if not row.text.isascii() and _UNDECODED.search(row.text) else row.problem:
                yield row.line, Unreadable(problem, row.text.encode(errors="surrogateescape"))
            else:
                yield row.line, self._record(row)
        if row and row.cells and any(map(_TOTALS.fullmatch, row.cells[:2])):
            self._note(f"line {row.line} looks like a row of totals, and was taken as a record")
        for (subject, text), count in self._noted.items():
            if text.startswith("is not") and count > _MISFITS_SHOWN:
                self._note(f"in {count:,} rows, {subject} {text}")

    def value(self, column: str, cell: str, kind: Kind) -> Value:
        """None if the cell is not of that kind. Raises AmbiguousCellError if nothing in the file settles its value."""
        while True:
            if (column, kind) not in self._conventions:
                self._conventions[column, kind] = self._convention(column, kind)
            try:
                return PARSERS[kind](cell, self._conventions[column, kind])
            except AmbiguousCellError:
                if not (rows := list(islice(self._rereading, SAMPLE_LINES))):
                    raise AmbiguousCellError(self._question(column, kind)) from None
            self._weigh(pair for row in rows for pair in zip(self.columns, row.values(), strict=False))
            self._conventions = {key: known for key, known in self._conventions.items() if known}

    def _question(self, column: str, kind: Kind) -> str:
        if kind is Kind.NUMBER:
            remedy = self._options.remedy("decimal_mark", "'.'", "','")
            return f"cannot tell whether the mark in column {column!r} sets off decimals or thousands; {remedy}"
        remedy = self._options.remedy("date_order", "dmy", "mdy")
        return f"cannot tell whether the day or the month comes first in column {column!r}; {remedy}"

    def _weigh(self, cells: Iterable[tuple[str, Value]]) -> None:
        for column, cell in cells:
            if isinstance(cell, str) and len(found := conventions_of(cell)) == 1:
                self._evidence[column][found[0]] += 1
            elif isinstance(cell, str) and found:
                self._evidence[column]["iso" if cell[4:5] == "-" else "comma" if "," in cell else "either"] += 1

    def _convention(self, column: str, kind: Kind) -> str | None:
        """The one given, else what most unambiguous cells show: of the column, of its like, or of the whole file."""
        is_number = kind is Kind.NUMBER
        if given := self._options.decimal_mark if is_number else self._options.date_order:
            return given
        one, other = ".," if is_number else ("dmy", "mdy")
        alike = [each for each in self._kinds if self._kinds[each] is kind] or self.columns
        for columns in ([column], alike, self.columns):
            counts = sum((self._evidence[each] for each in columns), Counter[str]())
            if counts[one] != counts[other]:
                return one if counts[one] > counts[other] else other
            # Where commas separate cells, people write decimal points. Only in data does a quoted 1,234 leave doubt.
            is_doubtful = counts["comma"] and self._options.has_flags
            if is_number and columns is alike and self._table.delimiter == "," and not is_doubtful:
                return "."
        return None

    def _record(self, row: CsvRow) -> Row:
        record: Row = dict(zip(self.columns, row.cells, strict=True))
        nulls = ("", *self._options.nulls)
        if any(null in row.cells for null in nulls):
            record = {column: None if cell in nulls else cell for column, cell in record.items()}
        if "N" in row.text and (null := next((each for each in ("\\N", "NULL") if each in record.values()), None)):
            self._note_once(row.line, null, "is text; if it means null, " + self._options.remedy("nulls", f"'{null}'"))
        for column, kind in self._kinds.items():
            cell = (record[column] or "").strip()
            if not cell or (value := self._typed(row.line, column, cell, kind)) is not None:
                record[column] = value if cell else None
        return record

    def _typed(self, line: int, column: str, cell: str, kind: Kind) -> Value:
        try:
            value = self.value(column, cell, kind)
        except AmbiguousCellError as error:
            if not self._evidence[column]["iso"]:  # among ISO dates, 01/02/2024 is only a bad cell
                raise SetupError(f"{self._name}:{line}: {error}") from None
            value = None
        if not self._options.has_flags and value is None:
            return None  # an error, which the rule set's loader reports
        if value is None:
            self._note_once(line, repr(column), f"is not a {kind}{_EXAMPLES.get(kind, '')}, and stays text")
        elif kind is Kind.NUMBER and cell[0] in "0+-" and _LOSSY_NUMBER.match(cell):
            self._note_once(line, repr(column), "loses a leading 0 or +; to keep it, make it a string under `types`")
        elif kind in _EXAMPLES and (lossy := _LOSSY_TIME.match(cell)) and (lossy[1] or kind is not Kind.TIME):
            what = "is cut to whole microseconds" if lossy[1] else "is taken to end in a year from 1969 to 2068"
            self._note_once(line, repr(column), what)
        if value is not None and (declared := self._options.expected.types.get(column)):
            try:
                declared.fit(value)
            except EvaluationError:
                self._note_once(line, repr(column), f"is not within its type {declared}")
        return value

    def _note_once(self, line: int, subject: str, text: str) -> None:
        """Cells that do not fit their column are noted a few times, and then counted."""
        self._noted[subject, text] += 1
        if self._noted[subject, text] <= (_MISFITS_SHOWN if text.startswith("is not") else 1):
            self._note(f"line {line}: {subject} {text}")


class SheetRecords(CsvRecords):
    def _record(self, row: CsvRow) -> Row:
        errors = {
            column: UnreadableValue(str(cell), "is an error in the workbook")
            for column, cell in zip(self.columns, row.cells, strict=True)
            if type(cell) is ErrorCell
        }
        record = super()._record(row._replace(cells=["" if type(cell) is ErrorCell else cell for cell in row.cells]))
        if not self._options.expected.keeps_number_cells:
            record = {column: str(value) if type(value) is NumberCell else value for column, value in record.items()}
        return record | errors
