"""Finds the records for which conditions are true. Lint and `hit: unique` use it to find gaps and overlaps.

Each thing that conditions ask about is an axis, with one sample value for every case that they can tell apart. A box
allows some of the values on each axis, and a region is a union of boxes.

A box is one integer with a bit for each value, and a spare bit above each axis. Adding all ones to an axis carries into
its spare bit unless the axis is empty, so one addition tests every axis.
"""

import ast
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property, reduce
from itertools import combinations, pairwise
from operator import or_
from typing import NamedTuple, TypeAlias

from rulestream.expr.checker import Location, locate
from rulestream.expr.expression import Expression
from rulestream.expr.numbers import EXACT, plain, rounded
from rulestream.expr.paths import Path, is_written, overlap
from rulestream.expr.syntax import COMPARISONS, value_of
from rulestream.expr.times import parse_date, parse_timestamp
from rulestream.expr.types import DeclaredType, FieldType
from rulestream.expr.values import KINDS, EvaluationError, Kind, Number, Value, to_json

_OPS = ["insert", "update", "snapshot"]
Box: TypeAlias = int
Region: TypeAlias = list[Box]
_MAX_STEPS = 30_000_000
_STEPS_PER_VALUE = 10


@dataclass(eq=False)
class Axis:
    """A field, or a computed value, that conditions compare with constants."""

    text: str
    node: ast.expr
    location: Location | None
    """None if it is computed."""
    paths: frozenset[Path]
    """The fields that it depends on."""
    field_type: FieldType | None = None
    is_plain: bool = True
    """False if it is computed or was written, since it may then never go beyond the constants."""
    is_literal: bool = False
    """See `Conditions`."""
    constants: list[Value] = field(default_factory=list)
    is_ordered: bool = False

    @cached_property
    def values(self) -> list[Value]:
        """Whatever a record may hold behaves as one of these does. Null comes last."""
        if self.is_literal:
            is_whole = isinstance(self.field_type, DeclaredType) and self.field_type.name in ("int", "long")
            return [*representatives(self.constants, whole_numbers=is_whole), None]
        if isinstance(self.node, ast.Name) and self.node.id == "_op":
            return [*_OPS, None]
        named = [value for value in self.constants if value is not None]
        if self._moments:
            steps = (timedelta(0), timedelta(days=1), -timedelta(days=1), timedelta.resolution, -timedelta.resolution)
            near = dict.fromkeys(moment + step for step in steps for moment in self._moments)
            return [*(self._as_day(moment) for moment in near), None]
        found = representatives(named)
        if self._places:
            step = Decimal(1).scaleb(-self._places)
            found += [EXACT.add(number, near) for number in self._numbers for near in (step, -step)]
        # Text can be ordered, or be of another kind, in more ways than the rows name.
        unnamed = [] if named and not any(type(value) in (bool, str) for value in named) else ["other\x00"]
        found = [*(value for value in found if self.is_ordered or not _is_artificial(value)), *unnamed, None]
        return list({(KINDS[type(value)], value): value for value in found}.values())

    def bits_of(self, values: list[Value]) -> int:
        return sum({self._bits.get((KINDS[type(value)], value), 0) for value in values})

    @cached_property
    def _bits(self) -> dict[tuple[Kind, Value], int]:
        return {(KINDS[type(value)], value): 1 << position for position, value in enumerate(self.values)}

    def is_likely(self, value: Value) -> bool:
        """Whether an author would expect the rules to handle this value."""
        if value is None or _is_artificial(value) or not self._fits(value):
            return False
        if type(value) is bool or not self._named:
            return True
        if not self.is_ordered or KINDS[type(value)] is Kind.TEXT:
            return (KINDS[type(value)], value) in self._named
        if self._moments:
            return type(value) is date or value in self._moments
        # Without a known type, values are taken to be no finer than the bounds: 9 and 10 are neighbours.
        if not (self.field_type and self.field_type.kind is Kind.NUMBER) and rounded(value, self._places) != value:
            return False
        return bool(self.is_plain or self._numbers[0] <= value <= self._numbers[-1])

    @cached_property
    def _named(self) -> set[tuple[Kind, Value]]:
        return {(KINDS[type(value)], value) for value in self.constants if value is not None}

    @cached_property
    def _numbers(self) -> list[Number]:
        return sorted(value for kind, value in self._named if kind is Kind.NUMBER)

    @cached_property
    def _places(self) -> int:
        return max(map(places_of, self.constants), default=0)

    @cached_property
    def _moments(self) -> list[Value]:
        """The constants, if they are dates or timestamps that are put in order."""
        found = [
            parse_timestamp(value) if type(value) is str else None for value in self.constants if value is not None
        ]
        is_calendar = self.is_ordered and all(moment and 1 < moment.year < 9999 for moment in found)
        return sorted(filter(None, found)) if is_calendar else []

    def _as_day(self, moment: Value) -> Value:
        in_days = all(value is None or parse_date(value) for value in self.constants)
        return moment.date() if in_days and moment == moment.replace(hour=0, minute=0, microsecond=0) else moment

    def _fits(self, value: Value) -> bool:
        try:
            return self.field_type is None or bool(self._moments) or self.field_type.fit(value) is not None
        except EvaluationError:
            return False


