"""Lint checks on fields: unknown names, type errors, and writes that cannot be made or that do harm downstream."""

import ast
from collections.abc import Iterator

from rulestream.expr.checker import Type, describe_kinds
from rulestream.expr.paths import DESCENT, Path, format_field, is_written, overlap
from rulestream.expr.syntax import CHANGE, CLEAR, SPECIAL_NAMES, value_of
from rulestream.expr.types import FieldType, Shape
from rulestream.expr.values import EvaluationError, Kind, Value
from rulestream.formatting import did_you_mean, nearest
from rulestream.rules.effects import link
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.plan import Plan
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Clause, Rule, clauses_of, walk

_LONG_VALUES: dict[Kind | None, Value] = {Kind.TEXT: "1" * 4000, Kind.BYTES: b"1" * 4000, Kind.LIST: []}
_CONVERTED_ON_WRITE = {
    Kind.TEXT: (Kind.DATE, Kind.TIME, Kind.TIMESTAMP),
    Kind.DATE: (Kind.TIMESTAMP,),
    Kind.TIMESTAMP: (Kind.DATE,),
}


def unknown_fields(ruleset: RuleSet, _: Plan, context: LintContext) -> Iterator[LintWarning]:
    """A rule that reads a field that records lack would be skipped silently, for ever."""
    if context.shape:
        search = _FieldSearch(ruleset, context.shape, is_sample=context.source == "sample")
        for rule in ruleset.rules:
            yield from search.check(rule)
    for rule, clause in _clauses(ruleset):
        yield from _unknown_lookup_columns(rule, clause)


class _FieldSearch:
    """Call `check` for the rules in running order. It reports each missing field once per rule."""

    def __init__(self, ruleset: RuleSet, shape: Shape, *, is_sample: bool) -> None:
        self._ruleset = ruleset
        self._shape = shape
        self._is_sample = is_sample
        self._written: set[Path] = set()

    def check(self, rule: Rule) -> Iterator[LintWarning]:
        reported = {self._missing(rule.element)}
        if rule.each and (missing := self._missing(rule.element)):
            yield LintWarning.of("unknown-field", rule, rule.origin["each"].diagnostic(self._problem(missing, rule)))
        for clause in clauses_of(rule):
            for read in clause.expression.reads():
                missing = self._missing(read.location.path) if read.location.origin != "_key" else None
                if missing and missing not in reported:
                    reported.add(missing)
                    yield LintWarning.of(
                        "unknown-field", rule, clause.diagnostic(self._problem(missing, rule), read.node)
                    )
        # A `field` that is neither read nor written is only a label, and may be anything but a near miss.
        is_label = "field" in rule.origin.value and not is_written(rule.path, self._ruleset.writes)
        if is_label and (missing := self._missing(rule.path)) and missing not in reported and self._nearest(missing):
            yield LintWarning.of("unknown-field", rule, rule.origin["field"].diagnostic(self._problem(missing, rule)))
        self._written.update(write.path for write in rule.writes)

    def _missing(self, path: Path) -> Path | None:
        """The path up to its first step that leads nowhere."""
        if any(overlap(path, written) for written in self._written if written):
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
        if parent[-1:] == (DESCENT,):
            return f"nothing matches {name}{did_you_mean(str(path[-1]), self._shape.names(parent))}"
        if kind is Kind.LIST:
            return f"{format_field(parent)} is a list; reach its elements with `each`, a comprehension or an index"
        if not isinstance(path[-1], str) or kind not in (None, Kind.OBJECT):
            return f"there is no {name}, since the kind of {format_field(parent)} is {kind or Kind.OBJECT}"
        problem = f"no record of the sample has {name}" if self._is_sample else f"the schema has no field {name}"
        for other in self._ruleset.rules:
            if other is not rule and any(write.path[: len(path)] == path for write in other.writes):
                return f"{problem}; {other.name} writes it, but only later"
        if rule.element and parent == rule.element and self._shape.column(path[-1:]):
            return f"{problem}; for the record's own field, write {format_field(('_root', path[-1]))}"
        near = self._nearest(path)
        return f"{problem}; did you mean {near}?" if near else problem

    def _nearest(self, path: Path) -> str | None:
        parent, name = path[:-1], str(path[-1])
        written = [str(other[-1]) for other in self._written if other[:-1] == parent]
        return nearest(name, [*self._shape.names(parent), *written, *(SPECIAL_NAMES if name.startswith("_") else ())])

    def _kind(self, path: Path) -> Kind | None:
        type_ = self._shape.column(path) if path else None
        return type_.kind if type_ else None


def _unknown_lookup_columns(rule: Rule, clause: Clause) -> Iterator[LintWarning]:
    for name, column, node in clause.expression.lookup_columns():
        if (columns := clause.expression.scope.lookups[name].columns) and column not in columns:
            problem = f"the lookup {name} has no column {column}{did_you_mean(column, columns)}"
            yield LintWarning.of("unknown-field", rule, clause.diagnostic(problem, node))


