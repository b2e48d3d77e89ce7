"""The engine: takes a batch of records and, for each, decodes it, runs its rule set and encodes the output."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from itertools import chain
from time import monotonic
from typing import Protocol

import msgspec

from rulestream.codecs.base import Decoded
from rulestream.codecs.debezium import deleted_row
from rulestream.codecs.detection import Deserializer
from rulestream.codecs.messages import Message
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.binding import RuleBinder
from rulestream.engine.executor import Executor, Labels, Trace, Tracer, skip_labels
from rulestream.engine.native.accelerator import Accelerator
from rulestream.engine.output_schemas import OutputSchemas
from rulestream.engine.rounds import Steps, run_together
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.expr.paths import Path
from rulestream.expr.types import Shape
from rulestream.expr.values import Row
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome
from rulestream.rules.ruleset import RuleSet
from rulestream.state.store import MemoryStore, StateStore


class Processed(msgspec.Struct):
    """What became of one record."""

    message: Message
    labels: Labels
    value: bytes | None = None
    """The output. None for a tombstone, a dropped record and an error."""
    outcome: Outcome | None = None
    """None if no rules ran."""
    is_dropped: bool = False
    error: BadRecordError | None = None
    """Why the record has to be dead-lettered."""
    trace: Trace | None = None
    """Only from an engine that traces, and only if rules began to run."""


class RowObserver(Protocol):
    def look_at(self, row: Row) -> None:
        """Is shown a row before its rules run."""

    def awaited(self) -> list[Path]:
        """A row that has none of these places need not be shown."""


class Engine:
    """Every command, the console and the Python API run rules through this. Not for use by two threads at once."""

    def __init__(
        self,
        rulesets: RuleSet | Mapping[str, RuleSet],
        options: RecordOptions | None = None,
        registry: Registry | None = None,
        *,
        now: datetime | None = None,
        state: StateStore | None = None,
        trace: bool = False,
        interpreted: bool = False,
        observer: RowObserver | None = None,
        on_schema: Callable[[RuleSet, Shape, str], None] | None = None,
    ) -> None:
        """`rulesets` may map schema or table names to rule sets. Makes no request. Raises SetupError.

        `on_schema` is shown each new schema's shape and name.
        """
        self.rulesets, self.options, self.registry = rulesets, options or RecordOptions(), registry
        self.now = now
        """What `now()` returns in rules; None for the clock's time."""
        self.state = state or MemoryStore()
        """Where rules remember earlier records."""
        self._tracer = Tracer() if trace else None
        on_row = observer.look_at if observer else None
        self._binder = RuleBinder(rulesets, self.options, registry, interpreted, self._tracer, on_row, on_schema)
        self.trackers = [each for stages in self._binder.trackers.values() for stage in stages for each in stage]
        """Every history and `unique` of the rule sets."""
        self.deserializer = Deserializer(self._binder)
        self.schemas = OutputSchemas(self._binder, self.deserializer) if registry else None
        """Registers what the output topics need beyond the schemas that `process` registers."""
        only = rulesets if isinstance(rulesets, RuleSet) else None
        self.tombstone = Labels(Status.SKIP, only.name, only.version) if only else Labels(Status.SKIP)
        """The labels of every tombstone, and of nothing else."""
        self.native: Accelerator | None = None
        """None if the Python engine does all the work."""
        if not (trace or interpreted):
            self.native = Accelerator.chosen(self._binder, self.deserializer, observer.awaited if observer else list)

    def process(
        self,
        batch: Iterable[Message],
        topic: str | None = None,
        source_id: str | None = None,
        deadline: float = math.inf,
    ) -> Iterator[Processed]:
        """Yields one item for each record, in order. Derived schemas are registered for `topic`, if there is one.

        `source_id` is the id of the topic that the batch is from, by which a state store knows its records again.
        Past the `deadline`, on the monotonic clock, it ends with the last record that it has worked on.
        Only a list goes to the native engine, since reading ahead in anything else might block.
        Blocks only on the registry and that store. Raises SetupError, or OutageError: call again from that record.
        """
        self._binder.context.now = self.now
        if self.trackers:
            stages = max(map(len, self._binder.trackers.values()))
            steps = (self._steps(message, topic) for message in batch)
            return _until(deadline, run_together(steps, self.state, stages, source_id))
        if self.native and type(batch) is list:
            return chain.from_iterable(self._in_runs(self.native, batch, topic, deadline))
        return self._in_python(batch, topic, deadline)

    def _in_runs(
        self, native: Accelerator, batch: list[Message], topic: str | None, deadline: float
    ) -> Iterator[Iterator[Processed]]:
        for messages, done, is_cut_short in native.runs(batch, topic):
            yield map(Processed, messages, *done) if done else self._in_python(messages, topic, deadline)
            if not is_cut_short and monotonic() > deadline:
                return

    def _in_python(self, batch: Iterable[Message], topic: str | None, deadline: float) -> Iterator[Processed]:
        decode, tracer = self.deserializer.decode, self._tracer
        for message in batch:
            if (value := message.value()) is None:
                yield Processed(message, self.tombstone)
                continue
            try:
                record = decode(value, message)
                op, row, before = record.binding.split(record.document)
                executor: Executor | None = record.binding.executor
                if executor and row is not None:
                    outcome, details = executor.run(row, message, op, before, record)
                    output = record.encoder.encode(record, row, outcome, details, topic)
                    processed = Processed(message, executor.labels[op][outcome.status], output, outcome)
                else:
                    processed = self._pass_through(message, record, op, topic)
            except Exception as error:
                processed = self._failed(message, error)
            if tracer:
                processed.trace = tracer.take()
            yield processed
            if monotonic() > deadline:
                return

    @property
    def description(self) -> str:
        if self.native and self.trackers:
            return "the Python engine, since the rules have state"
        return "the native engine" if self.native else "the Python engine"

    @cached_property
    def violations_only(self) -> "Engine":
        """The same with `results: violations`, for a record whose output was too large."""
        if self.options.results != "all":
            return self
        options, binder = self.options.model_copy(update={"results": "violations"}), self._binder
        return Engine(
            self.rulesets, options, binder.registry, now=self.now, state=self.state, interpreted=binder.interpreted
        )

    def _steps(self, message: Message, topic: str | None) -> Steps[Processed]:
        """The body of `process`'s loop, for an engine with state: it pauses where the rules need the store."""
        try:
            if (value := message.value()) is None:
                if (executor := self._binder.executor_for_tombstone(message.topic())) and executor.trackers:
                    yield from executor.delete_in_steps(None, message)
                return Processed(message, self.tombstone)
            record = self.deserializer.decode(value, message)
            op, row, before = record.binding.split(record.document)
            executor = record.binding.executor
            if executor and executor.trackers and op == "delete":
                yield from executor.delete_in_steps(deleted_row(record.document, record.binding.form), message)
            if not executor or row is None:
                return self._pass_through(message, record, op, topic)
            if executor.trackers:
                outcome, details = yield from executor.run_in_steps(row, message, op, before, record)
            else:
                outcome, details = executor.run(row, message, op, before, record)
            output = record.encoder.encode(record, row, outcome, details, topic)
            processed = Processed(message, executor.labels[op][outcome.status], output, outcome)
        except Exception as error:
            processed = self._failed(message, error)
        if self._tracer:
            processed.trace = self._tracer.take()
        return processed

    def _failed(self, message: Message, error: Exception) -> Processed:
        self._binder.context.has_unreadable = False
        return Processed(message, skip_labels(None, None), error=as_bad_record(error))

    def _pass_through(self, message: Message, record: Decoded, op: str | None, topic: str | None) -> Processed:
        self._binder.context.has_unreadable = False
        labels = skip_labels(record.binding.ruleset, op, record.binding.keeps_schema_header)
        if self.options.drops(op):
            return Processed(message, labels, is_dropped=True)
        return Processed(message, labels, record.encoder.pass_through(record, topic))


def _until(deadline: float, results: Iterator[Processed]) -> Iterator[Processed]:
    for processed in results:
        yield processed
        if monotonic() > deadline:
            return
