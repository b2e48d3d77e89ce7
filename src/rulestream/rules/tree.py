"""A rule set as it runs: templates expanded, defaults inherited, paths and expressions parsed."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from rulestream.config.diagnostics import Diagnostic
from rulestream.config.yaml import mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.expr.checker import Analysis
from rulestream.expr.paths import Path
from rulestream.expr.syntax import Expression
from rulestream.results.result import Status
from rulestream.rules.cells import Cell

Message: TypeAlias = tuple[str | Expression, ...]


@dataclass(frozen=True)
class Each:
    steps: Path
    from_root: bool


@dataclass(frozen=True)
class Write:
    path: Path
    """From the root."""
    value: Expression


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    name: str
    """With its groups' names before it."""
    origin: Node
    description: str | None
    tags: tuple[str, ...]
    each: Each | None
    element: Path
    """From the root, with its groups' `each` and its own."""
    field: Path
    when: Expression | None
    severity: Status
    counted: bool
    is_alternative: bool
    """Whether it stands directly under an `until_pass`."""
    message: Message | None

    @property
    def path(self) -> Path:
        return self.element + self.field

    @property
    def error_status(self) -> Status:
        return Status.FAIL if self.severity is Status.FAIL else Status.WARN

    @property
    def has_entry(self) -> bool:
        return True

    @property
    def conditions(self) -> list[Expression]:
        return [self.when] if self.when else []

    @property
    def writes(self) -> list[Write]:
        return []

    @property
    def expressions(self) -> list[Expression]:
        """Its own, without its members'."""
        in_message = [part for part in self.message or () if isinstance(part, Expression)]
        return [*self.conditions, *in_message, *(write.value for write in self.writes)]


@dataclass(frozen=True, kw_only=True, eq=False)
class SimpleRule(Rule):
    """A plain rule."""

    test: Expression | None
    null_fails: bool
    set: Write | None
    fix: Write | None

    @property
    def conditions(self) -> list[Expression]:
        return [expression for expression in (self.when, self.test) if expression]

    @property
    def writes(self) -> list[Write]:
        return [write for write in (self.set, self.fix) if write]


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleGroup(Rule):
    mode: Literal["all", "until_fail", "until_pass"]
    members: tuple[Rule, ...]
    fix: Write | None

    @property
    def has_entry(self) -> bool:
        return self.mode == "until_pass"

    @property
    def writes(self) -> list[Write]:
        return [self.fix] if self.fix else []


@dataclass(frozen=True)
class Condition:
    key: Expression
    cell: Cell

    @cached_property
    def test(self) -> Expression:
        """True where the key's value matches the cell. Most rows of a long table never need it."""
        key = self.key
        test = ast.copy_location(self.cell.test(key.tree), key.tree)
        return Expression(key.text, test, key.scope, f"{key.canonical} : {self.cell}")

    @property
    def form(self) -> tuple[object, ...]:
        """All but the cell's values."""
        return self.key.canonical, type(self.cell), frozenset(map(type, self.cell.landmarks))


@dataclass(frozen=True)
class TableRow:
    number: int
    origin: Node
    conditions: tuple[Condition, ...]
    then: tuple[Write, ...]
    status: Status


@dataclass(frozen=True, kw_only=True, eq=False)
class DecisionTable(Rule):
    hit: Literal["first", "unique"]
    rows: tuple[TableRow, ...]

    @cached_property
    def conditions(self) -> list[Expression]:
        """Of the cells that differ only in their values, one stands for all."""
        forms: dict[object, Condition] = {}
        for row in self.rows:
            for condition in row.conditions:
                forms.setdefault(condition.form, condition)
        return [*super().conditions, *(condition.test for condition in forms.values())]

    @cached_property
    def writes(self) -> list[Write]:
        return [write for row in self.rows for write in row.then]

    @property
    def expressions(self) -> list[Expression]:
        """Without what it writes, which is constants."""
        return [*self.conditions, *(part for part in self.message or () if isinstance(part, Expression))]


@dataclass(frozen=True)
class Stage:
    name: str
    description: str | None
    stop_on: Status | None
    rules: tuple[Rule, ...]


def walk(rules: Iterable[Rule]) -> Iterator[Rule]:
    """Each rule, and after a group its members."""
    for rule in rules:
        yield rule
        if isinstance(rule, RuleGroup):
            yield from walk(rule.members)


def writes_on_element(rule: Rule) -> list[Write]:
    """The writes of a rule and of the members that stay on its element."""
    members = [member for member in rule.members if member.each is None] if isinstance(rule, RuleGroup) else []
    return [write for member in members for write in writes_on_element(member)] + rule.writes


@dataclass(frozen=True)
class Clause:
    key: str
    """`when`, `test`, `set`, `fix`, `message`, or a table's `if` or `then`."""
    expression: Expression
    origin: Node
    write: Write | None = None
    row: TableRow | None = None

    @property
    def is_condition(self) -> bool:
        return self.key in ("when", "test", "if")

    def diagnostic(self, message: str, at: ast.expr | None = None) -> Diagnostic:
        start = self.origin.value.find(self.expression.text) if isinstance(self.origin.value, str) else -1
        if at is None or start < 0:
            return self.origin.diagnostic(message)
        return self.origin.diagnostic(message, start + getattr(at, "col_offset", 0))


def clauses_of(rule: Rule) -> Iterator[Clause]:
    """Its own, without its members', and what it reads before what it writes."""
    origin = rule.origin
    if rule.when:
        yield Clause("when", rule.when, origin["when"])
    if isinstance(rule, SimpleRule) and rule.test:
        yield Clause("test", rule.test, origin["test"])
    yield from (
        Clause("message", part, origin["message"]) for part in rule.message or () if isinstance(part, Expression)
    )
    if isinstance(rule, SimpleRule) and rule.set:
        yield Clause("set", rule.set.value, origin["set"], rule.set)
    if isinstance(rule, SimpleRule | RuleGroup) and rule.fix:
        yield Clause("fix", rule.fix.value, origin["fix"], rule.fix)
    if isinstance(rule, DecisionTable):
        for row in rule.rows:
            for condition in row.conditions:
                cell = mapping_at(row.origin, "if").get(condition.key.text)
                yield Clause("if", condition.test, (cell and cell.key) or row.origin, row=row)
        for row in rule.rows:
            yield from (
                Clause("then", write.value, row.origin.child("then") or row.origin, write, row) for write in row.then
            )


def nodes_of(node: ast.expr, analysis: Analysis) -> Iterator[tuple[ast.expr, Analysis]]:
    """The node and all beneath it, each with the analysis that knows its loop variables."""
    yield node, analysis
    if isinstance(node, ast.ListComp):
        for loop in node.generators:
            yield from nodes_of(loop.iter, analysis)
            analysis = analysis.inside(loop)
            for test in loop.ifs:
                yield from nodes_of(test, analysis)
        yield from nodes_of(node.elt, analysis)
        return
    for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield from nodes_of(child, analysis)
