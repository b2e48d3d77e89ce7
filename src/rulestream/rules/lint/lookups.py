"""Lint checks on lookups from topics, whose entries depend on what has arrived so far."""

import ast
from collections.abc import Iterator

from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import Path, overlap
from rulestream.results.result import Status
from rulestream.rules.lint.context import LintContext, LintWarning
from rulestream.rules.plan import Plan
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Clause, DecisionTable, Rule, RuleGroup, SimpleRule, clauses_of


def lookups_on_own_topics(ruleset: RuleSet, _: Plan, context: LintContext) -> Iterator[LintWarning]:
    reported: set[Lookup] = set()
    for rule in ruleset.rules:
        for clause in clauses_of(rule):
            for call, lookup in _topic_lookups(ruleset, clause):
                if lookup not in reported and (role := context.own_topics.get(str(lookup.topic))):
                    reported.add(lookup)
                    problem = (
                        f"the lookup {lookup.name} reads {lookup.topic}, which is {role}, so what a record finds "
                        "depends on timing; use `history` or `unique` for earlier records, or a source table's topic"
                    )
                    yield LintWarning.of("own-topic", rule, clause.diagnostic(problem, call))


def verdicts_without_wait(ruleset: RuleSet, *_: object) -> Iterator[LintWarning]:
    """Follows a lookup's value through the fields that rules write, too."""
    sources: dict[Path, list[Lookup]] = {}
    for rule in ruleset.rules:
        reported: set[Lookup] = set()
        for clause in clauses_of(rule):
            used = [*_topic_lookups(ruleset, clause), *_through_fields(clause, sources)]
            used = [(node, lookup) for node, lookup in used if lookup.wait is None]
            if clause.write and used:
                sources[clause.write.path] = list({lookup: None for _, lookup in used})
            for node, lookup in used if _decides_verdict(rule, clause) else ():
                if lookup not in reported:
                    reported.add(lookup)
                    problem = (
                        f"the verdict depends on the lookup {lookup.name}, whose row may arrive just after the "
                        "record; give the lookup a `wait`, such as 30s"
                    )
                    yield LintWarning.of("wait", rule, clause.diagnostic(problem, node))


def _topic_lookups(ruleset: RuleSet, clause: Clause) -> Iterator[tuple[ast.expr, Lookup]]:
    for node in ast.walk(clause.expression.tree):
        match node:
            case ast.Call(ast.Name("lookup"), [_, _, ast.Constant(str(name)), *_]) if ruleset.lookups[name].topic:
                yield node, ruleset.lookups[name]


def _through_fields(clause: Clause, sources: dict[Path, list[Lookup]]) -> Iterator[tuple[ast.expr, Lookup]]:
    for read in clause.expression.reads() if sources else ():
        for path, lookups in sources.items():
            if read.location.origin == "_root" and read.is_whole and overlap(path, read.location.path):
                yield from ((read.node, lookup) for lookup in lookups)


def _decides_verdict(rule: Rule, clause: Clause) -> bool:
    # An alternative is not met if its condition fails, or if it has nothing to set.
    if rule.is_alternative:
        return clause.key in ("when", "test", "if", "set") and rule.severity is not Status.PASS
    return clause.key in ("when", "test", "if") and _can_violate(rule)


def _can_violate(rule: Rule) -> bool:
    match rule:
        case SimpleRule(test=None):
            return False
        case RuleGroup() if not rule.has_entry:
            return any(map(_can_violate, rule.members))
        case DecisionTable() if any(row.status is not Status.PASS for row in rule.rows):
            return True
    return rule.severity is not Status.PASS