def type_errors(ruleset: RuleSet, plan: Plan, _: LintContext) -> Iterator[LintWarning]:
    for rule, clause in _clauses(ruleset):
        for node, message in plan.typing_of(clause).errors:
            yield LintWarning.of("type", rule, clause.diagnostic(message, node))


def unfitting_writes(ruleset: RuleSet, plan: Plan, context: LintContext) -> Iterator[LintWarning]:
    for rule, diagnostic in plan.untyped_fields.values():
        yield LintWarning.of("fit", rule, diagnostic)
    writers = link(plan, ruleset.lookups, context.schema).writers
    for rule, clause in _clauses(ruleset):
        if clause.write is None or (path := clause.write.path) in plan.untyped_fields:
            continue
        is_absent = context.schema and not context.schema.column(path)
        if is_absent and path in ruleset.inputs and path not in ruleset.types:
            continue  # reported as an unknown field
        tree = clause.expression.tree
        written = plan.typing_of(clause).types[tree]
        if problem := next(filter(None, (_misfit(tree, written, type_) for type_ in writers[path].types[-1])), None):
            yield LintWarning.of("fit", rule, clause.diagnostic(f"cannot write {format_field(path)}: {problem}"))


def _misfit(tree: ast.expr, written: Type, field: FieldType) -> str | None:
    try:
        for value in _constant_results(tree):
            field.fit(value)
    except EvaluationError as error:
        return str(error)
    if not written.kinds or field.kind is None:
        return None
    if any(field.kind in (kind, *_CONVERTED_ON_WRITE.get(kind, ())) for kind in written.kinds):
        return None
    return f"it holds {describe_kinds([field.kind])}, and this returns {describe_kinds(written.kinds)}"


def _constant_results(node: ast.expr) -> list[Value]:
    """The constants that the expression may return unchanged."""
    match node:
        case ast.Constant():
            return [None if value_of(node) is CLEAR else node.value]
        case ast.IfExp(_, body, orelse):
            return _constant_results(body) + _constant_results(orelse)
        case ast.Call(ast.Name("coalesce"), arguments):
            return [value for argument in arguments for value in _constant_results(argument) if value is not None]
    return []


def key_writes(ruleset: RuleSet, _: Plan, context: LintContext) -> Iterator[LintWarning]:
    locations = [read.location for rule in ruleset.rules for each in rule.expressions for read in each.reads()]
    keys = context.keys | {location.path for location in locations if location.origin == "_key"} & ruleset.inputs
    for rule, clause in _clauses(ruleset):
        if clause.write and any(key and overlap(key, clause.write.path) for key in keys):
            problem = f"{format_field(clause.write.path)} is part of the Kafka key, which keeps the old value"
            yield LintWarning.of("key", rule, clause.diagnostic(f"{problem}; write the fixed value to a new field"))


def unavailable_writes(ruleset: RuleSet, plan: Plan, context: LintContext) -> Iterator[LintWarning]:
    """Only a new text field can hold the placeholder that tells a sink to keep its value."""
    reported = set()
    for rule in ruleset.rules if context.has_changes else ():
        if not (source := _may_be_unavailable(rule, context)):
            continue
        for writer, clause in ((member, clause) for member in walk([rule]) for clause in clauses_of(member)):
            if clause.write is None or (path := clause.write.path) in reported or context.column(path):
                continue
            if plan.targets[path].kind not in (None, Kind.TEXT):
                reported.add(path)
                problem = f"when an update comes without {source}, {format_field(path)} becomes null downstream"
                hint = "only text can hold the placeholder; allow this if the table has REPLICA IDENTITY FULL"
                yield LintWarning.of("unavailable", writer, clause.diagnostic(f"{problem}; {hint}"))


def _may_be_unavailable(rule: Rule, context: LintContext) -> str | None:
    """Describes something that the rule reads and an update may lack."""
    deciding = [clause.expression for clause in clauses_of(rule) if clause.key != "message"]
    if any(expression.names & {"_before", CHANGE} for expression in deciding):
        return "its old row"
    for origin, path in (read.location for expression in deciding for read in expression.reads()):
        if origin == "_root" and path and _can_be_long(context.column(path[:1])):
            return f"a long {format_field(path[:1])}"
    return None


def _can_be_long(field: FieldType | None) -> bool:
    """An enum or a UUID is text too, but a database never stores it out of line."""
    try:
        return field is not None and field.kind in _LONG_VALUES and field.fit(_LONG_VALUES[field.kind]) is not None
    except EvaluationError:
        return False


def _clauses(ruleset: RuleSet) -> Iterator[tuple[Rule, Clause]]:
    return ((rule, clause) for rule in ruleset.rules for clause in clauses_of(rule))
