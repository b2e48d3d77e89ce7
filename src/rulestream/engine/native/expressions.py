"""Writes expressions for the native engine. Each operator and function goes with Python's own, to be called back."""

import ast
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from rulestream.engine.message_parts import MessageParts, timestamp_of
from rulestream.expr import operators
from rulestream.expr.context import NO_CONTEXT
from rulestream.expr.expression import Expression
from rulestream.expr.functions import function_of
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import EACH, Path, parent_of
from rulestream.expr.patterns import SHARED_TOKEN, compile_pattern
from rulestream.expr.syntax import ARITHMETIC, CLEAR, COMPARISONS, NOW, QUANTIFIERS, name_of, value_of
from rulestream.expr.times import EPOCH, microseconds
from rulestream.expr.values import Value, holds_unreadable

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
}
_NAMES = {"_op": "op", "_before": "before", NOW: "now"}
_MOST_DIGITS, _MOST_PLACES = 38, 50
_MOST_COPIED_ENTRIES = 5000
_REPEATED_GROUP = re.compile(r"\)(?:[*+]|\{[1-9][0-9]?(?:,(?:[1-9][0-9]?)?)?\})")
_CLASSES = {"d": "[0-9]", "D": "[^0-9]", "w": "[0-9A-Za-z_]", "W": "[^0-9A-Za-z_]", "s": r"[\t\n\f\r ]"}


def steps_of(path: Path) -> list[Any]:
    return [None if step is EACH else step for step in path]


