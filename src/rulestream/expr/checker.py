"""What can be told of an expression without running it: the fields that it reads and the kinds that it meets."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.paths import EACH, Path, parent_of
from rulestream.expr.syntax import CLEAR, Expression, Scope, name_of, value_of
from rulestream.expr.values import KINDS, Kind


class Location(NamedTuple):
    origin: str
    """`_root`, `_before` or `_key`."""
    path: Path


@dataclass(frozen=True)
class Read:
    location: Location
    node: ast.expr
    is_whole: bool = True
    """False for a list that is only gone through."""
    expected: Kind | None = None
    """The kind that makes sense where it is used."""
    compared_with: Location | None = None


Variables: TypeAlias = Mapping[str, Location | None]
KindAt: TypeAlias = Callable[[Path], Kind | None]

_NAME_KINDS = {"_index": Kind.NUMBER, "_topic": Kind.TEXT, "_op": Kind.TEXT, "_timestamp": Kind.TIMESTAMP}
_MOMENTS = {Kind.DATE, Kind.TIMESTAMP}


def locate(node: ast.expr, scope: Scope, variables: Variables, *, exactly: bool = False) -> Location | None:
    """Where the node's value stands, if it is only a field. An index counts as `[*]`, unless `exactly`."""
    match node:
        case ast.Name(name):
            paths = {"_item": scope.element, "_parent": parent_of(scope.element), "_root": ()}
            if name in paths:
                return Location("_root", paths[name]) if scope.element or name != "_parent" else None
            return Location(name, ()) if name in ("_before", "_key") else variables.get(name)
        case ast.Subscript(container, ast.Constant(key)) if type(key) is str or (type(key) is int and not exactly):
            outer = locate(container, scope, variables, exactly=exactly)
            return outer and Location(outer.origin, (*outer.path, key if isinstance(key, str) else EACH))
    return None


def names_in(expression: Expression) -> set[str]:
    return {node.id for node in ast.walk(expression.tree) if isinstance(node, ast.Name)}


def reads(expression: Expression, expected: Kind | None = None) -> list[Read]:
    return list(Analysis(expression.scope).reads(expression.tree, expected))


def kind_given(expression: Expression, kind_at: KindAt) -> Kind | None:
    return Analysis(expression.scope, kind_at).kind(expression.tree)


