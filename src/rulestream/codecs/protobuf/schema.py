"""One message of a Protobuf schema, in the types that all dialects share."""

import re
from typing import Any

from confluent_kafka.schema_registry.confluent import meta_pb2
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from rulestream.codecs.logical.conversions import DecimalText
from rulestream.codecs.protobuf import well_known
from rulestream.codecs.protobuf.descriptors import MAIN_FILE, Files, pool_of
from rulestream.codecs.protobuf.well_known import WRAPPERS, well_known_type
from rulestream.codecs.protobuf.wire import name_in_file
from rulestream.codecs.types import (
    ANYTHING,
    ArrayType,
    BytesType,
    EnumType,
    FloatType,
    IntegerType,
    MapType,
    RecordType,
    SchemaField,
    SchemaType,
    SimpleType,
    optional,
    with_conversion,
)
from rulestream.errors import BadRecordError
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind

FIELD_META: Any = vars(meta_pb2)["field_meta"]
"""The option in which Kafka Connect says more about a field's type."""

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DESCRIPTORS = "google/protobuf/descriptor.proto"
_NARROW_INTEGERS = {"int8": 8, "int16": 16}
_NEW_SCALARS: dict[str, tuple[str, SchemaType]] = {
    "string": ("string", SimpleType(Kind.TEXT)),
    "boolean": ("bool", SimpleType(Kind.BOOLEAN)),
    "int": ("int32", IntegerType(bits=32)),
    "long": ("int64", IntegerType(bits=64)),
    "double": ("double", FloatType(bits=64)),
}
_NEW_MESSAGES = {
    "decimal": well_known.DECIMAL,
    "date": well_known.DATE,
    "time": well_known.TIME,
    "timestamp": well_known.TIMESTAMP,
}


class ProtobufSchema:
    """A new field's `source` has its `type`, which is a scalar's or a message's full name, and any `parameters`."""

    def __init__(self, files: Files, name: str | None) -> None:
        """Raises BadRecordError or SetupError."""
        if name is None:
            raise BadRecordError("its Protobuf schema has no message at its message indexes")
        self.name = name
        self.files = files
        self.records: dict[str, RecordType] = {}
        """By their full names, with those that were added."""
        self.has_required_fields = False
        self.checks_text = all(file.syntax == "proto3" for name, file in files.items() if name != _DESCRIPTORS)
        """Whether the library rejects a string that is not UTF-8. Otherwise it returns the bytes."""
        self.root: SchemaType = self._record(pool_of(files).FindMessageTypeByName(name))

    def field(self, source: Any) -> SchemaField:
        return SchemaField(ANYTHING, source)

    def new_field(self, name: str, declared: DeclaredType | None, parent: RecordType) -> SchemaField:
        if not _NAME.fullmatch(name):
            raise ValueError("a name in Protobuf has only letters, digits and _, and starts with no digit")
        if file := imported_from(parent):
            raise ValueError(f"{parent.name} is imported from {file}, which stays as it is; write to another message")
        of: SchemaType | None
        parameters = {}
        if declared is None:
            type_name = f"{parent.name}.Rulestream_{name}"
            of = self.records[type_name] = RecordType(name=type_name)
        elif declared.encoding == "string":
            type_name, of = "string", with_conversion(SimpleType(Kind.TEXT), DecimalText())
        elif type_name := _NEW_MESSAGES.get(declared.name, ""):
            of = well_known_type(type_name, declared.scale, declared.precision)
            parameters = {"precision": declared.precision, "scale": declared.scale}
        else:
            type_name, of = _NEW_SCALARS[declared.name]
        assert of
        stated = {key: str(value) for key, value in parameters.items() if value is not None}
        return SchemaField(optional(of), {"type": type_name, "parameters": stated})

    def _record(self, message: Descriptor) -> RecordType:
        if message.full_name not in self.records:
            record = self.records[message.full_name] = RecordType(name=message.full_name)
            record.source = message
            for field in message.fields:
                self.has_required_fields |= field.is_required
                record.fields[field.name] = SchemaField(self._field_type(field))
        return self.records[message.full_name]

    def _field_type(self, field: FieldDescriptor) -> SchemaType:
        if entry := map_entry_of(field):
            return MapType(values=self._value_type(entry.fields_by_name["value"]))
        of = self._value_type(field)
        if field.is_repeated:
            return ArrayType(items=of)
        return optional(of) if field.has_presence and not field.is_required and of is not ANYTHING else of

    def _value_type(self, field: FieldDescriptor) -> SchemaType:
        stated = dict(field.GetOptions().Extensions[FIELD_META].params)
        if field.message_type and field.message_type.full_name in WRAPPERS:
            field = field.message_type.fields_by_name["value"]
        if message := field.message_type:
            digits = (
                int(text) if (text := stated.get(key, "")).isdecimal() else None for key in ("scale", "precision")
            )
            return well_known_type(message.full_name, *digits) or self._record(message)
        match field.cpp_type:
            case field.CPPTYPE_INT32:
                return IntegerType(bits=_NARROW_INTEGERS.get(stated.get("connect.type", ""), 32))
            case field.CPPTYPE_INT64:
                return IntegerType(bits=64)
            case field.CPPTYPE_UINT32 | field.CPPTYPE_UINT64:
                return IntegerType(bits=32 if field.cpp_type == field.CPPTYPE_UINT32 else 64, is_signed=False)
            case field.CPPTYPE_FLOAT | field.CPPTYPE_DOUBLE:
                return FloatType(bits=32 if field.cpp_type == field.CPPTYPE_FLOAT else 64)
            case field.CPPTYPE_BOOL:
                return SimpleType(Kind.BOOLEAN)
        if enum := field.enum_type:
            return EnumType(name=enum.full_name, symbols=[value.name for value in enum.values])
        return BytesType() if field.type == field.TYPE_BYTES else SimpleType(Kind.TEXT)


def map_entry_of(field: FieldDescriptor) -> Descriptor | None:
    return field.message_type if field.message_type and field.message_type.GetOptions().map_entry else None


def imported_from(record: RecordType) -> str | None:
    return str(record.source.file.name) if record.source and record.source.file.name != MAIN_FILE else None


def main_message(files: Files) -> tuple[int]:
    """A guess, for where no record says which message a topic holds: the first that no other has as a field."""
    file = files[MAIN_FILE]
    names = [f".{name_in_file(file, [index])}" for index in range(len(file.message_type))]
    uses = {(own, field.type_name) for own, each in zip(names, file.message_type, strict=True) for field in each.field}
    used = {name for own, name in uses if name != own}
    return (next((index for index, name in enumerate(names) if name not in used), 0),)
