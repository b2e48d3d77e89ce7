"""Rules that can never run, and tests that can never be true."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from rulestream.expr.analysis import names_in
from rulestream.results.result import Status
from rulestream.rules.lint.conditions import Conditions
from rulestream.rules.lint.findings import Finding
from rulestream.rules.lint.knowledge import Knowledge
from rulestream.rules.lint.regions import TooLargeError
from rulestream.rules.parts import Part, parts_of
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Check, Group, Rule


def idle_rules(ruleset: RuleSet, _: Knowledge) -> Iterator[Finding]:
    for rule in ruleset.rules:
        for part in parts_of(rule):
            names = names_in(part.expression)
            if not rule.element and (outside := sorted(names & {"_index", "_parent"})):
                yield Finding.of("never", rule, part.fault(f"{outside[0]} is always null outside `each`"))
            elif _is_meant_to_vary(part) and _is_never_true(part):
                effect = "the rule never runs" if part.key == "when" else "the rule never passes"
                hint = "; _op is insert, update or snapshot" if "_op" in names else ""
                yield Finding.of("never", rule, part.fault(f"this is never true, so {effect}{hint}"))
        if isinstance(rule, Check) and rule.fix and not rule.test:
            problem = "a fix is written when the test is false, and there is no test; add one, or use set"
            yield Finding.of("never", rule, rule.origin["fix"].fault(problem))
        if isinstance(rule, Group) and rule.mode == "until_fail":
            yield from _after_certain_failure(rule)


def _is_meant_to_vary(part: Part) -> bool:
    """`test: false` is how a rule fails whatever its `when` picks."""
    return part.key == "when" or (part.key == "test" and not isinstance(part.expression.tree, ast.Constant))


def _is_never_true(part: Part) -> bool:
    conditions = Conditions(lambda _: None)
    formula = conditions.add(part.expression)
    with suppress(TooLargeError):
        return not conditions.truth(formula).true
    return False


def _after_certain_failure(group: Group) -> Iterator[Finding]:
    for member, following in zip(group.members, group.members[1:], strict=False):
        if _always_fails(member):
            yield Finding.of("never", following, following.origin.fault(f"this never runs: {member.name} always fails"))


def _always_fails(rule: Rule) -> bool:
    is_false = isinstance(rule, Check) and rule.test is not None and getattr(rule.test.tree, "value", None) is False
    return is_false and rule.severity is Status.FAIL and not (rule.when or rule.each)
