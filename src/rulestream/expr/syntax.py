"""The syntax tree of an expression: a small subset of Python's `ast`, holding only plain data.

- `Name` is a special name or a loop variable. A field is a `Subscript`: `a.b` is `_item['a']['b']`.
- `Is` and `IsNot` replace `==` and `!=` wherever one side is the constant null.
- `Call` has positional arguments only, and `ListComp` represents both kinds of comprehension.
- A `Call` of a plug-in is the exception to plain data: it holds its function, which `function_of` returns.
- A node's `col_offset` and `end_col_offset` count characters in the expression's text.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from rulestream.expr import operators
from rulestream.expr.lookups import LookupType
from rulestream.expr.paths import Path

MESSAGE_NAMES = ("_key", "_headers", "_topic", "_timestamp", "_op", "_before")
SPECIAL_NAMES = ("_value", "_item", "_index", "_parent", "_root", *MESSAGE_NAMES)
# An author cannot write these. The parser passes `<now>` to a function with a parameter `_now`, and so on.
HIDDEN_NAMES = tuple(f"<{name}>" for name in ("now", "change", "indexes", "lookups", "context", "state"))
NOW, CHANGE, INDEXES, LOOKUPS, CONTEXT, STATE = HIDDEN_NAMES
HISTORY_FUNCTIONS = ("previous", "recent")


class Clear(Enum):
    CLEAR = "null"


CLEAR = Clear.CLEAR
"""The value of the constant null in a `set` or a `fix`. It clears the field, whereas a computed null is not written."""

ARITHMETIC: dict[type[ast.AST], operators.Arithmetic] = {
    ast.Add: operators.ADD,
    ast.Sub: operators.SUBTRACT,
    ast.Mult: operators.MULTIPLY,
    ast.Div: operators.DIVIDE,
    ast.FloorDiv: operators.FLOOR_DIVIDE,
    ast.Mod: operators.REMAINDER,
}
COMPARISONS: dict[type[ast.AST], operators.Binary] = {
    ast.Eq: operators.equal,
    ast.NotEq: operators.unequal,
    ast.Lt: operators.less,
    ast.LtE: operators.at_most,
    ast.Gt: operators.greater,
    ast.GtE: operators.at_least,
    ast.In: operators.is_in,
    ast.NotIn: operators.not_in,
    ast.Is: lambda left, right: left is right,
    ast.IsNot: lambda left, right: left is not right,
}
QUANTIFIERS = {"any": True, "all": False}
"""The member value at which each one short-circuits."""


@dataclass(frozen=True)
class HistoryType:
    """What the parser and the checker know about a history."""

    has_window: bool
    kept: Mapping[str, tuple[tuple[str, Path], ...]]
    """For each field of its entries, the origin and path of every field that it is computed from."""
    copied: frozenset[str] = frozenset()
    """The fields of its entries that are a record's field as it is."""


@dataclass(frozen=True)
class Scope:
    """What the names in an expression refer to."""

    element: Path = ()
    target: Path = ()
    """The rule's `field`, relative to the element."""
    lookups: Mapping[str, LookupType] = field(default_factory=dict)
    is_revisited: bool = False
    """Whether an element is visited more than once, as under an inner `each` that starts at the record."""
    histories: Mapping[str, HistoryType] = field(default_factory=dict)


class ExpressionError(Exception):
    """An expression does not parse. Each diagnostic is an offset in its text and a message."""

    def __init__(self, *diagnostics: tuple[int, str]) -> None:
        super().__init__("; ".join(message for _, message in diagnostics))
        self.diagnostics = diagnostics


def constant(value: Any) -> ast.Constant:
    return ast.Constant(value, lineno=1, col_offset=0, end_col_offset=0)


def value_of(node: ast.expr) -> Any:
    """The value of a constant, or of a list of constants."""
    if isinstance(node, ast.List):
        return [value_of(member) for member in node.elts]
    assert isinstance(node, ast.Constant)
    return node.value


def name_of(node: ast.expr) -> str:
    assert isinstance(node, ast.Name)
    return node.id


def is_constant(node: ast.expr, value: object) -> bool:
    """Whether the node is this singleton: None, True, False or CLEAR."""
    return isinstance(node, ast.Constant) and node.value is value


def history_of(node: ast.expr, function: str) -> str | None:
    """The history's name, if the node calls this function."""
    match node:
        case ast.Call(ast.Name(name), [_, ast.Constant(str(history))]) if name == function:
            return history
    return None


def operands_of(node: ast.expr) -> list[ast.expr]:
    """The expressions directly below a node."""
    match node:
        case ast.Call(_, arguments):
            return arguments
        case ast.ListComp(member, loops):
            return [*(part for loop in loops for part in (loop.iter, *loop.ifs)), member]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
