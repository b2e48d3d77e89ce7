"""Annotating Avro: from Kafka to Kafka, and from a container file to JSON."""

import struct
from collections.abc import Iterator
from typing import Any

from rulestream.codecs.avro.binary import branch_of, wrong_length
from rulestream.codecs.avro.blocks import BlockReader
from rulestream.codecs.avro.readers import reader
from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.avro.splicing import RESULT, Slot, splice
from rulestream.codecs.debezium import RecordForm
from rulestream.codecs.projection import NOTHING
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.result_encoders import avro_encoder
from rulestream.codecs.result_schemas import avro_fields
from rulestream.codecs.types import RecordType, SchemaType, UnionType
from rulestream.engine.binding import Binding, bind, not_an_object, unwritable
from rulestream.engine.json_routes import JsonRows, spelt
from rulestream.engine.pipeline import Pipeline, skip_labels
from rulestream.engine.records import NO_MESSAGE, Message, Processed
from rulestream.errors import BadRecordError
from rulestream.expr.context import Context
from rulestream.expr.values import EvaluationError


class AvroRoute:
    """For one schema: a record, or a union of the records that a topic may hold."""

    def __init__(self, stored: StoredSchema, pipeline: Pipeline) -> None:
        self.stored, self._pipeline = stored, pipeline
        self.prefixes: dict[str, bytes] = {}
        """For each output topic, the id that its subject gave the derived schema."""
        schema = AvroSchema.stored(stored)
        self._is_union = isinstance(schema.root, UnionType)
        roots = schema.alternatives
        # Records may share types, so each has to have grown before any reader is made.
        bindings = [bind(root, schema, pipeline, avro_fields(pipeline.options)) for root in roots]
        self._branches = [_Branch(root, binding, pipeline) for root, binding in zip(roots, bindings, strict=True)]
        self.derived = stored.with_text(schema.spell()) if any(binding.checker for binding in bindings) else stored

    def __call__(self, data: bytes, start: int, message: Message, output: str) -> Processed:
        index, position = branch_of(data, start, len(self._branches)) if self._is_union else (0, start)
        branch = self._branches[index]
        slots: list[Slot] = []
        record, end = branch.read(data, position, slots)
        if end != len(data):
            raise wrong_length(data, end)
        if branch.form is RecordForm.ROW and (checker := branch.checker):
            op, row, before = None, record, None
            may_lack_values = branch.is_from_connect or data.find(branch.placeholder) >= 0
        elif branch.is_object or branch.form is RecordForm.NOTICE:
            (op, row, before), checker, may_lack_values = branch.form.change(record), branch.checker, True
        else:
            raise not_an_object()
        if checker and row is not None:
            outcome, details = checker.run(row, message, op, before, may_lack_values)
            row[RESULT] = branch.results.encode(outcome, details)
            labels = checker.labels[op][outcome.status]
        else:
            outcome, labels = None, skip_labels(checker.ruleset if checker else None, op)
            if self._pipeline.drops(op):
                return None, None, labels
        try:
            return splice(self.prefixes.get(output) or self.register(output), data, slots, start, end), outcome, labels
        except (EvaluationError, ValueError, RecursionError, struct.error) as error:
            raise unwritable(error) from None

    def register(self, output: str) -> bytes:
        self.prefixes[output] = self._pipeline.subjects.register_derived(output, self.derived, self.stored)
        return self.prefixes[output]


class _Branch:
    def __init__(self, root: SchemaType, binding: Binding, pipeline: Pipeline) -> None:
        self.form, self.checker = binding.form, binding.checker
        self.is_object = isinstance(root, RecordType)
        self.is_from_connect = self.is_object and "connect.name" in root.source
        self.placeholder = pipeline.placeholder.data
        if checker := self.checker:
            self.results = avro_encoder(checker.ruleset, pipeline.options)
            wanted, context = self.form.wanted(checker.wanted, with_before=checker.uses_before), checker.context
        else:
            wanted, context = self.form.wanted(NOTHING, with_before=False), Context()
        self.read = reader(root, wanted, context, pipeline.options.limits.nesting)


class AvroFileRoute:
    def __init__(self, source: Any, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        schema = AvroSchema(source)
        self._context = Context()
        self._blocks = BlockReader(schema, self._context, pipeline.options.limits.nesting)
        bindings = [bind(root, schema, pipeline, None) for root in schema.alternatives]
        self._routes = [
            (one.form, JsonRows(one.checker, RecordType(), pipeline) if one.checker else None) for one in bindings
        ]

    def __call__(self, block: bytes, count: int) -> Iterator[Processed | BadRecordError]:
        for found in self._blocks.records(block, count):
            try:
                yield found if isinstance(found, BadRecordError) else self._annotate(found[1], *self._routes[found[0]])
            except BadRecordError as error:
                yield error

    def _annotate(self, record: Any, form: RecordForm, rows: JsonRows | None) -> Processed:
        is_opaque, self._context.has_unreadable = self._context.has_unreadable, False
        if rows:
            rows.checker.context.has_unreadable = is_opaque
            return rows.spell(record, form, NO_MESSAGE)
        if form is RecordForm.ROW and self._pipeline.only_ruleset:
            raise not_an_object()
        return self._pipeline.unchecked(spelt(record), None, form.change(record)[0])
