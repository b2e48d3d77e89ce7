"""Finds mistakes in a rule set that loads. Where it cannot be sure, it says nothing."""

import logging
from collections.abc import Iterable

from rulestream.expr.types import Shape
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.lint.decisions import faulty_decisions, idle_rules
from rulestream.rules.lint.fields import unknown_fields
from rulestream.rules.lint.kinds import wrong_kinds
from rulestream.rules.lint.writes import key_writes, unfitting_writes, unguarded_writes
from rulestream.rules.ruleset import RuleSet

__all__ = ["LintContext", "LintWarning", "lint", "log_schema_warnings"]

log = logging.getLogger(__name__)

_SCHEMA_CHECKS = (unknown_fields, wrong_kinds, unfitting_writes, unguarded_writes)
_CHECKS = (*_SCHEMA_CHECKS, key_writes, idle_rules, faulty_decisions)


def lint(ruleset: RuleSet, knowledge: LintContext | None = None) -> list[LintWarning]:
    """In the order of the file."""
    return _reported(finding for check in _CHECKS for finding in check(ruleset, knowledge or LintContext()))


def log_schema_warnings(ruleset: RuleSet, shape: Shape, name: str) -> None:
    """For a schema that the service has just met. Never raises: advice is no reason to stop a pipeline."""
    knowledge = LintContext(shape, has_changes=name.endswith(("Envelope", ".Value")))
    try:
        findings = _reported(finding for check in _SCHEMA_CHECKS for finding in check(ruleset, knowledge))
    except Exception:
        log.exception("lint of schema %s could not be finished", name)
        return
    for finding in findings:
        fault = finding.diagnostic
        extra = {"ruleset": ruleset.name, "schema": name, "check": finding.check, "rule": finding.rule}
        log.warning("lint of schema %s: %s:%d: %s", name, fault.file, fault.line, fault.message, extra=extra)


def _reported(findings: Iterable[LintWarning]) -> list[LintWarning]:
    return sorted({finding for finding in findings if not finding.is_allowed})
