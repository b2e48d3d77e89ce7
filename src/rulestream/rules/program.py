"""A rule set made ready to run on the records of one schema."""

from functools import cached_property

from rulestream.expr.context import NO_CONTEXT, Context
from rulestream.expr.limits import RECORD_STEPS, budget
from rulestream.expr.types import Shape
from rulestream.expr.values import Row
from rulestream.rules.compiler.control import Apply, compile_unit, write_function
from rulestream.rules.compiler.emitter import CompilationUnit
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.plan import Binding
from rulestream.rules.ruleset import RuleSet

_MAX_ENTRIES_IN_OUTCOMES = 100_000


class Program:
    """Raises SetupError if the rule set cannot run on this shape."""

    def __init__(
        self, ruleset: RuleSet, shape: Shape | None = None, interpreted: bool = False, steps: int = RECORD_STEPS
    ) -> None:
        self._steps = steps
        self.ruleset = ruleset
        self.binding = Binding(ruleset, shape)
        self.new_fields = self.binding.new_fields
        self._interpreted = interpreted
        self._apply = (
            self._interpret
            if interpreted
            else compile_unit(CompilationUnit(ruleset, self.binding, checks_unreadable=False))
        )
        self._outcomes: dict[tuple[OutcomeEntry, ...], Outcome] = {}
        self._entries_kept = 0

    def run(self, row: Row, context: Context = NO_CONTEXT) -> tuple[Outcome, list[str]]:
        """Mends the row in place, and gives the outcome with its details. Raises WorkLimitError."""
        apply = self._apply_warily if context.has_unreadable else self._apply
        budget.steps = self._steps  # `limited_to` would be too slow here
        try:
            noted, details = apply(row, context)
        finally:
            budget.steps = None
        entries = tuple(noted)
        return self._outcomes.get(entries) or self._new_outcome(entries), details

    @property
    def source(self) -> str:
        """The generated Python."""
        return write_function(CompilationUnit(self.ruleset, self.binding, checks_unreadable=False)).text

    @cached_property
    def _apply_warily(self) -> Apply:
        """A second function, so that ordinary records do not pay for a check at every read."""
        return (
            self._apply
            if self._interpreted
            else compile_unit(CompilationUnit(self.ruleset, self.binding, checks_unreadable=True))
        )

    def _interpret(self, row: Row, context: Context) -> tuple[list[OutcomeEntry], list[str]]:
        from rulestream.rules.interpreter import Interpreter  # the compiled path need not load simpleeval

        run = Interpreter(self.ruleset, self.binding, row, context)
        run.stages()
        return run.entries, run.details

    def _new_outcome(self, entries: tuple[OutcomeEntry, ...]) -> Outcome:
        outcome = Outcome(entries)
        if not self._interpreted:
            if self._entries_kept > _MAX_ENTRIES_IN_OUTCOMES:
                self._outcomes.clear()
                self._entries_kept = 0
            self._outcomes[entries] = outcome
            self._entries_kept += len(entries)
        return outcome
