"""Writes that cannot be made, or that do harm downstream."""

import ast
from collections.abc import Iterator

from rulestream.config.diagnostics import InvalidFileError
from rulestream.expr.checker import names_in, reads
from rulestream.expr.paths import format_field, overlap
from rulestream.expr.syntax import CHANGE, CLEAR, value_of
from rulestream.expr.types import FieldType
from rulestream.expr.values import KINDS, EvaluationError, Kind, Value
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.lint.kinds import Inference, a_kind, inferences
from rulestream.rules.plan import Binding
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Rule, clauses_of, walk

_LONG: dict[Kind | None, Value] = {Kind.TEXT: "1" * 4000, Kind.BYTES: b"1" * 4000, Kind.LIST: []}
_CONVERTED = {
    Kind.TEXT: (Kind.DATE, Kind.TIME, Kind.TIMESTAMP),
    Kind.DATE: (Kind.TIMESTAMP,),
    Kind.TIMESTAMP: (Kind.DATE,),
}


def unfitting_writes(ruleset: RuleSet, knowledge: LintContext) -> Iterator[LintWarning]:
    try:
        binding = Binding(ruleset, knowledge.schema)
    except InvalidFileError as refusal:
        by_place = {(rule.origin.source.file, rule.origin.line): rule for rule in ruleset.rules}
        yield from (LintWarning.of("fit", by_place[fault.file, fault.line], fault) for fault in refusal.diagnostics)
        binding = Binding(ruleset, None)
    for rule, inference in inferences(ruleset, knowledge):
        if write := inference.part.write:
            in_schema = knowledge.schema.column(write.path) if knowledge.schema else None
            if knowledge.schema and not in_schema and write.path in ruleset.inputs and write.path not in ruleset.types:
                continue  # an unknown field, which is told of as such
            columns = [*binding.targets[write.path].columns[-1], *filter(None, [in_schema])]
            if problem := next(filter(None, (_misfit(inference, column) for column in columns)), None):
                fault = inference.part.diagnostic(f"cannot write {format_field(write.path)}: {problem}")
                yield LintWarning.of("fit", rule, fault)


def key_writes(ruleset: RuleSet, knowledge: LintContext) -> Iterator[LintWarning]:
    found = [read.location for rule in ruleset.rules for part in rule.expressions for read in reads(part)]
    keys = knowledge.keys | {location.path for location in found if location.origin == "_key"} & ruleset.inputs
    for rule in ruleset.rules:
        for part in clauses_of(rule):
            if part.write and any(key and overlap(key, part.write.path) for key in keys):
                problem = f"{format_field(part.write.path)} is part of the Kafka key, which keeps the old value"
                yield LintWarning.of("key", rule, part.diagnostic(f"{problem}; write the mended value to a new field"))


def unguarded_writes(ruleset: RuleSet, knowledge: LintContext) -> Iterator[LintWarning]:
    """Only a new text field can hold the placeholder that tells a sink to keep its value."""
    if not knowledge.has_changes:
        return
    binding, told = Binding(ruleset, None), set()
    for rule in ruleset.rules:
        if not (source := _may_be_unavailable(rule, knowledge)):
            continue
        for writer, part in ((member, part) for member in walk([rule]) for part in clauses_of(member)):
            if part.write is None or (path := part.write.path) in told or knowledge.column(path):
                continue
            if binding.kind_at(path) not in (None, Kind.TEXT):
                told.add(path)
                problem = f"when an update comes without {source}, {format_field(path)} becomes null downstream"
                mend = "only text can hold the placeholder; allow this if the table has REPLICA IDENTITY FULL"
                yield LintWarning.of("unavailable", writer, part.diagnostic(f"{problem}; {mend}"))


def _may_be_unavailable(rule: Rule, knowledge: LintContext) -> str | None:
    """What the rule reads that an update may lack."""
    deciding = [part.expression for part in clauses_of(rule) if part.key != "message"]
    if any(names_in(expression) & {"_before", CHANGE} for expression in deciding):
        return "its old row"
    paths = [read.location.path[:1] for one in deciding for read in reads(one) if read.location.origin == "_root"]
    return next(
        (f"a long {format_field(path)}" for path in paths if path and _can_be_long(knowledge.column(path))), None
    )


def _can_be_long(column: FieldType | None) -> bool:
    """An enum or a UUID is text too, but is never stored out of line."""
    try:
        return column is not None and column.kind in _LONG and column.fit(_LONG[column.kind]) is not None
    except EvaluationError:
        return False


def _misfit(inference: Inference, column: FieldType) -> str | None:
    try:
        for value in _constants(inference.part.expression.tree):
            column.fit(value)
    except EvaluationError as error:
        return str(error)
    kinds = list(dict.fromkeys(KINDS[type(value)] for value in inference.values))
    if not kinds or column.kind is None or any(column.kind in (kind, *_CONVERTED.get(kind, ())) for kind in kinds):
        return None
    return f"it holds {a_kind(column.kind)}, and this gives {' or '.join(map(a_kind, kinds))}"


def _constants(node: ast.expr) -> list[Value]:
    """Those that the expression may give as they are."""
    match node:
        case ast.Constant():
            return [None if value_of(node) is CLEAR else node.value]
        case ast.IfExp(_, body, orelse):
            return _constants(body) + _constants(orelse)
        case ast.Call(ast.Name("coalesce"), arguments):
            return [value for argument in arguments for value in _constants(argument) if value is not None]
    return []
