"""Takes values of an expected kind from a contract. A value of another kind is untranslatable."""

import re
from decimal import Decimal
from typing import Any

from rulestream.config.yaml_nodes import Node
from rulestream.expr.values import Number, Value, to_text
from rulestream.tools.contracts.model import UntranslatableError

Members = dict[str, Node]

_DOC_BLOCK = re.compile(r"\{\{\s*doc\([^)]*\)\s*\}\}")


def value_of(node: Node) -> Value:
    if node.is_mangled:
        raise UntranslatableError(node, "YAML parsers differ on what this value is; put it in quotes")
    return node.plain()


def mapping_of(node: Node | None) -> Members:
    return {} if node is None or node.value is None else dict(_expect(node, (dict,), "a mapping"))


def members_of(node: Node | None) -> Members:
    """The mapping without its null values, which ODCS and dbt take as not given."""
    return {key: member for key, member in mapping_of(node).items() if member.value is not None}


def list_of(node: Node | None) -> list[Node]:
    return [] if node is None or node.value is None else list(_expect(node, (list,), "a list"))


def one_or_more(node: Node) -> list[Node]:
    return list_of(node) if isinstance(node.value, list) else [node]


def text_of(node: Node | None) -> str:
    if node is None:
        return ""
    _expect(node, (str, int, Decimal, bool), "text")
    return to_text(value_of(node))


def number_of(node: Node) -> Number:
    _expect(node, (int, Decimal), "a number")
    number: Number = value_of(node)
    return number


def flag_of(node: Node | None, *, default: bool = False) -> bool:
    return default if node is None else bool(_expect(node, (bool,), "true or false"))


def description_of(node: Node) -> str:
    """Without dbt's references to text in other files."""
    found = node.child("description")
    return _DOC_BLOCK.sub("", found.value).strip() if found and isinstance(found.value, str) else ""


def needed(members: Members, key: str, holder: Node) -> Node:
    if key not in members:
        raise UntranslatableError(holder, f"the key {key} is missing here")
    return members[key]


def _expect(node: Node, types: tuple[type, ...], noun: str) -> Any:
    if type(node.value) not in types:
        raise UntranslatableError(node, f"{node.key.value if node.key else 'this'} should be {noun}")
    return node.value
