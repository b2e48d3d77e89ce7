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


def kind_of_type(node: Node) -> str | None:
    """None for a type that holds anything."""
    name = text_of(node).strip().lower()
    kind = next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name, re.DOTALL)), None)
    if kind is None and name not in _ANY_VALUE:
        raise UntranslatableError(node, f"there is no test for the type {node.value}")
    return kind


def add_sql_type(table: ImportedTable, subject: Subject, node: Node) -> None:
    if kind := kind_of_type(node):
        add_type(table, subject, kind)
    add_length(table, subject, node)


def add_length(table: ImportedTable, subject: Subject, node: Node) -> None:
    if size := re.fullmatch(r"[a-z ]*(?:char|string)[a-z2 ]*\( *([0-9]{1,9}) *\)", text_of(node).strip().lower()):
        table.rules.append(ImportedRule(subject, "maxLength", f"len({reference(subject.path)}) <= {int(size[1])}"))
