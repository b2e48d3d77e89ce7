"""What a SQL type says about a column's values: their kind, and a text's greatest length."""

import re

from rulestream.config.yaml_nodes import Node
from rulestream.tools.contracts.columns import add_type
from rulestream.tools.contracts.expressions import reference
from rulestream.tools.contracts.model import ImportedRule, ImportedTable, Subject, UntranslatableError
from rulestream.tools.contracts.nodes import text_of

_KINDS = {
    "list": r"array\b.*|list|.*\[[0-9]*\]",
    "object": r"(struct|record|object|map)\b.*",
    "integer": r"u?(tiny|small|medium|big|huge|byte)?int(eger|[0-9]+)?(\(\d+\))?( unsigned)?|long|(small|big)?serial",
    "number": r"((big)?(numeric|decimal)|number|real|double( precision)?|float[0-9]*) ?(\(.*\))?",
    "text": r"(n?(var)?char2?|character( varying)?|(tiny|medium|long|n)?text|string|uuid) ?(\(.*\))?",
    "boolean": r"bool(ean)?",
    "date": r"date",
    "timestamp": r"(timestamp|datetime).*",
    "time": r"time\b.*|timetz",
}
_ANY_VALUE = ("json", "jsonb", "variant", "super")


def known_kind(name: str) -> str | None:
    name = name.strip().lower()
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name, re.DOTALL)), None)


def may_be_object(name: str) -> bool:
    return known_kind(name) == "object" or name.strip().lower() in _ANY_VALUE


def kind_of_type(node: Node) -> str | None:
    """None for a type that holds anything."""
    kind = known_kind(text_of(node))
    if kind is None and not may_be_object(text_of(node)):
        raise UntranslatableError(node, f"there is no test for the type {node.value}")
    return kind


def add_sql_type(table: ImportedTable, subject: Subject, node: Node) -> None:
    if kind := kind_of_type(node):
        add_type(table, subject, kind)
    if kind == "text":
        add_length(table, subject, node)


def add_length(table: ImportedTable, subject: Subject, node: Node) -> None:
    """For a text. Some tools write `varchar[15]`."""
    if size := re.fullmatch(r"[a-z ]*(?:char|string)[a-z2 ]*[(\[] *([0-9]{1,9}) *[)\]]", text_of(node).strip().lower()):
        table.rules.append(ImportedRule(subject, "maxLength", f"len({reference(subject.path)}) <= {int(size[1])}"))
