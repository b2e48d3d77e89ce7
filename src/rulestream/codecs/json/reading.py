"""From values as JSON carries them to values as rules see them."""

import binascii
from collections.abc import Callable, Mapping
from typing import TypeAlias

from rulestream.codecs.meanings import Meaning, declared_meaning
from rulestream.codecs.meanings.numbers import Bits, VariableDecimal, not_finite
from rulestream.codecs.meanings.texts import CheckedText
from rulestream.codecs.meanings.times import Counted, IsoText
from rulestream.codecs.schema import ANYTHING, Array, Binary, Field, Floating, Logical, Map, Pair, Record, Type
from rulestream.codecs.wanted import EVERYTHING, Wanted
from rulestream.expr.context import Context
from rulestream.expr.paths import EACH, Path
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind, Opaque, Row, Value

Convert: TypeAlias = Callable[[Value], Value]

_VARIABLE = VariableDecimal()


def declared_record(types: Mapping[Path, DeclaredType]) -> Record:
    """As much of a schema as `types` gives for JSON that has none."""
    root = Record()
    for path, declared in types.items():
        if meaning := declared_meaning(declared):
            _graft(root, path, Logical(ANYTHING, meaning))
    return root


def converter(of: Type, wanted: Wanted, context: Context) -> Convert | None:
    """Gives true values, copying whatever holds one; None if nothing wanted needs that.

    A value that is not what its type says stays as it is, for the rules to judge. Sets `context.opaque`.
    """
    match of.branches[0] if wanted else None:
        case Record() as record:
            found = {name: converter(member.type, wanted.field(name), context) for name, member in record.data_fields()}
            return _of_fields([(name, convert) for name, convert in found.items() if convert])
        case Array(items=items):
            return _of_members(list, converter(items, wanted.element(), context))
        case Map(values=values):
            return _of_members(dict, converter(values, EVERYTHING, context))
        case Pair(parts=parts):
            return _of_pair(*(converter(part, EVERYTHING, context) or _same for part in parts))
        case Logical(meaning=meaning) if not isinstance(meaning, CheckedText):
            return _noting_opaque(_of_meaning(meaning), context)
        case Floating():
            return _noting_opaque({str: not_finite}, context)
        case Binary():
            return _from_base64
    return None


def _graft(outer: Type, path: Path, leaf: Type) -> Type:
    if not path:
        return leaf
    if path[0] is EACH:
        return Array(items=_graft(outer.items if isinstance(outer, Array) else ANYTHING, path[1:], leaf))
    record = outer if isinstance(outer, Record) else Record()
    member = record.fields.setdefault(path[0], Field(ANYTHING))
    member.type = _graft(member.type, path[1:], leaf)
    return record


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


def _of_meaning(meaning: Meaning) -> dict[type, Convert]:
    """A decoder for each type of JSON value that can carry the meaning."""
    if isinstance(meaning, Counted):
        as_text: dict[type, Convert] = (
            {} if meaning.kind is Kind.DURATION else {str: IsoText(meaning.kind, lenient=True).decode}
        )
        return {int: meaning.decode, **as_text}
    if meaning.carrier is Kind.TEXT:
        return {str: meaning.decode}
    if meaning.carrier is Kind.OBJECT:
        return {dict: _from_struct}

    may_be_empty = isinstance(meaning, Bits)  # when all of them are 0

    def from_text(text: str) -> Value:
        data = _from_base64(text)
        return meaning.decode(data) if (data or may_be_empty) and data is not text else text

    return {str: from_text, dict: _from_struct}


def _noting_opaque(decoders: dict[type, Convert], context: Context) -> Convert:
    def convert(value: Value) -> Value:
        value = decoders.get(type(value), _same)(value)
        if type(value) is Opaque:
            context.opaque = True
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
