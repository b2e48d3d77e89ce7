"""Generates Python source for an expression.

Each operation becomes one line: Python's own operator if the operands' types allow it, and otherwise a call to the
function that the evaluator uses too. So the unusual cases, and the text of every error, exist only once.
"""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, TypeAlias

from rulestream.expr import limits, operators
from rulestream.expr.expression import Expression
from rulestream.expr.functions import function_of
from rulestream.expr.numbers import EXACT
from rulestream.expr.signatures import OMITTED, Function
from rulestream.expr.syntax import ARITHMETIC, COMPARISONS, QUANTIFIERS, name_of, value_of
from rulestream.expr.values import KINDS, EvaluationError, Kind, UnreadableValue

_SYMBOLS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_ON_NUMBERS = {ast.Add: EXACT.add, ast.Sub: EXACT.subtract, ast.Mult: EXACT.multiply}
_COMPARED_DIRECTLY = (Kind.NUMBER, Kind.TEXT, Kind.DATE, Kind.TIMESTAMP, Kind.TIME, Kind.DURATION)
_FOLDING_STEPS = 2000
_SHORT_OPERAND = 4 * limits.SHORT_TEXT


class SourceWriter:
    """All generated code goes through this. Text from a user's file reaches it only as a constant or a comment."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 0
        self._statements = 0
        self._counts: Counter[str] = Counter()
        self._globals: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def line(self, code: str) -> None:
        self._lines.append("    " * self._depth + code)
        self._statements += 1

    def comment(self, text: str) -> None:
        self._lines += ["", "    " * self._depth + "# " + "".join(c if c.isprintable() else " " for c in text)]

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        statements = self._statements
        yield
        if self._statements == statements:
            self.line("pass")
        self._depth -= 1

    def variable(self, hint: str = "v") -> str:
        """A new name. It ends in a number, so it is no keyword and hides no built-in."""
        stem = re.sub(r"[^A-Za-z]+", "_", hint).strip("_")[:30] or "v"
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"

    def refer(self, value: Any, hint: str | None = None) -> str:
        """The name by which generated code reaches an object."""
        if id(value) not in self._names:
            own_name = getattr(value, "__name__", "")
            is_free = hint is None and own_name.isidentifier() and own_name not in self._globals
            name = own_name if is_free else self.variable(hint or own_name or type(value).__name__.lower())
            self._names[id(value)], self._globals[name] = name, value
        return self._names[id(value)]

    def constant(self, value: Any) -> str:
        if value is None or type(value) in (bool, str) or (type(value) is int and abs(value) < 2**63):
            return repr(value)
        return self.refer(value)

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def function(self, name: str, filename: str) -> Any:
        namespace = dict(self._globals)
        exec(compile(self.text, filename, "exec"), namespace)
        return namespace[name]


@dataclass(frozen=True)
class Operand:
    """A value in generated code."""

    code: str
    """A variable or a constant, so it can be repeated at no cost."""
    kind: Kind | None = None
    """Its kind whenever it is not null, if that is certain."""
    nullable: bool = True
    is_constant: bool = False
    value: Any = None


def guard(source: SourceWriter, kind: Kind, *operands: Operand) -> list[str] | None:
    """The conditions under which all operands have this kind; None if one never does."""
    conditions = []
    for operand in operands:
        if operand.kind is None:
            types: Sequence[type] = [type_ for type_, its_kind in KINDS.items() if its_kind is kind]
            if kind is Kind.NUMBER and any(type(other.value) is Decimal for other in operands):
                types = (Decimal, int)
            tests = [f"type({operand.code}) is {source.refer(type_)}" for type_ in types]
            conditions.append(tests[0] if len(tests) == 1 else f"({' or '.join(tests)})")
        elif operand.kind is not kind:
            return None
        elif operand.nullable:
            conditions.append(f"{operand.code} is not None")
    return conditions


def guarded(fast: str, conditions: list[str] | None, fallback: str) -> str:
    """Code that takes the fast path if the conditions from `guard` hold."""
    if conditions is None:
        return fallback
    return f"{fast} if {' and '.join(conditions)} else {fallback}" if conditions else fast


Names: TypeAlias = Mapping[str, Operand]


class ExpressionEmitter:
    def __init__(self, source: SourceWriter, expression: Expression, names: Names, *, checks_unreadable: bool) -> None:
        self._source = source
        self._names = names
        self._expression = expression
        self._costs = expression.costs
        self._checks_unreadable = checks_unreadable

    def value(self, node: ast.expr) -> Operand:
        """Writes the statements that evaluate the node."""
        operand = self._value(node)
        if not (operand.is_constant or isinstance(node, ast.Name)):
            type_ = self._expression.typing.types[node]
            operand = Operand(operand.code, type_.certain, type_.nullable)
        if self._checks_unreadable and operand.kind is None and isinstance(node, ast.Name | ast.Subscript):
            with self._source.block(f"if type({operand.code}) is {self._source.refer(UnreadableValue)}"):
                self._source.line(f"raise {operand.code}.error()")
        if node in self._costs.repeated_reads:
            self._source.line(self._call_code(limits.spend_on, operand))
        return operand

    def _value(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant():
                return self._constant(value_of(node))
            case ast.Name(name):
                return self._names[name]
            case ast.Subscript(container, key):
                return self._member(self.value(container), self.value(key))
            case ast.List(members):
                return self._list([self.value(member) for member in members])
            case ast.UnaryOp(ast.Not(), operand):
                truth = self.condition(operand)
                return self._assign(f"None if {truth.code} is None else not {truth.code}")
            case ast.UnaryOp(_, operand):
                return self._assign(self._call_code(operators.negate, self.value(operand)))
            case ast.BinOp(left, operator, right):
                return self._arithmetic(self.value(left), operator, self.value(right))
            case ast.BoolOp(connective, operands):
                return self._decide(
                    isinstance(connective, ast.Or), len(operands), lambda n: self.condition(operands[n])
                )
            case ast.Compare():
                return self._chain(node)
            case ast.IfExp():
                return self._conditional(node)
            case ast.ListComp():
                return self._comprehension(node)
        assert isinstance(node, ast.Call)
        return self._call(function_of(node), node.args)

    def condition(self, node: ast.expr) -> Operand:
        """Like `value`, but the result is checked to be True, False or None."""
        operand = self.value(node)
        if operand.kind in (Kind.BOOLEAN, Kind.NULL) and not operand.is_constant:
            return operand
        fallback = self._call_code(operators.truth, operand)
        checked = self._assign(guarded(operand.code, guard(self._source, Kind.BOOLEAN, operand), fallback))
        return replace(checked, kind=Kind.BOOLEAN)

    def _member(self, container: Operand, key: Operand) -> Operand:
        fallback = self._call_code(operators.get_member, container, key)
        if type(key.value) is not str:
            return self._assign(fallback)
        code = guarded(f"{container.code}.get({key.code})", guard(self._source, Kind.OBJECT, container), fallback)
        return self._assign(code, hint=key.value)

    def _list(self, members: list[Operand]) -> Operand:
        if all(member.is_constant for member in members):
            return self._constant([member.value for member in members])
        code = f"{self._source.refer(limits.limited_list)}([{', '.join(member.code for member in members)}])"
        return self._assign(code)

    def _arithmetic(self, left: Operand, operator: ast.operator, right: Operand) -> Operand:
        fallback = self._call_code(ARITHMETIC[type(operator)].apply, left, right, hint=type(operator).__name__.lower())
        if isinstance(operator, ast.Add) and Kind.TEXT in (left.kind, right.kind):
            if (conditions := guard(self._source, Kind.TEXT, left, right)) is not None:
                conditions += [f"len({text.code}) < {_SHORT_OPERAND}" for text in (left, right) if not text.is_constant]
            return self._assign(guarded(f"{left.code} + {right.code}", conditions, fallback))
        if exact := _ON_NUMBERS.get(type(operator)):
            fast = self._call_code(exact, left, right)
            fallback = guarded(fast, guard(self._source, Kind.NUMBER, left, right), fallback)
        return self._assign(fallback)

    def _decide(self, decisive: bool, count: int, operand: Callable[[int], Operand]) -> Operand:
        """`and` or `or`, evaluating each operand only while the result is undecided."""
        result = self._assign(operand(0).code)
        for position in range(1, count):
            with self._source.block(f"if {result.code} is not {decisive}"):
                self._combine(result, operand(position), decisive)
        return result

    def _combine(self, result: Operand, operand: Operand, decisive: bool) -> None:
        with self._source.block(f"if {operand.code} is not {not decisive}"):
            self._source.line(f"{result.code} = {operand.code}")

    def _chain(self, node: ast.Compare) -> Operand:
        operands = [self.value(node.left)]

        def link(position: int) -> Operand:
            operands.append(self.value(node.comparators[position]))
            return self._compare(operands[-2], node.ops[position], operands[-1])

        return link(0) if len(node.ops) == 1 else self._decide(False, len(node.ops), link)

    def _compare(self, left: Operand, link: ast.cmpop, right: Operand) -> Operand:
        if isinstance(link, ast.Is | ast.IsNot):
            other = right if left.code == "None" else left
            tested = self._assign(other.code).code if other.is_constant else other.code
            return self._assign(f"{tested} is {'not ' if isinstance(link, ast.IsNot) else ''}None")
        fallback = self._call_code(COMPARISONS[type(link)], left, right, hint=type(link).__name__.lower())
        if isinstance(link, ast.In | ast.NotIn):
            return self._membership(left, "in" if isinstance(link, ast.In) else "not in", right, fallback)
        fast = f"{left.code} {_SYMBOLS[type(link)]} {right.code}"
        if left.kind is None and type(right.value) is int:
            # Beside a decimal, Python would convert the integer at every comparison.
            as_decimals = f"{left.code} {_SYMBOLS[type(link)]} {self._source.refer(Decimal(right.value))}"
            for code, type_ in ((as_decimals, Decimal), (fast, int)):
                fallback = guarded(code, [f"type({left.code}) is {self._source.refer(type_)}"], fallback)
            return self._assign(fallback)
        known = left.kind or right.kind
        for kind in [known] if known else [Kind.TEXT, Kind.NUMBER]:
            if kind in _COMPARED_DIRECTLY or (kind is Kind.BOOLEAN and isinstance(link, ast.Eq | ast.NotEq)):
                fallback = guarded(fast, guard(self._source, kind, left, right), fallback)
        return self._assign(fallback)

    def _membership(self, value: Operand, symbol: str, container: Operand, fallback: str) -> Operand:
        if type(container.value) is list:
            members = [member for member in container.value if member is not None]
            kinds = {KINDS[type(member)] for member in members}
            if kinds in ({Kind.TEXT}, {Kind.NUMBER}):
                fast = f"{value.code} {symbol} {self._source.refer(frozenset(members), 'members')}"
                fallback = guarded(fast, guard(self._source, kinds.pop(), value), fallback)
        else:
            fast = f"{value.code} {symbol} {container.code}"
            fallback = guarded(fast, guard(self._source, Kind.TEXT, value, container), fallback)
        return self._assign(fallback)

    def _conditional(self, node: ast.IfExp) -> Operand:
        chosen = self._source.variable("chosen")
        for header, branch in ((f"if {self.condition(node.test).code}", node.body), ("else", node.orelse)):
            with self._source.block(header):
                self._source.line(f"{chosen} = {self.value(branch).code}")
        return Operand(chosen)

    def _coalesce(self, arguments: list[ast.expr]) -> Operand:
        first = self._assign(self.value(arguments[0]).code)
        for argument in arguments[1:]:
            with self._source.block(f"if {first.code} is None"):
                self._source.line(f"{first.code} = {self.value(argument).code}")
        return first

    def _comprehension(self, node: ast.ListComp) -> Operand:
        members = self._assign("[]", hint="members").code
        result, source = self._assign(members), self._source
        size = self._assign("0", hint="size") if node in self._costs.measured else None

        def collect(inner: ExpressionEmitter) -> None:
            member = inner.value(node.elt)
            if size:
                source.line(f"{size.code} = {self._call_code(limits.size_with, size, member)}")
            else:
                with source.block(f"if len({members}) == {limits.MAX_MEMBERS}"):
                    source.line(f"raise {self._call_code(limits.too_large)}")
            source.line(f"{members}.append({member.code})")

        self._loops(node.generators, collect, result)
        return result

    def _quantifier(self, decisive: bool, node: ast.ListComp) -> Operand:
        result = self._assign(str(not decisive))

        def combine(inner: ExpressionEmitter) -> None:
            self._combine(result, inner.condition(node.elt), decisive)

        self._loops(node.generators, combine, result, until=f"{result.code} is {decisive}")
        return result

    def _loops(
        self,
        loops: list[ast.comprehension],
        body: Callable[["ExpressionEmitter"], None],
        result: Operand,
        until: str = "",
    ) -> None:
        """A loop over null makes the result null."""
        if not loops:
            return body(self)
        loop, source = loops[0], self._source
        members, variable = self._assign(self.value(loop.iter).code).code, source.variable(name_of(loop.target))
        names = {**self._names, name_of(loop.target): Operand(variable)}
        inner = ExpressionEmitter(source, self._expression, names, checks_unreadable=self._checks_unreadable)
        iterable = f"{source.refer(limits.metered)}({members}, {self._costs.iteration_steps[loop]})"
        if loop in self._costs.outermost:
            iterable = f"{members} if len({members}) <= {limits.SHORT_LIST} else {iterable}"
        with source.block(f"if type({members}) is not list"):
            source.line(f"{result.code} = {source.refer(operators.elements)}({members})")
        with source.block("else"), source.block(f"for {variable} in {iterable}"):
            for test in loop.ifs:
                with source.block(f"if not {inner.condition(test).code}"):
                    source.line("continue")
            inner._loops(loops[1:], body, result, until)
            if until:
                with source.block(f"if {until}"):
                    source.line("break")
        return None

    def _call(self, function: Function, nodes: list[ast.expr]) -> Operand:
        name = function.name
        if name == "coalesce":
            return self._coalesce(nodes)
        if name in QUANTIFIERS and isinstance(nodes[0], ast.ListComp):
            return self._quantifier(QUANTIFIERS[name], nodes[0])
        arguments = [self.value(node) for node in nodes]
        if function.is_plugin:
            return self._assign(self._call_code(function, *arguments, hint=name))
        if all(argument.is_constant for argument in arguments):
            # Constant folding. An error is left for run time, where it becomes the rule's result. So is a large value.
            with suppress(Exception), limits.limited_to(_FOLDING_STEPS):
                return self._constant(function(*(argument.value for argument in arguments)))
        if name == "matches" and not self._costs.repeated_reads.isdisjoint(ast.walk(nodes[0])):
            function = replace(function, inline=None)  # its body counts the steps
        code = self._call_code(function, *arguments, hint=name)
        for kind in [*reversed(function.parameters[0].kinds)] or (None,):
            code = self._direct_call(function, arguments, kind, code)
        return self._assign(code)

    def _direct_call(self, function: Function, arguments: list[Operand], first_kind: Kind | None, fallback: str) -> str:
        """Calls the body itself, or inlines it, when the first argument has this kind and the rest fit too."""
        conditions, codes = [], []
        for position, argument in enumerate(arguments):
            parameter = function.parameter(position)
            if argument.value is OMITTED:
                codes.append(self._source.constant(parameter.default))
                continue
            if parameter.from_text:
                if type(argument.value) is not str:
                    return fallback
                try:
                    codes.append(self._source.refer(parameter.from_text.prepare(argument.value), parameter.name))
                except EvaluationError:
                    return fallback
                continue
            codes.append(f"({argument.code})" if argument.code[0] in "-0123456789" else argument.code)
            if kind := first_kind if position == 0 else next(iter(parameter.kinds), None):
                if (needed := guard(self._source, kind, argument)) is None:
                    return fallback
                conditions += needed
            elif argument.nullable and not function.takes_null:
                conditions.append(f"{argument.code} is not None")
        body = f"{self._source.refer(function.body, f'{function.name}_body')}({', '.join(codes)})"
        return guarded(function.inline.format(*codes) if function.inline else body, conditions, fallback)

    def _call_code(self, function: Any, *operands: Operand, hint: str | None = None) -> str:
        return f"{self._source.refer(function, hint)}({', '.join(operand.code for operand in operands)})"

    def _constant(self, value: Any) -> Operand:
        code = self._source.constant(value)
        return Operand(code, KINDS.get(type(value)), nullable=value is None, is_constant=True, value=value)

    def _assign(self, code: str, *, hint: str = "v") -> Operand:
        variable = self._source.variable(hint)
        self._source.line(f"{variable} = {code}")
        return Operand(variable)
