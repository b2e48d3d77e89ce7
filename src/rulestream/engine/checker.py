"""Running one rule set on rows, with all that the rules may ask about each."""

from collections.abc import Sequence

from rulestream.codecs.debezium import ROW_OPS
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.projection import Projection
from rulestream.codecs.result_schemas import flat_names
from rulestream.engine.message_parts import timestamp_of
from rulestream.engine.pipeline import Pipeline
from rulestream.engine.records import Labels, Message
from rulestream.errors import SetupError
from rulestream.expr.context import Context
from rulestream.expr.paths import Place, value_at
from rulestream.expr.types import Shape
from rulestream.expr.values import UNAVAILABLE, Row, UnreadableValue, Value
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome
from rulestream.rules.program import Program
from rulestream.rules.ruleset import RuleSet

_OF_THE_MESSAGE = frozenset({"_key", "_headers", "_topic", "_timestamp"})


class Checker:
    def __init__(self, ruleset: RuleSet, pipeline: Pipeline, shape: Shape | None = None) -> None:
        _refuse_writes_to_the_result(ruleset, pipeline.options)
        self.ruleset = ruleset
        self.program = Program(ruleset, shape, pipeline.interpreted, pipeline.options.limits.steps)
        self.context = Context(now=pipeline.now)
        """Whoever decodes a row sets `opaque` here; `run` clears it."""
        self.wanted = Projection(ruleset.reads, ruleset.arrays, ruleset.writes)
        self.uses_before = "_before" in ruleset.uses
        self.labels = {
            op: {status: Labels(status, ruleset.name, ruleset.version, op) for status in Status}
            for op in (None, *ROW_OPS)
        }
        self._pipeline = pipeline
        self._columns = self.wanted.names()
        self._looks_around = bool(ruleset.uses & _OF_THE_MESSAGE or pipeline.watch)
        self._writes_overlap = any(path[:end] in ruleset.writes for path in ruleset.writes for end in range(len(path)))

    def run(
        self, row: Row, message: Message, op: str | None, before: Value, may_lack_values: bool
    ) -> tuple[Outcome, list[str]]:
        """Changes `row` in place. `may_lack_values` asks for a search for Debezium's placeholder."""
        context = self.context
        context.op = op
        if self.uses_before:
            context.before = before
        if self._looks_around:
            self._look_around(row, message)
        if may_lack_values or context.has_unreadable:
            return self._run_with_care(row)
        return self.program.run(row, context)

    def places(self, outcome: Outcome) -> Sequence[Place]:
        """Where the rules wrote, leaving out what lies within another such place."""
        if not self._writes_overlap:
            return outcome.changes
        written = set(outcome.changes)
        places = (next(p[:end] for end in range(len(p) + 1) if p[:end] in written) for p in outcome.changes)
        return list(dict.fromkeys(places))

    def _look_around(self, row: Row, message: Message) -> None:
        context, uses, pipeline = self.context, self.ruleset.uses, self._pipeline
        if "_key" in uses:
            context.key = pipeline.parts.key(message)
        if "_headers" in uses:
            context.headers = pipeline.parts.headers(message)
        if "_topic" in uses:
            context.topic = message.topic()
        if "_timestamp" in uses:
            context.timestamp = timestamp_of(message)
        if _holds_opaque(context.key) or _holds_opaque(context.headers):
            context.has_unreadable = True
        if pipeline.watch:
            pipeline.watch(self.ruleset, row)

    def _run_with_care(self, row: Row) -> tuple[Outcome, list[str]]:
        context, placeholder = self.context, self._pipeline.placeholder
        hidden: Row = {}
        if self._pipeline.options.envelope != "none":
            hidden = placeholder.hide(row, self._columns)
            lacks_before = placeholder.hide(context.before, self._columns) if type(context.before) is dict else None
            context.has_unreadable = bool(
                context.has_unreadable or hidden or lacks_before or context.before is UNAVAILABLE
            )
        is_opaque = context.has_unreadable
        try:
            outcome, details = self.program.run(row, context)
        finally:
            context.has_unreadable = False
        if is_opaque:
            row.update({name: value for name, value in hidden.items() if row.get(name) is UNAVAILABLE})
            for place in outcome.changes:
                if value_at(row, place) is UNAVAILABLE:
                    value_at(row, place[:-1])[place[-1]] = placeholder.text
        return outcome, details


def _refuse_writes_to_the_result(ruleset: RuleSet, options: RecordOptions) -> None:
    for name in flat_names(options.result_field) if options.layout == "flat" else [options.result_field]:
        if any(path[0] == name for path in ruleset.writes):
            raise SetupError(
                f"a rule of {ruleset.name} writes to {name}, which the result replaces; "
                "write to another field, or rename the result with the setting result_field"
            )


def _holds_opaque(value: Value) -> bool:
    if type(value) in (dict, list):
        return any(map(_holds_opaque, value.values() if type(value) is dict else value))
    return type(value) is UnreadableValue
