"""The rules of a loaded rule set: templates expanded, defaults inherited, and paths and expressions parsed."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from rulestream.config.diagnostics import Diagnostic
from rulestream.config.yaml import mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.expr.checker import Read
from rulestream.expr.expression import Expression
from rulestream.expr.paths import EACH, Path
from rulestream.expr.values import Kind
from rulestream.results.result import Status
from rulestream.rules.cells import Cell

if TYPE_CHECKING:
    from rulestream.rules.json_schema.schema import JsonSchema

Message: TypeAlias = tuple[str | Expression, ...]


@dataclass(frozen=True, eq=False)
class Each:
    steps: Path
    from_root: bool
    filters: Mapping[int, Expression]
    """By the number of steps from the root to the element that each judges."""


@dataclass(frozen=True)
class Write:
    path: Path
    """From the root."""
    value: Expression


@dataclass(frozen=True, kw_only=True, eq=False)
class StateSpec:
    """Something that rules remember between records. Its clauses are evaluated at the start of a stage."""

    name: str
    key: tuple["Clause", ...]
    """`per` or `of`."""
    time: "Clause | None"
    within: timedelta | None

    @property
    def clauses(self) -> list["Clause"]:
        """In the order in which a program yields their values."""
        return [*self.key, *([self.time] if self.time else [])]


@dataclass(frozen=True, kw_only=True, eq=False)
class History(StateSpec):
    keep: dict[str, "Clause"]

    @property
    def clauses(self) -> list["Clause"]:
        return [*super().clauses, *self.keep.values()]


@dataclass(frozen=True, kw_only=True, eq=False)
class Unique(StateSpec):
    """Its name is its rule's."""

    owner: tuple["Clause", ...]

    @property
    def clauses(self) -> list["Clause"]:
        return [*super().clauses, *self.owner]

    @property
    def answer_names(self) -> tuple[str, str]:
        """Where `Context.state` has the test's value, and the text that names the earlier record."""
        return f"unique {self.name}", f"earlier {self.name}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    """The properties cover the rule itself, without a group's members."""

    name: str
    """Prefixed with the names of its groups."""
    origin: Node
    description: str | None
    tags: tuple[str, ...]
    each: Each | None
    element: Path
    """From the root, through its groups' `each` and its own."""
    field: Path
    when: Expression | None
    severity: Status
    would_count: bool
    """Whether its entries count towards the record's status, unless it is a shadow rule. Not under an `until_pass`."""
    is_shadow: bool
    is_outermost_shadow: bool
    """Whether the group or the stage around it has to run as if it were not there."""
    is_alternative: bool
    """Whether it is directly under an `until_pass`."""
    message: Message | None
    state: tuple[StateSpec, ...] = ()
    """Its `unique`, and the histories that no earlier rule uses."""

    @property
    def path(self) -> Path:
        return self.element + self.field

    @property
    def counted(self) -> bool:
        return self.would_count and not self.is_shadow

    @property
    def arrays(self) -> list[Path]:
        """The lists on the way to its element."""
        return [self.element[:position] for position, step in enumerate(self.element) if step is EACH]

    @property
    def filters(self) -> list[Expression]:
        return list(self.each.filters.values()) if self.each else []

    @property
    def error_status(self) -> Status:
        return Status.FAIL if self.severity is Status.FAIL else Status.WARN

    @property
    def has_entry(self) -> bool:
        return True

    @property
    def tests(self) -> list[Expression]:
        """Its `when` and its `test`."""
        return [self.when] if self.when else []

    @property
    def keys(self) -> list[Expression]:
        """What a table's cells or a schema are matched against."""
        return []

    @property
    def conditions(self) -> list[Expression]:
        """Its tests, and those of a table's cells."""
        return self.tests

    @property
    def message_parts(self) -> list[Expression]:
        return [part for part in self.message or () if isinstance(part, Expression)]

    @property
    def stated_writes(self) -> list[Write]:
        """A shadow rule evaluates these, but makes none."""
        return []

    @property
    def writes(self) -> list[Write]:
        return [] if self.is_shadow else self.stated_writes

    @property
    def expressions(self) -> list[Expression]:
        return [*self.filters, *self.conditions, *self.message_parts, *(write.value for write in self.stated_writes)]

    @cached_property
    def reads(self) -> list[Read]:
        """What it reads from the row or from `_before`."""
        expected = dict.fromkeys(self.conditions, Kind.BOOLEAN)
        inputs = [clause.expression for spec in self.state for clause in spec.clauses]
        found = [read for each in (*inputs, *self.expressions) for read in each.reads(expected=expected.get(each))]
        return [read for read in found if read.location.origin != "_key"]


