"""Lint checks on conditions: gaps, overlaps, unreachable branches and rules that never run."""

import ast
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rulestream.config.yaml_nodes import Node
from rulestream.expr.expression import Expression
from rulestream.expr.paths import Path, overlap
from rulestream.expr.syntax import CLEAR, is_constant
from rulestream.results.result import Status
from rulestream.rules.lint.context import CheckName, LintContext, LintWarning
from rulestream.rules.plan import Plan
from rulestream.rules.regions import Box, Conditions, Junction, Predicate, Region, SearchTooLargeError, axes_of
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Clause, DecisionTable, Rule, RuleGroup, SimpleRule, Write, clauses_of, walk


@dataclass(frozen=True, eq=False)
class _Branch:
    """A table's row, or an alternative of an `until_pass`."""

    name: str
    origin: Node
    tests: Sequence[Expression] | None
    """The branch is taken if all are true. None if that depends on more than its conditions."""
    status: Status
    writes: Sequence[Write]

    @property
    def effect(self) -> object:
        return self.status, {write.path: write.value.canonical for write in self.writes}

    @property
    def writes_a_value(self) -> bool:
        is_cleared = all(is_constant(write.value.tree, CLEAR) for write in self.writes)
        return self.status is Status.PASS and not is_cleared


@dataclass(frozen=True)
class _Guard:
    """A condition that records must have passed to reach a rule."""

    test: Expression
    lets_null_through: bool = False


@dataclass(frozen=True)
class _Decision:
    """A table or an `until_pass`: a list of branches, of which the first that matches is taken."""

    rule: DecisionTable | RuleGroup
    branches: list[_Branch]
    guards: Sequence[_Guard]
    written: frozenset[Path]
    """The fields that earlier rules write."""

    @property
    def noun(self) -> str:
        return "row" if isinstance(self.rule, DecisionTable) else "alternative"

    @property
    def may_have_gaps(self) -> bool:
        """Gaps are the purpose of an allow-list, and are harmless if there is a fallback or another alternative."""
        only_allows = all(branch.status is Status.PASS and not branch.writes for branch in self.branches)
        has_fallback = isinstance(self.rule, RuleGroup) and self.rule.fix is not None
        return only_allows or has_fallback or self.rule.severity is Status.PASS or not self.rule.would_count


def _decisions_in(ruleset: RuleSet) -> Iterator[_Decision]:
    guards: list[_Guard] = []
    written: set[Path] = set()
    for stage in ruleset.stages:
        for rule in stage.rules:
            yield from _decisions(rule, guards, written)
        if stage.stop_on:
            guards = guards + [guard for rule in stage.rules for guard in _guards(rule, stage.stop_on)]


def _decisions(rule: Rule, guards: list[_Guard], written: set[Path]) -> Iterator[_Decision]:
    guards = [*guards, _Guard(rule.when)] if rule.when else guards
    if isinstance(rule, DecisionTable):
        rows = [
            _Branch(f"row {row.number}", row.origin, [each.test for each in row.conditions], row.status, row.then)
            for row in rule.rows
        ]
        yield _Decision(rule, rows, guards, frozenset(written))
    elif isinstance(rule, RuleGroup):
        # An alternative that writes and is then not met changes what the later ones see.
        if rule.mode == "until_pass" and all(map(_is_without_side_effects, rule.members)):
            alternatives = [_alternative(member) for member in rule.members if not member.is_outermost_shadow]
            yield _Decision(rule, alternatives, guards, frozenset(written))
        for member in rule.members:
            yield from _decisions(member, guards, written)
            if rule.mode == "until_fail":
                guards = guards + list(_guards(member, Status.FAIL, in_shadow=rule.is_shadow))
    written.update(write.path for write in rule.writes)


def _guards(rule: Rule, stop_on: Status, *, in_shadow: bool = False) -> Iterator[_Guard]:
    for member in walk([rule]):
        stops = member.would_count and member.is_shadow == in_shadow and member.severity in (Status.FAIL, stop_on)
        if isinstance(member, SimpleRule) and member.test and stops:
            yield _Guard(member.test, lets_null_through=not member.null_fails)


