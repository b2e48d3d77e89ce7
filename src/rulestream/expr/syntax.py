"""A checked expression: the small part of Python's syntax tree that both evaluators take.

- `Name` is a special name or a loop variable. A field is a `Subscript`: `a.b` is `_item['a']['b']`.
- `Is` and `IsNot` stand wherever one side of `==` or `!=` is the constant null.
- `Call` has positional arguments only, and `ListComp` stands for both kinds of comprehension.
- A node's `col_offset` and `end_col_offset` count characters in the expression's text.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from rulestream.expr import operators
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import Path

MESSAGE_NAMES = ("_key", "_headers", "_topic", "_timestamp", "_op", "_before")
SPECIAL_NAMES = ("_value", "_item", "_index", "_parent", "_root", *MESSAGE_NAMES)
# No author can spell these: the parser passes them to the functions that need them.
NOW, CHANGE, INDEXES = "<now>", "<change>", "<indexes>"


class Clear(Enum):
    CLEAR = "null"


CLEAR = Clear.CLEAR
"""What the constant null gives in a `set` or a `fix`, where a null that was worked out is not written."""

ARITHMETIC: dict[type[ast.AST], operators.Binary] = {
    ast.Add: operators.add,
    ast.Sub: operators.subtract,
    ast.Mult: operators.multiply,
    ast.Div: operators.divide,
    ast.FloorDiv: operators.floor_divide,
    ast.Mod: operators.remainder,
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
"""The value of a member that decides each."""


@dataclass(frozen=True)
class Scope:
    """Where an expression stands."""

    element: Path = ()
    target: Path = ()
    """The rule's `field`, from the element."""
    lookups: Mapping[str, Lookup] = field(default_factory=dict)
    is_revisited: bool = False
    """Whether an element comes up more than once, as under an `each` that starts at the record within another."""


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    tree: ast.expr
    scope: Scope
    canonical: str
    """The text without its layout."""

    def text_of(self, node: ast.expr) -> str:
        return self.text[node.col_offset : node.end_col_offset]


class ExpressionError(Exception):
    """All that is wrong with an expression, each with its offset in the text."""

    def __init__(self, *faults: tuple[int, str]) -> None:
        super().__init__("; ".join(message for _, message in faults))
        self.diagnostics = faults


def constant(value: Any) -> ast.Constant:
    return ast.Constant(value, lineno=1, col_offset=0, end_col_offset=0)


def value_of(node: ast.Constant) -> Any:
    """Ours hold more than Python's own constants can."""
    return node.value


def name_of(node: ast.expr) -> str:
    assert isinstance(node, ast.Name)
    return node.id


def is_null(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