class Analysis:
    def __init__(self, scope: Scope, kind_at: KindAt = lambda _: None, variables: Variables | None = None) -> None:
        self._scope = scope
        self._kind_at = kind_at
        self._variables = variables or {}

    def locate(self, node: ast.expr) -> Location | None:
        return locate(node, self._scope, self._variables)

    def inside(self, loop: ast.comprehension) -> "Analysis":
        source = self.locate(loop.iter)
        variable = {name_of(loop.target): source and Location(source.origin, (*source.path, EACH))}
        return Analysis(self._scope, self._kind_at, {**self._variables, **variable})

    def kind(self, node: ast.expr) -> Kind | None:
        """The kind that the node plainly gives when it is not null; None if that cannot be told."""
        if location := self.locate(node):
            return None if location.origin == "_key" else self._kind_at(location.path)
        match node:
            case ast.Constant():
                return None if node.value is None or value_of(node) is CLEAR else KINDS.get(type(node.value))
            case ast.Name(name):
                return _NAME_KINDS.get(name)
            case ast.Subscript(ast.Call(ast.Name("lookup"), [ast.Constant() as lookup, *_]), ast.Constant(column)):
                return value_of(lookup).kind(column)  # type: ignore[no-any-return]
            case ast.Subscript(ast.Call(ast.Name("split")) | ast.Name("_headers")):
                return Kind.TEXT
            case ast.List() | ast.ListComp():
                return Kind.LIST
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return Kind.BOOLEAN
            case ast.UnaryOp(_, operand):
                return self.kind(operand)
            case ast.BinOp(left, operator, right):
                return _arithmetic_kind(self.kind(left), operator, self.kind(right))
            case ast.IfExp(_, body, orelse):
                return _agreed(self.kind(body), self.kind(orelse))
            case ast.Call(function, arguments):
                return self._call_kind(name_of(function), arguments)
        return None

    def _call_kind(self, name: str, arguments: list[ast.expr]) -> Kind | None:
        match name, arguments:
            case "lookup", [ast.Constant() as lookup, _, *default]:
                return _agreed(value_of(lookup).kind(), *map(self.kind, default))
            case (("min" | "max"), [ast.ListComp(member, loops)]):
                inner = self
                for loop in loops:
                    inner = inner.inside(loop)
                return inner.kind(member)
            case (("min" | "max"), [_, _, *_]) | (("coalesce" | "abs"), _):
                return _agreed(*map(self.kind, arguments))
        return FUNCTIONS[name].returns

    def reads(self, node: ast.expr, expected: Kind | None = None) -> Iterator[Read]:
        if location := self.locate(node):
            yield Read(location, node, expected=expected)
            return
        match node:
            case ast.Compare(left, links, others):
                for one, link, other in zip((left, *others), links, others, strict=False):
                    yield from self._compared(one, link, other)
            case ast.ListComp(member, loops):
                yield from self._comprehension(member, loops, None)
            case ast.Call(function, arguments):
                yield from self._call(name_of(function), arguments, expected)
            case _:
                for operand, kind in self._operands(node, expected):
                    yield from self.reads(operand, kind)

    def _operands(self, node: ast.expr, expected: Kind | None) -> list[tuple[ast.expr, Kind | None]]:
        match node:
            case ast.BoolOp(_, operands):
                return [(operand, Kind.BOOLEAN) for operand in operands]
            case ast.UnaryOp(sign, operand):
                return [(operand, Kind.BOOLEAN if isinstance(sign, ast.Not) else Kind.NUMBER)]
            case ast.IfExp(test, body, orelse):
                return [(test, Kind.BOOLEAN), (body, expected), (orelse, expected)]
            case ast.BinOp(left, operator, right):
                kind = _operand_kind(operator, {self.kind(left), self.kind(right), expected})
                return [(left, kind), (right, kind)]
        return [(child, None) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]

    def _compared(self, one: ast.expr, link: ast.cmpop, other: ast.expr) -> Iterator[Read]:
        if isinstance(link, ast.In | ast.NotIn):
            members = other.elts if isinstance(other, ast.List) else [other] if self.kind(other) is Kind.TEXT else []
            yield from self.reads(one, _agreed(*map(self.kind, members)))
            yield from self.reads(other)
            return
        for side, opposite in ((one, other), (other, one)):
            if location := self.locate(side):
                yield Read(location, side, expected=self.kind(opposite), compared_with=self.locate(opposite))
            else:
                yield from self.reads(side, self.kind(opposite))

    def _comprehension(self, member: ast.expr, loops: list[ast.comprehension], expected: Kind | None) -> Iterator[Read]:
        inner = self
        for loop in loops:
            source = inner.locate(loop.iter)
            yield from [Read(source, loop.iter, False, Kind.LIST)] if source else inner.reads(loop.iter)
            inner = inner.inside(loop)
            for test in loop.ifs:
                yield from inner.reads(test, Kind.BOOLEAN)
        yield from inner.reads(member, expected)

    def _call(self, name: str, arguments: list[ast.expr], expected: Kind | None) -> Iterator[Read]:
        of_members = {"sum": Kind.NUMBER, "avg": Kind.NUMBER, "any": Kind.BOOLEAN, "all": Kind.BOOLEAN}
        passed_on = name in ("coalesce", "min", "max")
        alike = (self._call_kind(name, arguments) or expected) if passed_on else of_members.get(name)
        for position, argument in enumerate(arguments):
            match argument:
                case ast.Constant() if name == "changed":
                    yield Read(Location("_root", value_of(argument)), argument)
                case ast.ListComp(member, loops):
                    yield from self._comprehension(member, loops, alike)
                case ast.List(members):
                    for member in members:
                        yield from self.reads(member, alike)
                case _ if passed_on and len(arguments) > 1:
                    yield from self.reads(argument, alike)
                case _:
                    # The first kind is the usual one, but number() is happy with a number too.
                    kinds = [] if name == "number" else FUNCTIONS[name].parameter(position).kinds
                    yield from self.reads(argument, kinds[0] if kinds else None)


def _agreed(*kinds: Kind | None) -> Kind | None:
    known = set(kinds) - {None}
    return known.pop() if len(known) == 1 else None


def _arithmetic_kind(left: Kind | None, operator: ast.operator, right: Kind | None) -> Kind | None:
    kinds = {left, right}
    if isinstance(operator, ast.Add | ast.Sub):
        if Kind.DURATION in kinds:
            return _agreed(*(kinds - {Kind.DURATION})) if len(kinds) > 1 else Kind.DURATION
        return Kind.DURATION if kinds & {*_MOMENTS, Kind.TIME} and isinstance(operator, ast.Sub) else _agreed(*kinds)
    return Kind.DURATION if Kind.DURATION in kinds and left is not right and None not in kinds else Kind.NUMBER


def _operand_kind(operator: ast.operator, around: set[Kind | None]) -> Kind | None:
    if not isinstance(operator, ast.Add | ast.Sub):
        return Kind.NUMBER
    if around & {*_MOMENTS, Kind.TIME, Kind.DURATION}:
        return None
    return Kind.NUMBER if isinstance(operator, ast.Sub) else _agreed(*around)
