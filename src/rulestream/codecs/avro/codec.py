"""The codec for Avro with a schema id. The output is the input's bytes, with the changes spliced in."""

import struct
from collections.abc import Iterable, Sequence

from rulestream.codecs.avro.binary import branch_of, write_long, wrong_length
from rulestream.codecs.avro.readers import reader
from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.avro.splicing import RESULT, Slot, splice
from rulestream.codecs.base import Binder, Binding, Codec, Decoded, WireFormat, reject_encoded_payload, unwritable
from rulestream.codecs.debezium import RecordForm, has_documents
from rulestream.codecs.messages import Message
from rulestream.codecs.mongodb import MongoDecoder, envelope_binding
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.result_encoders import avro_encoder
from rulestream.codecs.result_schemas import avro_fields
from rulestream.codecs.subjects import DerivedSchema
from rulestream.codecs.types import RecordType, SchemaType, UnionType
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Place
from rulestream.expr.values import EvaluationError, Row
from rulestream.rules.outcome import Outcome


class AvroCodec(Codec):
    """For one schema: a record, or a union of the records that a topic may hold."""

    derived: DerivedSchema

    def __init__(self, binder: Binder, schema: StoredSchema) -> None:
        reject_encoded_payload(schema)
        if binder.options.format not in ("auto", "avro"):
            raise BadRecordError(f"it is Avro, but the pipeline has `format: {binder.options.format}`")
        assert binder.subjects, "the schema came from a registry"
        parsed = AvroSchema.stored(schema)
        self._is_union, self._placeholder = isinstance(parsed.root, UnionType), binder.placeholder.data
        self._mongodb = None
        if binder.options.envelope != "none" and has_documents(parsed.root):
            self._mongodb = binder.shared(MongoDecoder)
        # Records may share types, so each has to have grown before any reader is made.
        bindings = [
            (root, envelope_binding(root) if self._mongodb else binder.bind(root, parsed, avro_fields))
            for root in parsed.alternatives
        ]
        has_rules = any(binding.ruleset for _, binding in bindings)
        self.derived = DerivedSchema(
            schema, schema.with_text(parsed.serialize()) if has_rules else schema, binder.subjects
        )
        self._branches = [
            _AvroBranch(root, binding, binder, self.derived, write_long(index) if self._is_union else b"")
            for index, (root, binding) in enumerate(bindings)
        ]

    def decode(self, data: bytes, start: int, message: Message) -> Decoded:
        index, position = branch_of(data, start, len(self._branches)) if self._is_union else (0, start)
        branch = self._branches[index]
        slots: list[Slot] = []
        document, end = branch.read(data, position, slots)
        if end != len(data):
            raise wrong_length(data, end)
        may_lack_values = branch.is_from_connect or data.find(self._placeholder) >= 0
        record = Decoded(branch.binding, document, branch, (data, slots, start, end), may_lack_values)
        if self._mongodb:
            return self._mongodb.decode(document, lambda _, topic: branch.pass_through(record, topic), message)
        return record


class _AvroBranch:
    """Reads and writes one alternative of the schema."""

    def __init__(self, root: SchemaType, binding: Binding, binder: Binder, derived: DerivedSchema, tag: bytes) -> None:
        """`tag` is the alternative's number in a union, as a datum has it."""
        self.binding, self._derived, self._root, self._tag = binding, derived, root, tag
        self.read = reader(root, binding.projection, binder.context, binder.options.limits.nesting)
        self.is_from_connect = binding.form is not RecordForm.ROW or (
            isinstance(root, RecordType) and "connect.name" in root.source
        )
        if binding.ruleset:
            self._results = avro_encoder(binding.ruleset, binder.options)

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        row[RESULT] = self._results.encode(outcome, details)
        return self.pass_through(record, topic, row)

    def pass_through(self, record: Decoded, topic: str | None, checked: Row | None = None) -> bytes:
        """The derived schema applies here too, so the new fields are written as null."""
        if self.binding.protect:
            self.binding.protect(record.document, checked)
        prefix = self._prefix(topic)
        data, slots, start, end = record.source
        try:
            return splice(prefix, data, slots, start, end)
        except (EvaluationError, ValueError, RecursionError, struct.error) as error:
            raise unwritable(error) from None

    def wire_format(self, record: Decoded, topic: str | None) -> WireFormat | None:
        data, _, start, _ = record.source
        results = self._results if self.binding.ruleset else None
        head = self._prefix(topic) + self._tag if results else b""
        return WireFormat("avro", self._root, results, data[:start] + self._tag, head)

    def _prefix(self, topic: str | None) -> bytes:
        return b"" if topic is None else self._derived.prefixes.get(topic) or self._derived.register(topic)

    def rewrite(self, record: Decoded, data: bytes, places: Iterable[Place]) -> bytes:
        """The slots find the places themselves."""
        _, _, start, _ = record.source
        return data[:start] + self.pass_through(record, None)
