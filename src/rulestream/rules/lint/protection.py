"""Lint checks on personal data that would leave in clear, although the rule set seems meant to prevent that."""

import ast
from collections.abc import Iterator

from rulestream.expr.checker import describe_kinds
from rulestream.expr.paths import EACH, Path, format_field
from rulestream.expr.syntax import CLEAR, is_constant, operands_of
from rulestream.expr.types import FieldType
from rulestream.expr.values import EvaluationError, Kind
from rulestream.formatting import did_you_mean
from rulestream.results.redactor import Redactor
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.plan import Plan
from rulestream.rules.protection import Protection, exposing_writes
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import clauses_of


def unprotected_fields(ruleset: RuleSet, _: Plan, context: LintContext) -> Iterator[LintWarning]:
    """Unless a schema or a sample shows plain records, they may be change records."""
    has_changes = context.has_changes or bool(ruleset.uses & {"_before", "_op"})
    if context.shape and not has_changes:
        return
    protected = Redactor(each.path for each in ruleset.protections)
    sensitive = Redactor(ruleset.declared_sensitive)
    for rule in ruleset.rules:
        for clause in clauses_of(rule):
            if clause.write is None or protected.surely_covers(path := clause.write.path):
                continue
            tree, reads = clause.expression.tree, clause.expression.reads()
            # A hash of the field's own value is made to hide it, whether or not the field is declared sensitive.
            hashes = has_changes and _calls(tree, "hmac") and any(read.location.path == path for read in reads)
            clears = clause.key != "fix" and any(is_constant(node, CLEAR) for node in _unhashed(tree))
            if hashes or (sensitive.surely_covers(path) and (clears or _calls(tree, "hmac", "sha256"))):
                problem = f"in change records, {format_field(path)} stays in clear in `before` and in deletes"
                yield LintWarning.of("protect", rule, clause.diagnostic(f"{problem}; list it under `protect` instead"))


def copies_of_protected_fields(ruleset: RuleSet, plan: Plan, _: LintContext) -> Iterator[LintWarning]:
    protected = Redactor(each.path for each in ruleset.protections)
    for rule, write in exposing_writes(ruleset.protections, ruleset.rules):
        clause = next(clause for clause in clauses_of(rule) if clause.write is write)
        if protected.surely_covers(write.path) or plan.typing_of(clause).types[write.value.tree].likely is Kind.BOOLEAN:
            continue
        reads = [read.location.path for read in write.value.reads() if read.node in set(_unhashed(write.value.tree))]
        if source := next(filter(protected.surely_covers, reads), None):
            problem = f"{format_field(write.path)} is made from the clear {format_field(source)}, and is not protected"
            yield LintWarning.of("protect", rule, clause.diagnostic(f"{problem}; list it under `protect` too"))


def unfitting_protections(ruleset: RuleSet, _: Plan, context: LintContext) -> Iterator[LintWarning]:
    for protection in ruleset.protections:
        if not protection.is_bare_key and (problem := _problem(protection, ruleset, context)):
            yield LintWarning.at("protect", "protect", protection.origin.diagnostic(problem))


def _problem(protection: Protection, ruleset: RuleSet, context: LintContext) -> str | None:
    path, name = _through_lists(protection.path, context), protection.name
    if path in context.keys and protection.method != "hmac":
        return f"{name} is part of the Kafka key, and only hmac keeps different keys apart"
    column = context.column(path) or ruleset.types.get(path)
    if column is None:
        if context.shape and not any(map(Redactor([path]).covers, ruleset.writes)):
            return f"records have no field {name}, so nothing is protected{_hint(path, context)}"
        return None
    if protection.replace and not _holds(column, protection.replace("text")):
        found = describe_kinds([column.kind]) if column.kind not in (None, Kind.TEXT) else "only certain values"
        return f"{protection.method} needs plain text, and {name} holds {found}, so it becomes null with an error"
    return None


def _through_lists(path: Path, context: LintContext) -> Path:
    """With each `[*]` that `protect` does not need."""
    full = path[:1]
    for step in path[1:]:
        is_list = (column := context.column(full)) is not None and column.kind is Kind.LIST
        full += (EACH, step) if is_list and isinstance(step, str) else (step,)
    return full


def _hint(path: Path, context: LintContext) -> str:
    return did_you_mean(path[-1], context.shape.names(path[:-1])) if context.shape and type(path[-1]) is str else ""


def _holds(column: FieldType, text: str) -> bool:
    try:
        column.fit(text)
    except EvaluationError:
        return False
    return column.kind in (None, Kind.TEXT)


def _calls(tree: ast.expr, *functions: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id in functions for node in ast.walk(tree))


def _unhashed(node: ast.expr) -> Iterator[ast.expr]:
    if not (isinstance(node, ast.Call) and _calls(node.func, "hmac")):
        yield node
        for operand in operands_of(node):
            yield from _unhashed(operand)
