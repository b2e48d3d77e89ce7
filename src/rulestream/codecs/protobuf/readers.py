"""Generates Python functions that take the projected fields out of the library's messages, as logical values."""

import keyword
from collections.abc import Callable
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import MessageToDict

from rulestream.codecs.projection import EVERYTHING, Projection
from rulestream.codecs.protobuf.schema import map_entry_of
from rulestream.codecs.protobuf.well_known import JSON_TYPES, WRAPPERS, MessageConversion
from rulestream.codecs.types import (
    ArrayType,
    EnumType,
    FloatType,
    LogicalType,
    MapType,
    RecordType,
    SchemaType,
    from_single,
)
from rulestream.errors import BadRecordError
from rulestream.expr.context import Context
from rulestream.expr.values import Kind, Row, UnreadableValue, Value, from_float, from_python, to_text


def reader(root: RecordType, projection: Projection, context: Context, checks_text: bool) -> Callable[[Any], Row]:
    """The function sets `context.has_unreadable` when it returns an `UnreadableValue`."""

    def unreadable(value: UnreadableValue) -> UnreadableValue:
        context.has_unreadable = True
        return value

    source = _Source(checks_text)
    name = source.function(root, projection)
    names: dict[str, Any] = source.constants | {
        "Unreadable": UnreadableValue,
        "unreadable": unreadable,
        "to_text": to_text,
    }
    exec(compile("\n".join(source.lines), "<protobuf reader>", "exec"), names)
    read: Callable[[Any], Row] = names[name]
    return read


class _Symbols(dict[int, Value]):
    def __missing__(self, number: int) -> Value:
        return UnreadableValue(str(number), "is not a symbol of its enum")


class _Source:
    """Names in it are those of a pool's descriptors, which are identifiers."""

    def __init__(self, checks_text: bool) -> None:
        self._checks_text = checks_text
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {}
        self._functions: dict[tuple[RecordType, Projection], str] = {}

    def function(self, record: RecordType, projection: Projection) -> str:
        if (key := (record, projection)) not in self._functions:
            self._functions[key] = f"read{len(self._functions)}"
            members = [
                f"{name!r}: {self._field(member.type, record.source.fields_by_name[name], beneath)}"
                for name, member in record.fields.items()
                if (beneath := projection.field(name))
            ]
            self.lines.append(f"def {self._functions[key]}(message): return {{{', '.join(members)}}}")
        return self._functions[key]

    def _field(self, of: SchemaType, field: FieldDescriptor, projection: Projection) -> str:
        of, name = of.branches[0], field.name
        held = f"getattr(message, {name!r})" if keyword.iskeyword(name) or name[:2] == "__" else f"message.{name}"
        if isinstance(of, MapType) and (entry := map_entry_of(field)):
            value = self._value(of.values, entry.fields_by_name["value"], EVERYTHING, "item")
            return f"{{to_text(key): {value} for key, item in sorted({held}.items())}}"
        if isinstance(of, ArrayType) and field.is_repeated:
            value = self._value(of.items, field, projection.element(), "item")
            return f"{held}[:]" if value == "item" else f"[{value} for item in {held}]"
        value = self._value(of, field, projection, held)
        return f"({value} if message.HasField({name!r}) else None)" if field.has_presence else value

    def _value(self, of: SchemaType, field: FieldDescriptor, projection: Projection, held: str) -> str:
        of, message = of.branches[0], field.message_type
        if message and message.full_name in WRAPPERS:
            return self._value(of, message.fields_by_name["value"], projection, f"{held}.value")
        if message and message.full_name in JSON_TYPES:
            return self._converted(_json_value, held)
        match of:
            case RecordType():
                return f"{self.function(of, projection)}({held})"
            case LogicalType(physical, conversion):
                is_direct = isinstance(conversion, MessageConversion)
                physical_value = held if is_direct else self._value(physical, field, EVERYTHING, held)
                return self._converted(conversion.decode, physical_value)
            case FloatType(bits=bits):
                return self._converted(from_single if bits == 32 else from_float, held)
            case EnumType() if field.enum_type:
                symbols = _Symbols({value.number: value.name for value in reversed(field.enum_type.values)})
                return self._converted(symbols.__getitem__, held)
        if of.kind is Kind.TEXT and not self._checks_text:
            return f"(value if type(value := {held}) is str else {self._constant(_reject_text)}())"
        return held

    def _converted(self, convert: Callable[[Any], Value], held: str) -> str:
        return f"(value if type(value := {self._constant(convert)}({held})) is not Unreadable else unreadable(value))"

    def _constant(self, value: Any) -> str:
        self.constants[name := f"constant{len(self.constants)}"] = value
        return name


def _json_value(message: Any) -> Value:
    try:
        return from_python(MessageToDict(message))
    except ValueError:
        return UnreadableValue("a JSON value", "holds a number that is not finite")


def _reject_text() -> None:
    raise BadRecordError("it does not match its Protobuf schema: a string is not UTF-8")
