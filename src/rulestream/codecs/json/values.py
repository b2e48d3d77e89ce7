"""Converts between values as JSON carries them and the logical values that rules see."""

import binascii
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache, partial
from typing import TypeAlias

from rulestream.codecs.json.exact import NATIVE_TYPES, encodable, encode
from rulestream.codecs.logical.conversions import Bits, CheckedText, Conversion, VariableDecimal, not_finite
from rulestream.codecs.logical.times import IsoText, UnitCount
from rulestream.codecs.projection import EVERYTHING, Projection
from rulestream.codecs.types import (
    ANYTHING,
    ArrayType,
    BytesType,
    FloatType,
    LogicalType,
    MapType,
    PairType,
    RecordType,
    SchemaType,
    types_at,
)
from rulestream.expr.context import Context
from rulestream.expr.paths import Place, value_at
from rulestream.expr.values import UNAVAILABLE, Kind, Row, UnreadableValue, Value, from_json

Convert: TypeAlias = Callable[[Value], Value]

_VARIABLE = VariableDecimal()


def converter(of: SchemaType, projection: Projection, context: Context) -> Convert | None:
    """Returns a function from JSON values to logical ones, which copies the containers that it changes.

    None if nothing in the projection needs converting.

    A value that is not what its type says stays as it is, for the rules to judge. Sets `context.has_unreadable`.
    """
    match of.branches[0] if projection else None:
        case RecordType() as record:
            found = {
                name: converter(member.type, projection.field(name), context) for name, member in record.data_fields()
            }
            return _of_fields([(name, convert) for name, convert in found.items() if convert])
        case ArrayType(items=items):
            return _of_members(list, converter(items, projection.element(), context))
        case MapType(values=values):
            return _of_members(dict, converter(values, EVERYTHING, context))
        case PairType(parts=parts):
            return _of_pair(*(converter(part, EVERYTHING, context) or _same for part in parts))
        case LogicalType(conversion=conversion) if not isinstance(conversion, CheckedText):
            return _flagging_unreadable(_decoders_for(conversion), context)
        case FloatType():
            return _flagging_unreadable({str: not_finite}, context)
        case BytesType():
            return _from_base64
    return None


def _of_fields(converters: list[tuple[str, Convert]]) -> Convert | None:
    def convert(value: Value) -> Value:
        if type(value) is not dict:
            return value
        view = value.copy()
        for name, convert_field in converters:
            if (member := value.get(name)) is not None:
                view[name] = convert_field(member)
        return view

    return convert if converters else None


def _of_members(container: type, convert: Convert | None) -> Convert | None:
    if convert is None:
        return None
    if container is list:
        return lambda value: list(map(convert, value)) if type(value) is list else value
    return lambda value: {key: convert(member) for key, member in value.items()} if type(value) is dict else value


def _of_pair(first: Convert, second: Convert) -> Convert:
    return lambda value: [first(value[0]), second(value[1])] if type(value) is list and len(value) == 2 else value


def _decoders_for(conversion: Conversion) -> dict[type, Convert]:
    """A decoder for each type of JSON value that can encode the logical type."""
    if isinstance(conversion, UnitCount):
        as_text: dict[type, Convert] = (
            {} if conversion.kind is Kind.DURATION else {str: IsoText(conversion.kind, lenient=True).decode}
        )
        return {int: conversion.decode, **as_text}
    if conversion.physical_kind is Kind.TEXT:
        return {str: conversion.decode}
    if conversion.physical_kind is Kind.OBJECT:
        return {dict: _from_struct}

    may_be_empty = isinstance(conversion, Bits)  # when all of them are 0

    def from_text(text: str) -> Value:
        data = _from_base64(text)
        return conversion.decode(data) if (data or may_be_empty) and data is not text else text

    return {str: from_text, dict: _from_struct}


def _flagging_unreadable(decoders: dict[type, Convert], context: Context) -> Convert:
    def convert(value: Value) -> Value:
        value = decoders.get(type(value), _same)(value)
        if type(value) is UnreadableValue:
            context.has_unreadable = True
        return value

    return convert


def _from_struct(struct: Row) -> Value:
    unscaled = struct.get("value")
    if type(unscaled) is str and struct.keys() == {"scale", "value"}:
        return _VARIABLE.decode({**struct, "value": _from_base64(unscaled)})
    return struct


def _from_base64(value: Value) -> Value:
    try:
        return binascii.a2b_base64(value, strict_mode=True)
    except (ValueError, TypeError):
        return value


def _same(value: Value) -> Value:
    return value


_KEPT_PLACES = 50_000


class RowUpdater:
    def __init__(self, row_type: RecordType) -> None:
        self._type_at = lru_cache(_KEPT_PLACES)(partial(_type_at, row_type))

    def write(self, row: Row, view: Row, places: Iterable[Place]) -> None:
        """Copies these places from `view` to `row`, ready to encode. `view` is `row` if nothing was converted."""
        if view is not row:
            for place in places:
                self._copy(row, view, place)
            return
        for place in places:
            value: Value = row
            for step in place:
                holder, value = value, value[step]
            if type(value) not in NATIVE_TYPES and (type(value) is not Decimal or "E" in str(value).upper()):
                holder[step] = encodable(value)

    def _copy(self, holder: Value, value: Value, place: Place) -> None:
        """Stops at a parent that the write created, and takes all of it."""
        for depth, step in enumerate(place, 1):
            value = value[step]
            old = holder.get(step) if type(holder) is dict else holder[step]
            if old is None or depth == len(place):
                holder[step] = _to_physical(value, self._type_at(place[:depth]), old)
                return
            holder = old


def restored(row_type: RecordType, place: Place, value: Value, carried: Value, converted: Value) -> Value:
    """The value as the output would have it. `carried` is what the place arrived with, and `converted` its meaning."""
    if type(value) is dict or type(value) is list:
        members = {
            step: restored(
                row_type, (*place, step), value[step], value_at(carried, (step,)), value_at(converted, (step,))
            )
            for step in (value if type(value) is dict else range(len(value)))
        }
        return members if type(value) is dict else list(members.values())
    if value is UNAVAILABLE:
        return value
    if type(value) is type(converted) and value == converted:
        return carried
    return from_json(encode(_to_physical(value, _type_at(row_type, place), carried)))


def _to_physical(value: Value, of: SchemaType, old: Value) -> Value:
    """`old` is what the place held: a decimal goes back in the form in which it came, and a time with its Z."""
    if value is None or (type(value) in NATIVE_TYPES and type(of) is not LogicalType):
        return value
    if type(value) is dict:
        olds = old if type(old) is dict else {}
        return {key: _to_physical(member, _type_at(of, (key,)), olds.get(key)) for key, member in value.items()}
    if type(value) is list:
        is_uniform = type(old) is list and not isinstance(of, PairType)
        sample = next((item for item in old if item is not None), None) if is_uniform else None
        return [_to_physical(item, _type_at(of, (index,)), sample) for index, item in enumerate(value)]
    if isinstance(of, LogicalType) and type(value) is not UnreadableValue:
        conversion = of.conversion
        if conversion.kind is not Kind.NUMBER or type(old) not in (int, Decimal):
            conversion = _VARIABLE if conversion.kind is Kind.NUMBER and type(old) is dict else conversion
            value = conversion.encode(conversion.fit(value))
        if type(old) is str and old.endswith("Z") and isinstance(conversion, IsoText):
            value = value.removesuffix("Z") + "Z"
    return encodable(value)


def _type_at(root: SchemaType, place: Place) -> SchemaType:
    found = types_at(root, place)
    return found[0].branches[0] if found else ANYTHING