def _is_without_side_effects(rule: Rule) -> bool:
    return (isinstance(rule, SimpleRule) and not rule.each) or not any(member.writes for member in walk([rule]))


def _alternative(rule: Rule) -> _Branch:
    is_simple = isinstance(rule, SimpleRule) and not rule.each
    # Without a test, a value that evaluates to null moves on to the next alternative.
    if isinstance(rule, SimpleRule) and rule.test is None and rule.set:
        is_simple &= isinstance(rule.set.value.tree, ast.Constant)
    name = rule.name.rpartition("/")[2]
    return _Branch(name, rule.origin, rule.conditions if is_simple else None, Status.PASS, rule.stated_writes)


log = logging.getLogger(__name__)

_MAX_GAPS = 3


def decision_flaws(ruleset: RuleSet, _: Plan, context: LintContext) -> Iterator[LintWarning]:
    for decision in _decisions_in(ruleset):
        conditions = Conditions(lambda path: ruleset.types.get(path) or context.column(path), decision.written)
        try:
            yield from _Analysis(decision, conditions, context).warnings()
        except SearchTooLargeError:
            log.warning("%s is too large to be searched in full for gaps and overlaps", decision.rule.name)


class _Analysis:
    """A branch is unreachable only if no value at all gets there. The other warnings need a likely value."""

    def __init__(self, decision: _Decision, conditions: Conditions, context: LintContext) -> None:
        self._decision, self._conditions, self._context = decision, conditions, context
        predicates = {
            branch: Junction("and", [conditions.add(test) for test in branch.tests])
            for branch in decision.branches
            if branch.tests is not None
        }
        self._axes = {branch: list(dict.fromkeys(axes_of(predicate))) for branch, predicate in predicates.items()}
        self._all_axes = list(dict.fromkeys(axis for axes in self._axes.values() for axis in axes))
        guards = [(guard, conditions.add(guard.test)) for guard in decision.guards if self._affects_branches(guard)]
        self._space = space = conditions.space
        self._regions = {branch: conditions.truth(predicate).true for branch, predicate in predicates.items()}
        self._arriving = space.intersection(*(self._let_through(*pair) for pair in guards))
        self._likely = {axis: space.where(axis, axis.is_likely) for axis in self._all_axes}
        self._usual = space.intersection(self._arriving, *([box] for box in self._likely.values()))

    def warnings(self) -> Iterator[LintWarning]:
        is_exact = len(self._regions) == len(self._decision.branches) and self._conditions.are_independent
        taken: list[Box] = []
        own: dict[_Branch, Region] = {}
        for branch, region in self._regions.items():
            if not (left := list(self._space.outside(region, taken))):
                yield from self._unreachable(branch, own)
                continue
            if is_exact:
                yield from self._overlap(branch, own) if branch.tests else self._nulls(branch, taken)
            own[branch] = left
            taken += region
        if is_exact and not self._decision.may_have_gaps:
            yield from self._gaps(taken)

    def _unreachable(self, branch: _Branch, earlier: dict[_Branch, Region]) -> Iterator[LintWarning]:
        region, space = self._regions[branch], self._space
        for candidates in (space.intersection(region, self._usual), region):
            for other, its_own in earlier.items():
                if both := space.intersection(candidates, its_own):
                    example = space.example(both[0], self._axes[branch] or self._axes[other]) or "every record"
                    problem = f"{branch.name} is never reached: {example} goes to {other.name}"
                    yield self._warning("unreachable", branch.origin, f"{problem}; move it up, or remove it")
                    return
        if self._decision.noun == "row":  # for an alternative, the check `never` reports its test
            yield self._warning("unreachable", branch.origin, f"{branch.name} matches nothing")

    def _overlap(self, branch: _Branch, earlier: dict[_Branch, Region]) -> Iterator[LintWarning]:
        """A special case before a general one is normal for first-hit tables, so only a partial overlap counts."""
        region, space = self._regions[branch], self._space
        usual = space.intersection(region, self._usual)
        for other, its_own in earlier.items():
            if not (both := space.intersection(its_own, usual)) or set(self._axes[other]) != set(self._axes[branch]):
                continue
            theirs = space.intersection(its_own, self._usual)
            if other.effect != branch.effect and space.crosses(theirs, usual):
                problem = (
                    f"{other.name} and {branch.name} overlap: both take {space.example(both[0], self._axes[branch])}"
                )
                yield self._warning("overlap", branch.origin, f"{problem}; narrow one")
                return

    def _nulls(self, catch_all: _Branch, taken: Region) -> Iterator[LintWarning]:
        for axis in self._all_axes if catch_all.writes_a_value and catch_all is self._decision.branches[-1] else ():
            if not (axis.location and axis.location.origin == "_root" and axis.is_plain) or None in axis.constants:
                continue
            if (column := self._context.schema and self._context.column(axis.location.path)) and not column.nullable:
                continue
            others = [[box] for other, box in self._likely.items() if other is not axis]
            nulls = self._space.intersection(
                self._arriving, [self._space.where(axis, lambda value: value is None)], *others
            )
            if next(self._space.outside(nulls, taken), None) is not None:
                problem = f"{axis.text} = null reaches the catch-all {catch_all.name}"
                yield self._warning("null", catch_all.origin, f"{problem}; give null an earlier {self._decision.noun}")

    def _gaps(self, taken: Region) -> Iterator[LintWarning]:
        gaps = self._space.outside(self._usual, taken)
        examples = {self._space.example(box, self._all_axes) for _, box in zip(range(_MAX_GAPS), gaps, strict=False)}
        for example in examples:
            yield self._warning("gap", self._decision.rule.origin, f"no {self._decision.noun} takes {example}")

    def _affects_branches(self, guard: _Guard) -> bool:
        paths = [path for axis in self._all_axes for path in axis.paths]
        return any(overlap(read.location.path, path) for read in guard.test.reads() for path in paths)

    def _let_through(self, guard: _Guard, predicate: Predicate) -> Region:
        truth = self._conditions.truth(predicate)
        return (
            list(self._space.outside([self._space.everything], truth.false)) if guard.lets_null_through else truth.true
        )

    def _warning(self, check: CheckName, origin: Node, message: str) -> LintWarning:
        return LintWarning.of(check, self._decision.rule, origin.diagnostic(message))


