"""A rule set held against one schema: which fields are new, and what each write has to fit."""

from dataclasses import dataclass

from rulestream.files.diagnostics import Fault, FaultyFileError
from rulestream.language.analysis import kind_given
from rulestream.language.paths import EACH, Path, spell_field
from rulestream.language.shapes import Column, Shape
from rulestream.language.syntax import CLEAR, value_of
from rulestream.language.types import DeclaredType
from rulestream.language.values import EvaluationError, Kind, Value
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.targets import RowWriter, Target
from rulestream.rules.tree import Rule, Table, TableRow, Write, writes_on_element

_PLAIN_TYPES = {Kind.TEXT: "string", Kind.BOOLEAN: "boolean", Kind.DATE: "date", Kind.TIMESTAMP: "timestamp"}


@dataclass(frozen=True)
class _NoSuchColumn:
    """For a field that rules mend and this schema lacks, as after a column is dropped. The other rules go on."""

    path: Path
    kind: Kind | None = None
    nullable: bool = True

    def fit(self, value: Value) -> Value:
        raise EvaluationError(f"the schema has no field {spell_field(self.path)}; to add it, list it under `types`")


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

    def row_writer(self, table: Table, row: TableRow) -> RowWriter:
        def constant(write: Write) -> Value:
            return value_of(write.value.tree)  # type: ignore[arg-type]

        depth = len(table.element)
        return RowWriter([(self.targets[w.path], spell_field(w.path[depth:]), constant(w)) for w in row.then])

    def text_targets(self, rule: Rule) -> list[Target]:
        """The fields that get the placeholder, if they are missing, when the rule reads an unavailable value."""
        paths = dict.fromkeys(write.path for write in writes_on_element(rule))
        new = [path for path in paths if self._shape is None or path in self.new_fields]
        return [self.targets[path] for path in new if self.kind_at(path) is Kind.TEXT]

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
            raise FaultyFileError(map(self._needs_type, untyped))
        return fields

    def _needs_type(self, path: Path) -> Fault:
        rule = next(rule for rule in self._ruleset.rules if any(write.path == path for write in rule.writes))
        problem = f"{rule.name} adds the field {spell_field(path)} to a schema"
        if self.kind_at(path) in (Kind.LIST, Kind.OBJECT, Kind.DURATION, Kind.BYTES):
            mend = "a new field holds one plain value: write each part with a rule of its own, or text(...) of it"
        else:
            example = "decimal(18,2)" if self.kind_at(path) is Kind.NUMBER else self.kind_at(path) or "string"
            mend = f'its type is not plain to see: under `types`, add a line such as "{spell_field(path)}": {example}'
        return rule.origin.fault(f"{problem}, and {mend}")

    def _target(self, path: Path) -> Target:
        columns = [self._columns(path[:length]) for length in range(1, len(path) + 1)]
        if self._shape and self._shape.column(path) is None and path not in self.new_fields:
            columns[-1] = [_NoSuchColumn(path)]
        return Target(path, columns, self._ruleset.sensitivity.covers(path))

    def _columns(self, path: Path) -> list[Column]:
        declared = self._ruleset.types.get(path) or self.new_fields.get(path)
        return [column for column in (declared, self._shape and self._shape.column(path)) if column]


def _has_room_for(shape: Shape, path: Path) -> bool:
    """Whether the deepest part of the path that the schema has is an object, with only names beneath it."""
    known = max((length for length in range(1, len(path)) if shape.column(path[:length])), default=0)
    parent = shape.column(path[:known]) if known else None
    is_object = parent is None or parent.kind is Kind.OBJECT or bool(shape.names(path[:known]))
    return is_object and EACH not in path[known:]
