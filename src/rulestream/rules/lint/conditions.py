"""Where conditions are true and where they are false.

A comparison with constants cuts an axis. Any other part is an axis of its own, which is true, false or null.
"""

import ast
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from rulestream.expr.analysis import Analysis, locate
from rulestream.expr.paths import Path, overlap
from rulestream.expr.shapes import Column
from rulestream.expr.syntax import COMPARISONS, Expression, value_of
from rulestream.expr.values import EvaluationError, Value
from rulestream.rules.lint.axes import Axis
from rulestream.rules.lint.knowledge import is_written
from rulestream.rules.lint.regions import Region, Space


class Truth(NamedTuple):
    true: Region
    false: Region


@dataclass(frozen=True, eq=False)
class Comparison:
    axis: Axis
    verdict: Callable[[Value], Value]
    equals: list[Value] | None = None
    """The values that make it true, if it only asks for equality: a long list of codes need not be gone through."""


@dataclass(frozen=True, eq=False)
class Junction:
    word: str
    """`and`, `or` or `not`. With no operands, `and` is true and `or` is false."""
    operands: list["Formula"]


Formula = Comparison | Junction


class Conditions:
    """Add every condition first: the regions depend on all of their constants."""

    def __init__(self, column_at: Callable[[Path], Column | None], written: Container[Path] = ()) -> None:
        self._column_at = column_at
        self._written = written
        self._axes: dict[object, Axis] = {}
        self._comparisons: dict[object, Comparison] = {}
        self._truths: dict[Formula, Truth] = {}

    def add(self, expression: Expression) -> Formula:
        return self._formula(expression.tree, expression)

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

    def truth(self, formula: Formula) -> Truth:
        if formula not in self._truths:
            self._truths[formula] = (
                self._of_comparison(formula) if isinstance(formula, Comparison) else self._of(formula)
            )
        return self._truths[formula]

    def _of_comparison(self, comparison: Comparison) -> Truth:
        axis, space = comparison.axis, self.space
        if comparison.equals is not None and not axis.is_ordered:
            true, not_null = axis.bits_of(comparison.equals), axis.bits_of([None]) - 1
            return Truth(space.shared([space.box(axis, true)]), space.shared([space.box(axis, not_null & ~true)]))

        def region(wanted: bool) -> Region:
            return space.shared([space.where(axis, lambda value: verdict(value) is wanted)])

        def verdict(value: Value) -> Value:
            try:
                return comparison.verdict(value)
            except EvaluationError:
                return None

        return Truth(region(True), region(False))

    def _of(self, junction: Junction) -> Truth:
        trues = [self.truth(operand).true for operand in junction.operands]
        falses = [self.truth(operand).false for operand in junction.operands]
        if junction.word == "not":
            return Truth(falses[0], trues[0])
        if junction.word == "and":
            return Truth(self.space.shared(*trues), [box for region in falses for box in region])
        return Truth([box for region in trues for box in region], self.space.shared(*falses))

    def _formula(self, node: ast.expr, expression: Expression) -> Formula:
        match node:
            case ast.Constant(bool(value)):
                return Junction("and" if value else "or", [])
            case ast.UnaryOp(ast.Not(), operand):
                return Junction("not", [self._formula(operand, expression)])
            case ast.BoolOp(word, operands):
                inner = [self._formula(operand, expression) for operand in operands]
                return Junction("and" if isinstance(word, ast.And) else "or", inner)
            case ast.Compare(left, links, others):
                triples = list(zip((left, *others), links, others, strict=False))
                if all(_is_simple(*triple) for triple in triples):
                    return Junction("and", [self._comparison(*triple, expression) for triple in triples])
        axis = self._axis(node, expression)
        axis.landmarks.append(True)
        return Comparison(axis, lambda value: value)

    def _comparison(self, left: ast.expr, link: ast.cmpop, right: ast.expr, expression: Expression) -> Comparison:
        is_flipped, compare = _is_constant(left), COMPARISONS[type(link)]
        key, fixed = (right, left) if is_flipped else (left, right)
        axis, constant = self._axis(key, expression), _constant(fixed)
        name = (axis, type(link), is_flipped, repr(constant))
        if name not in self._comparisons:
            named = constant if isinstance(constant, list) else [constant]
            axis.landmarks += named
            axis.is_ordered |= isinstance(link, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
            self._comparisons[name] = Comparison(
                axis,
                lambda value: compare(constant, value) if is_flipped else compare(value, constant),
                named if isinstance(link, ast.Eq | ast.In) else None,
            )
        return self._comparisons[name]

    def _axis(self, node: ast.expr, expression: Expression) -> Axis:
        location = locate(node, expression.scope, {}, exactly=True)
        name = location or (expression.scope.element, ast.dump(node))
        if name not in self._axes:
            paths = frozenset(read.location.path for read in Analysis(expression.scope).reads(node))
            column = self._column_at(location.path) if location and location.origin != "_key" else None
            is_plain = location is not None and not is_written(location.path, self._written)
            self._axes[name] = Axis(expression.text_of(node), node, location, paths, column, is_plain)
        return self._axes[name]


def axes_of(formula: Formula) -> Iterator[Axis]:
    if isinstance(formula, Comparison):
        yield formula.axis
    else:
        for operand in formula.operands:
            yield from axes_of(operand)


def _is_simple(left: ast.expr, link: ast.cmpop, right: ast.expr) -> bool:
    if isinstance(link, ast.In | ast.NotIn):
        return not _is_constant(left) and isinstance(right, ast.List) and all(map(_is_constant, right.elts))
    return _is_constant(left) != _is_constant(right)


def _is_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not isinstance(value_of(node), list | dict)


def _constant(node: ast.expr) -> Value:
    return [_constant(member) for member in node.elts] if isinstance(node, ast.List) else vars(node)["value"]
