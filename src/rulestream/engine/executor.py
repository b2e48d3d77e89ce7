"""Runs one compiled rule set on a row, with the context that its rules ask for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from rulestream.codecs.base import Binder, Decoded
from rulestream.codecs.debezium import ROW_OPS, RecordForm
from rulestream.codecs.messages import Message
from rulestream.codecs.projection import Projection
from rulestream.engine.json_view import RecordAsJson
from rulestream.engine.message_parts import MessageParts, origin_of, timestamp_of
from rulestream.engine.rounds import Steps
from rulestream.expr.context import ORIGIN, Context
from rulestream.expr.paths import Place, value_at
from rulestream.expr.values import UNAVAILABLE, Row, Value, copy_of, holds_unreadable
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome
from rulestream.rules.program import Program
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Unique
from rulestream.state.trackers import Tracker

_OF_THE_MESSAGE = frozenset({"_key", "_headers", "_topic", "_timestamp", ORIGIN})


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """What headers and metrics say of a record. An engine reuses a few of these, which compare by identity."""

    status: Status
    """SKIP where no rules ran."""
    ruleset: str | None = None
    version: str | None = None
    """Both None where no rule set applies."""
    op: str | None = None
    """Of a change record: `insert`, `update`, `snapshot`, `delete`, `truncate`, `message` or `unknown`."""
    keeps_schema_header: bool = False
    """Whether the value passed through as it came, and so still needs the header that names its schema."""


_skip_labels = cache(partial(Labels, Status.SKIP))


def skip_labels(ruleset: RuleSet | None, op: str | None, keeps_schema_header: bool = False) -> Labels:
    name, version = (ruleset.name, ruleset.version) if ruleset else (None, None)
    return _skip_labels(name, version, op, keeps_schema_header)


@dataclass
class Trace:
    """Exactly what the rules ran on, and what they made of it."""

    program: Program
    context: Context
    input_row: Row
    output_row: Row = field(default_factory=dict)
    details: Sequence[str] = ()
    protected: Sequence[Place] = ()


class Tracer:
    def __init__(self) -> None:
        self.trace: Trace | None = None

    def run(self, program: Program, row: Row, context: Context) -> tuple[Outcome, list[str]]:
        trace = self.trace = Trace(program, replace(context), copy_of(row))
        outcome, details = program.run(row, context)
        trace.output_row, trace.details = copy_of(row), details
        return outcome, details

    def take(self) -> Trace | None:
        trace, self.trace = self.trace, None
        return trace


class Executor:
    def __init__(
        self,
        program: Program,
        binder: Binder,
        parts: MessageParts,
        tracer: Tracer | None,
        on_row: Callable[[Row], None] | None,
        trackers: list[list[Tracker]],
    ) -> None:
        self.trackers = trackers
        """For each stage that has state. All executors of a rule set share them."""
        self.program, self.ruleset = program, program.ruleset
        ruleset = program.ruleset
        self.projection = Projection(ruleset.reads, ruleset.arrays, ruleset.writes)
        has_owner = any(isinstance(spec, Unique) and spec.owner for spec in ruleset.state)
        self.reads_before = "_before" in ruleset.uses or has_owner  # a delete names its owner in `before`
        self.labels = {
            op: {status: Labels(status, ruleset.name, ruleset.version, op) for status in Status}
            for op in (None, *ROW_OPS)
        }
        self._tracer = tracer
        self._run = partial(tracer.run, program) if tracer else program.run
        self._context, self._parts, self._on_row = binder.context, parts, on_row
        self._placeholder = None if binder.options.envelope == "none" else binder.placeholder
        self._placeholder_text = binder.placeholder.text
        self._columns = self.projection.names()
        may_wait = any(lookup.wait is not None for lookup in ruleset.lookups.values())
        self._needs_more = bool(ruleset.uses & _OF_THE_MESSAGE or on_row or may_wait or ruleset.schema_rules)
        self._options = binder.options

    def run(
        self, row: Row, message: Message, op: str | None, before: Value, record: Decoded
    ) -> tuple[Outcome, list[str]]:
        """Changes `row`, which is a part of `record`, in place."""
        context = self._context
        context.op = op
        context.before = before if self.reads_before else None
        if self._needs_more:
            self._add_message_parts(context, message, record)
            if self._on_row:
                self._on_row(row)
        if record.may_lack_values or context.has_unreadable:
            return self._run_with_unavailable_values(row)
        return self._run(row, context)

    def run_in_steps(
        self, row: Row, message: Message, op: str | None, before: Value, record: Decoded
    ) -> Steps[tuple[Outcome, list[str]]]:
        """`run` for a rule set with state. Other records run in between, so this one has a context of its own."""
        is_change = record.binding.form is not RecordForm.ROW
        may_lack_values = record.may_lack_values or self._context.has_unreadable
        context = self._own_context(message, op, before, record, needs_key=is_change)
        if self._on_row:
            self._on_row(row)
        hidden = self._hide_placeholders(row, context) if may_lack_values else {}
        trace = Trace(self.program, context, copy_of(row)) if self._tracer else None
        running, stages = self.program.run_in_stages(row, context), iter(self.trackers)
        try:
            while True:
                inputs = zip(next(running), next(stages), strict=True)
                requests = [
                    made for values, each in inputs if (made := each.request(values, message, context, is_change))
                ]
                yield requests
                for request in requests:
                    request.tracker.show(request.answer, context)
        except StopIteration as end:
            outcome, details = end.value
        if self._tracer and trace:
            trace.output_row, trace.details = copy_of(row), details
            self._tracer.trace = trace
        if hidden or outcome.lacks_values:
            self._restore_placeholders(row, outcome, hidden)
        return outcome, details

    def delete_in_steps(self, before: Row | None, message: Message) -> Steps[None]:
        """Tells the state of a delete, or of a tombstone, which has no row."""
        context = self._own_context(message, "delete", None, None, needs_key=True)
        if before:
            self._hide_placeholders(before := before.copy(), context)
        for trackers in self.trackers:
            yield [made for each in trackers if (made := each.deletion(before, message, context))]

    def _own_context(
        self, message: Message, op: str | None, before: Value, record: Decoded | None, *, needs_key: bool
    ) -> Context:
        self._context.has_unreadable = False  # a program with state always checks
        context = Context(op=op, before=before if self.reads_before else None, now=self._context.now)
        if self._needs_more:
            self._add_message_parts(context, message, record)
        if needs_key and context.key is None:
            context.key = self._parts.key(message)
        return context

    def _add_message_parts(self, context: Context, message: Message, record: Decoded | None) -> None:
        uses = self.ruleset.uses
        context.message = message
        context.key = self._parts.key(message) if "_key" in uses else None
        context.headers = self._parts.headers(message) if "_headers" in uses else None
        context.topic = message.topic() if "_topic" in uses else None
        context.timestamp = timestamp_of(message) if "_timestamp" in uses else None
        context.origin = origin_of(message, record.document, record.binding.form) if record and ORIGIN in uses else None
        context.json_view = RecordAsJson(record, self._options) if record and self.ruleset.schema_rules else None
        if holds_unreadable(context.key) or holds_unreadable(context.headers):
            context.has_unreadable = True

    def _run_with_unavailable_values(self, row: Row) -> tuple[Outcome, list[str]]:
        """Rules see UNAVAILABLE in place of the placeholder, and the output has the placeholder again."""
        context = self._context
        hidden = self._hide_placeholders(row, context)
        outcome, details = self._run(row, context)
        if context.has_unreadable:
            self._restore_placeholders(row, outcome, hidden)
        context.has_unreadable = False
        return outcome, details

    def _hide_placeholders(self, row: Row, context: Context) -> Row:
        if not (placeholder := self._placeholder):
            return {}
        hidden, before = placeholder.hide(row, self._columns), context.before
        lacks_before = placeholder.hide(before, self._columns) if type(before) is dict else before is UNAVAILABLE
        context.has_unreadable = bool(context.has_unreadable or hidden or lacks_before)
        return hidden

    def _restore_placeholders(self, row: Row, outcome: Outcome, hidden: Row) -> None:
        if hidden:
            row.update({name: value for name, value in hidden.items() if row.get(name) is UNAVAILABLE})
        for place in outcome.changes:
            if value_at(row, place) is UNAVAILABLE:
                value_at(row, place[:-1])[place[-1]] = self._placeholder_text