def rules_that_never_apply(ruleset: RuleSet, _: Plan, __: LintContext) -> Iterator[LintWarning]:
    for rule in ruleset.rules:
        for clause in clauses_of(rule):
            names = clause.expression.names
            if not rule.element and (outside := sorted(names & {"_index", "_parent"})):
                yield LintWarning.of("never", rule, clause.diagnostic(f"{outside[0]} is always null outside `each`"))
            elif _is_meant_to_vary(clause) and _is_never_true(clause):
                effect = "the rule never runs" if clause.key == "when" else "the rule never passes"
                hint = "; _op is insert, update or snapshot" if "_op" in names else ""
                yield LintWarning.of("never", rule, clause.diagnostic(f"this is never true, so {effect}{hint}"))
        if isinstance(rule, SimpleRule) and rule.fix and not rule.test:
            problem = "a fix is written when the test is false, and there is no test; add one, or use set"
            yield LintWarning.of("never", rule, rule.origin["fix"].diagnostic(problem))
        if isinstance(rule, RuleGroup) and rule.mode == "until_fail":
            yield from _after_certain_failure(rule)


def _is_meant_to_vary(clause: Clause) -> bool:
    """`test: false` is how a rule fails whatever its `when` picks."""
    return clause.key == "when" or (clause.key == "test" and not isinstance(clause.expression.tree, ast.Constant))


def _is_never_true(clause: Clause) -> bool:
    conditions = Conditions(lambda _: None)
    predicate = conditions.add(clause.expression)
    with suppress(SearchTooLargeError):
        return not conditions.truth(predicate).true
    return False


def _after_certain_failure(group: RuleGroup) -> Iterator[LintWarning]:
    for member, following in zip(group.members, group.members[1:], strict=False):
        if _always_fails(member):
            yield LintWarning.of(
                "never", following, following.origin.diagnostic(f"this never runs: {member.name} always fails")
            )


def _always_fails(rule: Rule) -> bool:
    is_false = isinstance(rule, SimpleRule) and rule.test is not None and is_constant(rule.test.tree, False)
    return is_false and rule.severity is Status.FAIL and not (rule.when or rule.each or rule.is_outermost_shadow)
