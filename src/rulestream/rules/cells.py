"""A decision table's cell: the set of values that it matches."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from rulestream.expr.numbers import number_from_text
from rulestream.expr.syntax import constant
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import KINDS, Kind, Value, to_json

ReadConstant: TypeAlias = Callable[[str], Value]
"""Gives the value of unquoted text, with a date in ISO 8601; None if it is only text. Raises ValueError."""

_RANGE = re.compile(r"([\[(\]])\s*(.+?)\s*\.\.\s*(.+?)\s*([\])\[])")
_COMPARISON = re.compile(r"(<=|>=|<|>|!=|==?)\s*(.*)", re.DOTALL)
_LIST_MEMBER = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+?)\s*(?:,|$)""")
_SIGNS = str.maketrans({"≤": "<=", "≦": "<=", "≥": ">=", "≧": ">=", "≠": "!=", "\uff1c": "<", "\uff1e": ">"})
_NUMBER = r"-?(?:0|[1-9]\d{0,8})(?:[.,]\d+)?"
_CODE = r"([A-Z\d_.]+|[a-z\d_]+|'[^']*'|\"[^\"]*\")"
_SPAN = re.compile(rf"({_NUMBER}) ?(?:[-\u2013\u2014~…]|\.\.\.|to|bis) ?({_NUMBER})")
_MISTAKES = {
    r"[-*\u2013\u2014]": "to match anything, leave the cell out",
    r"(?i:(is )?not null|is null)|NULL|Null": "write null, or != null",
    r"(?i:not ?\(.*\))|(?i:not) [A-Z\d]+": "write != and one constant",
    rf"(?i:between \S+ and \S+)|[\[(]?{_NUMBER}\s*\.\.\s*[-\d.,]*[\])]?|\.\.{_NUMBER}": "write a range as [1..5]",
    rf"{_NUMBER} ?\+|=?[<>].+|.*\w ?[<>]=? ?{_NUMBER}": "write a comparison as >= 5",
    rf"(?i:(not )?in ?[(\[].*)|[({{]?{_CODE}(( ?[,;|] ?| or | OR ){_CODE})+[)}}]?": "write a list as [DE, AT]",
}
"""Text that is nearly always meant as a condition, each with the way to write that."""
_WORDS = {"null": None, "true": True, "false": False}


@dataclass(frozen=True)
class OneOf:
    values: tuple[Value, ...]

    def test(self, key: ast.expr) -> ast.Compare:
        if len(self.values) != 1:
            return ast.Compare(key, [ast.In()], [ast.List([constant(value) for value in self.values])])
        return ast.Compare(key, [ast.Is() if self.values[0] is None else ast.Eq()], [constant(self.values[0])])

    @property
    def constants(self) -> Iterable[Value]:
        return self.values

    def __str__(self) -> str:
        return to_json(list(self.values))


@dataclass(frozen=True)
class AnyBut:
    value: Value

    def test(self, key: ast.expr) -> ast.Compare:
        return ast.Compare(key, [ast.IsNot() if self.value is None else ast.NotEq()], [constant(self.value)])

    @property
    def constants(self) -> Iterable[Value]:
        return [self.value]

    def __str__(self) -> str:
        return f"!= {to_json(self.value)}"


@dataclass(frozen=True)
class Interval:
    """A bound of None leaves that side open."""

    low: Value = None
    high: Value = None
    includes_low: bool = False
    includes_high: bool = False

    def test(self, key: ast.expr) -> ast.Compare:
        below = ast.LtE() if self.includes_high else ast.Lt()
        if self.low is None:
            return ast.Compare(key, [below], [constant(self.high)])
        if self.high is None:
            return ast.Compare(key, [ast.GtE() if self.includes_low else ast.Gt()], [constant(self.low)])
        above = ast.LtE() if self.includes_low else ast.Lt()
        return ast.Compare(constant(self.low), [above, below], [key, constant(self.high)])

    @property
    def constants(self) -> Iterable[Value]:
        return [bound for bound in (self.low, self.high) if bound is not None]

    def __str__(self) -> str:
        return f"{'(['[self.includes_low]}{to_json(self.low)}..{to_json(self.high)}{')]'[self.includes_high]}"


Cell: TypeAlias = OneOf | AnyBut | Interval


