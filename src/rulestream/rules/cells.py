"""A decision table's cell: the set of values that it matches."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from rulestream.expr.numbers import number_from_text
from rulestream.expr.syntax import constant
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import KINDS, Kind, Number, Value, to_json

ReadNumber: TypeAlias = Callable[[str], Number | None]

_RANGE = re.compile(r"([\[(\]])\s*(.+?)\s*\.\.\s*(.+?)\s*([\])\[])")
_COMPARISON = re.compile(r"(<=|>=|<|>|!=|==?)\s*(.*)", re.DOTALL)
_LIST_MEMBER = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+?)\s*(?:,|$)""")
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


def cell_from_yaml(value: Value) -> Cell:
    """Raises ValueError."""
    if isinstance(value, str) and (cell := _range_or_comparison(value.strip(), number_from_text)):
        return cell
    values = tuple(value) if isinstance(value, list) else (value,)
    if not values or any(isinstance(member, list | dict) for member in values):
        raise ValueError('write one value, a list of plain values, null, a comparison ("< 10") or a range')
    return OneOf(values)


def cell_from_csv(text: str, read_number: ReadNumber) -> Cell:
    if cell := _range_or_comparison(text, read_number):
        return cell
    members = _LIST_MEMBER.findall(text[1:-1]) if text.startswith("[") and text.endswith("]") else [text]
    return OneOf(tuple(constant_from_csv(member, read_number) for member in members))


def constant_from_csv(text: str, read_number: ReadNumber) -> Value:
    """Digits stay text if they are in quotes or have a leading zero."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    if text == "null" or text.lower() in ("true", "false"):  # spreadsheets write TRUE
        return _WORDS[text.lower()]
    number = None if re.match(r"[+-]?0[0-9]", text) else read_number(text)
    return text if number is None else number


def _range_or_comparison(text: str, read_number: ReadNumber) -> Cell | None:
    if parts := _RANGE.fullmatch(text):
        low, high = _bound(parts[2], read_number), _bound(parts[3], read_number)
        cell = Interval(low, high, includes_low=parts[1] == "[", includes_high=parts[4] == "]")
        is_single_value = low == high and cell.includes_low and cell.includes_high
        if KINDS[type(low)] is not KINDS[type(high)] or not (low < high or is_single_value):
            raise ValueError(f"the range {text} holds nothing; its ends are of one kind, and the lower comes first")
        return cell
    if re.fullmatch(r"[\[(]?[-0-9.,]*[0-9]\s*\.\.\s*[-0-9.,]*[\])]?", text):
        raise ValueError(f"{text} is not a whole range; write [1..5] with its ends, or (1..5) without them")
    if not (parts := _COMPARISON.fullmatch(text)) or not parts[2]:
        return None
    symbol, operand = parts.groups()
    if symbol in ("=", "==", "!="):
        if operand.startswith("["):
            raise ValueError(f"{symbol} takes one constant; to leave out several, give them a row before this one")
        value = constant_from_csv(operand, read_number)
        return AnyBut(value) if symbol == "!=" else OneOf((value,))
    bound = _bound(operand, read_number)
    if symbol[0] == "<":
        return Interval(high=bound, includes_high="=" in symbol)
    return Interval(low=bound, includes_low="=" in symbol)


def _bound(text: str, read_number: ReadNumber) -> Value:
    value = constant_from_csv(text, read_number)
    is_meant_as_text = isinstance(value, str) and (value != text or parse_timestamp(text))
    if not (is_meant_as_text or KINDS[type(value)] is Kind.NUMBER):
        raise ValueError(
            f"{text} is no number, date or quoted text; a text that only looks like a comparison goes in a list"
        )
    return value
