"""Evaluates an expression by walking its tree with simpleeval. It is the slow, simple reference for compiled code."""

import ast
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from simpleeval import SimpleEval

from rulestream.expr import limits
from rulestream.expr.context import Context, as_arrived
from rulestream.expr.costs import Costs
from rulestream.expr.expression import Expression
from rulestream.expr.functions import function_of
from rulestream.expr.lookups import Lookup
from rulestream.expr.operators import decide, elements, get_member, logical_not, negate, truth
from rulestream.expr.syntax import (
    ARITHMETIC,
    CHANGE,
    COMPARISONS,
    CONTEXT,
    INDEXES,
    LOOKUPS,
    MESSAGE_NAMES,
    NOW,
    QUANTIFIERS,
    STATE,
    name_of,
)
from rulestream.expr.times import clock
from rulestream.expr.values import Row, Value, readable

_OPERATORS = {**{kind: each.apply for kind, each in ARITHMETIC.items()}, ast.USub: negate, ast.Not: logical_not}
_NO_LIST = object()
"""Yielded in place of members when a comprehension iterates over null."""


def record_names(row: Row, context: Context, lookups: Mapping[str, Lookup]) -> dict[str, Value]:
    """The values of the special and hidden names, outside any `each`."""
    return {
        **{name: getattr(context, name[1:]) for name in MESSAGE_NAMES},
        "_root": row,
        "_item": row,
        "_parent": None,
        "_index": None,
        NOW: context.now or clock(),
        CHANGE: as_arrived(row, context),
        INDEXES: (),
        LOOKUPS: lookups,
        CONTEXT: context,
        STATE: context.state,
    }


class Evaluator(SimpleEval):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(_OPERATORS, {}, {})
        self.names: Mapping[str, Value]
        self._costs: Costs
        self.nodes = {
            ast.BinOp: self._eval_binop,
            ast.UnaryOp: self._eval_unaryop,
            ast.Constant: lambda node: node.value,
            ast.Name: lambda node: readable(self.names[node.id]),
            ast.Subscript: lambda node: readable(get_member(self._eval(node.value), self._eval(node.slice))),
            ast.List: lambda node: limits.limited_list([self._eval(element) for element in node.elts]),
            ast.BoolOp: lambda node: decide(isinstance(node.op, ast.Or), map(self._eval, node.values)),
            ast.Compare: lambda node: decide(False, self._links(node)),
            ast.IfExp: lambda node: self._eval(node.body if truth(self._eval(node.test)) else node.orelse),
            ast.ListComp: self._comprehension,
            ast.Call: self._call,
        }

    def evaluate(self, expression: Expression, names: Mapping[str, Value]) -> Value:
        """Spends from the caller's budget. Raises EvaluationError, UnavailableError or WorkLimitError."""
        self.names = names
        self._costs = expression.costs
        try:
            return self.eval(expression.text, expression.tree)
        except Exception as error:
            raise limits.evaluation_error(error) from None

    def _eval(self, node: ast.expr) -> Value:
        value = self.nodes[type(node)](node)
        if node in self._costs.repeated_reads:
            limits.spend_on(value)
        return value

    def _check_disallowed_items(self, item: Any) -> None:
        """Records hold only plain data, so simpleeval need not search each one for modules at every read."""

    def _links(self, node: ast.Compare) -> Iterator[Value]:
        left = self._eval(node.left)
        for link, operand in zip(node.ops, node.comparators, strict=True):
            right = self._eval(operand)
            yield COMPARISONS[type(link)](left, right)
            left = right

    def _call(self, node: ast.Call) -> Value:
        match name_of(node.func), node.args:
            case "coalesce", arguments:
                return next((value for value in map(self._eval, arguments) if value is not None), None)
            case name, [ast.ListComp(element, loops)] if name in QUANTIFIERS:
                members = self._members(element, loops, self.names)
                return decide(QUANTIFIERS[name], (None if value is _NO_LIST else value for value in members))
        return function_of(node)(*map(self._eval, node.args))

    def _comprehension(self, node: ast.ListComp) -> Value:
        members, size, is_null = [], 0, False
        for value in self._members(node.elt, node.generators, self.names):
            if value is _NO_LIST:
                is_null = True
            else:
                size = limits.size_with(size, value if node in self._costs.measured else None)
                members.append(value)
        return None if is_null else members

    def _members(self, element: ast.expr, loops: list[ast.comprehension], names: Mapping[str, Value]) -> Iterator[Any]:
        if not loops:
            yield self._with(names, element)
            return
        loop, *inner = loops
        source = elements(self._with(names, loop.iter))
        if source is None:
            yield _NO_LIST
        for value in limits.metered(source or [], self._costs.iteration_steps[loop]):
            bound = ChainMap({name_of(loop.target): value}, names)  # type: ignore[arg-type]
            if all(truth(self._with(bound, test)) for test in loop.ifs):
                yield from self._members(element, inner, bound)

    def _with(self, names: Mapping[str, Value], node: ast.expr) -> Value:
        outer, self.names = self.names, names
        try:
            return self._eval(node)
        finally:
            self.names = outer