def edges(cell: Cell, points: list[int]) -> list[int]:
    """The positions at which the cell starts and stops matching, in turn, on a line of ordered values from 0.

    `points` are the positions of its own constants, in their order. After an odd last edge, it matches to the end.
    """
    if not isinstance(cell, Interval):
        around = [edge for point in sorted(set(points)) for edge in (point, point + 1)]
        return [0, *around] if isinstance(cell, AnyBut) else around
    start = 0 if cell.low is None else points[0] + (not cell.includes_low)
    if cell.high is None:
        return [start]
    end = points[-1] + cell.includes_high
    return [start, end] if start < end else []


def cell_from_yaml(value: Value, is_string: bool) -> Cell:
    """`is_string` says that the key is declared a string. Raises ValueError."""
    if isinstance(value, str):
        if cell := _range_or_comparison(value.strip(), _yaml_number, is_string):
            return cell
        _reject_mistake(value.strip(), is_string)
    values = tuple(value) if isinstance(value, list) else (value,)
    if not values or any(isinstance(member, list | dict) for member in values):
        raise ValueError('write one value, a list of plain values, null, a comparison ("< 10") or a range')
    return OneOf(values)


def cell_from_csv(text: str, read: ReadConstant, is_string: bool) -> Cell:
    if cell := _range_or_comparison(text, read, is_string):
        return cell
    is_list = text.startswith("[") and text.endswith("]")
    members = _LIST_MEMBER.findall(text[1:-1]) if is_list else [text]
    values = [constant_from_csv(each, read) if is_list else _constant(each, read, is_string) for each in members]
    # Records may spell a date as the table does.
    as_written = [each for each, value in zip(members, values, strict=True) if type(value) is str and value not in each]
    return OneOf((*values, *as_written))


def constant_from_csv(text: str, read: ReadConstant) -> Value:
    if _is_quoted(text):
        return text[1:-1]
    if text == "null" or text.lower() in ("true", "false"):  # spreadsheets write TRUE
        return _WORDS[text.lower()]
    value = read(text)
    return str(text) if value is None else value


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and not re.search(r"['\"] ?, ?['\"]", text)


def _yaml_number(text: str) -> Value:
    return None if re.match(r"[+-]?0[0-9]", text) else number_from_text(text)


def _constant(text: str, read: ReadConstant, is_string: bool) -> Value:
    try:
        value = constant_from_csv(text, read)
    except ValueError:
        _reject_mistake(text, is_string)  # which has the better remedy
        raise
    if value == text:
        _reject_mistake(text, is_string)
    return value


def _reject_mistake(text: str, is_string: bool) -> None:
    """Such a cell would be text that matches nothing, and records would quietly take a later row."""
    remedy = next((remedy for form, remedy in _MISTAKES.items() if re.fullmatch(form, text[:200])), None)
    span = None if is_string else _SPAN.fullmatch(text)
    if span and float(span[1].replace(",", ".")) < float(span[2].replace(",", ".")):
        remedy = f"write [{span[1]}..{span[2]}], with a round bracket for an end that is left out"
    if remedy:
        raise ValueError(f"{text} is not understood; {remedy}; to match this text, write ['{text}']")


def _range_or_comparison(text: str, read: ReadConstant, is_string: bool) -> Cell | None:
    if parts := _RANGE.fullmatch(text):
        low, high = _bound(parts[2], read), _bound(parts[3], read)
        cell = Interval(low, high, includes_low=parts[1] == "[", includes_high=parts[4] == "]")
        is_single_value = low == high and cell.includes_low and cell.includes_high
        if KINDS[type(low)] is not KINDS[type(high)] or not (low < high or is_single_value):
            raise ValueError(f"the range {text} holds nothing; its ends are of one kind, and the lower comes first")
        return cell
    if not (parts := _COMPARISON.fullmatch(text[:1].translate(_SIGNS) + text[1:])) or not parts[2]:
        return None
    symbol, operand = parts.groups()
    if symbol in ("=", "==", "!="):
        if operand.startswith("["):
            raise ValueError(f"{symbol} takes one constant; to leave out several, give them a row before this one")
        value = _constant(operand, read, is_string)
        return AnyBut(value) if symbol == "!=" else OneOf((value,))
    bound = _bound(operand, read)
    if symbol[0] == "<":
        return Interval(high=bound, includes_high="=" in symbol)
    return Interval(low=bound, includes_low="=" in symbol)


def _bound(text: str, read: ReadConstant) -> Value:
    value = constant_from_csv(text, read)
    is_meant_as_text = isinstance(value, str) and (value != text or parse_timestamp(text))
    if not (is_meant_as_text or KINDS[type(value)] is Kind.NUMBER):
        raise ValueError(
            f"{text} is no number, date or quoted text; a text that only looks like a comparison goes in a list"
        )
    return value
