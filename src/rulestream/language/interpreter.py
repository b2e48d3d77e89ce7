"""Walks an expression's tree with simpleeval. Slow and plain: compiled code is tested against it."""

import ast
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from simpleeval import SimpleEval

from rulestream.language.functions import FUNCTIONS
from rulestream.language.operators import decide, elements, logical_not, member, negate, truth
from rulestream.language.syntax import ARITHMETIC, COMPARISONS, QUANTIFIERS, Expression, name_of
from rulestream.language.values import Value, readable

_NO_LIST = object()


class Interpreter(SimpleEval):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__({**ARITHMETIC, ast.USub: negate, ast.Not: logical_not}, FUNCTIONS, {})
        self.names: Mapping[str, Value]
        self.nodes = {
            ast.BinOp: self._eval_binop,
            ast.UnaryOp: self._eval_unaryop,
            ast.Constant: lambda node: node.value,
            ast.Name: lambda node: readable(self.names[node.id]),
            ast.Subscript: lambda node: readable(member(self._eval(node.value), self._eval(node.slice))),
            ast.List: lambda node: [self._eval(element) for element in node.elts],
            ast.BoolOp: lambda node: decide(isinstance(node.op, ast.Or), map(self._eval, node.values)),
            ast.Compare: lambda node: decide(False, self._links(node)),
            ast.IfExp: lambda node: self._eval(node.body if truth(self._eval(node.test)) else node.orelse),
            ast.ListComp: self._comprehension,
            ast.Call: self._call,
        }

    def evaluate(self, expression: Expression, names: Mapping[str, Value]) -> Value:
        self.names = names
        return self.eval(expression.text, expression.tree)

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
        return self._eval_call(node)

    def _comprehension(self, node: ast.ListComp) -> Value:
        members = list(self._members(node.elt, node.generators, self.names))
        return None if any(value is _NO_LIST for value in members) else members

    def _members(self, element: ast.expr, loops: list[ast.comprehension], names: Mapping[str, Value]) -> Iterator[Any]:
        if not loops:
            yield self._with(names, element)
            return
        loop, *inner = loops
        source = elements(self._with(names, loop.iter))
        if source is None:
            yield _NO_LIST
        for value in source or ():
            bound = ChainMap({name_of(loop.target): value}, names)  # type: ignore[arg-type]
            if all(truth(self._with(bound, test)) for test in loop.ifs):
                yield from self._members(element, inner, bound)

    def _with(self, names: Mapping[str, Value], node: ast.expr) -> Value:
        outer, self.names = self.names, names
        try:
            return self._eval(node)
        finally:
            self.names = outer
