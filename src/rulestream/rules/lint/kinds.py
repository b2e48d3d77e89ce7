"""Operators and functions given values that they can never take.

A value of each kind stands in for what a field may hold, and the language's own operators say which go together.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from itertools import product

from rulestream.config.diagnostics import Diagnostic
from rulestream.expr.checker import Analysis
from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.operators import at_most, elements, is_in, negate, truth
from rulestream.expr.paths import Path, is_written
from rulestream.expr.syntax import ARITHMETIC, CLEAR, name_of, value_of
from rulestream.expr.values import KINDS, EvaluationError, Kind, Value, to_json
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Clause, Rule, clauses_of

_STAND_INS: dict[Kind, Value] = {
    Kind.BOOLEAN: True,
    Kind.NUMBER: 1,
    Kind.TEXT: "2024-01-01",  # text that can be compared with a date, as any text may be
    Kind.BYTES: b"1",
    Kind.DATE: date(2024, 1, 1),
    Kind.TIME: time(12),
    Kind.TIMESTAMP: datetime(2024, 1, 1, tzinfo=UTC),
    Kind.DURATION: timedelta(days=1),
    Kind.LIST: [],
    Kind.OBJECT: {},
}
_ANY = list(_STAND_INS.values())
_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}


def wrong_kinds(ruleset: RuleSet, knowledge: LintContext) -> Iterator[LintWarning]:
    for rule, inference in inferences(ruleset, knowledge):
        yield from (LintWarning.of("type", rule, fault) for fault in inference.diagnostics)


def inferences(ruleset: RuleSet, knowledge: LintContext) -> Iterator[tuple[Rule, "Inference"]]:
    """One for each expression, in running order, since a write may change what a field holds."""
    written: dict[Path, list[Value]] = {}

    def held_at(path: Path) -> list[Value]:
        column, declared = knowledge.column(path), ruleset.types.get(path)
        if column and knowledge.schema:
            return _of_kind(column.kind)
        if is_written(path[:-1], written):
            return _ANY
        if column:
            return _of_kind(column.kind) + (_of_kind(declared.kind) if declared else []) + written.get(path, [])
        if path in ruleset.inputs and path in ruleset.writes:
            return _ANY  # what rules mend may arrive as anything
        return _of_kind(declared.kind) if declared else written.get(path) or _ANY

    for rule in ruleset.rules:
        found = [Inference(part, held_at) for part in clauses_of(rule)]
        for inference in found:
            yield rule, inference
            if write := inference.part.write:
                written[write.path] = _alike([*written.get(write.path, []), *inference.values])


class Inference:
    def __init__(self, part: Clause, held_at: Callable[[Path], list[Value]]) -> None:
        self.part = part
        self.diagnostics: list[Diagnostic] = []
        self._held_at = held_at
        self._analysis = Analysis(part.expression.scope)
        tree = part.expression.tree
        self.values = self._needing(truth, "true or false", tree) if part.is_condition else self._values(tree)
        """Stand-ins for all that the expression may give, other than null."""

    def _values(self, node: ast.expr) -> list[Value]:
        if location := self._analysis.locate(node):
            return self._held_at(location.path) if location.origin != "_key" and location.path else _ANY
        match node:
            case ast.Constant():
                return [] if value_of(node) in (None, CLEAR) else [node.value] if type(node.value) in KINDS else _ANY
            case ast.BoolOp(_, operands):
                for operand in operands:
                    self._needing(truth, "true or false", operand)
            case ast.UnaryOp(ast.Not(), operand):
                self._needing(truth, "true or false", operand)
            case ast.UnaryOp(_, operand):
                return _alike(self._needing(negate, "a number", operand))
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare():
                self._comparison(node)
            case ast.IfExp(test, body, orelse):
                self._needing(truth, "true or false", test)
                return self._values(body) + self._values(orelse)
            case ast.ListComp():
                self._members(node)
            case ast.Call():
                return self._call(node)
            case _:
                for child in filter(lambda child: isinstance(child, ast.expr), ast.iter_child_nodes(node)):
                    self._values(child)  # type: ignore[arg-type]
        return _of_kind(self._analysis.kind(node))

    def _needing(self, attempt: Callable[[Value], object], needed: str, node: ast.expr) -> list[Value]:
        values = self._values(node)
        if values and not _results(attempt, values):
            return self._refuse(node, f"{needed} is needed here, and {self._described(node, values)}")
        return values

    def _arithmetic(self, node: ast.BinOp) -> list[Value]:
        left, right = self._values(node.left), self._values(node.right)
        if left and right and not (results := _results(ARITHMETIC[type(node.op)], left, right)):
            problem = "this divides by zero" if right == [0] else f"{_SYMBOLS[type(node.op)]} cannot be worked out"
            return self._refuse(node, f"{problem}: {self._sides((node.left, left), (node.right, right))}")
        return _alike(results) if left and right else []

    def _comparison(self, node: ast.Compare) -> None:
        sides = [(side, self._values(side)) for side in (node.left, *node.comparators)]
        for (one, left), link, (other, right) in zip(sides, node.ops, sides[1:], strict=False):
            attempt, problem = at_most, "these cannot be put in order"
            if isinstance(link, ast.In | ast.NotIn) and not isinstance(other, ast.List):
                attempt, problem = is_in, "`in` looks in a list, or for text in text"
            elif isinstance(link, ast.In | ast.NotIn | ast.Eq | ast.NotEq):
                attempt, problem = _require_comparable, "values of different kinds are never equal"
                if isinstance(link, ast.In | ast.NotIn) and isinstance(other, ast.List):
                    right = [value for member in other.elts for value in self._values(member)]
            if left and right and not _results(attempt, left, right):
                self._refuse(node, f"{problem}: {self._sides((one, left), (other, right))}")
                return

    def _members(self, node: ast.ListComp, attempt: Callable[[Value], object] = str, needed: str = "") -> None:
        outer = self._analysis
        for loop in node.generators:
            self._needing(elements, "a list", loop.iter)
            self._analysis = self._analysis.inside(loop)
            for test in loop.ifs:
                self._needing(truth, "true or false", test)
        self._needing(attempt, needed, node.elt)
        self._analysis = outer

    def _call(self, node: ast.Call) -> list[Value]:
        function = FUNCTIONS[name_of(node.func)]
        match function.name, node.args:
            case (("sum" | "avg"), [ast.ListComp() as members]):
                self._members(members, lambda value: function([value]), "a number")
            case (("any" | "all"), [ast.ListComp() as members]):
                self._members(members, truth, "true or false")
            case "lookup", [ast.Constant() as lookup, key, *default]:
                self._values(key)
                return _of_kind(value_of(lookup).kind()) + [value for one in default for value in self._values(one)]
            case "coalesce", arguments:
                return [value for argument in arguments for value in self._values(argument)]
            case _:
                for position, argument in enumerate(node.args):
                    values, kinds = self._values(argument), function.parameter(position).kinds
                    if values and kinds and not any(KINDS[type(value)] in kinds for value in values):
                        needed = f"{function.name}() needs {' or '.join(map(a_kind, kinds))}"
                        self._refuse(argument, f"{needed}, and {self._described(argument, values)}")
        return _of_kind(function.returns)

    def _sides(self, *sides: tuple[ast.expr, list[Value]]) -> str:
        return ", and ".join(self._described(node, values) for node, values in sides if len(_alike(values)) < len(_ANY))

    def _described(self, node: ast.expr, values: list[Value]) -> str:
        kinds = " or ".join(a_kind(KINDS[type(value)]) for value in _alike(values))
        if isinstance(node, ast.List):
            return f"the list holds {kinds}"
        text = to_json(node.value) if isinstance(node, ast.Constant) else self.part.expression.text_of(node)
        return f"{text} is {kinds}"

    def _refuse(self, node: ast.expr, problem: str) -> list[Value]:
        self.diagnostics.append(self.part.diagnostic(problem, node))
        return _ANY


def a_kind(kind: Kind) -> str:
    return kind if kind in (Kind.TEXT, Kind.BYTES) else f"{'an' if kind is Kind.OBJECT else 'a'} {kind}"


def _require_comparable(left: Value, right: Value) -> Value:
    return KINDS[type(left)] is KINDS[type(right)] or at_most(left, right)


def _results(attempt: Callable[..., Value], *operands: list[Value]) -> list[Value]:
    results = []
    for arguments in product(*operands):
        with suppress(EvaluationError, ArithmeticError):
            results.append(attempt(*arguments))
    return results


def _of_kind(kind: Kind | None) -> list[Value]:
    return [_STAND_INS[kind]] if kind in _STAND_INS else _ANY


def _alike(values: Iterable[Value]) -> list[Value]:
    """One stand-in for each kind among them."""
    return [_STAND_INS[kind] for kind in dict.fromkeys(KINDS[type(value)] for value in values)]
