"""Finds likely mistakes in a rule set that loads. A check stays silent unless it is sure."""

import logging
from collections.abc import Callable, Iterable

from rulestream.expr.types import Shape
from rulestream.rules.lint.conditions import decision_flaws, rules_that_never_apply
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.lint.fields import key_writes, type_errors, unavailable_writes, unfitting_writes, unknown_fields
from rulestream.rules.lint.lookups import lookups_on_own_topics, verdicts_without_wait
from rulestream.rules.lint.protection import copies_of_protected_fields, unfitting_protections, unprotected_fields
from rulestream.rules.plan import Plan, make_plan
from rulestream.rules.ruleset import RuleSet

__all__ = ["LintContext", "LintWarning", "lint", "log_schema_warnings"]

log = logging.getLogger(__name__)

_Check = Callable[[RuleSet, Plan, LintContext], Iterable[LintWarning]]

_SCHEMA_CHECKS: tuple[_Check, ...] = (
    unknown_fields,
    type_errors,
    unfitting_writes,
    unavailable_writes,
    unprotected_fields,
    unfitting_protections,
)
_LOOKUP_CHECKS: tuple[_Check, ...] = (verdicts_without_wait, lookups_on_own_topics)
_ALL_CHECKS = (
    *_SCHEMA_CHECKS,
    *_LOOKUP_CHECKS,
    key_writes,
    copies_of_protected_fields,
    rules_that_never_apply,
    decision_flaws,
)


def lint(ruleset: RuleSet, context: LintContext | None = None) -> list[LintWarning]:
    """Returns the warnings in the order of the file."""
    return _run(_ALL_CHECKS, ruleset, context or LintContext())


def log_schema_warnings(ruleset: RuleSet, shape: Shape, name: str) -> None:
    """Lints against a schema that is new to the service. Never raises, since advice must not stop a pipeline."""
    try:
        warnings = _run(_SCHEMA_CHECKS, ruleset, LintContext(shape, has_changes=name.endswith(("Envelope", ".Value"))))
    except Exception:
        log.exception("lint of schema %s could not be finished", name)
        return
    for warning in warnings:
        place = warning.diagnostic
        extra = {"ruleset": ruleset.name, "schema": name, "check": warning.check, "rule": warning.rule}
        log.warning("lint of schema %s: %s:%d: %s", name, place.file, place.line, place.message, extra=extra)


def _run(checks: Iterable[_Check], ruleset: RuleSet, context: LintContext) -> list[LintWarning]:
    plan = make_plan(ruleset, context.schema, observed=context.shape)
    return sorted({each for check in checks for each in check(ruleset, plan, context) if not each.is_suppressed})
