"""A rule set held against one schema: which fields are new, and what each write has to fit."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from rulestream.config.diagnostics import Diagnostic, InvalidFileError
from rulestream.expr.checker import kind_given, locate, reads
from rulestream.expr.paths import EACH, Path, format_field
from rulestream.expr.syntax import CLEAR, Scope, value_of
from rulestream.expr.types import DeclaredType, FieldType, Shape
from rulestream.expr.values import EvaluationError, Kind, Value
from rulestream.rules.effects import FieldWriter, TableRowWriter
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import DecisionTable, Rule, SimpleRule, TableRow, Write, writes_on_element

_PLAIN_TYPES = {Kind.TEXT: "string", Kind.BOOLEAN: "boolean", Kind.DATE: "date", Kind.TIMESTAMP: "timestamp"}


@dataclass(frozen=True)
class _NoSuchColumn:
    """For a field that rules mend and this schema lacks, as after a column is dropped. The other rules go on."""

    path: Path
    kind: Kind | None = None
    nullable: bool = True

    def fit(self, value: Value) -> Value:
        raise EvaluationError(f"the schema has no field {format_field(self.path)}; to add it, list it under `types`")


@dataclass(frozen=True)
class _DeclaredWithin:
    """For an object or a list that is written whole, and has parts that `types` names."""

    types: Mapping[Path, DeclaredType]
    """By the path from the written value."""
    kind: Kind | None = None
    nullable: bool = True

    def fit(self, value: Value, at: Path = ()) -> Value:
        if declared := self.types.get(at):
            return declared.fit(value)
        if type(value) is dict:
            return {name: self.fit(member, (*at, name)) for name, member in value.items()}
        return [self.fit(member, (*at, EACH)) for member in value] if type(value) is list else value


class Binding:
    """Raises SetupError if a new field's type cannot be told."""

    def __init__(self, ruleset: RuleSet, shape: Shape | None) -> None:
        self._ruleset = ruleset
        self._shape = shape
        self._kinds_written: dict[Path, set[Kind | None]] = {}
        for write in (write for rule in ruleset.rules for write in rule.writes):
            if getattr(write.value.tree, "value", None) is not CLEAR:
                kind = kind_given(write.value, self.kind_at)
                self._kinds_written.setdefault(write.path, set()).add(kind)
        self.new_fields = self._new_fields(shape) if shape else {}
        self.targets = {path: self._target(path) for path in ruleset.writes}

    def kind_at(self, path: Path) -> Kind | None:
        if column := (self._shape and self._shape.column(path)) or self._ruleset.types.get(path):
            return column.kind
        kinds = self._kinds_written.get(path, set()) - {None}
        return kinds.pop() if len(kinds) == 1 else None

    def row_writer(self, table: DecisionTable, row: TableRow) -> TableRowWriter:
        def constant(write: Write) -> Value:
            return value_of(write.value.tree)  # type: ignore[arg-type]

        depth = len(table.element)
        return TableRowWriter([(self.targets[w.path], format_field(w.path[depth:]), constant(w)) for w in row.then])

    def text_targets(self, rule: Rule) -> list[FieldWriter]:
        """The fields that get the placeholder, if they are missing, when the rule reads an unavailable value."""
        paths = dict.fromkeys(write.path for write in writes_on_element(rule))
        new = [path for path in paths if self._shape is None or path in self.new_fields]
        assumed = Kind.TEXT if self._shape is None and _only_passes_fields_on(rule) else None
        return [self.targets[path] for path in new if (self.kind_at(path) or assumed) is Kind.TEXT]

    def _new_fields(self, shape: Shape) -> dict[Path, DeclaredType]:
        fields, untyped = {}, []
        for path in self._kinds_written:
            if shape.column(path) is None and _has_room_for(shape, path):
                plain = _PLAIN_TYPES.get(self.kind_at(path) or Kind.NULL)
                if declared := self._ruleset.types.get(path) or (DeclaredType(plain) if plain else None):
                    fields[path] = declared
                elif path not in self._ruleset.inputs:
                    untyped.append(path)
        if untyped:
            raise InvalidFileError(map(self._needs_type, untyped))
        return fields

    def _needs_type(self, path: Path) -> Diagnostic:
        rule = next(rule for rule in self._ruleset.rules if any(write.path == path for write in rule.writes))
        problem = f"{rule.name} adds the field {format_field(path)} to a schema"
        if self.kind_at(path) in (Kind.LIST, Kind.OBJECT, Kind.DURATION, Kind.BYTES):
            mend = "a new field holds one plain value: write each part with a rule of its own, or text(...) of it"
        else:
            example = "decimal(18,2)" if self.kind_at(path) is Kind.NUMBER else self.kind_at(path) or "string"
            mend = f'its type is not plain to see: under `types`, add a line such as "{format_field(path)}": {example}'
        return rule.origin.diagnostic(f"{problem}, and {mend}")

    def _target(self, path: Path) -> FieldWriter:
        columns = [self._columns(path[:length]) for length in range(1, len(path) + 1)]
        depth, types = len(path), self._ruleset.types
        if within := {inner[depth:]: types[inner] for inner in types if inner[:depth] == path != inner}:
            columns[-1].insert(0, _DeclaredWithin(within))
        if self._shape and self._shape.column(path) is None and path not in self.new_fields:
            columns[-1] = [_NoSuchColumn(path)]
        return FieldWriter(path, columns, self._ruleset.redactor.covers(path))

    def _columns(self, path: Path) -> list[FieldType]:
        declared = self._ruleset.types.get(path) or self.new_fields.get(path)
        return [column for column in (declared, self._shape and self._shape.column(path)) if column]


def _only_passes_fields_on(rule: Rule) -> bool:
    """Whether it copies or joins all that it reads. It then writes text, if the placeholder is among that."""
    if not (
        isinstance(rule, SimpleRule) and rule.set and _is_made_of_fields(rule.set.value.tree, rule.set.value.scope)
    ):
        return False
    passed_on = {read.location for read in reads(rule.set.value)}
    return all(read.location in passed_on for part in rule.expressions for read in reads(part))


def _is_made_of_fields(node: ast.expr, scope: Scope) -> bool:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _is_made_of_fields(left, scope) and _is_made_of_fields(right, scope)
        case ast.Call(ast.Name("coalesce"), arguments):
            return all(_is_made_of_fields(argument, scope) for argument in arguments)
    location = locate(node, scope, {})
    return location is not None and location.origin == "_root" and bool(location.path)


def _has_room_for(shape: Shape, path: Path) -> bool:
    """Whether the deepest part of the path that the schema has is an object, with only names beneath it."""
    known = max((length for length in range(1, len(path)) if shape.column(path[:length])), default=0)
    parent = shape.column(path[:known]) if known else None
    is_object = parent is None or parent.kind is Kind.OBJECT or bool(shape.names(path[:known]))
    return is_object and EACH not in path[known:]
