"""Functions that handle null, and convert between kinds."""

from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from typing import Annotated, TypeAlias

import msgspec

from rulestream.expr.functions.times import Zone
from rulestream.expr.limits import MEMBER_SIZE, SHORT_TEXT, limited_text, reserve, spend
from rulestream.expr.numbers import NUMBER_TYPES, number_from_text
from rulestream.expr.signatures import FromText, Section
from rulestream.expr.times import checked_format, parse_date, parse_time, parse_timestamp
from rulestream.expr.values import EvaluationError, Number, Value, as_timestamp, from_json, kind_of, require_readable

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
    try:
        return _from_json(s)
    except msgspec.DecodeError:
        raise EvaluationError("{} is not JSON", s) from None


def _from_json(text: str) -> Value:
    if len(text) >= SHORT_TEXT:
        reserve(MEMBER_SIZE * sum(map(text.count, ",[{")))
    return from_json(text)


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


@CONVERSION.function(
    "time('17:00') < time('17:00:01')",
    "time(timestamp('2024-03-01T00:30+02:00')) == time('22:30')",
    "time(timestamp('2024-07-01T15:00Z'), zone='Europe/Berlin') == time('17:00')",
)
def time_(x: str | time | datetime, zone: Zone = UTC) -> time:
    """The time of day, parsed from ISO 8601 text or taken from a timestamp, in UTC or in the named zone. With a zone,
    the text may be a timestamp's."""
    if isinstance(x, str) and zone is not UTC and not parse_date(x):
        x = parse_timestamp(x, zone=zone) or x
    found = parse_time(x) if isinstance(x, str) else x.astimezone(zone).time() if isinstance(x, datetime) else x
    if found is None:
        raise EvaluationError("{} is not a time", x)
    return found


@CONVERSION.function(
    "date('29.02.2024', '%d.%m.%Y') == date('2024-02-29')",
    "date('2024-07-01T22:30Z', zone='Europe/Berlin') == date('2024-07-02')",
)
def date_(x: str | date | datetime, format: _Format = None, zone: Zone = UTC) -> date:
    """The date, parsed from ISO 8601 text or with a `strptime` format. For an instant, its date in UTC or in the named
    zone."""
    found = _moment(x, format, zone)
    if found is None:
        raise EvaluationError("{} is not a date", x)
    return found.astimezone(zone).date()


@CONVERSION.function(
    "timestamp('2024-03-01T02:00:00+02:00') == date('2024-03-01')",
    "timestamp('2024-07-02 00:30', zone='Europe/Berlin') == timestamp('2024-07-01T22:30Z')",
)
def timestamp(x: str | date | datetime, format: _Format = None, zone: Zone = UTC) -> datetime:
    """The instant, parsed from ISO 8601 text or with a `strptime` format. A date, and text without an offset, are in
    UTC or in the named zone."""
    found = _moment(x, format, zone)
    if found is None:
        raise EvaluationError("{} is not a timestamp", x)
    return found


@CONVERSION.function("type_of(1.5) == 'number'", "type_of(null) == 'null'", takes_null=True)
def type_of(x: Value) -> str:
    """Its kind: `'null'`, `'boolean'`, `'number'`, `'text'`, `'list'`, `'object'`, `'bytes'`, `'date'`, `'time'`,
    `'timestamp'` or `'duration'`."""
    return kind_of(x).value


@CONVERSION.function("is_integer(2) and is_integer(2.0)", "not is_integer(2.5) and not is_integer('2')")
def is_integer(x: Value) -> bool:
    """Whether it is a whole number. Text is not, whatever it says."""
    return type(x) is int or (type(x) is Decimal and x == x.to_integral_value())


@CONVERSION.function("is_json('[1, null]')", "not is_json('{a: 1}')")
def is_json(s: str) -> bool:
    """Whether `parse_json` can parse it."""
    try:
        _from_json(s)
    except (msgspec.DecodeError, ArithmeticError):
        return False
    return True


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


def _moment(value: Value, format: str | None, zone: tzinfo = UTC) -> datetime | None:
    if isinstance(value, date):
        return as_timestamp(value if isinstance(value, datetime) else datetime.combine(value, time.min, zone))
    if format is not None:
        spend(_STRPTIME_STEPS)
    return parse_timestamp(value, format, zone) if type(value) is str else None
