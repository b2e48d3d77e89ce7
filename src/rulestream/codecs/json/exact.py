"""Reading JSON without losing anything, and writing it back with only the changed places altered."""

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import msgspec

from rulestream.errors import BadRecordError
from rulestream.expr.paths import Place
from rulestream.expr.values import Row, Value, from_json, to_json

_Tree: TypeAlias = "dict[str | int, _Tree]"

_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode
members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
"""An object's members, each still in its own bytes."""
encode = msgspec.json.Encoder(decimal_format="number").encode

NATIVE_TYPES = frozenset({str, bool, int, type(None)})
"""The types that `encode` writes as `to_json` does."""

_SPACE = b" \t\r\n"
_NULL = msgspec.Raw(b"null")
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_SURROGATE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]|(\\ud[89a-f])", re.IGNORECASE)


def parse(data: bytes, nesting: int) -> tuple[Value, bool]:
    """The document, and whether `encode` writes every value in it as `data` does. Raises BadRecordError."""
    try:
        document = from_json(data)
        again = encode(document)
    except RecursionError:
        raise _too_deep(nesting) from None
    except (msgspec.ValidationError, ArithmeticError):
        raise BadRecordError("a number has too many digits, or too large an exponent") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise BadRecordError(f"not valid JSON: {_diagnosis(data, error)}") from None
    if len(data) > 2 * nesting and data.count(b"{") + data.count(b"[") > nesting:
        _check_nesting(document, nesting)
    # A repeated key would be missing from `again`, so where the two agree there is none.
    if again == data or again.translate(None, _SPACE) == data.translate(None, _SPACE):
        return document, True
    if b"\\u003" in data and (b"\\u003a" in data or b"\\u003A" in data):
        data, again = _STRING.sub(b"", data), _STRING.sub(b"", again)
    if data.count(b":") != again.count(b":"):
        raise BadRecordError("an object has the same key twice, and parsers disagree on which one counts")
    return document, False


def encodable(value: Value) -> Value:
    """A logical value in a form that `encode` writes as `to_json` would, only sooner."""
    if type(value) is dict:
        return {key: member if type(member) in NATIVE_TYPES else encodable(member) for key, member in value.items()}
    if type(value) is list:
        return [item if type(item) in NATIVE_TYPES else encodable(item) for item in value]
    return value if type(value) in NATIVE_TYPES else msgspec.Raw(to_json(value))


def patch(data: bytes, row: Row, places: Iterable[Place], removed: Iterable[str]) -> bytes:
    """The object in `data`, with these places taken from `row` and these members left out."""
    tree: _Tree = {}
    for place in places:
        branch = tree
        for step in place:
            branch = branch.setdefault(step, {})
    for name in removed:
        tree.pop(name, None)
    patched = _patched(data, row, tree)
    for name in removed:
        patched.pop(name, None)
    return encode(patched)


def _patched(data: bytes | msgspec.Raw, value: Value, tree: _Tree) -> Any:
    is_object = type(value) is dict
    parts: Any = members(data) if is_object else _elements(data)
    for step, beneath in tree.items():
        old = parts.get(step, _NULL) if is_object else parts[step]
        parts[step] = _patched(old, value[step], beneath) if beneath and old != _NULL else value[step]
    return parts


def _check_nesting(document: Value, nesting: int) -> None:
    level = [document] if type(document) in (dict, list) else []
    for _ in range(nesting):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
        if not level:
            return
    raise _too_deep(nesting)


def _too_deep(nesting: int) -> BadRecordError:
    return BadRecordError(f"objects and arrays lie more than {nesting} deep (limits.nesting)")


def _diagnosis(data: bytes, error: Exception) -> str:
    if not data.strip():
        return "it is empty"
    if isinstance(error, UnicodeError) or "UTF-8" in str(error):
        return "it is not UTF-8"
    if any(escape[1] for escape in _SURROGATE.finditer(data)):
        return "a text holds half of a surrogate pair"
    place = re.search(r"byte (\d+)", str(error))
    if place and data.startswith((b"NaN", b"Infinity", b"-Infinity"), int(place[1])):
        return f"NaN and Infinity are not JSON numbers (byte {place[1]})"
    return str(error).removeprefix("JSON is malformed: ").replace("Input data was truncated", "it ends too soon")
