"""Reads a series over time from two fields of a source, and finds its anomalies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

from rulestream.anomalies.values import LARGEST_VALUE, LEARNING_POINTS, ValueDetector
from rulestream.anomalies.verdicts import Anomaly
from rulestream.errors import SetupError
from rulestream.expr.paths import Place, format_field, parse_place, value_at
from rulestream.expr.times import EPOCH, parse_date
from rulestream.expr.values import MASK, Row, Value, as_timestamp, to_text
from rulestream.formatting import counted, did_you_mean
from rulestream.io.cells import AmbiguousCellError, conventions_of, read_number, read_timestamp
from rulestream.io.items import ReadOptions
from rulestream.io.text import Note
from rulestream.profiles.sources.base import RecordSource
from rulestream.results.redactor import Redactor

SeriesPoint: TypeAlias = tuple[datetime, int, float]
"""A time, its row from 1, and the value."""

_LARGEST_EPOCH_SECONDS = 10**11
_NAMED_ROWS = 100
_TIME_FORMS = "a date, a time such as 2024-01-31T17:30:00Z, or a number since 1970"


@dataclass(frozen=True)
class RowAnomaly:
    """`low` and `high` are the expected range of what was `observed`, which `measure` names."""

    row: int
    time: str
    value: float | str
    measure: str
    observed: float | str
    low: float | str
    high: float | str
    message: str


@dataclass
class SeriesField:
    """The values of one field, a row after another."""

    option: str
    place: Place
    values: list[Value] = field(default_factory=list)

    @classmethod
    def named(cls, option: str, text: str) -> "SeriesField":
        """A text that is no path, such as `Order date`, is taken as a column's name."""
        try:
            place = parse_place(text)
        except ValueError:
            place = (text,)
        if not place or not all(isinstance(step, str | int) for step in place):
            raise SetupError(f"{option} {text}: name one field, without a wildcard")
        return cls(option, place)

    @property
    def name(self) -> str:
        return format_field(self.place)

    def convention(self, *among: str) -> str | None:
        """The decimal mark or date order of most of the texts that can be read in one way only."""
        fitting = (conventions_of(text) for text in {value for value in self.values if isinstance(value, str)})
        shown = Counter(each[0] for each in fitting if len(each) == 1 and each[0] in among)
        return shown.most_common(1)[0][0] if shown else None

    def add(self, row: Row) -> None:
        value = value_at(row, self.place)
        # A column may have a dot in its name.
        self.values.append(row.get(self.name) if value is None else value)


