"""Functions that handle null, and convert between kinds."""

from datetime import date, datetime, time
from typing import Annotated, TypeAlias

import msgspec

from rulestream.expr.limits import MEMBER_SIZE, SHORT_TEXT, limited_text, reserve, spend
from rulestream.expr.numbers import NUMBER_TYPES, number_from_text
from rulestream.expr.signatures import FromText, Section
from rulestream.expr.times import checked_format, parse_time, parse_timestamp
from rulestream.expr.values import EvaluationError, Number, Value, as_timestamp, from_json, require_readable

CONVERSION = Section("Null and conversion")

_Format: TypeAlias = Annotated[str | None, FromText(checked_format)]
_STRPTIME_STEPS = 75


@CONVERSION.function("coalesce(null, 0, 1) == 0", takes_null=True)
def coalesce(a: Value, *others: Value) -> Value:
    """The first argument that is not null. Those after it are not evaluated."""
    return next((value for value in (a, *others) if value is not None), None)


@CONVERSION.function("is_blank(null) and is_blank(' ')", "not is_blank(0)", takes_null=True)
def is_blank(x: Value) -> bool:
    """Whether it is null, empty text or only white space."""
    return x is None or (type(x) is str and not x.strip())


@CONVERSION.function("""parse_json('{"a": [1.10]}').a[0] == 1.1""")
def parse_json(s: str) -> Value:
    """The value parsed from JSON text."""
    if len(s) >= SHORT_TEXT:
        reserve(MEMBER_SIZE * sum(map(s.count, ",[{")))
    try:
        return from_json(s)
    except msgspec.DecodeError:
        raise EvaluationError("{} is not JSON", s) from None


@CONVERSION.function(
    "text(1.10) == '1.10'", "text(date('2024-02-29')) == '2024-02-29'", "text([1, 'a']) == '[1,\"a\"]'"
)
def text(x: Value) -> str:
    """The value as text: times in ISO 8601, bytes in base64, and the rest as JSON."""
    require_readable(x)
    return limited_text(x)


@CONVERSION.function("number('-1.5e2') == -150")
def number(x: str | Number) -> Number:
    """The number parsed from text, which has a decimal point and no spaces or thousands separators."""
    found = number_from_text(x) if isinstance(x, str) else x
    if found is None:
        raise EvaluationError("{} is not a number", x)
    return found


@CONVERSION.function("time('17:00') < time('17:00:01')", "time(timestamp('2024-03-01T00:30+02:00')) == time('22:30')")
def time_(x: str | time | datetime) -> time:
    """The time of day, parsed from ISO 8601 text or taken from a timestamp in UTC."""
    found = parse_time(x) if isinstance(x, str) else x.time() if isinstance(x, datetime) else x
    if found is None:
        raise EvaluationError("{} is not a time", x)
    return found


@CONVERSION.function("date('29.02.2024', '%d.%m.%Y') == date('2024-02-29')")
def date_(x: str | date | datetime, format: _Format = None) -> date:
    """The date, parsed from ISO 8601 text or with a `strptime` format. For a timestamp, its date in UTC."""
    found = _moment(x, format)
    if found is None:
        raise EvaluationError("{} is not a date", x)
    return found.date()


@CONVERSION.function("timestamp('2024-03-01T02:00:00+02:00') == date('2024-03-01')")
def timestamp(x: str | date | datetime, format: _Format = None) -> datetime:
    """The instant, parsed from ISO 8601 text or with a `strptime` format; UTC unless the text has an offset."""
    found = _moment(x, format)
    if found is None:
        raise EvaluationError("{} is not a timestamp", x)
    return found


@CONVERSION.function("is_number('1.5') and is_number(2)", "not is_number('1,5')")
def is_number(x: Value) -> bool:
    """Whether `number` can convert it."""
    return type(x) in NUMBER_TYPES or (type(x) is str and number_from_text(x) is not None)


@CONVERSION.function("is_date('2024-02-29')", "not is_date('2023-02-29')")
def is_date(x: Value, format: _Format = None) -> bool:
    """Whether `date` can convert it."""
    return _moment(x, format) is not None


@CONVERSION.function("is_timestamp('2024-02-29 23:59:59')", "not is_timestamp('yesterday')")
def is_timestamp(x: Value, format: _Format = None) -> bool:
    """Whether `timestamp` can convert it."""
    return _moment(x, format) is not None


def _moment(value: Value, format: str | None) -> datetime | None:
    if isinstance(value, date):
        return as_timestamp(value)
    if format is not None:
        spend(_STRPTIME_STEPS)
    return parse_timestamp(value, format) if type(value) is str else None
