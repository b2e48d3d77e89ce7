"""Paths that use more of JSONPath than names and `[*]`: `prices.*`, `$..email`, `items[?(@.kind == 'gift')]`."""

import keyword
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from jsonpath_ng import Child, Descendants, Fields, Index, Root, Slice, This
from jsonpath_ng.exceptions import JSONPathError
from jsonpath_ng.ext.filter import And, Expression, Filter, Or
from jsonpath_ng.ext.parser import parse
from jsonpath_ng.jsonpath import Wildcard as AnyMember

from rulestream.expr.paths import DESCENT, EACH, MEMBERS, FilteredPath, Wildcard, is_absolute
from rulestream.expr.values import to_json

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_INSIDE = rf"""{_QUOTED}|[^\[\]'"]"""
_SEGMENT = re.compile(
    rf"(?P<dots>\.{{0,2}})(?:(?P<brackets>\[(?:{_INSIDE}|\[(?:{_INSIDE})*+\])*+\])|(?P<name>[^.\[\]]+))", re.DOTALL
)
_NAME_IN_FILTER = re.compile(rf"{_QUOTED}|(?<!\.)\.(?P<name>[^\W\d][\w-]*)", re.DOTALL)
_USE_WHEN = "for any other condition, use `when`"


def parse_jsonpath(text: str) -> FilteredPath:
    """Raises ValueError."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            tree = parse("$" + _SEGMENT.sub(_unambiguous, text[is_absolute(text) :]))
        segments = list(_segments(tree))[1:]
    except (JSONPathError, RecursionError):
        raise ValueError(
            f"{text!r} is not a path; write it like items[*].qty, prices.*, $..email or items[?(@.kind == 'gift')]"
        ) from None
    filters = {
        depth: _condition(And(each.expressions)) for depth, each in enumerate(segments, 1) if type(each) is Filter
    }
    return FilteredPath(tuple(map(_step, segments)), filters)


def _unambiguous(segment: re.Match[str]) -> str:
    """jsonpath-ng takes few characters in a bare name, and does not tell `[*]` from `.*`."""
    descent, name = ".." if segment["dots"] == ".." else "", segment["name"]
    if name is None:
        brackets = _NAME_IN_FILTER.sub(_in_brackets, segment["brackets"])
        return descent + ("[:]" if brackets == "[*]" else brackets)
    return f"{descent}[{name if name == '*' else to_json(name)}]"


def _in_brackets(found: re.Match[str]) -> str:
    return f"[{to_json(found['name'])}]" if found["name"] else found[0]


def _segments(node: Any) -> Iterator[Any]:
    if type(node) in (Child, Descendants):
        yield from _segments(node.left)
        if type(node) is Descendants:
            yield DESCENT
        yield from _segments(node.right)
    else:
        yield node


def _step(segment: Any) -> str | Wildcard:
    match segment:
        case Wildcard():
            return segment
        case AnyMember():
            return MEMBERS
        case Filter() | Slice(start=None, end=None, step=None):
            return EACH
        case Fields(fields=[name]):
            return str(name)
    raise ValueError("a path holds only names, [*], .*, .. and filters: no index, slice or list of names")


def _condition(node: Any) -> str:
    """As an expression of a rule. JSONPath has no null result: a missing field differs from every value."""
    match node:
        case And(operands=operands) | Or(operands=operands):
            parts = [f"({_condition(each)})" if type(each) in (And, Or) else _condition(each) for each in operands]
            return (" and " if type(node) is And else " or ").join(parts)
        case Expression(op=None | "!"):
            return f"{_operand(node.target)} {'==' if node.op else '!='} null"
        case Expression(op="!=") if node.value is not None:
            return f"not coalesce({_operand(node.target)} == {_operand(node.value)}, false)"
        case Expression(op="=" | "==" | "!=" | "<" | "<=" | ">" | ">="):
            return f"{_operand(node.target)} {'==' if node.op == '=' else node.op} {_operand(node.value)}"
    raise ValueError(f"a filter compares with ==, !=, <, <=, > or >=; {_USE_WHEN}")


def _operand(node: Any) -> str:
    match node:
        case None | bool() | int() | str():
            return to_json(node) if type(node) is not str else _text(node)
        case float():
            return to_json(Decimal(repr(node)))
        case This():
            return "_item"
        case Root():
            return "_root"
        case Child(right=Fields(fields=[name])):
            is_plain = name.isidentifier() and name.isascii() and not keyword.iskeyword(name)
            return _operand(node.left) + (f".{name}" if is_plain else f"[{_text(name)}]")
        case Child(right=Index(indices=[index])):
            return f"{_operand(node.left)}[{index}]"
    raise ValueError(f"a filter compares constants and single fields, such as @.kind or $.currency; {_USE_WHEN}")


def _text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
