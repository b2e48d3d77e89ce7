"""Gaps, overlaps and unreachable choices in tables and `until_pass` groups, each with an example."""

import logging
from collections.abc import Iterator

from rulestream.config.yaml_nodes import Node
from rulestream.expr.analysis import reads
from rulestream.expr.paths import overlap
from rulestream.rules.lint.choices import Choice, Decision, Guard, decisions_in
from rulestream.rules.lint.conditions import Conditions, Formula, Junction, axes_of
from rulestream.rules.lint.findings import CheckName, Finding
from rulestream.rules.lint.knowledge import Knowledge
from rulestream.rules.lint.regions import Box, Region, TooLargeError
from rulestream.rules.ruleset import RuleSet

log = logging.getLogger(__name__)

_MOST_GAPS = 3


def faulty_decisions(ruleset: RuleSet, knowledge: Knowledge) -> Iterator[Finding]:
    for decision in decisions_in(ruleset):
        conditions = Conditions(lambda path: ruleset.types.get(path) or knowledge.column(path), decision.written)
        try:
            yield from _Survey(decision, conditions, knowledge).findings()
        except TooLargeError:
            log.warning("%s is too large to be searched in full for gaps and overlaps", decision.rule.name)


class _Survey:
    """A choice is unreachable only if no value at all gets there. The other findings need a likely value."""

    def __init__(self, decision: Decision, conditions: Conditions, knowledge: Knowledge) -> None:
        self._decision, self._conditions, self._knowledge = decision, conditions, knowledge
        formulas = {
            choice: Junction("and", [conditions.add(test) for test in choice.tests])
            for choice in decision.choices
            if choice.tests is not None
        }
        self._axes = {choice: list(dict.fromkeys(axes_of(formula))) for choice, formula in formulas.items()}
        self._all_axes = list(dict.fromkeys(axis for axes in self._axes.values() for axis in axes))
        guards = [(guard, conditions.add(guard.test)) for guard in decision.guards if self._bears_on_choices(guard)]
        self._space = space = conditions.space
        self._regions = {choice: conditions.truth(formula).true for choice, formula in formulas.items()}
        self._arriving = space.shared(*(self._let_through(*pair) for pair in guards))
        self._likely = {axis: space.where(axis, axis.is_likely) for axis in self._all_axes}
        self._usual = space.shared(self._arriving, *([box] for box in self._likely.values()))

    def findings(self) -> Iterator[Finding]:
        is_exact = len(self._regions) == len(self._decision.choices) and self._conditions.are_independent
        taken: list[Box] = []
        own: dict[Choice, Region] = {}
        for choice, region in self._regions.items():
            if not (left := list(self._space.outside(region, taken))):
                yield from self._unreachable(choice, own)
                continue
            if is_exact:
                yield from self._overlap(choice, own) if choice.tests else self._nulls(choice, taken)
            own[choice] = left
            taken += region
        if is_exact and not self._decision.may_have_gaps:
            yield from self._gaps(taken)

    def _unreachable(self, choice: Choice, earlier: dict[Choice, Region]) -> Iterator[Finding]:
        region, space = self._regions[choice], self._space
        for candidates in (space.shared(region, self._usual), region):
            for other, its_own in earlier.items():
                if both := space.shared(candidates, its_own):
                    example = space.example(both[0], self._axes[choice] or self._axes[other]) or "every record"
                    problem = f"{choice.name} is never reached: {example} goes to {other.name}"
                    yield self._finding("unreachable", choice.origin, f"{problem}; move it up, or remove it")
                    return
        if self._decision.noun == "row":  # of an alternative, its test is reported
            yield self._finding("unreachable", choice.origin, f"{choice.name} matches nothing")

    def _overlap(self, choice: Choice, earlier: dict[Choice, Region]) -> Iterator[Finding]:
        """The particular before the general is how a first hit is meant to be used, so only a crossing counts."""
        region, space = self._regions[choice], self._space
        usual = space.shared(region, self._usual)
        for other, its_own in earlier.items():
            if not (both := space.shared(its_own, usual)) or set(self._axes[other]) != set(self._axes[choice]):
                continue
            theirs = space.shared(its_own, self._usual)
            if other.effect != choice.effect and space.crosses(theirs, usual):
                problem = (
                    f"{other.name} and {choice.name} overlap: both take {space.example(both[0], self._axes[choice])}"
                )
                yield self._finding("overlap", choice.origin, f"{problem}; narrow one")
                return

    def _nulls(self, catch_all: Choice, taken: Region) -> Iterator[Finding]:
        for axis in self._all_axes if catch_all.gives_a_value and catch_all is self._decision.choices[-1] else ():
            if not (axis.location and axis.location.origin == "_root" and axis.is_plain) or None in axis.landmarks:
                continue
            if (
                column := self._knowledge.schema and self._knowledge.column(axis.location.path)
            ) and not column.nullable:
                continue
            others = [[box] for other, box in self._likely.items() if other is not axis]
            nulls = self._space.shared(self._arriving, [self._space.where(axis, lambda value: value is None)], *others)
            if next(self._space.outside(nulls, taken), None) is not None:
                problem = f"{axis.text} = null reaches the catch-all {catch_all.name}"
                yield self._finding("null", catch_all.origin, f"{problem}; give null an earlier {self._decision.noun}")

    def _gaps(self, taken: Region) -> Iterator[Finding]:
        gaps = self._space.outside(self._usual, taken)
        examples = {self._space.example(box, self._all_axes) for _, box in zip(range(_MOST_GAPS), gaps, strict=False)}
        for example in examples:
            yield self._finding("gap", self._decision.rule.origin, f"no {self._decision.noun} takes {example}")

    def _bears_on_choices(self, guard: Guard) -> bool:
        paths = [path for axis in self._all_axes for path in axis.paths]
        return any(overlap(read.location.path, path) for read in reads(guard.test) for path in paths)

    def _let_through(self, guard: Guard, formula: Formula) -> Region:
        truth = self._conditions.truth(formula)
        return (
            list(self._space.outside([self._space.everything], truth.false)) if guard.lets_null_through else truth.true
        )

    def _finding(self, check: CheckName, origin: Node, message: str) -> Finding:
        return Finding.of(check, self._decision.rule, origin.fault(message))
