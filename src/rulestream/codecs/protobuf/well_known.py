"""The messages that rules see as one value: Google's times, wrappers and JSON values, and two kinds of decimal."""

from abc import abstractmethod
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from rulestream.codecs.logical.conversions import UNROUNDED, Conversion, DecimalText, ScaledDecimal, VariableDecimal
from rulestream.codecs.types import ANYTHING, ArrayType, LogicalType, MapType, SchemaType
from rulestream.expr.paths import Place
from rulestream.expr.times import EPOCH, microseconds
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind, Row, UnreadableValue, Value

DECIMAL, DATE, TIME, TIMESTAMP = (
    "confluent.type.Decimal",
    "google.type.Date",
    "google.type.TimeOfDay",
    "google.protobuf.Timestamp",
)
FILES = {
    DECIMAL: "confluent/type/decimal.proto",
    DATE: "google/type/date.proto",
    TIME: "google/type/timeofday.proto",
    TIMESTAMP: "google/protobuf/timestamp.proto",
}
WRAPPERS = frozenset(
    f"google.protobuf.{name}Value"
    for name in ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
)
JSON_TYPES: dict[str, SchemaType] = {
    "google.protobuf.Struct": MapType(values=ANYTHING),
    "google.protobuf.ListValue": ArrayType(items=ANYTHING),
    "google.protobuf.Value": ANYTHING,
}

_VARIABLE = VariableDecimal()
_USUAL_BYTES, _USUAL_UNITS = 16, {scale: Decimal(1).scaleb(-scale) for scale in range(39)}
_multiply, _scaleb, _from_bytes = UNROUNDED.multiply, UNROUNDED.scaleb, int.from_bytes


class MessageConversion(Conversion):
    """`decode` and `put` take the library's message, and `encode` returns its fields."""

    physical_kind, always_encodes = Kind.OBJECT, True

    def decode(self, physical: Any) -> Value:
        try:
            return self._value(physical)
        except (ValueError, OverflowError):
            shown = " ".join(str(physical).split()) or "an empty message"
            return UnreadableValue(shown, f"is not a {self.kind} that rules can work with")

    def put(self, message: Any, value: Value, place: Place) -> None:
        for name, part in self.encode(value).items():
            setattr(message, name, part)

    @abstractmethod
    def _value(self, message: Any) -> Value: ...


class _Moment(MessageConversion):
    def fit(self, value: Value) -> Value:
        return super().fit(DeclaredType(self.kind.value).fit(value))


class _Timestamp(_Moment):
    kind = Kind.TIMESTAMP

    def _value(self, message: Any) -> Value:
        return EPOCH + timedelta(0, message.seconds, message.nanos // 1000)

    def encode(self, value: Value) -> Row:
        seconds, rest = divmod(microseconds(value - EPOCH), 10**6)
        return {"seconds": seconds, "nanos": rest * 1000}


class _Date(_Moment):
    kind = Kind.DATE

    def _value(self, message: Any) -> Value:
        return date(message.year, message.month, message.day)

    def encode(self, value: date) -> Row:
        return {"year": value.year, "month": value.month, "day": value.day}


class _TimeOfDay(_Moment):
    kind = Kind.TIME

    def _value(self, message: Any) -> Value:
        return time(message.hours, message.minutes, message.seconds, message.nanos // 1000)

    def encode(self, value: time) -> Row:
        return {
            "hours": value.hour,
            "minutes": value.minute,
            "seconds": value.second,
            "nanos": value.microsecond * 1000,
        }


class _Duration(MessageConversion):
    kind = Kind.DURATION

    def _value(self, message: Any) -> Value:
        return timedelta(0, message.seconds, int(message.nanos / 1000))

    def encode(self, value: timedelta) -> Row:
        sign = -1 if value.days < 0 else 1
        seconds, rest = divmod(microseconds(abs(value)), 10**6)
        return {"seconds": sign * seconds, "nanos": sign * rest * 1000}


class _ConfluentDecimal(MessageConversion):
    """Each value has its own scale. Kafka Connect also states one for the field, which writes then have to keep."""

    kind = Kind.NUMBER

    def __init__(self, scale: int | None, precision: int | None) -> None:
        self._scale, self._column = scale, None if scale is None else ScaledDecimal(scale, precision)

    def decode(self, physical: Any) -> Value:
        scale, data = physical.scale, physical.value
        if len(data) <= _USUAL_BYTES and (unit := _USUAL_UNITS.get(scale)):  # a short way, since amounts are everywhere
            return _multiply(_from_bytes(data, signed=True), unit)
        return super().decode(physical)

    def _value(self, message: Any) -> Value:
        return _VARIABLE.decode({"scale": message.scale, "value": message.value or b"\0"})

    def fit(self, value: Value) -> Value:
        return self._column.fit(value) if self._column else super().fit(value)

    def encode(self, value: Value) -> Row:
        return _VARIABLE.encode(value)

    def put(self, message: Any, value: Value, place: Place) -> None:
        message.scale = scale = self.encode(value)["scale"] if self._scale is None else self._scale
        unscaled = _scaleb(value, scale)
        whole = int(unscaled)
        message.value = whole.to_bytes((whole + (whole < 0)).bit_length() // 8 + 1, signed=True)
        message.precision = unscaled.adjusted() + 1 if whole else 1


class _GoogleDecimal(MessageConversion):
    kind, _text = Kind.NUMBER, DecimalText()

    def _value(self, message: Any) -> Value:
        if type(number := self._text.decode(message.value or "0")) is str:
            raise ValueError
        return number

    def encode(self, value: Value) -> Row:
        return {"value": self._text.encode(value)}


_CONVERSIONS: dict[str, Conversion] = {
    TIMESTAMP: _Timestamp(),
    DATE: _Date(),
    TIME: _TimeOfDay(),
    "google.protobuf.Duration": _Duration(),
    "google.type.Decimal": _GoogleDecimal(),
}


def well_known_type(name: str, scale: int | None = None, precision: int | None = None) -> SchemaType | None:
    """None for a wrapper too, which has the type of what it wraps."""
    conversion = _ConfluentDecimal(scale, precision) if name == DECIMAL else _CONVERSIONS.get(name)
    return LogicalType(ANYTHING, conversion) if conversion else JSON_TYPES.get(name)
