"""MongoDB's Extended JSON: reading a document, and writing it back with only the changed places altered.

Python's own parser is used, because Debezium writes NaN and the infinities bare.
"""

import base64
import json
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from decimal import Context, Decimal
from typing import Any
from uuid import UUID

from rulestream.codecs.logical.conversions import not_finite
from rulestream.codecs.logical.times import UnitCount
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Place
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import Kind, Number, Row, UnreadableValue, Value, as_timestamp, from_python, to_json

_MILLISECONDS = UnitCount(Kind.TIMESTAMP, "ms")
_DECIMAL128 = Context(prec=34)
_UUID_SUBTYPE = "04"
_WRAPPER = re.compile(r'\{\s*"(\$\w+)"')
_OBJECT_ID = re.compile(r"[0-9a-f]{24}")
_TOKEN = re.compile(r"[^\s,:]")


def parse(text: str) -> Row:
    """Raises BadRecordError."""
    try:
        document = _DECODER.decode(text)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise BadRecordError(f"a document in it is not Extended JSON: {error}") from None
    if type(document) is not dict:
        raise BadRecordError("a document in it is not an object")
    return document


def _object(pairs: list[tuple[str, Value]]) -> Value:
    """A type that rules have no kind for, such as `$regex`, stays an object."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    if pairs and pairs[0][0].startswith("$"):
        with suppress(ValueError, ArithmeticError):
            return _unwrapped(members)
    return members


def _unwrapped(members: Row) -> Value:
    match sorted(members.items()):
        case [("$oid", str(text))]:
            return text
        case [("$numberLong" | "$numberInt", str(text))]:
            return int(text)
        case [("$numberDecimal" | "$numberDouble", str(text))]:
            return from_python(Decimal(text))
        case [("$date", int(milliseconds))]:
            return _MILLISECONDS.decode(milliseconds)
        case [("$date", str(text))]:
            return parse_timestamp(text) or members
        case [("$binary", str(text)), ("$type", subtype)] | [("$binary", {"base64": str(text), "subType": subtype})]:
            data = base64.b64decode(text, validate=True)
            return str(UUID(bytes=data)) if subtype == _UUID_SUBTYPE else data
    return members


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=not_finite, object_pairs_hook=_object)


def patch(text: str, document: Row, places: Collection[Place], removed: Collection[str] = ()) -> str:
    """The document in `text`, with these places taken from `document` and these fields left out."""
    parts = _patched_parts(text.strip(), document, places)
    return _joined({name: part for name, part in parts.items() if name not in removed}, dict)


def _patched_parts(text: str, value: Value, places: Collection[Place]) -> dict[Any, str]:
    parts = _parts(text)
    beneath: dict[str | int, list[Place]] = {}
    for place in places:
        beneath.setdefault(place[0], []).append(place[1:])
    for step, rest in beneath.items():
        old, member = parts.get(step, "null"), value[step]
        is_whole = () in rest or old == "null"
        parts[step] = _written(member, old) if is_whole else _joined(_patched_parts(old, member, rest), type(member))
    return parts


def _parts(text: str) -> dict[Any, str]:
    """The text of each member of an object or a list, by its name or its index."""
    pieces, position = [], 1
    while token := _TOKEN.search(text, position, len(text) - 1):
        position = _DECODER.raw_decode(text, token.start())[1]
        pieces.append(text[token.start() : position])
    if text.startswith("["):
        return dict(enumerate(pieces))
    return dict(zip(map(json.loads, pieces[::2]), pieces[1::2], strict=True))


def _joined(parts: dict[Any, str], container: type) -> str:
    """Spaced as Debezium does it."""
    if container is list:
        return f"[{','.join(parts.values())}]"
    return f"{{{','.join(f'{to_json(name)}: {part}' for name, part in parts.items())}}}"


def _written(value: Value, old: str) -> str:
    """`old` is the text that the place held. The value keeps that BSON type if it can."""
    was = _DECODER.decode(old)
    if type(value) in (dict, list):
        olds = _parts(old) if type(was) is type(value) else {}
        members = value.items() if type(value) is dict else enumerate(value)
        return _joined(
            {step: _written(each, olds.get(step) or olds.get(0, "null")) for step, each in members}, type(value)
        )
    if repr(value) == repr(was):
        return old
    wrapper = found[1] if (found := _WRAPPER.match(old)) else ""
    if type(value) in (int, Decimal):
        return _number(value, was, wrapper)
    if isinstance(value, date):
        moment = as_timestamp(value)
        return _wrapped(date=_MILLISECONDS.encode(moment.replace(microsecond=moment.microsecond // 1000 * 1000)))
    if type(value) is bytes:
        return _binary(value, "00")
    if type(value) is str and wrapper == "$oid" and _OBJECT_ID.fullmatch(value):
        return _wrapped(oid=value)
    if type(value) is str and wrapper == "$binary" and type(was) is str:
        with suppress(ValueError):
            return _binary(UUID(value).bytes, _UUID_SUBTYPE)
    return to_json(value)


def _number(number: Number, was: Value, wrapper: str) -> str:
    if type(was) in (Decimal, UnreadableValue) and wrapper in ("", "$numberDouble"):
        return json.dumps(float(number))
    may_be_integer = int in (type(was), type(number)) and wrapper != "$numberDecimal"
    if may_be_integer and -(2**63) <= number < 2**63 and number == int(number):
        is_long = wrapper == "$numberLong" or not -(2**31) <= number < 2**31
        return _wrapped(numberLong=str(int(number))) if is_long else str(int(number))
    return _wrapped(numberDecimal=str(_DECIMAL128.create_decimal(number)))


def _binary(data: bytes, subtype: str) -> str:
    return _wrapped(binary=base64.b64encode(data).decode(), type=subtype)


def _wrapped(**members: str | int) -> str:
    return _joined({f"${name}": to_json(member) for name, member in members.items()}, dict)
