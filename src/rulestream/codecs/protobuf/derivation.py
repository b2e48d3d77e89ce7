"""Writes what rules added to a schema into its file descriptor: new fields, and the result."""

import base64
from collections.abc import Iterator
from copy import deepcopy
from itertools import count
from typing import Any
from zlib import crc32

from google.protobuf.descriptor_pb2 import DescriptorProto, FeatureSet, FieldDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from rulestream.codecs.protobuf import well_known
from rulestream.codecs.protobuf.descriptors import MAIN_FILE, add_built_in, pool_of
from rulestream.codecs.protobuf.editing import edited
from rulestream.codecs.protobuf.schema import FIELD_META, ProtobufSchema, imported_from
from rulestream.codecs.protobuf.wire import is_descriptor
from rulestream.codecs.result_schemas import PROTOBUF_RESULT, protobuf_messages
from rulestream.codecs.types import RecordType
from rulestream.errors import SetupError

STALE_RESULT = "rulestream_stale_result"
"""In the class for parsing: a result that an earlier consumer has passed on as an unknown field."""

_NUMBERS = range(100_000_000, 2**29)
_META = "confluent/meta.proto"
_Field = FieldDescriptorProto


class DerivedFile:
    """Raises SetupError."""

    def __init__(self, schema: ProtobufSchema) -> None:
        self._schema, self._files = schema, dict(schema.files)
        self._file = self._files[MAIN_FILE] = deepcopy(schema.files[MAIN_FILE])
        self._messages = dict(_by_name(self._file.package, self._file.message_type))
        self.result_numbers: list[int] = []
        for record in schema.records.values():
            for name, member in record.added.items():
                self._add(self._message(record.name), name, member.source)

    def message_class(self) -> Any:
        """For parsing: it has the new fields and any earlier result, and takes ours as bytes. Call it first."""
        added = []
        for record in self._rows():
            message = self._message(record.name)
            if record.result[0].source["name"] not in record.fields:
                self._add(message, STALE_RESULT, {"type": "bytes"}, number_of=record.result[0].source["name"])
                added.append(message)
        root = pool_of(self._files).FindMessageTypeByName(self._schema.name)
        for message in added:
            _remove(message, STALE_RESULT)
        return GetMessageClass(root)

    def serialize(self, text: str) -> str:
        """With the result, in the form of the input's schema, since a registry may take only one of the two."""
        for record in self._rows():
            message = self._message(record.name)
            for name in record.dropped:
                _remove(message, name)
            for member in record.result:
                source = member.source | {"type": self._result_type(member.source["type"])}
                self.result_numbers.append(self._add(message, source["name"], source))
        for record in self._schema.records.values():
            for field in self._messages[record.name].field if record.name in self._messages else ():
                if field.label == _Field.LABEL_REQUIRED and record.fields[field.name].type.nullable:
                    field.label = _Field.LABEL_OPTIONAL
        pool_of(self._files)
        if not is_descriptor(text):
            return edited(text, self._schema.files[MAIN_FILE], self._file)
        return base64.b64encode(self._file.SerializeToString(deterministic=True)).decode()

    def _rows(self) -> Iterator[RecordType]:
        for record in self._schema.records.values():
            if record.result:
                if file := imported_from(record):
                    raise SetupError(f"the row {record.name} is imported from {file}, so it cannot get a result")
                yield record

    def _message(self, name: str) -> DescriptorProto:
        if name not in self._messages:
            outer, _, short = name.rpartition(".")
            self._messages[name] = self._messages[outer].nested_type.add(name=short)
        return self._messages[name]

    def _result_type(self, name: str) -> str:
        """Within the file's first message, so that two schemas of one package do not both define it."""
        if name != PROTOBUF_RESULT:
            return name
        scope = next(iter(self._messages))
        for short, fields in protobuf_messages(scope).items():
            message = self._message(f"{scope}.{short}")
            for number, source in enumerate(fields[len(message.field) :], len(message.field) + 1):
                self._define(message, source["name"], number, source)
        return f"{scope}.{name}"

    def _add(self, message: DescriptorProto, name: str, source: Any, number_of: str | None = None) -> int:
        """The number depends on the name alone, so it stays the same as the input and the rules change."""
        first, taken = crc32((number_of or name).encode()), {field.number for field in message.field}
        number = next(n for step in count(first) if (n := _NUMBERS[step % len(_NUMBERS)]) not in taken)
        for ranges in (message.reserved_range, message.extension_range):
            _cut(ranges, number)
        if name in message.reserved_name:
            message.reserved_name.remove(name)
        self._define(message, name, number, source)
        return number

    def _define(self, message: DescriptorProto, name: str, number: int, source: Any) -> None:
        label = _Field.LABEL_REPEATED if source.get("is_repeated") else _Field.LABEL_OPTIONAL
        field = message.field.add(name=name, number=number, label=label, json_name=name)
        if "." in source["type"]:
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{source['type']}"
            if file := well_known.FILES.get(source["type"]):
                self._import(file)
            elif source["type"] in self._schema.records:
                self._message(source["type"])
        else:
            field.type = _Field.Type.Value(f"TYPE_{source['type'].upper()}")
            if source.get("is_optional", True):
                self._give_presence(message, field)
        if parameters := source.get("parameters"):
            field.options.Extensions[FIELD_META].params.update(parameters)
            self._import(_META)

    def _give_presence(self, message: DescriptorProto, field: FieldDescriptorProto) -> None:
        if self._file.syntax == "editions":
            field.options.features.field_presence = FeatureSet.EXPLICIT
        elif self._file.syntax == "proto3":
            field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{field.name}")

    def _import(self, name: str) -> None:
        if name not in self._file.dependency:
            self._file.dependency.append(name)
            add_built_in(self._files, [name])


def _by_name(scope: str, messages: Any) -> Iterator[tuple[str, DescriptorProto]]:
    for message in messages:
        name = f"{scope}.{message.name}".lstrip(".")
        yield name, message
        yield from _by_name(name, message.nested_type)


def _remove(message: DescriptorProto, name: str) -> None:
    position, field = next((n, each) for n, each in enumerate(message.field) if each.name == name)
    oneof = field.oneof_index if field.HasField("oneof_index") else None
    del message.field[position]
    members = [each for each in message.field if each.HasField("oneof_index")]
    if oneof is not None and all(each.oneof_index != oneof for each in members):
        del message.oneof_decl[oneof]
        for each in members:
            each.oneof_index -= each.oneof_index > oneof


def _cut(ranges: Any, number: int) -> None:
    """Takes a number out of ranges such as `extensions 100 to max`."""
    for position, each in reversed(list(enumerate(ranges))):
        if each.start <= number < each.end:
            if number + 1 < each.end:
                ranges.add().CopyFrom(each)
                ranges[-1].start = number + 1
            each.end = number
            if each.start == number:
                del ranges[position]