def representatives(constants: Sequence[Value], *, whole_numbers: bool = False) -> list[Value]:
    """The constants, and a value from each range between and around them, within their own kinds. Without null."""
    numbers = sorted({value for value in constants if KINDS[type(value)] is Kind.NUMBER})
    texts = sorted({value for value in constants if isinstance(value, str)})
    found: list[Value] = [True, False] if any(isinstance(value, bool) for value in constants) else []
    if numbers:
        near = [int(number) + step for number in numbers for step in (0, 1, -1)]
        between = [plain(EXACT.divide(EXACT.add(low, high), 2)) for low, high in pairwise(numbers)]
        exact = dict.fromkeys((*numbers, *near, *between))
        found += [number for number in exact if not whole_numbers or Decimal(number) == int(number)]
    if texts:
        found += dict.fromkeys((*texts, "other", "", *(text + "\x00" for text in texts)))
    return found or ["other"]


def places_of(value: Value) -> int:
    """How many decimals a number is written with."""
    return max(0, -int(value.as_tuple().exponent)) if type(value) is Decimal else 0


def _is_artificial(value: Value) -> bool:
    """Whether it only stands for the text that sorts right after a constant."""
    return type(value) is str and value.endswith("\x00")


class SearchTooLargeError(Exception):
    """The search would take too long."""


class Space:
    """The set operations on the boxes of some axes."""

    def __init__(self, axes: Iterable[Axis]) -> None:
        self.axes = list(axes)
        self._bits: dict[Axis, int] = {}
        self._shifts: dict[Axis, int] = {}
        self._carries = self._steps = shift = 0
        for axis in self.axes:
            self._shifts[axis], self._bits[axis] = shift, (1 << len(axis.values)) - 1 << shift
            shift += len(axis.values) + 1
            self._carries |= 1 << shift - 1
        self.everything: Box = sum(self._bits.values())

    def where(self, axis: Axis, holds: Callable[[Value], bool]) -> Box:
        self._spend(_STEPS_PER_VALUE * len(axis.values))
        return self.box(axis, sum(1 << position for position, value in enumerate(axis.values) if holds(value)))

    def box(self, axis: Axis, allowed: int) -> Box:
        """`allowed` has a bit for each of the axis's values."""
        return self.everything & ~self._bits[axis] | allowed << self._shifts[axis]

    def intersection(self, *regions: Region) -> Region:
        found = [self.everything]
        for region in regions:
            self._spend(len(found) * len(region))
            found = [both for one in found for other in region if self._holds_any(both := one & other)]
        return found

    def outside(self, region: Region, taken: Sequence[Box]) -> Iterator[Box]:
        """The parts of the region that none of those boxes covers, found one at a time."""
        pending = [(box, taken) for box in reversed(region)]
        while pending:
            box, candidates = pending.pop()
            self._spend(1 + len(candidates))
            touching = [other for other in candidates if self._holds_any(box & other)]
            if not touching:
                yield box
                continue
            first, *others = touching
            for bits in self._bits.values():
                if box & bits & ~first:
                    pending.append((box & ~(first & bits), others))
                    box &= first | ~bits

    def crosses(self, one: Region, other: Region) -> bool:
        """Whether on some axis each allows a value that the other does not."""
        ours, theirs = reduce(or_, one, 0), reduce(or_, other, 0)
        return any(ours & ~theirs & bits and theirs & ~ours & bits for bits in self._bits.values())

    def example(self, box: Box, axes: Iterable[Axis]) -> str:
        """A record in the box, as "qty = 10"."""
        parts = []
        for axis in axes:
            allowed = (box & self._bits[axis]) >> self._shifts[axis]
            parts.append(f"{axis.text} = {to_json(axis.values[(allowed & -allowed).bit_length() - 1])}")
        return ", ".join(parts)

    def _holds_any(self, box: Box) -> bool:
        return box + self.everything & self._carries == self._carries

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise SearchTooLargeError


class Truth(NamedTuple):
    true: Region
    false: Region


@dataclass(frozen=True, eq=False)
class _Comparison:
    axis: Axis
    evaluate: Callable[[Value], Value]
    equals: list[Value] | None = None
    """The values that make it true, if it only asks for equality: a long list of codes need not be scanned."""


@dataclass(frozen=True, eq=False)
class Junction:
    word: str
    """`and`, `or` or `not`. With no operands, `and` is true and `or` is false."""
    operands: list["Predicate"]


Predicate = _Comparison | Junction


