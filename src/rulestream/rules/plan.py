"""The plan: a rule set type-checked against one schema, or against none.

A plan is plain data, with no functions, lookup entries or codec objects in it. The compiler, the interpreter, lint and
`explain` all read it. `effects.link` connects it to the live objects that running needs.
"""

import ast
import pathlib
from collections.abc import Mapping
from dataclasses import dataclass

from rulestream.config.diagnostics import Diagnostic
from rulestream.expr.checker import ALL_KINDS, ANY, Type, Typing, agreed
from rulestream.expr.expression import Expression
from rulestream.expr.paths import Path, format_field, is_open, is_written
from rulestream.expr.syntax import CLEAR, is_constant, operands_of
from rulestream.expr.types import DeclaredType, Shape
from rulestream.expr.values import Kind
from rulestream.results.redactor import Redactor
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Clause, Rule, RuleGroup, SimpleRule, Stage, Write

_INFERRED_TYPES = {Kind.TEXT: "string", Kind.BOOLEAN: "boolean", Kind.DATE: "date", Kind.TIMESTAMP: "timestamp"}


@dataclass(frozen=True)
class WriteTarget:
    """A field that rules write."""

    path: Path
    kind: Kind | None
    """The kind that it most likely holds."""
    declared: tuple[DeclaredType | None, ...]
    """For each step of the path, the type that the rule set declares or implies."""
    declared_within: Mapping[Path, DeclaredType]
    """For an object or a list that is written whole: the types of its parts, by their path from it."""
    is_missing: bool
    """Whether the schema neither has the field nor gets it as a new one, as after a column is dropped."""
    is_sensitive: bool
    may_hold_sensitive: bool
    """Whether it is sensitive if it is an object or a list."""

    @classmethod
    def of(
        cls, path: Path, kind: Kind | None, types: Mapping[Path, DeclaredType], is_missing: bool, redactor: Redactor
    ) -> "WriteTarget":
        depth = len(path)
        return cls(
            path=path,
            kind=kind,
            declared=tuple(types.get(path[:length]) for length in range(1, depth + 1)),
            declared_within={inner[depth:]: types[inner] for inner in types if inner[:depth] == path != inner},
            is_missing=is_missing,
            is_sensitive=redactor.covers(path, is_scalar=True),
            may_hold_sensitive=redactor.covers(path),
        )


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    file: pathlib.Path
    stages: tuple[Stage, ...]
    names: frozenset[str]
    """Every special or hidden name that an expression uses."""
    typings: Mapping[Expression, Typing]
    """Under the schema, for each expression but a table's cells and constants. See `typing_of`."""
    targets: Mapping[Path, WriteTarget]
    new_fields: dict[Path, DeclaredType]
    """The fields that rules add to the schema."""
    untyped_fields: Mapping[Path, tuple[Rule, Diagnostic]]
    """The new fields whose type cannot be inferred. A plan that has any cannot run."""
    placeholders: Mapping[Rule, tuple[Path, ...]]
    """The new text fields that get the placeholder, if they are absent, when the rule reads an unavailable value."""
    masked_errors: frozenset[Rule]
    """The rules whose error texts must not show values."""
    masked_parts: frozenset[Expression]
    """The parts of messages that show as `***`, and the clauses of state whose errors must not show values."""
    masked_containers: frozenset[Expression]
    """The parts that name a field, and show as `***` only if it is an object or a list."""
    types: Mapping[Path, DeclaredType]
    sensitive: frozenset[Path]

    def typing_of(self, clause: Clause) -> Typing:
        """A long table has too many cells to store a typing for each, so a cell's is derived from its key's."""
        if clause.row is None:
            return self.typings[clause.expression]
        fields = self.typings[clause.condition.key].fields if clause.condition else {}
        return clause.expression.check(fields.__getitem__)