class ExpressionWriter:
    """The forms that it returns are the crate's `Expr` and `Constant`."""

    def __init__(self, lookups: Mapping[str, Lookup], parts: MessageParts, is_native: Callable[[bytes], bool]) -> None:
        self.objects: list[Any] = []
        """The functions, and the constants without a native form, that expressions name by their position."""
        self._lookups, self._is_native = lookups, is_native
        self._of_message: dict[str, Callable[[Any], Value]] = {
            "_key": parts.key,
            "_headers": parts.headers,
            "_topic": lambda message: message.topic(),
            "_timestamp": timestamp_of,
        }
        self._expression: Expression
        self._variables: list[str] = []

    def write(self, expression: Expression) -> Any:
        self._expression = expression
        return self._node(expression.tree)

    def keep(self, object_: Any) -> int:
        self.objects.append(object_)
        return len(self.objects) - 1

    def constant(self, value: Value) -> Any:
        match value:
            case None:
                return "null"
            case bool():
                return {"boolean": value}
            case str():
                return {"text": value}
            case int() | Decimal() if _is_narrow(Decimal(value)):
                return {"number": str(value)}
            case datetime():
                return {"timestamp": microseconds(value - EPOCH)}
            case date():
                return {"date": (value - EPOCH.date()).days}
            case list():
                return {"list": list(map(self.constant, value))}
            case dict():
                return {"object": [(key, self.constant(member)) for key, member in value.items()]}
        return "clear" if value is CLEAR else {"foreign": self.keep(value)}

    def _node(self, node: ast.expr) -> Any:
        written = self._bare_node(node)
        return {"repeated": written} if node in self._expression.costs.repeated_reads else written

    def _bare_node(self, node: ast.expr) -> Any:
        write = self._node
        match node:
            case ast.Constant():
                return {"constant": self.constant(node.value)}
            case ast.Name(name):
                return self._name(name)
            case ast.Subscript(container, ast.Constant(str(name))):
                if "place" in (holder := write(container)):
                    return {"place": (holder["place"][0], [*holder["place"][1], name])}
                return {"field": (holder, name)}
            case ast.Subscript(container, key):
                return self._call("member", operators.get_member, [container, key])
            case ast.List(members):
                return {"list": list(map(write, members))}
            case ast.UnaryOp(ast.Not(), operand):
                return {"not": write(operand)}
            case ast.UnaryOp(_, operand):
                return self._call("negate", operators.negate, [operand])
            case ast.BinOp(left, operator, right):
                return self._call(_OPERATORS[type(operator)], ARITHMETIC[type(operator)].apply, [left, right])
            case ast.BoolOp(connective, operands):
                return {"decide": (isinstance(connective, ast.Or), list(map(write, operands)))}
            case ast.Compare():
                return self._comparison(node)
            case ast.IfExp(test, body, orelse):
                return {"if": (write(test), write(body), write(orelse))}
            case ast.ListComp():
                return {"comprehension": self._loops(node)}
        assert isinstance(node, ast.Call)
        return self._function(node)

    def _name(self, name: str) -> Any:
        element = self._expression.scope.element
        if name in self._variables:
            return {"variable": max(level for level, each in enumerate(self._variables) if each == name)}
        if name in ("_parent", "_index") and not element:
            return {"constant": "null"}
        if name == "_index":
            return {"index": element.count(EACH) - 1} if element[-1] is EACH else {"constant": {"text": element[-1]}}
        if name in self._of_message:
            return {"of_message": self.keep(self._of_message[name])}
        places = {"_root": (), "_item": element, "_parent": parent_of(element)}
        return {"place": (steps_of(places[name]), [])} if name in places else _NAMES.get(name, "unsupported")

    def _comparison(self, node: ast.Compare) -> Any:
        match node:
            case ast.Compare(left, [ast.In() | ast.NotIn() as link], [ast.List(members) as right]) if all(
                isinstance(each, ast.Constant) and type(each.value) is str for each in members
            ):
                texts = value_of(right)
                call = self._call({"among": texts}, partial(operators.is_in, container=texts), [left])
                return call if isinstance(link, ast.In) else {"not": call}
        links = [
            (type(link).__name__, self.keep(COMPARISONS[type(link)]), self._node(operand))
            for link, operand in zip(node.ops, node.comparators, strict=True)
        ]
        return {"compare": (self._node(node.left), links)}

    def _loops(self, node: ast.ListComp) -> tuple[Any, list[Any]]:
        outer, loops = len(self._variables), []
        for loop in node.generators:
            source = self._node(loop.iter)
            self._variables.append(name_of(loop.target))
            steps = self._expression.costs.iteration_steps[loop]
            loops.append({"source": source, "tests": list(map(self._node, loop.ifs)), "steps": steps})
        member = self._node(node.elt)
        del self._variables[outer:]
        return member, loops

    def _function(self, node: ast.Call) -> Any:
        function = function_of(node)
        if function.is_plugin:
            return self._call(None, function, node.args)
        match function.name, node.args:
            case "coalesce", choices:
                return {"coalesce": list(map(self._node, choices))}
            case name, [ast.ListComp() as members] if name in QUANTIFIERS:
                return {"quantifier": (QUANTIFIERS[name], *self._loops(members))}
            case "changed", [*_, path]:
                return {"changed": steps_of(value_of(path))}
            case "lookup", [_, _, named, *arguments]:
                lookup = self._lookups[value_of(named)]
                return self._call(
                    self._copy(lookup), partial(function, self._lookups, NO_CONTEXT, lookup.name), arguments
                )
            case "matches", [text, ast.Constant(str(source))] if pattern := _in_rust_syntax(source):
                compiled = compile_pattern(source)
                builtin = {"matches": {"pattern": pattern, "states": compiled.max_states}}
                if self._is_native(msgspec.json.encode(builtin)):
                    return self._call(builtin, lambda value: function(value, source), [text])
        is_native = self._is_native(msgspec.json.encode(function.name))
        return self._call(function.name if is_native else None, function, node.args)

    def _call(self, builtin: Any, function: Callable[..., Value], arguments: list[ast.expr]) -> Any:
        return {"call": (builtin, self.keep(function), list(map(self._node, arguments)))}

    def _copy(self, lookup: Lookup) -> Any:
        """None unless the lookup is short, plain, and never changes."""
        is_plain = not (lookup.topic or lookup.many or lookup.packer or isinstance(lookup.key, tuple))
        if not is_plain or len(lookup.entries) > _MOST_COPIED_ENTRIES or holds_unreadable(lookup.entries):
            return None
        return {"lookup": {key: self.constant(entry) for key, entry in lookup.entries.items()}}


def _is_narrow(number: Decimal) -> bool:
    is_negative, digits, exponent = number.as_tuple()
    return len(digits) <= _MOST_DIGITS and abs(int(exponent)) <= _MOST_PLACES and bool(number or not is_negative)


def _in_rust_syntax(source: str) -> str | None:
    """For the whole text. None unless the pattern is in a subset that surely means the same as in RE2."""
    pieces, position = [], 0
    while token := _REPEATED_GROUP.match(source, position) or SHARED_TOKEN.match(source, position):
        # Rust's classes are not ASCII, and its `\\<` is a word's start.
        pieces.append(re.sub(r"\\(.)", lambda escape: _CLASSES.get(escape[1]) or f"\\x{ord(escape[1]):02x}", token[0]))
        position = token.end()
    return f"^(?:{''.join(pieces)})$" if position == len(source) else None