@dataclass(frozen=True, kw_only=True, eq=False)
class SimpleRule(Rule):
    test: Expression | None
    null_fails: bool
    set: Write | None
    fix: Write | None

    @property
    def tests(self) -> list[Expression]:
        return [expression for expression in (self.when, self.test) if expression]

    @property
    def stated_writes(self) -> list[Write]:
        return [write for write in (self.set, self.fix) if write]


@dataclass(frozen=True, kw_only=True, eq=False)
class SchemaRule(Rule):
    subject: Expression
    """Reads its field."""
    schema: "JsonSchema | None"
    """None for the one that the record was framed with."""
    null_fails: bool

    @property
    def keys(self) -> list[Expression]:
        return [self.subject]

    @property
    def expressions(self) -> list[Expression]:
        return [*super().expressions, self.subject]

    @property
    def details(self) -> tuple[Literal["message"], ...]:
        """Of a violation's entry."""
        return () if self.severity is Status.PASS else ("message",)


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleGroup(Rule):
    mode: Literal["all", "until_fail", "until_pass"]
    members: tuple[Rule, ...]
    fix: Write | None

    @property
    def has_entry(self) -> bool:
        return self.mode == "until_pass"

    @property
    def stated_writes(self) -> list[Write]:
        return [self.fix] if self.fix else []


@dataclass(frozen=True)
class Condition:
    """One cell of a table row's `if`."""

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
        """Everything but the cell's values."""
        return self.key.canonical, type(self.cell), frozenset(map(type, self.cell.constants))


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
    def keys(self) -> list[Expression]:
        return list({condition.key: None for row in self.rows for condition in row.conditions})

    @cached_property
    def conditions(self) -> list[Expression]:
        """Of the cells that differ only in their values, the first represents all."""
        forms: dict[object, Condition] = {}
        for row in self.rows:
            for condition in row.conditions:
                forms.setdefault(condition.form, condition)
        return [*self.tests, *(condition.test for condition in forms.values())]

    @cached_property
    def stated_writes(self) -> list[Write]:
        return [write for row in self.rows for write in row.then]

    @property
    def expressions(self) -> list[Expression]:
        """Without the values that it writes, which are constants."""
        return [*self.filters, *self.conditions, *self.message_parts]


@dataclass(frozen=True)
class Stage:
    name: str
    description: str | None
    stop_on: Status | None
    rules: tuple[Rule, ...]

    @cached_property
    def state(self) -> list[StateSpec]:
        return [spec for rule in walk(self.rules) for spec in rule.state]


def walk(rules: Iterable[Rule]) -> Iterator[Rule]:
    """Each rule, and after a group its members."""
    for rule in rules:
        yield rule
        if isinstance(rule, RuleGroup):
            yield from walk(rule.members)


@dataclass(frozen=True)
class Clause:
    """One of a rule's expressions, with the key and the place where its author wrote it."""

    key: str
    """`each`, `when`, `test`, `set`, `fix`, `message`, a table's `if` or `then`, or a key of state."""
    expression: Expression
    origin: Node
    write: Write | None = None
    row: TableRow | None = None
    condition: Condition | None = None

    def diagnostic(self, message: str, at: ast.expr | None = None) -> Diagnostic:
        start = self.origin.value.find(self.expression.text) if isinstance(self.origin.value, str) else -1
        if at is None or start < 0:
            return self.origin.diagnostic(message)
        return self.origin.diagnostic(message, start + getattr(at, "col_offset", 0))


def clauses_of(rule: Rule) -> Iterator[Clause]:
    """The rule's own clauses, with those that only read before those that write."""
    origin = rule.origin
    for spec in rule.state:
        yield from spec.clauses
    for condition_of_each in rule.filters:
        yield Clause("each", condition_of_each, origin["each"])
    if rule.when:
        yield Clause("when", rule.when, origin["when"])
    if isinstance(rule, SimpleRule) and rule.test:
        yield Clause("test", rule.test, origin.child("test") or origin)
    if isinstance(rule, SchemaRule):
        yield Clause("conforms", rule.subject, origin.child("field") or origin["conforms"])
    for part in rule.message_parts:
        yield Clause("message", part, origin.child("message") or origin)
    if isinstance(rule, SimpleRule) and rule.set:
        yield Clause("set", rule.set.value, origin["set"], None if rule.is_shadow else rule.set)
    if isinstance(rule, SimpleRule | RuleGroup) and rule.fix:
        yield Clause("fix", rule.fix.value, origin["fix"], None if rule.is_shadow else rule.fix)
    if isinstance(rule, DecisionTable):
        for row in rule.rows:
            for condition in row.conditions:
                cell = mapping_at(row.origin, "if").get(condition.key.text)
                yield Clause("if", condition.test, (cell and cell.key) or row.origin, row=row, condition=condition)
        for row in () if rule.is_shadow else rule.rows:
            for write in row.then:
                yield Clause("then", write.value, row.origin.child("then") or row.origin, write, row)
