"""The values that rules see, their kinds, and conversions to and from them.

A value is None, a bool, an int or Decimal (never a float), a str, bytes, a date, a time, a datetime in UTC,
a timedelta, a list, a dict with text keys, or an `UnreadableValue`. Types are exact: no subclasses.
"""

import base64
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any, TypeAlias

import msgspec

Value: TypeAlias = Any
Number: TypeAlias = int | Decimal
Row: TypeAlias = dict[str, Value]

MASK = "***"
_SHOWN_LENGTH = 60
PLAIN_EXPONENT = 400  # past any double; a larger number written in full would be mostly zeros


class Kind(StrEnum):
    NULL = "null"
    BOOLEAN = "boolean"
    NUMBER = "number"
    TEXT = "text"
    BYTES = "bytes"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    DURATION = "duration"
    LIST = "list"
    OBJECT = "object"


KINDS: dict[type, Kind] = {
    type(None): Kind.NULL,
    bool: Kind.BOOLEAN,
    int: Kind.NUMBER,
    Decimal: Kind.NUMBER,
    str: Kind.TEXT,
    bytes: Kind.BYTES,
    date: Kind.DATE,
    time: Kind.TIME,
    datetime: Kind.TIMESTAMP,
    timedelta: Kind.DURATION,
    list: Kind.LIST,
    dict: Kind.OBJECT,
}
MOMENTS = (Kind.DATE, Kind.TIMESTAMP)


class EvaluationError(Exception):
    """An expression cannot be evaluated. Each `{}` in the template has a value, kept apart so that it can be masked."""

    def __init__(self, template: str, *values: Value) -> None:
        super().__init__(template)
        self.template = template
        self.values = values

    def describe(self, *, masked: bool) -> str:
        first, *rest = self.template.split("{}", len(self.values))
        return first + "".join(_show(value, masked) + text for value, text in zip(self.values, rest, strict=True))

    def __str__(self) -> str:
        return self.describe(masked=False)


class UnavailableError(Exception):
    """A rule read a value that the source did not send."""


@dataclass(frozen=True, slots=True)
class UnreadableValue:
    """A placeholder for a value that rules cannot see, such as NaN. It affects only the rules that read it."""

    text: str
    problem: str | None = None
    """Why it cannot be read, such as "is not a finite number". None if it is unavailable."""

    def error(self) -> Exception:
        """What reading it raises."""
        return UnavailableError() if self.problem is None else EvaluationError(f"{{}} {self.problem}", self)


UNAVAILABLE = UnreadableValue("__debezium_unavailable_value")


def kind_of(value: Value) -> Kind:
    if type(value) is UnreadableValue:
        raise value.error()
    return KINDS[type(value)]


def readable(value: Value) -> Value:
    """Returns the value, or raises its error if it is unreadable."""
    if type(value) is UnreadableValue:
        raise value.error()
    return value


def require_readable(value: Value) -> None:
    """Like `readable`, for all of the value's members too."""
    if type(readable(value)) in (list, dict):
        for member in value.values() if type(value) is dict else value:
            require_readable(member)


def from_float(number: float) -> Decimal | UnreadableValue:
    """The decimal with the fewest digits that reads back as this double."""
    if math.isfinite(number):
        return Decimal(repr(number))
    return UnreadableValue(str(Decimal(number)), "is not a finite number")


def as_timestamp(moment: date) -> datetime:
    """In UTC. A date counts as its midnight, and a missing offset as UTC."""
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time.min, UTC)
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