class Conditions:
    """Turns conditions into regions. Add them all first, since the axes depend on all of their constants.

    A comparison with constants divides an axis. Any other term is an axis of its own, which is true, false or null.
    """

    def __init__(
        self, type_at: Callable[[Path], FieldType | None], written: Container[Path] = (), *, literal: bool = False
    ) -> None:
        """With `literal`, values have only the kinds of the constants as written: '2024-01-31' is text, not a date."""
        self._literal = literal
        self._type_at = type_at
        self._written = written
        self._axes: dict[object, Axis] = {}
        self._comparisons: dict[object, _Comparison] = {}
        self._truths: dict[Predicate, Truth] = {}

    def add(self, expression: Expression) -> Predicate:
        return self._predicate(expression.tree, expression)

    @cached_property
    def space(self) -> Space:
        return Space(self._axes.values())

    @property
    def are_independent(self) -> bool:
        """Whether every combination of the axes' values can occur."""
        return not any(
            overlap(path, other_path)
            for one, other in combinations(self._axes.values(), 2)
            if not (one.location and other.location and one.location.origin != other.location.origin)
            for path in one.paths
            for other_path in other.paths
        )

    def truth(self, predicate: Predicate) -> Truth:
        if predicate not in self._truths:
            self._truths[predicate] = (
                self._of_comparison(predicate) if isinstance(predicate, _Comparison) else self._of_junction(predicate)
            )
        return self._truths[predicate]

    def _of_comparison(self, comparison: _Comparison) -> Truth:
        axis, space = comparison.axis, self.space
        if comparison.equals is not None and not axis.is_ordered:
            true, not_null = axis.bits_of(comparison.equals), axis.bits_of([None]) - 1
            return Truth(
                space.intersection([space.box(axis, true)]), space.intersection([space.box(axis, not_null & ~true)])
            )

        def region(wanted: bool) -> Region:
            return space.intersection([space.where(axis, lambda value: evaluate(value) is wanted)])

        def evaluate(value: Value) -> Value:
            try:
                return comparison.evaluate(value)
            except EvaluationError:
                return None

        return Truth(region(True), region(False))

    def _of_junction(self, junction: Junction) -> Truth:
        trues = [self.truth(operand).true for operand in junction.operands]
        falses = [self.truth(operand).false for operand in junction.operands]
        if junction.word == "not":
            return Truth(falses[0], trues[0])
        if junction.word == "and":
            return Truth(self.space.intersection(*trues), [box for region in falses for box in region])
        return Truth([box for region in trues for box in region], self.space.intersection(*falses))

    def _predicate(self, node: ast.expr, expression: Expression) -> Predicate:
        match node:
            case ast.Constant(bool(value)):
                return Junction("and" if value else "or", [])
            case ast.UnaryOp(ast.Not(), operand):
                return Junction("not", [self._predicate(operand, expression)])
            case ast.BoolOp(word, operands):
                inner = [self._predicate(operand, expression) for operand in operands]
                return Junction("and" if isinstance(word, ast.And) else "or", inner)
            case ast.Compare(left, links, others):
                triples = list(zip((left, *others), links, others, strict=False))
                if all(_is_simple(*triple) for triple in triples):
                    return Junction("and", [self._comparison(*triple, expression) for triple in triples])
        axis = self._axis(node, expression)
        axis.constants.append(True)
        return _Comparison(axis, lambda value: value)

    def _comparison(self, left: ast.expr, link: ast.cmpop, right: ast.expr, expression: Expression) -> _Comparison:
        is_flipped, compare = _is_constant(left), COMPARISONS[type(link)]
        key, fixed = (right, left) if is_flipped else (left, right)
        axis, constant = self._axis(key, expression), value_of(fixed)
        name = (axis, type(link), is_flipped, repr(constant))
        if name not in self._comparisons:
            named = constant if isinstance(constant, list) else [constant]
            axis.constants += named
            axis.is_ordered |= isinstance(link, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
            self._comparisons[name] = _Comparison(
                axis,
                lambda value: compare(constant, value) if is_flipped else compare(value, constant),
                named if isinstance(link, ast.Eq | ast.In) else None,
            )
        return self._comparisons[name]

    def _axis(self, node: ast.expr, expression: Expression) -> Axis:
        location = locate(node, expression.scope)
        name = location or (expression.scope.element, ast.dump(node))
        if name not in self._axes:
            paths = frozenset(read.location.path for read in expression.reads(node))
            indexed = expression.typing.locations.get(node)
            field_type = self._type_at(indexed.path) if indexed and indexed.origin != "_key" else None
            is_plain = location is not None and not is_written(location.path, self._written)
            self._axes[name] = Axis(
                expression.text_of(node), node, location, paths, field_type, is_plain, self._literal
            )
        return self._axes[name]


def axes_of(predicate: Predicate) -> Iterator[Axis]:
    if isinstance(predicate, _Comparison):
        yield predicate.axis
    else:
        for operand in predicate.operands:
            yield from axes_of(operand)


def _is_simple(left: ast.expr, link: ast.cmpop, right: ast.expr) -> bool:
    if isinstance(link, ast.In | ast.NotIn):
        return not _is_constant(left) and isinstance(right, ast.List) and all(map(_is_constant, right.elts))
    return _is_constant(left) != _is_constant(right)


def _is_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not isinstance(value_of(node), list | dict)
