"""The engine: takes a batch of records and, for each, decodes it, runs its rule set and encodes the output."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property

import msgspec

from rulestream.codecs.base import Decoded
from rulestream.codecs.detection import Deserializer
from rulestream.codecs.messages import Message
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.binding import RuleBinder
from rulestream.engine.executor import Executor, Labels, Trace, Tracer, skip_labels
from rulestream.engine.output_schemas import OutputSchemas
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.expr.types import Shape
from rulestream.expr.values import Row
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome
from rulestream.rules.ruleset import RuleSet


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


class Engine:
    """Every command, the console and the Python API run rules through this. Not for use by two threads at once."""

    def __init__(
        self,
        rulesets: RuleSet | Mapping[str, RuleSet],
        options: RecordOptions | None = None,
        registry: Registry | None = None,
        *,
        now: datetime | None = None,
        trace: bool = False,
        interpreted: bool = False,
        on_row: Callable[[Row], None] | None = None,
        on_schema: Callable[[RuleSet, Shape, str], None] | None = None,
    ) -> None:
        """`rulesets` may map schema or table names to rule sets. Makes no request. Raises SetupError.

        `on_row` is shown each row before its rules run, and `on_schema` each new schema's shape and name.
        """
        self.rulesets, self.options = rulesets, options or RecordOptions()
        self.now = now
        """What `now()` returns in rules; None for the clock's time."""
        self._tracer = Tracer() if trace else None
        self._binder = RuleBinder(rulesets, self.options, registry, interpreted, self._tracer, on_row, on_schema)
        self.deserializer = Deserializer(self._binder)
        self.schemas = OutputSchemas(self._binder, self.deserializer) if registry else None
        """Registers what the output topics need beyond the schemas that `process` registers."""
        only = rulesets if isinstance(rulesets, RuleSet) else None
        self.tombstone = Labels(Status.SKIP, only.name, only.version) if only else Labels(Status.SKIP)
        """The labels of every tombstone, and of nothing else."""

    def process(self, batch: Iterable[Message], topic: str | None = None) -> Iterator[Processed]:
        """Yields one item for each record, in order. Derived schemas are registered for `topic`, if there is one.

        Blocks only on the registry. Raises OutageError (call again from the record in hand) or SetupError.
        """
        decode, tracer = self.deserializer.decode, self._tracer
        self._binder.context.now = self.now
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
                self._binder.context.has_unreadable = False
                processed = Processed(message, skip_labels(None, None), error=as_bad_record(error))
            if tracer:
                processed.trace = tracer.take()
            yield processed

    @cached_property
    def violations_only(self) -> "Engine":
        """The same with `results: violations`, for a record whose output was too large."""
        if self.options.results != "all":
            return self
        options, binder = self.options.model_copy(update={"results": "violations"}), self._binder
        return Engine(self.rulesets, options, binder.registry, now=self.now, interpreted=binder.interpreted)

    def _pass_through(self, message: Message, record: Decoded, op: str | None, topic: str | None) -> Processed:
        self._binder.context.has_unreadable = False
        labels = skip_labels(record.binding.ruleset, op, record.binding.keeps_schema_header)
        if self.options.drops(op):
            return Processed(message, labels, is_dropped=True)
        return Processed(message, labels, record.encoder.pass_through(record, topic))
