"""One data test of dbt, in any of its spellings, and the ways in which it can become a rule or a check."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from rulestream.config.yaml_nodes import Node
from rulestream.expr.paths import Path
from rulestream.tools.contracts import sql
from rulestream.tools.contracts.columns import declare_type
from rulestream.tools.contracts.expressions import all_of, reference
from rulestream.tools.contracts.model import ImportedCheck, ImportedRule, ImportedTable, Subject, UntranslatableError
from rulestream.tools.contracts.nodes import Members, flag_of, mapping_of, members_of, needed, text_of

_RELATION = re.compile(r"""(?:\{\{)?\s*(ref|source)\(\s*(['"])(.+?)\2\s*(?:,\s*(['"])(.+?)\4\s*)?\)\s*(?:\}\})?""")
_WITHOUT_EFFECT = (
    "tags",
    "meta",
    "limit",
    "store_failures",
    "store_failures_as",
    "alias",
    "schema",
    "database",
    "group",
)
_DEFAULTS = {"error_if": ("!=0", ">0", ">=1"), "warn_if": ("!=0", ">0", ">=1"), "fail_calc": ("count(*)",)}


def without_jinja(node: Node | None) -> str:
    text = text_of(node)
    if node and re.search(r"\{[{%]", text):
        raise UntranslatableError(node, "only dbt can fill in this Jinja")
    return text


def column_path(node: Node) -> Path:
    """Dots lead into a struct. In a test, dbt takes any SQL for a column's name."""
    text = without_jinja(node).strip()
    if quoted := re.fullmatch(r'"([^"]+)"|`([^`]+)`', text):
        return (quoted[1] or quoted[2],)
    if not text or re.search(r"[(|*+'\"]|::| [-/] ", text):
        raise UntranslatableError(node, "this is an expression, not a column; if it is a name, add quote: true")
    return tuple(text.split("."))


@dataclass(frozen=True)
class Relation:
    table: ImportedTable
    names: Mapping[tuple[str, ...], str]
    """What the file's tables are called in the database, by the arguments of `ref` or `source`."""
    kinds: dict[Path, str | None] = field(default_factory=dict)
    """Of the declared columns."""
    comparisons: list[tuple[list[str], bool]] = field(default_factory=list)
    """Those of its rules, as `sql.comparisons` gives them."""

    def resolve(self, node: Node) -> str:
        call = _RELATION.fullmatch(text_of(node).strip())
        if call is None and re.fullmatch(r"[\w.]+", text_of(node)):
            return text_of(node)
        if call is None:
            raise UntranslatableError(node, "this should be ref('model') or source('source', 'table')")
        names = tuple(filter(None, (call[3], call[5])))
        names = names if call[1] == "source" else names[-1:]
        return self.names.get(names, ".".join(names))

    def expression(self, condition: str) -> str | None:
        names = [str(path[0]) for path in self.kinds]
        if expression := sql.as_expression(condition, names):
            self.comparisons.extend(sql.comparisons(condition, names))
        return expression

    def declare_numbers(self) -> None:
        """The columns that rules compute with, or compare with a number column. In a CSV file they would be text."""
        types, known = self.table.types, -1
        while known < (known := len(types)):
            for names, computes in self.comparisons:
                is_numeric = computes or any(types.get((name,)) in ("long", "double") for name in names)
                for name in names if is_numeric else ():
                    if not self.kinds.get((name,)) and (name,) not in types:
                        declare_type(self.table, (name,), "number")


@dataclass(frozen=True)
class DataTest:
    relation: Relation
    subject: Subject
    kind: str
    arguments: Members = field(default_factory=dict)
    where: tuple[str, ...] = ()
    """SQL conditions that pick the rows to test."""

    @classmethod
    def parse(cls, relation: Relation, subject: Subject) -> "DataTest | None":
        """None if the test is disabled."""
        kind, keys = _kind_and_keys(subject.origin)
        for nested in ("arguments", "config"):
            keys |= members_of(keys.pop(nested, None))
        if not flag_of(keys.pop("enabled", None), default=True):
            return None
        for key, defaults in _DEFAULTS.items():
            if (node := keys.pop(key, None)) and text_of(node).replace(" ", "") not in defaults:
                raise UntranslatableError(node, f"a rule judges each row, so a test with {key} is left out")
        severity = keys.pop("severity", None)
        if severity and without_jinja(severity).lower() not in ("warn", "error"):
            raise UntranslatableError(severity, "the severity should be warn or error")
        subject = replace(
            subject,
            path=column_path(column) if (column := keys.pop("column_name", None)) else subject.path,
            description=text_of(keys.pop("description", None)).strip() or subject.description,
            severity="WARN" if text_of(severity).lower() == "warn" else "FAIL",
            name=text_of(keys.pop("name", None)),
        )
        where = tuple(without_jinja(keys.pop(key)) for key in ("where", "row_condition") if key in keys)
        return cls(relation, subject, kind, {key: keys[key] for key in keys if key not in _WITHOUT_EFFECT}, where)

    @property
    def table(self) -> ImportedTable:
        return self.relation.table

    @property
    def path(self) -> Path:
        if not self.subject.path:
            raise UntranslatableError(self.subject.origin, f"{self.kind} needs a column, or column_name")
        return self.subject.path

    @property
    def column(self) -> str:
        """As SQL."""
        return ".".join(sql.name(str(step)) for step in self.path)

    @property
    def x(self) -> str:
        """The column in a rule's expression."""
        return reference(self.path)

    def needed(self, key: str) -> Node:
        return needed(self.arguments, key, self.subject.origin)

    def flag(self, key: str, *, default: bool) -> bool:
        return flag_of(self.arguments.get(key), default=default)

    def require(self, condition: str | None, aspect: str, test: str | None = None) -> None:
        """No row may make the SQL condition false. `test` says the same as a rule, where that is known.

        It is a rule if the condition and `where` can be expressions, and otherwise a check that counts the rows.
        """
        test = test or self.relation.expression(condition or "")
        guards = [guard for guard in map(self.relation.expression, self.where) if guard]
        if test and len(guards) == len(self.where):
            self.table.rules.append(ImportedRule(self.subject, aspect, test, all_of(guards)))
        elif condition:
            self.measure("count(*)", aspect, [{"max": 0}], f"NOT {sql.enclosed(condition)}")
        else:
            raise UntranslatableError(self.subject.origin, "this test can only be a rule, and its where only SQL")

    def measure(self, value: str, aspect: str, bounds: sql.Bounds, *conditions: str) -> None:
        self.check(sql.measure(value, self.table.full_name, *self.where, *conditions), aspect, bounds)

    def check(self, query: sql.Query, aspect: str, bounds: sql.Bounds) -> None:
        self.table.checks.append(ImportedCheck(self.subject, aspect, query, bounds))


def _kind_and_keys(node: Node) -> tuple[str, Members]:
    if isinstance(node.value, str):
        return node.value, {}
    members = mapping_of(node)
    if "test_name" in members:
        keys = members_of(node)
        return text_of(keys.pop("test_name", None)), keys
    if len(members) != 1:
        raise UntranslatableError(node, "a test has one key, its name; indent its arguments under that")
    [(kind, inner)] = members.items()
    return kind, members_of(inner)