def make_plan(ruleset: RuleSet, schema: Shape | None = None, observed: Shape | None = None) -> Plan:
    """`schema` binds what rules write. `observed` only describes the input, as a sample or a JSON Schema does."""
    return _Planner(ruleset, schema, observed).plan()


class _Planner:
    def __init__(self, ruleset: RuleSet, schema: Shape | None, observed: Shape | None) -> None:
        self._ruleset = ruleset
        self._schema = schema
        self._observed = observed
        self._typings: dict[Expression, Typing] = {}
        self._written: dict[Path, set[Type]] = {}
        """What the rules checked so far write to each field."""
        self._assigned: dict[Path, Rule] = {}
        """The first rule that writes each field something other than the constant null."""
        self._new_fields: dict[Path, DeclaredType] = {}
        self._untyped: dict[Path, tuple[Rule, Diagnostic]] = {}

    def plan(self) -> Plan:
        ruleset, redactor = self._ruleset, self._ruleset.redactor
        # In running order, since a write changes what later rules find in a field.
        for rule in ruleset.rules:
            self._check(rule)
        for path, rule in self._assigned.items():
            if self._schema and self._schema.column(path) is None and _has_room_for(self._schema, path):
                self._add_field(path, rule)
        tainted = {part for rule in ruleset.rules for part in rule.message_parts if redactor.taints(part)}
        containers = frozenset(part for part in tainted if _is_harmless_as_scalar(part, redactor))
        return Plan(
            name=ruleset.name,
            file=ruleset.files[0],
            stages=ruleset.stages,
            names=ruleset.names,
            typings=self._typings,
            targets={path: self._target(path) for path in ruleset.writes},
            new_fields=self._new_fields,
            untyped_fields=self._untyped,
            placeholders={rule: self._placeholders(rule) for rule in ruleset.rules},
            masked_errors=frozenset(filter(redactor.masks_errors_of, ruleset.rules)),
            masked_parts=frozenset([*(tainted - containers), *filter(redactor.taints, ruleset.state_inputs)]),
            masked_containers=containers,
            types=ruleset.types,
            sensitive=ruleset.sensitive,
        )

    def _check(self, rule: Rule) -> None:
        inputs = [clause.expression for spec in rule.state for clause in spec.clauses]
        for expression in (*inputs, *rule.keys, *rule.message_parts):
            self._typings[expression] = expression.check(self._type_at)
        for expression in (*rule.filters, *rule.tests):
            self._typings[expression] = expression.check(self._type_at, is_condition=True)
        written = [(write, self._check_write(rule, write)) for write in rule.stated_writes]
        for write, type_ in () if rule.is_shadow else written:
            self._written.setdefault(write.path, set()).add(type_)
            if not is_constant(write.value.tree, CLEAR):
                self._assigned.setdefault(write.path, rule)

    def _check_write(self, rule: Rule, write: Write) -> Type:
        typing = write.value.check(self._type_at)
        if isinstance(rule, SimpleRule | RuleGroup):
            self._typings[write.value] = typing
        return typing.types[write.value.tree]

    def _type_at(self, path: Path) -> Type:
        return Type(self._possible_kinds(path) if path else ALL_KINDS, self._likely_kind(path))

    def _likely_kind(self, path: Path) -> Kind | None:
        if known := (self._schema and self._schema.column(path)) or self._ruleset.types.get(path):
            return known.kind
        return agreed(type_.likely for type_ in self._written.get(path, ()))

    def _possible_kinds(self, path: Path) -> tuple[Kind, ...]:
        if bound := self._schema and self._schema.column(path):
            return Type.of(bound.kind).kinds
        if is_written(path[:-1], self._written):
            return ANY.kinds
        declared = self._ruleset.types.get(path)
        written = [kind for kind in Kind if any(kind in type_.kinds for type_ in self._written.get(path, ()))]
        if seen := self._observed and self._observed.column(path):
            return tuple(dict.fromkeys([*Type.of(seen.kind).kinds, *([declared.kind] if declared else []), *written]))
        if path in self._ruleset.inputs and path in self._ruleset.writes:
            return ANY.kinds  # a field that rules fix may arrive as anything
        return (declared.kind,) if declared else tuple(written) or ANY.kinds

    def _add_field(self, path: Path, rule: Rule) -> None:
        kind = self._likely_kind(path)
        if declared := self._ruleset.types.get(path):
            self._new_fields[path] = declared
        elif kind in _INFERRED_TYPES:
            self._new_fields[path] = DeclaredType(_INFERRED_TYPES[kind])
        elif path not in self._ruleset.inputs:
            self._untyped[path] = rule, _missing_type(rule, path, kind)

    def _target(self, path: Path) -> WriteTarget:
        types = {**{new: of for new, of in self._new_fields.items() if new == path[: len(new)]}, **self._ruleset.types}
        is_missing = bool(self._schema and self._schema.column(path) is None and path not in self._new_fields)
        return WriteTarget.of(path, self._likely_kind(path), types, is_missing, self._ruleset.redactor)

    def _placeholders(self, rule: Rule) -> tuple[Path, ...]:
        paths = dict.fromkeys(write.path for write in _writes_on_element(rule))
        new = [path for path in paths if self._schema is None or path in self._new_fields]
        assumed = Kind.TEXT if self._schema is None and _only_copies_fields(rule) else None
        return tuple(path for path in new if (self._likely_kind(path) or assumed) is Kind.TEXT)


