"""The conversion for each of Avro's logical types, Debezium's semantic types and a rule set's `types`."""

from collections.abc import Mapping
from typing import Any

from rulestream.codecs.logical.conversions import (
    JSON_TEXT,
    UUID_TEXT,
    Bits,
    Conversion,
    DecimalText,
    NegativeScale,
    ScaledDecimal,
    UuidBytes,
    VariableDecimal,
    one_of,
)
from rulestream.codecs.logical.times import (
    AvroDuration,
    CappedDuration,
    IntervalText,
    IsoText,
    TimeOrDuration,
    UnitCount,
)
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind

__all__ = ["CONNECT_DECIMAL", "VARIABLE_DECIMAL", "avro_conversion", "connect_conversion", "declared_conversion"]

CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"

_CONNECT: dict[str, Conversion] = {
    "io.debezium.time.Date": UnitCount(Kind.DATE, "days"),
    "io.debezium.time.Time": TimeOrDuration("ms"),
    "io.debezium.time.MicroTime": TimeOrDuration("us"),
    "io.debezium.time.NanoTime": TimeOrDuration("ns"),
    "io.debezium.time.Timestamp": UnitCount(Kind.TIMESTAMP, "ms"),
    "io.debezium.time.MicroTimestamp": UnitCount(Kind.TIMESTAMP, "us"),
    "io.debezium.time.NanoTimestamp": UnitCount(Kind.TIMESTAMP, "ns"),
    "io.debezium.time.ZonedTimestamp": IsoText(Kind.TIMESTAMP),
    "io.debezium.time.ZonedTime": IsoText(Kind.TIME, zoned=True),
    "io.debezium.time.IsoDate": IsoText(Kind.DATE, zoned=True),
    "io.debezium.time.IsoTime": IsoText(Kind.TIME, zoned=True),
    "io.debezium.time.IsoTimestamp": IsoText(Kind.TIMESTAMP),
    "io.debezium.time.MicroDuration": CappedDuration("us"),
    "io.debezium.time.NanoDuration": CappedDuration("ns"),
    "io.debezium.time.Interval": IntervalText(),
    "io.debezium.data.Uuid": UUID_TEXT,
    "io.debezium.data.Json": JSON_TEXT,
    "org.apache.kafka.connect.data.Date": UnitCount(Kind.DATE, "days"),
    "org.apache.kafka.connect.data.Time": UnitCount(Kind.TIME, "ms"),
    "org.apache.kafka.connect.data.Timestamp": UnitCount(Kind.TIMESTAMP, "ms"),
    VARIABLE_DECIMAL: VariableDecimal(),
}
_AVRO: dict[str, Conversion] = {
    "date": UnitCount(Kind.DATE, "days"),
    "time-millis": UnitCount(Kind.TIME, "ms"),
    "time-micros": UnitCount(Kind.TIME, "us"),
    "timestamp-millis": UnitCount(Kind.TIMESTAMP, "ms"),
    "timestamp-micros": UnitCount(Kind.TIMESTAMP, "us"),
    "timestamp-nanos": UnitCount(Kind.TIMESTAMP, "ns"),
}


def connect_conversion(name: str | None, parameters: Mapping[str, str]) -> Conversion | None:
    if name == CONNECT_DECIMAL and "scale" in parameters:
        scale, precision = int(parameters["scale"]), parameters.get("connect.decimal.precision")
        if precision and scale in NegativeScale.SCALES and scale > int(precision):
            return NegativeScale(scale, int(precision))
        return ScaledDecimal(scale, int(precision) if precision else None)
    if name == "io.debezium.data.Bits":
        return Bits(int(parameters.get("length", 2**31 - 1)))
    if name in ("io.debezium.data.Enum", "io.debezium.data.EnumSet") and parameters.get("allowed"):
        return one_of(parameters["allowed"], several=name.endswith("Set"))
    return _CONNECT.get(name or "")


def avro_conversion(schema: Mapping[str, Any]) -> Conversion | None:
    logical, size = str(schema.get("logicalType")), schema.get("size")
    if logical == "decimal":
        scale, precision = schema.get("scale", 0), schema.get("precision")
        if type(scale) is int and type(precision) is int and precision > 0 and 0 <= scale <= precision:
            return ScaledDecimal(scale, precision, size)
    if logical == "uuid":
        return UuidBytes() if size == 16 else UUID_TEXT
    if logical == "duration" and size == 12:
        return AvroDuration()
    by_name = None if size else connect_conversion(schema.get("connect.name"), schema.get("connect.parameters") or {})
    return by_name or _AVRO.get(logical.removeprefix("local-"))


def declared_conversion(declared: DeclaredType) -> Conversion | None:
    """The conversion that a line of `types` asks for, if any."""
    if declared.kind is Kind.TIME and declared.unit:
        return TimeOrDuration(declared.unit)
    if declared.kind in (Kind.DATE, Kind.TIME, Kind.TIMESTAMP):
        return UnitCount(declared.kind, declared.unit) if declared.unit else IsoText(declared.kind, lenient=True)
    if declared.encoding == "base64":
        return VariableDecimal() if declared.scale is None else ScaledDecimal(declared.scale, declared.precision)
    return DecimalText() if declared.encoding == "string" else None
