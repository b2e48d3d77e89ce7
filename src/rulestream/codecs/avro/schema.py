"""Avro schemas: parsing them, adding to them and serializing them again."""

import json
import re
from collections.abc import Iterable
from typing import Any

from rulestream.codecs.avro.binary import BigDecimal
from rulestream.codecs.logical import VARIABLE_DECIMAL, avro_conversion
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.types import (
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
    with_conversion,
)
from rulestream.errors import SetupError
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PLAIN = {"null": Kind.NULL, "boolean": Kind.BOOLEAN, "string": Kind.TEXT}
_NARROW_INTEGERS = {"int8": 8, "int16": 16}
_UNSTATED_PRECISION = 100
_TIMES: dict[tuple[str, str], dict[str, str]] = {
    ("date", "days"): {"type": "int", "logicalType": "date"},
    ("time", "ms"): {"type": "int", "logicalType": "time-millis"},
    ("time", "us"): {"type": "long", "logicalType": "time-micros"},
    ("time", "ns"): {"type": "long", "connect.name": "io.debezium.time.NanoTime"},
    ("timestamp", "ms"): {"type": "long", "logicalType": "timestamp-millis"},
    ("timestamp", "us"): {"type": "long", "logicalType": "timestamp-micros"},
    ("timestamp", "ns"): {"type": "long", "logicalType": "timestamp-nanos"},
}


class AvroSchema:
    def __init__(self, source: Any, referred: Iterable[Any] = ()) -> None:
        """Takes parsed JSON: the schema, and those whose names it uses. Raises SetupError."""
        self._named: dict[str, SchemaType] = {}
        try:
            for other in referred:
                self._parse(other, "")
            self.root = self._parse(source, "")
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise SetupError(f"not a valid Avro schema: {error!r}") from None

    @classmethod
    def stored(cls, schema: StoredSchema) -> "AvroSchema":
        try:
            return cls(json.loads(schema.text), [json.loads(text) for text in schema.referred])
        except ValueError as error:
            raise SetupError(f"not a valid Avro schema: {error}") from None

    @property
    def alternatives(self) -> list[SchemaType]:
        """What a datum may be: the members of a union at the top, or else the one type."""
        return self.root.members if isinstance(self.root, UnionType) else [self.root]

    def field(self, source: Any) -> SchemaField:
        """The named types in it are new ones, even where the schema has their names already."""
        known, self._named = self._named, {}
        try:
            return SchemaField(self._parse(source["type"], ""), source)
        finally:
            self._named = known

    def new_field(self, name: str, declared: DeclaredType | None, parent: RecordType) -> SchemaField:
        if not _NAME.fullmatch(name):
            raise ValueError("a name in Avro has only letters, digits and _, and starts with no digit")
        source = _source_of(declared) if declared else {"type": "record", "name": f"{parent.name}_{name}", "fields": []}
        return self.field({"name": name, "type": ["null", source], "default": None})

    def serialize(self) -> str:
        """With each named type defined where it is first used, so that the text needs no references."""
        return json.dumps(_SchemaWriter().serialize(self.root, ""), separators=(",", ":"))

    def _parse(self, source: Any, namespace: str) -> SchemaType:
        if isinstance(source, list):
            return UnionType([self._parse(member, namespace) for member in source])
        details = source if isinstance(source, dict) else {"type": source}
        kind = details["type"]
        if isinstance(kind, list | dict):
            return self._parse(kind, namespace)
        if not isinstance(kind, str):
            raise ValueError(f"{json.dumps(kind)} is no type; a type's name goes in quotes")
        if kind in ("record", "error", "enum", "fixed"):
            return self._define(details, namespace)
        if (physical := self._unnamed(details, namespace)) is None:
            return self._named.get(f"{namespace}.{kind}") or self._named[kind]
        physical.source = source
        is_big_decimal = details.get("logicalType") == "big-decimal"
        return with_conversion(physical, BigDecimal() if is_big_decimal else avro_conversion(details))

    def _unnamed(self, details: dict[str, Any], namespace: str) -> SchemaType | None:
        match details["type"]:
            case "int":
                return IntegerType(bits=_NARROW_INTEGERS.get(details.get("connect.type", ""), 32))
            case "long":
                return IntegerType(bits=64)
            case "float" | "double" as name:
                return FloatType(bits=32 if name == "float" else 64)
            case "bytes":
                return BytesType()
            case "array":
                return ArrayType(items=self._parse(details["items"], namespace))
            case "map":
                return MapType(values=self._parse(details["values"], namespace))
            case name:
                return SimpleType(_PLAIN[name]) if name in _PLAIN else None

    def _define(self, details: dict[str, Any], namespace: str) -> SchemaType:
        name, namespace = details["name"], details.get("namespace", namespace)
        if "." not in name and namespace:
            name = f"{namespace}.{name}"
        if name in self._named:  # two references may each bring the same type
            return self._named[name]
        physical: SchemaType
        if details["type"] == "enum":
            physical = EnumType(name=name, symbols=list(details["symbols"]))
        else:
            physical = (
                BytesType(name=name, size=int(details["size"])) if details["type"] == "fixed" else RecordType(name=name)
            )
        physical.source = details
        named = {"connect.name": name} if name == VARIABLE_DECIMAL else {}
        self._named[name] = with_conversion(physical, avro_conversion(named | details))
        if isinstance(physical, RecordType):
            for member in details["fields"]:
                physical.fields[member["name"]] = SchemaField(
                    self._parse(member["type"], name.rpartition(".")[0]), member
                )
        return self._named[name]


class _SchemaWriter:
    def __init__(self) -> None:
        self._names: dict[SchemaType, str] = {}

    def serialize(self, parsed: SchemaType, namespace: str) -> Any:
        match parsed:
            case UnionType(members=members):
                return [self.serialize(member, namespace) for member in members]
            case LogicalType(physical=physical):
                return self.serialize(physical, namespace)
            case ArrayType(items=items):
                return parsed.source | {"items": self.serialize(items, namespace)}
            case MapType(values=values):
                return parsed.source | {"values": self.serialize(values, namespace)}
            case RecordType(name=name) | EnumType(name=name) | BytesType(name=name) if name:
                return self._names.get(parsed) or self._define(parsed, name, namespace)
        return parsed.source

    def _define(self, parsed: SchemaType, name: str, enclosing: str) -> Any:
        while name in self._names.values():  # such as our result, beside an earlier one under another field
            name += "_"
        self._names[parsed] = name
        namespace, _, short = name.rpartition(".")
        source = parsed.source | {"name": name if "." in parsed.source["name"] else short}
        if "." not in source["name"] and namespace != enclosing:
            source["namespace"] = namespace
        if isinstance(parsed, RecordType):
            source["fields"] = [self._field(member, namespace) for member in parsed.written_fields()]
        return source

    def _field(self, member: SchemaField, namespace: str) -> Any:
        source = member.source | {"type": self.serialize(member.type, namespace)}
        if isinstance(member.type, MadeNullable):
            source.setdefault("default", None)
        return source


def _source_of(declared: DeclaredType) -> Any:
    if declared.name in ("date", "time", "timestamp"):
        return _TIMES[declared.name, declared.unit or ("days" if declared.name == "date" else "us")]
    if declared.name != "decimal":
        return declared.name
    if declared.encoding == "string":
        return "string"
    if declared.scale is None:
        parts = [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]
        return {"type": "record", "name": VARIABLE_DECIMAL, "fields": parts, "connect.name": VARIABLE_DECIMAL}
    precision = declared.precision or _UNSTATED_PRECISION
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": declared.scale}
