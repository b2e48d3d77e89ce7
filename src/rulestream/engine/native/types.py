"""Writes the types of a schema, and those that a rule set declares, for the native engine."""

from collections.abc import Mapping
from typing import Any

from rulestream.codecs.logical.conversions import CheckedText, Conversion, DecimalText, ScaledDecimal, VariableDecimal
from rulestream.codecs.logical.times import IsoText, UnitCount
from rulestream.codecs.types import (
    ANYTHING,
    ArrayType,
    BytesType,
    EnumType,
    FloatType,
    IntegerType,
    LogicalType,
    MadeNullable,
    MapType,
    RecordType,
    SchemaField,
    SchemaType,
    SimpleType,
    UnionType,
    optional,
)
from rulestream.expr.numbers import EXACT
from rulestream.expr.types import DeclaredType, FieldType
from rulestream.expr.values import Kind

_IN_A_MILLISECOND = {"ms": 1, "us": 1000, "ns": 1_000_000}
_PLAIN_CONVERSIONS = {VariableDecimal: "variable_decimal", DecimalText: "decimal_text", CheckedText: "checked_text"}


class TypeTable:
    def __init__(self, wanted: Mapping[SchemaType, frozenset[str] | None]) -> None:
        """`wanted` has, for some records, the only fields that rules look at."""
        self.entries: list[Any] = []
        """The crate's `Types`."""
        self._wanted = wanted
        self._numbers: dict[FieldType, int] = {}
        self.number_of(ANYTHING)

    def number_of(self, of: FieldType) -> int:
        if not isinstance(of, SchemaType | DeclaredType):
            of = _UNKNOWN
        if of not in self._numbers:
            number = self._numbers[of] = len(self.entries)
            self.entries.append(None)  # a record may hold itself
            self.entries[number] = self._entry(optional(_as_schema_type(of)) if isinstance(of, DeclaredType) else of)
        return self._numbers[of]

    def _entry(self, of: FieldType) -> Any:
        match of:
            case UnionType(members=members):
                return {"union": {"members": list(map(self.number_of, members)), "is_new": type(of) is MadeNullable}}
            case LogicalType(physical=physical, conversion=conversion):
                return {"logical": (self.number_of(physical), _conversion(conversion))}
            case RecordType():
                fields, added = (self._fields(of, members) for members in (of.fields, of.added))
                return {"record": {"fields": fields, "added": added, "results": len(of.result)}}
            case ArrayType(items=items):
                return {"array": self.number_of(items)}
            case MapType(values=values):
                return {"map": self.number_of(values)}
            case IntegerType(bits=bits, is_signed=True):
                return {"integer": bits}
            case FloatType(bits=bits):
                return {"float": bits}
            case BytesType(size=size):
                return {"bytes": size}
            case EnumType(symbols=symbols):
                return {"enum": symbols}
            case SimpleType(holds=Kind.NULL | Kind.BOOLEAN | Kind.TEXT as kind):
                return kind.value
        return "any" if of is ANYTHING else "other"

    def _fields(self, record: RecordType, members: Mapping[str, SchemaField]) -> list[dict[str, Any]]:
        wanted = self._wanted.get(record)
        return [
            {"name": name, "of": self.number_of(member.type), "is_wanted": wanted is None or name in wanted}
            for name, member in members.items()
        ]


_UNKNOWN = SchemaType()


def _conversion(conversion: Conversion) -> Any:
    """By exact class, since a subclass means something else."""
    if type(conversion) is ScaledDecimal:
        return {"scaled_decimal": {name: getattr(conversion, name) for name in ("scale", "precision", "size")}}
    if type(conversion) is UnitCount and conversion.kind in (Kind.DATE, Kind.TIMESTAMP):
        return "days" if conversion.kind is Kind.DATE else {"timestamp": _IN_A_MILLISECOND[conversion.unit]}
    if type(conversion) is IsoText and conversion.kind in (Kind.DATE, Kind.TIMESTAMP):
        return {"date_text": bool(conversion.suffix)} if conversion.kind is Kind.DATE else "timestamp_text"
    return _PLAIN_CONVERSIONS.get(type(conversion), "other")


def _as_schema_type(declared: DeclaredType) -> SchemaType:
    """One that holds the same values."""
    match declared.name:
        case "string" | "boolean":
            return SimpleType(declared.kind)
        case "int" | "long":
            return IntegerType(bits=32 if declared.name == "int" else 64)
        case "double":
            return FloatType(bits=64)
        case "decimal" if declared.scale is not None:
            return LogicalType(ANYTHING, ScaledDecimal(declared.scale, declared.precision or EXACT.prec))
        case "decimal":
            return LogicalType(ANYTHING, DecimalText())
    return LogicalType(
        ANYTHING, UnitCount(declared.kind, declared.unit or ("days" if declared.name == "date" else "us"))
    )
