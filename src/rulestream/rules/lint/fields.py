"""Fields that rules read and records do not have. Such a rule would be skipped for ever, without a word."""

import ast
from collections.abc import Iterator

from rulestream.expr.checker import reads
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import EACH, Path, format_field, is_written
from rulestream.expr.syntax import SPECIAL_NAMES, value_of
from rulestream.expr.types import Shape
from rulestream.expr.values import Kind
from rulestream.formatting import did_you_mean, nearest
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Clause, Rule, clauses_of


def unknown_fields(ruleset: RuleSet, knowledge: LintContext) -> Iterator[LintWarning]:
    search = _Search(ruleset, knowledge, knowledge.shape) if knowledge.shape else None
    for rule in ruleset.rules:
        if search:
            yield from search.look_at(rule)
        for part in clauses_of(rule):
            yield from _unknown_lookup_columns(rule, part)


class _Search:
    """Is shown the rules in running order. Tells of each missing field once a rule."""

    def __init__(self, ruleset: RuleSet, knowledge: LintContext, shape: Shape) -> None:
        self._ruleset = ruleset
        self._shape = shape
        self._is_sample = knowledge.source == "sample"
        self._written: set[Path] = set()

    def look_at(self, rule: Rule) -> Iterator[LintWarning]:
        told = {None, self._missing(rule.element)}
        if rule.each and (missing := self._missing(rule.element)):
            yield LintWarning.of("unknown-field", rule, rule.origin["each"].diagnostic(self._problem(missing, rule)))
        for part in clauses_of(rule):
            for read in reads(part.expression):
                if read.location.origin != "_key" and (missing := self._missing(read.location.path)) not in told:
                    assert missing
                    told.add(missing)
                    yield LintWarning.of(
                        "unknown-field", rule, part.diagnostic(self._problem(missing, rule), read.node)
                    )
        # A `field` that is neither read nor written is only a label, and may be anything but a near miss.
        is_label = "field" in rule.origin.value and not is_written(rule.path, self._ruleset.writes)
        if is_label and (missing := self._missing(rule.path)) not in told and missing and self._near(missing):
            yield LintWarning.of("unknown-field", rule, rule.origin["field"].diagnostic(self._problem(missing, rule)))
        self._written.update(write.path for write in rule.writes)

    def _missing(self, path: Path) -> Path | None:
        """The path up to its first step that leads nowhere."""
        if is_written(path, self._written) or any(written[: len(path)] == path for written in self._written):
            return None
        if path in self._ruleset.types and (self._is_sample or path in self._ruleset.writes):
            return None
        for length in range(1, len(path) + 1):
            if self._shape.column(path[:length]) is None:
                parent = path[: length - 1]
                is_known = not parent or self._kind(parent) is not None or self._shape.names(parent)
                return path[:length] if is_known else None
        return None

    def _problem(self, path: Path, rule: Rule) -> str:
        parent, name, kind = path[:-1], format_field(path), self._kind(path[:-1])
        if kind is Kind.LIST:
            return f"{format_field(parent)} is a list; reach its elements with `each`, a comprehension or an index"
        if path[-1] is EACH or kind not in (None, Kind.OBJECT):
            return f"there is no {name}, since the kind of {format_field(parent)} is {kind or Kind.OBJECT}"
        problem = f"no record of the sample has {name}" if self._is_sample else f"the schema has no field {name}"
        if later := [other for other in self._ruleset.rules if other is not rule and _writes(other, path)]:
            return f"{problem}; {later[0].name} writes it, but only later"
        if rule.element and parent == rule.element and self._shape.column(path[-1:]):
            return f"{problem}; for the record's own field, write {format_field(('_root', path[-1]))}"
        near = self._near(path)
        return f"{problem}; did you mean {near}?" if near else problem

    def _near(self, path: Path) -> str | None:
        *parent, name = path
        written = [str(other[-1]) for other in self._written if other[:-1] == path[:-1]]
        special = SPECIAL_NAMES if str(name).startswith("_") else ()
        return nearest(str(name), [*self._shape.names(tuple(parent)), *written, *special])

    def _kind(self, path: Path) -> Kind | None:
        column = self._shape.column(path) if path else None
        return column.kind if column else None


def _writes(rule: Rule, path: Path) -> bool:
    return any(write.path[: len(path)] == path for write in rule.writes)


def _unknown_lookup_columns(rule: Rule, part: Clause) -> Iterator[LintWarning]:
    for node in ast.walk(part.expression.tree):
        match node:
            case ast.Subscript(ast.Call(ast.Name("lookup"), [ast.Constant() as named, _]), ast.Constant(str(column))):
                lookup: Lookup = value_of(named)
                if column not in lookup.columns and (first := next(lookup.rows(), None)) is not None:
                    problem = f"the lookup {lookup.name} has no column {column}{did_you_mean(column, first)}"
                    yield LintWarning.of("unknown-field", rule, part.diagnostic(problem, node))
