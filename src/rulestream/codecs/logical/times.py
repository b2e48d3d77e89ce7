"""Dates, times, timestamps and durations, as counts of a unit and as text."""

import re
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from rulestream.codecs.logical.conversions import Conversion
from rulestream.expr.times import EPOCH, microseconds, parse_date, parse_timestamp
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import EvaluationError, Kind, UnreadableValue, Value, to_text

_DAY = timedelta(days=1)
_MONTH = timedelta(days=30.4375)  # as Debezium counts it
_UNITS = {"days": _DAY, "ms": timedelta(milliseconds=1), "us": timedelta.resolution, "ns": timedelta.resolution}
_INFINITIES = {
    9223372036825200000: "infinity",
    -9223372036832400000: "-infinity",
    9223372036825200: "infinity",
    -9223372036832400: "-infinity",
    -2147472692: "infinity",
    -2147472691: "-infinity",
    -622191234: "infinity",  # in an array of dates
}
_INTERVAL = re.compile(r"P{0}Y{0}M{0}DT{0}H{0}M(-?\d{{1,18}}(?:\.\d+)?)S".format(r"(-?\d{1,18})"))


class _Temporal(Conversion):
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self._declared = None if kind is Kind.DURATION else DeclaredType(kind.value)

    def fit(self, value: Value) -> Value:
        return super().fit(self._declared.fit(value) if self._declared else value)

    def _out_of_range(self, text: str) -> UnreadableValue:
        return UnreadableValue(text, f"is not a {self.kind} that rules can work with")


class UnitCount(_Temporal):
    """A count of days or of parts of a second: since 1970, since midnight, or by itself."""

    physical_kind = Kind.NUMBER

    def __init__(self, kind: Kind, unit: str) -> None:
        super().__init__(kind)
        self.unit, self._step = unit, _UNITS[unit]
        self._per_step = 1000 if unit == "ns" else 1
        origins = {Kind.DATE: EPOCH.date(), Kind.DURATION: timedelta()}
        self._origin: Value = origins.get(kind, EPOCH)
        self._is_time = kind is Kind.TIME

    def decode(self, physical: int) -> Value:
        if self._per_step > 1 and physical in _INFINITIES and abs(physical) > 2**62:
            return self._out_of_range(_INFINITIES[physical])
        try:
            span = self._step * (physical // self._per_step)
            if not self._is_time:
                return self._origin + span
        except OverflowError:
            return self._out_of_range(_INFINITIES.get(physical) or str(physical))
        return self._out_of_range(_on_the_clock(span)) if span.days else (EPOCH + span).time()

    def encode(self, value: Value) -> int:
        moment = datetime.combine(EPOCH, value, UTC) if self._is_time else value
        steps, rest = divmod(moment - self._origin, self._step)
        if rest:
            raise EvaluationError("{} is finer than the field's milliseconds", value)
        return int(steps) * self._per_step


class TimeOrDuration(UnitCount):
    """A time of day, or a duration if it lies outside the day: MySQL's TIME holds up to 838 hours either way."""

    _LIMIT = timedelta(hours=839)

    def __init__(self, unit: str) -> None:
        super().__init__(Kind.TIME, unit)
        self._as_duration = UnitCount(Kind.DURATION, unit)
        self._day = self._as_duration.encode(_DAY)
        self._limit = self._as_duration.encode(self._LIMIT)

    def decode(self, physical: int) -> Value:
        if 0 <= physical < self._day:
            return (EPOCH + self._step * (physical // self._per_step)).time()
        return self._as_duration.decode(physical) if abs(physical) < self._limit else super().decode(physical)

    def fit(self, value: Value) -> Value:
        if type(value) is not timedelta:
            return super().fit(value)
        if abs(value) >= self._LIMIT:
            raise EvaluationError("{} does not fit a time field, which holds less than 839 hours", value)
        return value if value.days else (EPOCH + value).time()

    def encode(self, value: Value) -> int:
        return self._as_duration.encode(value) if type(value) is timedelta else super().encode(value)


class CappedDuration(UnitCount):
    """For an interval too long for 64 bits, Debezium sends the nearest count that they hold."""

    def __init__(self, unit: str) -> None:
        super().__init__(Kind.DURATION, unit)

    def decode(self, physical: int) -> Value:
        return self._out_of_range(str(physical)) if abs(physical) >= 2**63 - 1 else super().decode(physical)


class IsoText(_Temporal):
    """ISO 8601. `zoned` writes a Z after dates and times too; `lenient` leaves text that does not parse as text."""

    physical_kind = Kind.TEXT

    def __init__(self, kind: Kind, *, zoned: bool = False, lenient: bool = False) -> None:
        super().__init__(kind)
        self.suffix = "Z" if zoned and kind is not Kind.TIMESTAMP else ""
        self._lenient = lenient
        self._parse = {Kind.DATE: _parse_date, Kind.TIME: _parse_time, Kind.TIMESTAMP: parse_timestamp}[kind]

    def decode(self, physical: str) -> Value:
        if (value := self._parse(physical)) is not None:
            return value
        return physical if self._lenient and physical.lstrip("+-") != "infinity" else self._out_of_range(physical)

    def encode(self, value: Value) -> str:
        return to_text(value) + self.suffix


class IntervalText(_Temporal):
    """Debezium's `P1Y2M3DT4H5M6.78S`."""

    physical_kind = Kind.TEXT

    def __init__(self) -> None:
        super().__init__(Kind.DURATION)

    def decode(self, physical: str) -> Value:
        if not (parts := _INTERVAL.fullmatch(physical)):
            return self._out_of_range(physical)
        years, months, days, hours, minutes = map(int, parts.groups()[:5])
        try:
            rest = timedelta(days, hours=hours, minutes=minutes, microseconds=int(Decimal(parts[6]).scaleb(6)))
            return _MONTH * (years * 12 + months) + rest
        except OverflowError:
            return self._out_of_range(physical)

    def encode(self, value: timedelta) -> str:
        sign = -1 if value.days < 0 else 1
        days, rest = divmod(abs(value), _DAY)
        minutes, rest = divmod(rest, timedelta(minutes=1))
        seconds = Decimal(sign * microseconds(rest)).scaleb(-6).normalize()
        return f"P0Y0M{sign * days}DT{sign * (minutes // 60)}H{sign * (minutes % 60)}M{seconds:f}S"


class AvroDuration(_Temporal):
    """Months, days and milliseconds, each in four bytes."""

    physical_kind = Kind.BYTES
    _PARTS = struct.Struct("<3I")

    def __init__(self) -> None:
        super().__init__(Kind.DURATION)

    def decode(self, physical: bytes) -> Value:
        months, days, milliseconds = self._PARTS.unpack(physical)
        try:
            return _MONTH * months + timedelta(days, milliseconds=milliseconds)
        except OverflowError:
            return self._out_of_range(f"P{months}M{days}D")

    def encode(self, value: timedelta) -> bytes:
        if value.days < 0 or value.microseconds % 1000:
            raise EvaluationError("{} is negative, or finer than the field's milliseconds", value)
        return self._PARTS.pack(0, value.days, microseconds(value % _DAY) // 1000)


def _parse_date(text: str) -> date | None:
    return parse_date(text.removesuffix("Z"))


def _parse_time(text: str) -> time | None:
    moment = parse_timestamp(f"2000-01-01T{text}") if text[2:3] == ":" and text < "24" else None
    return moment.time() if moment else None


def _on_the_clock(span: timedelta) -> str:
    """As a database shows a time outside the day, such as 24:00:00."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' if span.days < 0 else ''}{hours:02}{to_text((EPOCH + rest).time())[2:]}"