def from_python(value: object, *, strict: bool = False) -> Value:
    """Converts a value from a caller or a database driver. NaN and the infinities become unreadable values.

    Any other type, such as a UUID, becomes its text, and a time of day loses its offset. With `strict`, these raise
    TypeError.
    """
    match value:
        case None | bool():
            return value
        case str():
            return str.__str__(value)  # for an enum member, its value
        case int():
            return int(value)
        case Decimal() if value.is_finite():
            return Decimal(value)
        case float() | Decimal():
            return from_float(float(value))
        case datetime():
            return as_timestamp(datetime.combine(value.date(), value.timetz()))
        case time() if not strict:
            return value.replace(tzinfo=None)
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case list() | tuple():
            return [from_python(member, strict=strict) for member in value]
        case Mapping():
            return {_field_name(key, strict): from_python(member, strict=strict) for key, member in value.items()}
    if type(value) in (date, timedelta) or (type(value) is time and value.tzinfo is None):
        return value
    if strict:
        raise TypeError(f"a record holds JSON's kinds of value, bytes, dates and times, not {type(value).__name__}")
    return str(value)


def _field_name(key: object, strict: bool) -> str:
    if isinstance(key, str):
        return str.__str__(key)
    if strict:
        raise TypeError(f"a record's keys are text, not {type(key).__name__}")
    return str(key)


def copy_of(value: Value) -> Value:
    if type(value) is dict:
        return {key: copy_of(member) for key, member in value.items()}
    if type(value) is list:
        return [copy_of(member) for member in value]
    return value


def leaves_of(value: Value) -> Iterator[Value]:
    """All that is in it, at any depth, other than lists, objects and nulls."""
    if type(value) in (list, dict):
        for member in value.values() if type(value) is dict else value:
            yield from leaves_of(member)
    elif value is not None:
        yield value


def holds_unreadable(value: Value) -> bool:
    if type(value) in (dict, list):
        return any(map(holds_unreadable, value.values() if type(value) is dict else value))
    return type(value) is UnreadableValue


def to_text(value: Value) -> str:
    """Text as it is, times in ISO 8601, bytes in base64, and the rest as JSON."""
    if type(value) in (int, Decimal):
        return to_json(value)
    match value:
        case str():
            return value
        case datetime():
            return _isoformat(value.replace(tzinfo=None)) + "Z"
        case time():
            return _isoformat(value)
        case date():
            return value.isoformat()
        case timedelta():
            seconds = Decimal(f"{abs(value) // timedelta.resolution}e-6")
            return f"{'-' if value.days < 0 else ''}PT{f'{seconds:f}'.rstrip('0').rstrip('.')}S"
        case bytes():
            return base64.b64encode(value).decode()
        case UnreadableValue():
            return value.text
    return to_json(value)


from_json = msgspec.json.Decoder(float_hook=Decimal).decode
"""Reads JSON with its numbers exact."""


def to_json(value: Value) -> str:
    """Compact JSON, with numbers exact and without an exponent."""
    # `match` on classes takes several times as long, and this runs for every row of a lookup.
    if isinstance(value, (str, bool)) or value is None:
        return msgspec.json.encode(value).decode()
    if isinstance(value, (Decimal, int)):
        number = Decimal(value)
        return f"{number:f}" if abs(number.adjusted()) < PLAIN_EXPONENT else str(number)
    if isinstance(value, dict):
        members = {key: each if type(each) is str else msgspec.Raw(to_json(each)) for key, each in value.items()}
        return msgspec.json.encode(members).decode()
    if isinstance(value, list):
        return f"[{','.join(map(to_json, value))}]"
    if isinstance(value, (date, time, timedelta, bytes, UnreadableValue)):
        return to_json(to_text(value))
    raise TypeError(f"{type(value).__name__} is not a kind of value that rules know")


def _isoformat(moment: datetime | time) -> str:
    in_milliseconds = moment.microsecond and not moment.microsecond % 1000
    return moment.isoformat(timespec="milliseconds" if in_milliseconds else "auto")


def _show(value: Value, masked: bool) -> str:
    if value is None:
        return "null"
    if type(value) in (list, dict):  # its members might be sensitive, whatever the rule reads
        return "a list" if type(value) is list else "an object"
    text = MASK if masked else to_json(value) if type(value) is str else to_text(value)
    if len(text) > _SHOWN_LENGTH:
        text = text[:_SHOWN_LENGTH] + "…"
    return text if type(value) is UnreadableValue else f"the {KINDS[type(value)]} {text}"
