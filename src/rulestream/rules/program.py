"""A rule set made ready to run on the records of one schema. This is what the engine calls."""

from collections.abc import Generator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from rulestream.config.diagnostics import InvalidFileError
from rulestream.expr.context import NO_CONTEXT, Context
from rulestream.expr.limits import RECORD_STEPS, budget
from rulestream.expr.types import Shape
from rulestream.expr.values import Row, Value
from rulestream.rules.compiler import Apply, compile_plan, generate_source
from rulestream.rules.effects import link
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.plan import make_plan
from rulestream.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from rulestream.rules.interpreter import Interpreter

StateInputs = Sequence[list[Value]]
"""For each history and `unique` of a stage, the values of its clauses."""

_MAX_CACHED_ENTRIES = 100_000


class Program:
    """Raises SetupError if the rule set cannot run on this shape."""

    def __init__(
        self, ruleset: RuleSet, shape: Shape | None = None, interpreted: bool = False, steps: int = RECORD_STEPS
    ) -> None:
        plan = make_plan(ruleset, shape)
        if plan.untyped_fields:
            raise InvalidFileError(diagnostic for _, diagnostic in plan.untyped_fields.values())
        self.ruleset = ruleset
        self.linked = link(plan, ruleset.lookups, shape)
        self.new_fields = plan.new_fields
        self._steps = steps
        self._interpreted = interpreted
        # A history's entries may hold unreadable values, whatever the record does.
        self._apply = (
            self._interpret if interpreted else compile_plan(self.linked, checks_unreadable=bool(ruleset.state))
        )
        self._outcomes: dict[tuple[OutcomeEntry, ...], Outcome] = {}
        self._cached_entries = 0

    def run(self, row: Row, context: Context = NO_CONTEXT) -> tuple[Outcome, list[str]]:
        """Changes the row in place, and returns the outcome and its details. Raises WorkLimitError."""
        apply = self._apply_checking_reads if context.has_unreadable else self._apply
        budget.steps = self._steps  # `limited_to` would be too slow here
        try:
            appended, details = apply(row, context)
        finally:
            budget.steps = None
        entries = tuple(appended)
        return self._outcomes.get(entries) or self._new_outcome(entries), details

    def run_in_stages(self, row: Row, context: Context) -> Generator[StateInputs, None, tuple[Outcome, list[str]]]:
        """`run` for a rule set with state: pauses before each stage that has some, until `context.state` is filled."""
        start: Apply = self._interpret_in_stages if self._interpreted else self._apply
        running = start(row, context)
        steps: int | None = self._steps
        while True:
            budget.steps = steps
            try:
                inputs = next(running)
            except StopIteration as end:
                entries = tuple(end.value[0])
                return self._outcomes.get(entries) or self._new_outcome(entries), end.value[1]
            finally:
                steps, budget.steps = budget.steps, None
            yield inputs

    @property
    def source(self) -> str:
        """The generated Python."""
        return generate_source(self.linked, checks_unreadable=bool(self.ruleset.state)).text

    @cached_property
    def _apply_checking_reads(self) -> Apply:
        """A second function for records with unreadable values, so that the others pay for no check at every read."""
        return self._apply if self._interpreted else compile_plan(self.linked, checks_unreadable=True)

    def _interpret(self, row: Row, context: Context) -> tuple[list[OutcomeEntry], list[str]]:
        interpreter = self._interpreter(row, context)
        interpreter.run()
        return interpreter.entries, interpreter.details

    def _interpret_in_stages(self, row: Row, context: Context) -> Generator[StateInputs, None, object]:
        interpreter = self._interpreter(row, context)
        yield from interpreter.run_in_stages()
        return interpreter.entries, interpreter.details

    def _interpreter(self, row: Row, context: Context) -> "Interpreter":
        from rulestream.rules.interpreter import Interpreter  # the compiled path need not load simpleeval

        return Interpreter(self.linked, row, context)

    def _new_outcome(self, entries: tuple[OutcomeEntry, ...]) -> Outcome:
        outcome = Outcome(entries)
        if not self._interpreted:
            if self._cached_entries > _MAX_CACHED_ENTRIES:
                self._outcomes.clear()
                self._cached_entries = 0
            self._outcomes[entries] = outcome
            self._cached_entries += len(entries)
        return outcome
