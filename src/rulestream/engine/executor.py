"""Runs one compiled rule set on a row, with the context that its rules ask for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from rulestream.codecs.base import Binder, Decoded
from rulestream.codecs.debezium import ROW_OPS
from rulestream.codecs.messages import Message
from rulestream.codecs.projection import Projection
from rulestream.engine.message_parts import MessageParts, origin_of, timestamp_of
from rulestream.expr.context import ORIGIN, Context
from rulestream.expr.paths import value_at
from rulestream.expr.values import UNAVAILABLE, Row, Value, copy_of, holds_unreadable
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome
from rulestream.rules.program import Program
from rulestream.rules.ruleset import RuleSet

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


class Tracer:
    def __init__(self) -> None:
        self._trace: Trace | None = None

    def run(self, program: Program, row: Row, context: Context) -> tuple[Outcome, list[str]]:
        trace = self._trace = Trace(program, replace(context), copy_of(row))
        outcome, details = program.run(row, context)
        trace.output_row, trace.details = copy_of(row), details
        return outcome, details

    def take(self) -> Trace | None:
        trace, self._trace = self._trace, None
        return trace


class Executor:
    def __init__(
        self,
        program: Program,
        binder: Binder,
        parts: MessageParts,
        tracer: Tracer | None,
        on_row: Callable[[Row], None] | None,
    ) -> None:
        self.program, self.ruleset = program, program.ruleset
        ruleset = program.ruleset
        self.projection = Projection(ruleset.reads, ruleset.arrays, ruleset.writes)
        self.reads_before = "_before" in ruleset.uses
        self.labels = {
            op: {status: Labels(status, ruleset.name, ruleset.version, op) for status in Status}
            for op in (None, *ROW_OPS)
        }
        self._run = partial(tracer.run, program) if tracer else program.run
        self._context, self._parts, self._on_row = binder.context, parts, on_row
        self._placeholder = None if binder.options.envelope == "none" else binder.placeholder
        self._columns = self.projection.names()
        may_wait = any(lookup.wait is not None for lookup in ruleset.lookups.values())
        self._needs_more = bool(ruleset.uses & _OF_THE_MESSAGE or on_row or may_wait)

    def run(
        self, row: Row, message: Message, op: str | None, before: Value, record: Decoded
    ) -> tuple[Outcome, list[str]]:
        """Changes `row`, which is a part of `record`, in place."""
        context = self._context
        context.op = op
        context.before = before if self.reads_before else None
        if self._needs_more:
            self._add_message_parts(message, record)
            if self._on_row:
                self._on_row(row)
        if record.may_lack_values or context.has_unreadable:
            return self._run_with_unavailable_values(row)
        return self._run(row, context)

    def _add_message_parts(self, message: Message, record: Decoded) -> None:
        context, uses = self._context, self.ruleset.uses
        context.message = message
        context.key = self._parts.key(message) if "_key" in uses else None
        context.headers = self._parts.headers(message) if "_headers" in uses else None
        context.topic = message.topic() if "_topic" in uses else None
        context.timestamp = timestamp_of(message) if "_timestamp" in uses else None
        context.origin = origin_of(message, record.document, record.binding.form) if ORIGIN in uses else None
        if holds_unreadable(context.key) or holds_unreadable(context.headers):
            context.has_unreadable = True

    def _run_with_unavailable_values(self, row: Row) -> tuple[Outcome, list[str]]:
        """Rules see UNAVAILABLE in place of the placeholder, and the output has the placeholder again."""
        context, placeholder = self._context, self._placeholder
        hidden: Row = {}
        if placeholder:
            hidden = placeholder.hide(row, self._columns)
            before = context.before
            lacks_before = placeholder.hide(before, self._columns) if type(before) is dict else before is UNAVAILABLE
            context.has_unreadable = bool(context.has_unreadable or hidden or lacks_before)
        outcome, details = self._run(row, context)
        if placeholder and context.has_unreadable:
            row.update({name: value for name, value in hidden.items() if row.get(name) is UNAVAILABLE})
            for place in outcome.changes:
                if value_at(row, place) is UNAVAILABLE:
                    value_at(row, place[:-1])[place[-1]] = placeholder.text
        context.has_unreadable = False
        return outcome, details