def _is_harmless_as_scalar(part: Expression, redactor: Redactor) -> bool:
    location = part.typing.locations.get(part.tree)
    return location is not None and not redactor.covers(location.path, is_scalar=True)


def _missing_type(rule: Rule, path: Path, kind: Kind | None) -> Diagnostic:
    field = format_field(path)
    if kind in (Kind.LIST, Kind.OBJECT, Kind.DURATION, Kind.BYTES):
        hint = "a new field holds one plain value: write each part with a rule of its own, or text(...) of it"
    elif is_open(path):
        hint = "`types` cannot name a field under .* or ..: write text(...) of it, or name the objects one by one"
    else:
        example = "decimal(18,2)" if kind is Kind.NUMBER else kind or "string"
        hint = f'its type cannot be inferred: under `types`, add a line such as "{field}": {example}'
    return rule.origin.diagnostic(f"{rule.name} adds the field {field} to a schema, and {hint}")


def _has_room_for(schema: Shape, path: Path) -> bool:
    """Whether the deepest part of the path that the schema has is an object, with only names beneath it."""
    known = max((length for length in range(1, len(path)) if schema.column(path[:length])), default=0)
    parent = schema.column(path[:known]) if known else None
    is_object = parent is None or parent.kind is Kind.OBJECT or bool(schema.names(path[:known]))
    return is_object and all(isinstance(step, str) for step in path[known:])


def _writes_on_element(rule: Rule) -> list[Write]:
    """The writes of a rule and of those members that have no `each` of their own."""
    members = [member for member in rule.members if member.each is None] if isinstance(rule, RuleGroup) else []
    return [write for member in members for write in _writes_on_element(member)] + rule.writes


def _only_copies_fields(rule: Rule) -> bool:
    """Whether the rule copies or joins all that it reads. If the placeholder is among that, it writes text."""
    if not (isinstance(rule, SimpleRule) and rule.set and _is_made_of_fields(rule.set.value.tree, rule.set.value)):
        return False
    copied = {read.location for read in rule.set.value.reads()}
    return all(read.location in copied for expression in rule.expressions for read in expression.reads())


def _is_made_of_fields(node: ast.expr, expression: Expression) -> bool:
    match node:
        case ast.BinOp(_, ast.Add()) | ast.Call(ast.Name("coalesce")):
            return all(_is_made_of_fields(operand, expression) for operand in operands_of(node))
    location = expression.typing.locations.get(node)
    return location is not None and location.origin == "_root" and bool(location.path)