class SeriesScan:
    """Methods raise SetupError or OutageError."""

    def __init__(self, source: RecordSource, time: str, value: str, note: Note) -> None:
        self._source, self._note = source, note
        self._time, self._value = SeriesField.named("--time", time), SeriesField.named("--value", value)
        self._rows: list[int] = []

    def anomalies(self, table: str | None, how: ReadOptions) -> Iterator[RowAnomaly]:
        """In order of time. Rows with the same time keep their order."""
        self._read(table)
        points = self._points(how)
        if points != (ordered := sorted(points)):
            self._note("note: the rows are not in order of time, so they were sorted")
        detector, found = ValueDetector(), 0
        for time, row, value in ordered:
            if anomaly := detector.observe(time.timestamp(), value).anomaly:
                found += 1
                yield self._shown(row, time, value, anomaly)
        self._note(f"{counted(found, 'anomaly', zero='no')} in {counted(len(points), 'row')}")

    def _read(self, table: str | None) -> None:
        source, names = self._source, set[str]()
        first, *others = source.tables([table] if table else ())
        if others:
            listed = ", ".join(each.name for each in (first, *others))
            raise SetupError(f"{source.origin.name} has the tables {listed}; name one with --table")
        with closing(source.rows(first)) as rows:
            for count, row in enumerate(rows, 1):
                self._rows.append(count + source.unreadable)
                self._time.add(row)
                self._value.add(row)
                if count <= _NAMED_ROWS:
                    names.update(_field_names(row, (), Redactor(source.sensitive)))
        for each in (self._time, self._value):
            if self._rows and each.name not in names and all(value is None for value in each.values):
                hint = did_you_mean(each.name, names) or f"; there are {', '.join(sorted(names)[:20])}"
                raise SetupError(f"{source.origin.name}: no record has the field {each.name} of {each.option}{hint}")

    def _points(self, how: ReadOptions) -> list[SeriesPoint]:
        mark = how.decimal_mark or self._value.convention(".", ",") or "."
        try:
            times = [_as_time(value, how.date_order) for value in self._time.values]
        except AmbiguousCellError:
            if not (order := self._time.convention("dmy", "mdy")):
                problem = f"the days in {self._time.name} cannot be told from the months"
                remedy = how.remedy("date_order", "dmy", "mdy")
                raise SetupError(f"{self._source.origin.name}: {problem}; {remedy}") from None
            times = [_as_time(value, order) for value in self._time.values]
        numbers = [_as_number(value, mark) for value in self._value.values]
        self._note_unusable(self._time, times, _TIME_FORMS)
        self._note_unusable(self._value, numbers, "a number")
        triples = zip(times, self._rows, numbers, strict=True)
        points = [(time, row, number) for time, row, number in triples if time is not None and number is not None]
        if len(points) <= LEARNING_POINTS:
            raise SetupError(
                f"{self._source.origin.name}: {counted(len(points), 'row', zero='no')} with a time and a value; "
                f"the detector learns from the first {LEARNING_POINTS}, so give it more"
            )
        return points

    def _note_unusable(self, of: SeriesField, read: Sequence[object], form: str) -> None:
        unusable = [row for row, value in zip(self._rows, read, strict=True) if value is None]
        if unusable and len(unusable) == len(read):
            raise SetupError(f"{self._source.origin.name}: in no row is {of.name} {form}; check {of.option}")
        if unusable:
            which = f"{counted(len(unusable), 'row')}, from row {unusable[0]:,} on"
            self._note(f"note: skipped {which}, where {of.name} is empty or is not {form}")

    def _shown(self, row: int, time: datetime, value: float, anomaly: Anomaly) -> RowAnomaly:
        redactor = Redactor(self._source.sensitive)
        hides_time, hides_value = (
            redactor.covers(each.place, is_scalar=True) or redactor.covers((each.name,), is_scalar=True)
            for each in (self._time, self._value)
        )
        when = MASK if hides_time else to_text(time)
        if hides_value:
            message = f"the {anomaly.measure} is {'higher' if anomaly.is_rise else 'lower'} than expected"
            return RowAnomaly(row, when, MASK, anomaly.measure, MASK, MASK, MASK, message)
        return RowAnomaly(row, when, value, anomaly.measure, anomaly.observed, *anomaly.expected, anomaly.message)


def _field_names(row: dict[str, Any], within: tuple[str, ...], redactor: Redactor) -> Iterator[str]:
    """Leaves out the names within a sensitive object, which may be values themselves."""
    for name, value in row.items():
        place = (*within, name)
        yield format_field(place)
        if isinstance(value, dict) and not redactor.surely_covers(place):
            yield from _field_names(value, place, redactor)


def _as_number(value: Value, mark: str) -> float | None:
    number = read_number(value, mark) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | Decimal):
        return None
    return float(number) if -LARGEST_VALUE < number < LARGEST_VALUE else None


def _as_time(value: Value, order: str | None) -> datetime | None:
    """Raises AmbiguousCellError."""
    if isinstance(value, str):
        text = value.strip()
        value = _as_number(text, ".") if text.replace(".", "", 1).isdigit() else read_timestamp(text, order)
    elif not isinstance(value, date):
        value = _as_number(value, ".")
    if isinstance(value, float):
        return _from_number(value)
    return None if value is None else as_timestamp(value)


def _from_number(number: float) -> datetime | None:
    """A day such as 20240131, or a count since 1970 of seconds, or of thousandths, millionths or billionths of one."""
    if 19_000_000 < number < 22_000_000 and (day := parse_date(f"{number:.0f}")):
        return as_timestamp(day)
    for per_second in (1, 10**3, 10**6, 10**9):
        if abs(number) < _LARGEST_EPOCH_SECONDS * per_second:
            with suppress(OverflowError):
                return EPOCH + timedelta(seconds=number / per_second)
    return None
