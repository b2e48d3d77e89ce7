"""Puts the values that rules wrote into the library's messages. All other fields, known or not, stay as they are."""

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.json_format import ParseDict

from rulestream.codecs.protobuf.schema import map_entry_of
from rulestream.codecs.protobuf.well_known import JSON_TYPES, WRAPPERS, MessageConversion
from rulestream.codecs.types import ArrayType, FloatType, IntegerType, LogicalType, MapType, RecordType, SchemaType
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Place
from rulestream.expr.values import Row, Value, to_json

Put: TypeAlias = Callable[[Any, Value, Place], None]
"""Into a message, from the value that stands for it: what lies at that place, or all of it."""


class Writers:
    def __init__(self) -> None:
        self._of_records: dict[RecordType, Put] = {}

    def of_record(self, record: RecordType, message: Descriptor) -> Put:
        of_field = cache(partial(self._of_field, record, message))  # when needed, since a message may hold itself

        def put(target: Any, row: Row, place: Place) -> None:
            if place:
                of_field(place[0])(target, row, place[1:])
                return
            target.Clear()
            for name in row:
                of_field(name)(target, row, ())

        return self._of_records.setdefault(record, put)

    def _of_field(self, record: RecordType, message: Descriptor, name: str) -> Put:
        """Its arguments are the record's message and row, and the place within the field."""
        member, field = record.member(name), message.fields_by_name.get(name)
        if member is None or field is None:
            raise BadRecordError(f"a rule wrote {name}, which {record.name} lacks")
        return self._field(member.type.branches[0], field)

    def _field(self, of: SchemaType, field: FieldDescriptor) -> Put:
        if isinstance(of, MapType) and (entry := map_entry_of(field)):
            return self._map(of, field.name, entry)
        if isinstance(of, ArrayType) and field.is_repeated:
            return self._list(of, field)
        name, convert = field.name, _converter(of, field)
        fill = self._message(of, field.message_type) if field.message_type else None
        oneof = field.containing_oneof.name if field.containing_oneof and field.containing_oneof.fields[1:] else None

        def put(target: Any, row: Row, place: Place) -> None:
            if (value := row.get(name)) is None:
                target.ClearField(name)
                return
            if oneof and (other := target.WhichOneof(oneof)) not in (None, name) and row.get(other, 1) is not None:
                raise BadRecordError(
                    f"a rule wrote {name}, which would erase {other} in their oneof; clear {other} too"
                )
            if fill:
                fill(getattr(target, name), value, place)
            else:
                setattr(target, name, convert(value) if convert else value)

        return put

    def _list(self, of: ArrayType, field: FieldDescriptor) -> Put:
        name, set_item = field.name, self._item(of.items, field)
        fill = self._message(of.items.branches[0], field.message_type) if field.message_type else None

        def put(target: Any, row: Row, place: Place) -> None:
            items: Value = row.get(name) or ()
            held = getattr(target, name)
            if fill and (within := place[1:]):
                fill(held[place[0]], items[place[0]], within)
            elif place:
                set_item(held, place[0], items[place[0]], ())
            else:
                del held[:]
                for index, item in enumerate(items):
                    held.add() if fill else held.append(_default(field))
                    set_item(held, index, item, ())

        return put

    def _map(self, of: MapType, name: str, entry: Descriptor) -> Put:
        set_item, key_field = self._item(of.values, entry.fields_by_name["value"]), entry.fields_by_name["key"]

        def put(target: Any, row: Row, place: Place) -> None:
            members, held = row.get(name) or {}, getattr(target, name)
            if not place:
                held.clear()
            for text in place[:1] or members:
                key = _map_key(str(text), key_field, name)
                if members.get(text) is not None:
                    set_item(held, key, members[text], place[1:])
                elif key in held:
                    del held[key]

        return put

    def _item(self, of: SchemaType, field: FieldDescriptor) -> Callable[[Any, Any, Value, Place], None]:
        """A list has no null, so where `protect` removes an element, its type's default stands."""
        of = of.branches[0]
        convert, fill = _converter(of, field), field.message_type and self._message(of, field.message_type)

        def set_item(held: Any, key: Any, value: Value, place: Place) -> None:
            if not fill:
                held[key] = _default(field) if value is None else convert(value) if convert else value
            elif value is None:
                held[key].Clear()
            else:
                fill(held[key], value, place)

        return set_item

    def _message(self, of: SchemaType, message: Descriptor) -> Put:
        if message.full_name in JSON_TYPES:
            return _put_json
        if isinstance(of, RecordType):
            return self.of_record(of, message)
        if message.full_name in WRAPPERS:
            convert = _converter(of, message.fields_by_name["value"])
            return lambda target, value, _: setattr(target, "value", convert(value) if convert else value)
        assert isinstance(of, LogicalType)
        assert isinstance(of.conversion, MessageConversion)
        return of.conversion.put


def _converter(of: SchemaType, field: FieldDescriptor) -> Callable[[Value], Any] | None:
    """To what the library takes for a scalar; None if it takes the value itself."""
    match of:
        case LogicalType(_, conversion):
            return conversion.encode
        case IntegerType():
            return int
        case FloatType():
            return float
    if enum := field.enum_type:
        return lambda symbol: enum.values_by_name[symbol].number
    return None


def _default(field: FieldDescriptor) -> Any:
    if field.enum_type:
        return field.enum_type.values[0].number
    texts = {field.TYPE_STRING: "", field.TYPE_BYTES: b"", field.TYPE_BOOL: False}
    return texts.get(field.type, 0)


def _map_key(text: str, field: FieldDescriptor, name: str) -> Any:
    if field.type == field.TYPE_STRING:
        return text
    is_boolean = field.type == field.TYPE_BOOL
    if text in ("true", "false") if is_boolean else text.removeprefix("-").isdecimal() and str(int(text)) == text:
        return json.loads(text)
    raise BadRecordError(f"a rule wrote a key in {name} that is not {'true or false' if is_boolean else 'a number'}")


def _put_json(target: Any, value: Value, _: Place) -> None:
    target.Clear()
    ParseDict(json.loads(to_json(value)), target)
