"""A table's rows and an `until_pass` group's alternatives, seen as one thing: choices, of which the first wins."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rulestream.config.yaml_nodes import Node
from rulestream.expr.paths import Path
from rulestream.expr.syntax import CLEAR, Expression
from rulestream.results.result import Status
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Check, Group, Rule, Table, Write, walk


@dataclass(frozen=True, eq=False)
class Choice:
    name: str
    origin: Node
    tests: Sequence[Expression] | None
    """It is taken where all are true. None if more than its conditions decides that."""
    status: Status
    writes: Sequence[Write]

    @property
    def effect(self) -> object:
        return self.status, {write.path: write.value.canonical for write in self.writes}

    @property
    def gives_a_value(self) -> bool:
        is_cleared = all(getattr(write.value.tree, "value", None) is CLEAR for write in self.writes)
        return self.status is Status.PASS and not is_cleared


@dataclass(frozen=True)
class Guard:
    """A condition that records have met on their way to a rule."""

    test: Expression
    lets_null_through: bool = False


@dataclass(frozen=True)
class Decision:
    rule: Table | Group
    choices: list[Choice]
    guards: Sequence[Guard]
    written: frozenset[Path]
    """By the rules before it."""

    @property
    def noun(self) -> str:
        return "row" if isinstance(self.rule, Table) else "alternative"

    @property
    def may_have_gaps(self) -> bool:
        """A list of what is allowed is there for its gaps; a fallback, or another way to try, takes care of them."""
        only_allows = all(choice.status is Status.PASS and not choice.writes for choice in self.choices)
        has_fallback = isinstance(self.rule, Group) and self.rule.fix is not None
        return only_allows or has_fallback or self.rule.severity is Status.PASS or not self.rule.counted


def decisions_in(ruleset: RuleSet) -> Iterator[Decision]:
    guards: list[Guard] = []
    written: set[Path] = set()
    for stage in ruleset.stages:
        for rule in stage.rules:
            yield from _decisions(rule, guards, written)
        if stage.stop_on:
            guards = guards + [guard for rule in stage.rules for guard in _guards(rule, stage.stop_on)]


def _decisions(rule: Rule, guards: list[Guard], written: set[Path]) -> Iterator[Decision]:
    guards = [*guards, Guard(rule.when)] if rule.when else guards
    if isinstance(rule, Table):
        rows = [
            Choice(f"row {row.number}", row.origin, [each.test for each in row.conditions], row.status, row.then)
            for row in rule.rows
        ]
        yield Decision(rule, rows, guards, frozenset(written))
    elif isinstance(rule, Group):
        # An alternative that writes and is then not met changes what the later ones see.
        if rule.mode == "until_pass" and all(map(_is_without_side_effects, rule.members)):
            yield Decision(rule, list(map(_alternative, rule.members)), guards, frozenset(written))
        for member in rule.members:
            yield from _decisions(member, guards, written)
            guards = guards + list(_guards(member, Status.FAIL)) if rule.mode == "until_fail" else guards
    written.update(write.path for write in rule.writes)


def _guards(rule: Rule, stop_on: Status) -> Iterator[Guard]:
    for member in walk([rule]):
        stops = member.counted and member.severity in (Status.FAIL, stop_on)
        if isinstance(member, Check) and member.test and stops:
            yield Guard(member.test, lets_null_through=not member.null_fails)


def _is_without_side_effects(rule: Rule) -> bool:
    return (isinstance(rule, Check) and not rule.each) or not any(member.writes for member in walk([rule]))


def _alternative(rule: Rule) -> Choice:
    is_simple = isinstance(rule, Check) and not rule.each
    # Without a test, a value that is worked out as null moves on to the next alternative.
    if isinstance(rule, Check) and rule.test is None and rule.set:
        is_simple &= isinstance(rule.set.value.tree, ast.Constant)
    name = rule.name.rpartition("/")[2]
    return Choice(name, rule.origin, rule.conditions if is_simple else None, Status.PASS, rule.writes)
