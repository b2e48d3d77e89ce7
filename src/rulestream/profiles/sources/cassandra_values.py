"""Turns what Cassandra's driver reads into the values that rules see."""

from typing import Any

from cassandra import cqltypes, type_codes
from cassandra.protocol import ProtocolHandler, ResultMessage

from rulestream.codecs.logical.times import UnitCount
from rulestream.codecs.types import from_single
from rulestream.expr.values import Kind, Value, from_python, to_json, to_text

_TIMESTAMP, _DATE, _TIME = UnitCount(Kind.TIMESTAMP, "ms"), UnitCount(Kind.DATE, "days"), UnitCount(Kind.TIME, "ns")


class _Milliseconds(cqltypes.LongType):  # type: ignore[misc]
    """The driver's own timestamps go through a float, and one after the year 9999 makes its whole page fail."""


class _ExactResult(ResultMessage):  # type: ignore[misc]
    type_codes = ResultMessage.type_codes | {type_codes.DateType: _Milliseconds}


class ExactProtocolHandler(ProtocolHandler):  # type: ignore[misc]
    message_types_by_opcode = ProtocolHandler.message_types_by_opcode | {_ExactResult.opcode: _ExactResult}


def value_of(value: Any, of: Any) -> Value:
    """`of` is the driver's class for the CQL type."""
    if value is None:
        return None
    if of is _Milliseconds:
        return _TIMESTAMP.decode(value)
    if issubclass(of, cqltypes.UserType):  # the driver renames the fields that Python could not name
        return dict(zip(of.fieldnames, map(value_of, value, of.subtypes), strict=True))
    if issubclass(of, cqltypes.VectorType):
        return [value_of(member, of.subtype) for member in value]
    match of.typename:
        case "list" | "set":
            return [value_of(member, of.subtypes[0]) for member in value]
        case "tuple":
            return list(map(value_of, value, of.subtypes))
        case "map":
            keys, members = of.subtypes
            return {_name(value_of(key, keys)): value_of(member, members) for key, member in value.items()}
        case "date":
            return _DATE.decode(value.days_from_epoch)
        case "time":
            return _TIME.decode(value.nanosecond_time)
        case "float":
            return from_single(value)
    return from_python(value)


def _name(key: Value) -> str:
    return to_json(key) if type(key) in (list, dict) else to_text(key)
