"""The type checker: infers the type of every node of an expression, and finds the fields that it reads.

Records have no static types unless the caller knows some, so a type is a set of possible kinds. The checker reports
only what fails for every one of them.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple, TypeAlias

from rulestream.expr.context import ORIGIN_KINDS
from rulestream.expr.functions import function_of
from rulestream.expr.operators import can_order
from rulestream.expr.paths import EACH, Path, parent_of
from rulestream.expr.signatures import Function
from rulestream.expr.syntax import ARITHMETIC, CLEAR, HIDDEN_NAMES, Scope, history_of, name_of, operands_of, value_of
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import KINDS, MOMENTS, Kind, to_json

ALL_KINDS = tuple(kind for kind in Kind if kind is not Kind.NULL)

_MESSAGE_KINDS = {"_topic": Kind.TEXT, "_op": Kind.TEXT, "_timestamp": Kind.TIMESTAMP}
_DIVISIONS = (ast.Div, ast.FloorDiv, ast.Mod)


@dataclass(frozen=True, slots=True)
class Type:
    kinds: tuple[Kind, ...] = ALL_KINDS
    """Every kind that the value can have when it is not null."""
    likely: Kind | None = None
    """The kind that the author evidently means: `price * 2` is a number, although `price` could be a duration."""
    nullable: bool = True
    clears: bool = False
    """Whether the value can be `CLEAR`."""

    @classmethod
    def of(cls, kind: Kind | None, *, nullable: bool = True) -> "Type":
        return cls((kind,) if kind and kind is not Kind.NULL else ALL_KINDS, kind, nullable)

    @property
    def certain(self) -> Kind | None:
        """The only kind that the value can have, if there is one."""
        return None if self.clears or len(self.kinds) > 1 else next(iter(self.kinds), Kind.NULL)


ANY = Type()

FieldTypes: TypeAlias = Callable[[Path], Type]


class Location(NamedTuple):
    origin: str
    """`_root`, `_before` or `_key`."""
    path: Path


@dataclass
class Typing:
    """The checker's annotations on an expression's tree."""

    types: dict[ast.expr, Type] = field(default_factory=dict)
    locations: dict[ast.expr, Location] = field(default_factory=dict)
    """For the nodes that only name a field."""
    fields: dict[Path, Type] = field(default_factory=dict)
    """The field types that were assumed."""
    kept: dict[ast.expr, tuple[Location, ...]] = field(default_factory=dict)
    """For the nodes that read a history: the fields of earlier records that their value comes from."""
    copies: dict[ast.expr, Location] = field(default_factory=dict)
    """For those of them that are such a field as it was."""
    errors: list[tuple[ast.expr, str]] = field(default_factory=list)

    def field_at(self, node: ast.expr) -> Location | None:
        """The field that the node names, in this record or in an earlier one."""
        return self.locations.get(node) or self.copies.get(node)


@dataclass(frozen=True)
class Read:
    location: Location
    node: ast.expr
    is_whole: bool = True
    """False for a list that is only iterated over."""
    expected: Kind | None = None
    """The kind that makes sense where the field is used."""
    compared_with: Location | None = None


def check(text: str, tree: ast.expr, scope: Scope, fields: FieldTypes | None, *, is_condition: bool = False) -> Typing:
    """Without `fields`, nothing is assumed about the input, so the `kinds` hold for any record."""
    checker = _Checker(text, scope, fields)
    checker.visit(tree)
    if is_condition:
        checker.require(tree, Kind.BOOLEAN)
    return checker.typing


def locate(node: ast.expr, scope: Scope) -> Location | None:
    """The field that a node outside any comprehension names, if the way to it has no index."""
    match node:
        case ast.Name("_item"):
            return Location("_root", scope.element)
        case ast.Name("_parent") if scope.element:
            return Location("_root", parent_of(scope.element))
        case ast.Name("_root" | "_before" | "_key" as origin):
            return Location(origin, ())
        case ast.Subscript(container, ast.Constant(str(name))) if outer := locate(container, scope):
            return Location(outer.origin, (*outer.path, name))
    return None


def describe_kinds(kinds: Iterable[Kind]) -> str:
    """As in "a number or text"."""
    articles = {Kind.TEXT: "", Kind.BYTES: "", Kind.OBJECT: "an "}
    return " or ".join(articles.get(kind, "a ") + kind for kind in kinds)


class _Checker:
    def __init__(self, text: str, scope: Scope, fields: FieldTypes | None) -> None:
        self.typing = Typing()
        self._types = self.typing.types
        self._text = text
        self._scope = scope
        self._fields = fields
        self._variables: Mapping[str, Location | None] = {}
        self._entries: Mapping[str, str | None] = {}
        """For each loop variable, the history whose entries it takes, if any."""

    def visit(self, node: ast.expr) -> Type:
        if isinstance(node, ast.ListComp):
            self._comprehension(node)
        else:
            for operand in operands_of(node):
                self.visit(operand)
        if location := self._locate(node):
            self.typing.locations[node] = location
        if self._scope.histories:
            self._note_kept(node)
        self._types[node] = self._field(location) if location else self._infer(node)
        return self._types[node]

    def require(self, node: ast.expr, *kinds: Kind, needed: str | None = None) -> bool:
        """Reports an error unless the node can have one of the kinds."""
        found = self._types[node].kinds
        if not found or any(kind in kinds for kind in found):
            return True
        what = "true or false" if kinds[0] is Kind.BOOLEAN else describe_kinds(kinds[:1])
        self._report(node, f"{needed or f'{what} is needed here'}, and {self._describe(node, found)}")
        return False

    def _locate(self, node: ast.expr) -> Location | None:
        """An index counts as `[*]`."""
        match node:
            case ast.Name(name):
                return self._variables.get(name) or locate(node, self._scope)
            case ast.Subscript(container, ast.Constant(key)) if type(key) in (str, int):
                outer = self.typing.locations.get(container)
                return outer and Location(outer.origin, (*outer.path, key if isinstance(key, str) else EACH))
        return None

    def _note_kept(self, node: ast.expr) -> None:
        match node:
            case ast.Subscript(entry, ast.Constant(str(name))) if history := self._history_of_entry(entry):
                sources = [self._scope.histories[history].kept[name]]
                if name in self._scope.histories[history].copied:
                    self.typing.copies[node] = Location(*sources[0][0])
            case _ if history := self._history_of_entry(node) or history_of(node, "recent"):
                sources = list(self._scope.histories[history].kept.values())
            case _:
                return
        self.typing.kept[node] = tuple(Location(*source) for each in sources for source in each)

    def _history_of_entry(self, node: ast.expr) -> str | None:
        return self._entries.get(node.id) if isinstance(node, ast.Name) else history_of(node, "previous")

    def _field(self, location: Location) -> Type:
        if self._fields is None or location.origin == "_key":
            return ANY
        return self.typing.fields.setdefault(location.path, self._fields(location.path))

    def _assumed(self, kind: Kind | None) -> Type:
        """For a value that comes from outside the expression, like a field, and is normally of this kind."""
        return Type.of(kind) if self._fields else Type(likely=kind)

    def _infer(self, node: ast.expr) -> Type:
        """The type of a node that is not a field. Its operands have been visited."""
        match node:
            case ast.Constant():
                return _type_of_constant(value_of(node))
            case ast.Name("_index"):
                element = self._scope.element
                return Type.of(Kind.NUMBER if element[-1:] in ((), (EACH,)) else None, nullable=not element)
            case ast.Name(name):
                return Type(nullable=False) if name in HIDDEN_NAMES else self._assumed(_MESSAGE_KINDS.get(name))
            case ast.Subscript():
                return self._member(node)
            case ast.List() | ast.ListComp():
                return Type.of(Kind.LIST, nullable=isinstance(node, ast.ListComp))
            case ast.BoolOp() | ast.UnaryOp(ast.Not()):
                for operand in operands_of(node):
                    self.require(operand, Kind.BOOLEAN)
                return Type.of(Kind.BOOLEAN)
            case ast.UnaryOp(_, operand):
                signed, found = (Kind.NUMBER, Kind.DURATION), self._types[operand]
                kinds = tuple(kind for kind in found.kinds if kind in signed)
                return Type(kinds if self.require(operand, *signed) else ALL_KINDS, found.likely, found.nullable)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare():
                return self._comparison(node)
            case ast.IfExp(test, body, orelse):
                self.require(test, Kind.BOOLEAN)
                branches = [self._types[body], self._types[orelse]]
                return _union(branches, nullable=any(branch.nullable for branch in branches))
            case ast.Call(_, arguments):
                return self._call(function_of(node), arguments)
        return ANY

    def _member(self, node: ast.Subscript) -> Type:
        match node:
            case ast.Subscript(ast.Call(ast.Name("lookup"), [_, _, ast.Constant(str(name)), *_]), ast.Constant(column)):
                return self._assumed(self._scope.lookups[name].columns.get(str(column)))
            case ast.Subscript(ast.Call(ast.Name("origin")), ast.Constant(str(part))):
                if part not in ORIGIN_KINDS:
                    self._report(node, f"origin() has no {part}; it has {', '.join(ORIGIN_KINDS)}")
                return self._assumed(ORIGIN_KINDS.get(part))
            case ast.Subscript(ast.Call(ast.Name("split")) | ast.Name("_headers")):
                return self._assumed(Kind.TEXT)
        return ANY

    def _comprehension(self, node: ast.ListComp) -> None:
        outer = self._variables, self._entries
        for loop in node.generators:
            self.visit(loop.iter)
            self.require(loop.iter, Kind.LIST)
            source = self.typing.locations.get(loop.iter)
            element = source and Location(source.origin, (*source.path, EACH))
            self._variables = {**self._variables, name_of(loop.target): element}
            self._entries = {**self._entries, name_of(loop.target): history_of(loop.iter, "recent")}
            for test in loop.ifs:
                self.visit(test)
                self.require(test, Kind.BOOLEAN)
        self.visit(node.elt)
        self._variables, self._entries = outer

    def _arithmetic(self, node: ast.BinOp) -> Type:
        left, right, operator = self._types[node.left], self._types[node.right], ARITHMETIC[type(node.op)]
        kinds = _distinct(kind for pair in product(left.kinds, right.kinds) for kind in operator.result_kinds(*pair))
        by_zero = isinstance(node.op, _DIVISIONS) and isinstance(node.right, ast.Constant) and node.right.value == 0
        if left.kinds and right.kinds and (by_zero or not kinds):
            problem = "this divides by zero" if by_zero else f"{operator.symbol} cannot be applied"
            self._report(node, f"{problem}: {self._sides((node.left, left.kinds), (node.right, right.kinds))}")
            kinds = ALL_KINDS
        return Type(kinds, _likely_result(left.likely, node.op, right.likely), left.nullable or right.nullable)

    def _comparison(self, node: ast.Compare) -> Type:
        for left, link, right in zip(operands_of(node), node.ops, node.comparators, strict=False):
            if problem := self._comparison_error(left, link, right):
                self._report(node, problem)
                break
        return Type.of(Kind.BOOLEAN, nullable=not all(isinstance(link, ast.Is | ast.IsNot) for link in node.ops))

    def _comparison_error(self, left: ast.expr, link: ast.cmpop, right: ast.expr) -> str | None:
        is_membership = isinstance(link, ast.In | ast.NotIn)
        others = right.elts if is_membership and isinstance(right, ast.List) else [right]
        ours, theirs = self._types[left].kinds, _union([self._types[other] for other in others]).kinds
        if is_membership and not isinstance(right, ast.List):
            problem = "`in` looks in a list, or for text in text or among an object's keys"
            can_hold = Kind.LIST in theirs or (Kind.TEXT in ours and (Kind.TEXT in theirs or Kind.OBJECT in theirs))
        elif is_membership or isinstance(link, ast.Eq | ast.NotEq):
            problem = "values of different kinds are never equal"
            can_hold = not set(ours).isdisjoint(theirs) or any(self._can_order(left, other) for other in others)
        else:
            problem, can_hold = "these cannot be put in order", self._can_order(left, right)
        return None if can_hold or not (ours and theirs) else f"{problem}: {self._sides((left, ours), (right, theirs))}"

    def _can_order(self, left: ast.expr, right: ast.expr) -> bool:
        """Any text might be a date, unless it is a constant that is not one."""
        pairs: Iterable[tuple[Kind, Kind]] = product(self._types[left].kinds, self._types[right].kinds)
        if any(_is_text_but_no_date(side) for side in (left, right)):
            pairs = (pair for pair in pairs if pair[0] is pair[1])
        return any(can_order(*pair) for pair in pairs)

    def _call(self, function: Function, arguments: list[ast.expr]) -> Type:
        for position, argument in enumerate(arguments):
            parameter = function.parameter(position)
            if parameter.member_kind and isinstance(argument, ast.ListComp):
                self.require(argument.elt, parameter.member_kind)
            elif parameter.kinds:
                needed = f"{function.name}() needs {describe_kinds(parameter.kinds)}"
                self.require(argument, *parameter.kinds, needed=needed)
        types = [self._types[argument] for argument in arguments]
        # These functions return one of their inputs, so their signatures cannot say the kind.
        match function.name, arguments:
            case "coalesce", _:
                return _union(types, nullable=all(each.nullable for each in types))
            case "lookup", [_, _, ast.Constant(str(name)), key, *_]:
                self._check_key(name, key)
                return _union([self._assumed(self._scope.lookups[name].kind), *types[4:]])
            case "add_months", _:
                return Type(tuple(kind for kind in types[0].kinds if kind in MOMENTS) or MOMENTS, types[0].likely)
            case (("min" | "max"), [ast.ListComp(member)]):
                return Type(likely=self._types[member].likely)
            case (("min" | "max"), [_, _, *_]) | ("abs", _):
                return Type(likely=_union(types).likely)
        passes_null = not function.takes_null and any(each.nullable for each in types)
        return Type.of(function.returns, nullable=function.may_return_null or passes_null)

    def _check_key(self, lookup: str, key: ast.expr) -> None:
        if parts := self._scope.lookups[lookup].key_parts:
            needed = f"the key of the lookup {lookup} is a list of [{', '.join(parts)}]"
            if (
                self.require(key, Kind.LIST, needed=needed)
                and isinstance(key, ast.List)
                and len(key.elts) != len(parts)
            ):
                self._report(key, needed)

    def _sides(self, *sides: tuple[ast.expr, tuple[Kind, ...]]) -> str:
        return ", and ".join(self._describe(node, kinds) for node, kinds in sides if len(kinds) < len(ALL_KINDS))

    def _describe(self, node: ast.expr, kinds: tuple[Kind, ...]) -> str:
        if isinstance(node, ast.List):
            return f"the list holds {describe_kinds(kinds)}"
        if isinstance(node, ast.Constant):
            return f"{to_json(node.value)} is {describe_kinds(kinds)}"
        return f"{self._text[node.col_offset : node.end_col_offset]} is {describe_kinds(kinds)}"

    def _report(self, node: ast.expr, message: str) -> None:
        self.typing.errors.append((node, message))


def _type_of_constant(value: object) -> Type:
    if value is None or value is CLEAR:
        return Type((), nullable=value is None, clears=value is CLEAR)
    return Type.of(KINDS.get(type(value)), nullable=False)


def agreed(kinds: Iterable[Kind | None]) -> Kind | None:
    """The one kind among those that are known."""
    known = set(kinds) - {None}
    return known.pop() if len(known) == 1 else None


def _union(types: list[Type], *, nullable: bool = True) -> Type:
    kinds = _distinct(kind for each in types for kind in each.kinds)
    return Type(kinds, agreed(each.likely for each in types), nullable, any(each.clears for each in types))


def _distinct(kinds: Iterable[Kind]) -> tuple[Kind, ...]:
    return tuple(dict.fromkeys(kinds))


def _is_text_but_no_date(node: ast.expr) -> bool:
    match node:
        case ast.Constant(str(text)):
            return parse_timestamp(text) is None
        case ast.IfExp(_, body, orelse):
            return _is_text_but_no_date(body) and _is_text_but_no_date(orelse)
        case ast.Call(ast.Name("coalesce"), arguments):
            return all(map(_is_text_but_no_date, arguments))
    return False


def _likely_result(left: Kind | None, operator: ast.operator, right: Kind | None) -> Kind | None:
    kinds = {left, right}
    if isinstance(operator, ast.Add | ast.Sub):
        if Kind.DURATION in kinds:
            return agreed(kinds - {Kind.DURATION}) if len(kinds) > 1 else Kind.DURATION
        return Kind.DURATION if kinds & {*MOMENTS, Kind.TIME} and isinstance(operator, ast.Sub) else agreed(kinds)
    return Kind.DURATION if Kind.DURATION in kinds and left is not right and None not in kinds else Kind.NUMBER


def find_reads(node: ast.expr, typing: Typing, expected: Kind | None = None) -> Iterator[Read]:
    """The fields read at or below a node. The expected kind flows down, from each operation to its operands."""
    if location := typing.field_at(node):
        yield Read(location, node, expected=expected)
        return
    if node in typing.kept:
        yield from (Read(each, node) for each in typing.kept[node])
        return
    match node:
        case ast.Compare(_, links, others):
            for left, link, right in zip(operands_of(node), links, others, strict=False):
                yield from _comparison_reads(left, link, right, typing)
        case ast.ListComp():
            yield from _member_reads(node, typing, None)
        case ast.Call():
            yield from _call_reads(node, typing, expected)
        case _:
            for operand, kind in _expected_of_operands(node, typing, expected):
                yield from find_reads(operand, typing, kind)


def _expected_of_operands(node: ast.expr, typing: Typing, expected: Kind | None) -> list[tuple[ast.expr, Kind | None]]:
    kind = None
    match node:
        case ast.IfExp(test, body, orelse):
            return [(test, Kind.BOOLEAN), (body, expected), (orelse, expected)]
        case ast.BoolOp() | ast.UnaryOp(ast.Not()):
            kind = Kind.BOOLEAN
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            around = {typing.types[left].likely, typing.types[right].likely, expected}
            if around.isdisjoint({*MOMENTS, Kind.TIME, Kind.DURATION}):
                kind = Kind.NUMBER if isinstance(operator, ast.Sub) else agreed(around)
        case ast.BinOp() | ast.UnaryOp():
            kind = Kind.NUMBER
    return [(operand, kind) for operand in operands_of(node)]


def _comparison_reads(left: ast.expr, link: ast.cmpop, right: ast.expr, typing: Typing) -> Iterator[Read]:
    types = typing.types
    if isinstance(link, ast.In | ast.NotIn):
        members = right.elts if isinstance(right, ast.List) else [right] if types[right].likely is Kind.TEXT else []
        yield from find_reads(left, typing, agreed(types[member].likely for member in members))
        yield from find_reads(right, typing)
        return
    for side, opposite in ((left, right), (right, left)):
        if location := typing.field_at(side):
            yield Read(location, side, expected=types[opposite].likely, compared_with=typing.field_at(opposite))
        else:
            yield from find_reads(side, typing, types[opposite].likely)


def _member_reads(node: ast.List | ast.ListComp, typing: Typing, expected: Kind | None) -> Iterator[Read]:
    """`expected` is the kind of the list's members."""
    for loop in node.generators if isinstance(node, ast.ListComp) else ():
        source = typing.locations.get(loop.iter)
        yield from [Read(source, loop.iter, False, Kind.LIST)] if source else find_reads(loop.iter, typing)
        for test in loop.ifs:
            yield from find_reads(test, typing, Kind.BOOLEAN)
    for member in [node.elt] if isinstance(node, ast.ListComp) else node.elts:
        yield from find_reads(member, typing, expected)


def _call_reads(node: ast.Call, typing: Typing, expected: Kind | None) -> Iterator[Read]:
    function = function_of(node)
    selects = function.name in ("coalesce", "min", "max")
    selected = (typing.types[node].likely or expected) if selects else None
    for position, argument in enumerate(node.args):
        parameter = function.parameter(position)
        if function.name == "changed" and isinstance(argument, ast.Constant):
            yield Read(Location("_root", value_of(argument)), argument)
        elif isinstance(argument, ast.List | ast.ListComp):
            yield from _member_reads(argument, typing, selected or parameter.member_kind)
        elif selects and len(node.args) > 1:
            yield from find_reads(argument, typing, selected)
        else:
            # The first kind is the usual one, but number() is just as often given a number.
            kinds = [] if function.name == "number" else parameter.kinds
            kinds = [Kind.NUMBER] if function.name == "is_integer" else kinds
            yield from find_reads(argument, typing, kinds[0] if kinds else None)
