"""Reads and writes the records of one message type, with the protobuf library."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from google.protobuf.json_format import ParseError
from google.protobuf.message import DecodeError

from rulestream.codecs.base import Binder, Decoded, unwritable
from rulestream.codecs.debezium import SIDES, RecordForm
from rulestream.codecs.json.codec import outermost
from rulestream.codecs.protobuf.derivation import STALE_RESULT, DerivedFile
from rulestream.codecs.protobuf.descriptors import Files
from rulestream.codecs.protobuf.readers import reader
from rulestream.codecs.protobuf.schema import ProtobufSchema
from rulestream.codecs.protobuf.wire import sized_tag, write_indexes
from rulestream.codecs.protobuf.writers import Writers
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.result_encoders import protobuf_encoder
from rulestream.codecs.result_schemas import protobuf_fields
from rulestream.codecs.subjects import DerivedSchema, record_name
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Place
from rulestream.expr.values import EvaluationError, Row
from rulestream.rules.outcome import Outcome

_WRITE_ERRORS = (EvaluationError, ValueError, TypeError, OverflowError, RecursionError, ParseError)


class MessageCodec:
    def __init__(
        self, binder: Binder, stored: StoredSchema, files: Files, indexes: tuple[int, ...], topic: str | None
    ) -> None:
        """Raises BadRecordError or SetupError."""
        assert binder.subjects, "the schema came from a registry"
        schema = ProtobufSchema(files, record_name(stored, indexes))
        root = schema.records[schema.name]
        self.binding = binding = binder.bind(root, schema, protobuf_fields, topic)
        self._root, self._indexes, self._writers = root, write_indexes(indexes), Writers()
        self._placeholder, self._must_be_complete = binder.placeholder.data, schema.has_required_fields
        self._is_envelope, self._is_plain = binding.form is RecordForm.ENVELOPE, binding.form is RecordForm.ROW
        file = DerivedFile(schema)
        self._class = file.message_class()
        self._read = reader(root, binding.projection, binder.context, schema.checks_text)
        self.derived: DerivedSchema | None = None
        if binding.ruleset:
            output = replace(stored, text=file.serialize(stored.text), context="")
            self.derived = DerivedSchema(stored, output, binder.subjects, root.name)
            self._encode_result = protobuf_encoder(binding.ruleset, binder.options, file.result_numbers)
            self._result_tag = sized_tag(file.result_numbers[0])
            self._row = (self._class().after if self._is_envelope else self._class).DESCRIPTOR
            self._stale = [
                name for name in (*binding.row_type.dropped, STALE_RESULT) if name in self._row.fields_by_name
            ]
            self._put = self._writers.of_record(binding.row_type, self._row)
            self._may_append = not (self._is_envelope or binding.row_type.dropped)

    def decode(self, payload: bytes) -> Decoded:
        try:
            message = self._class.FromString(payload)
        except DecodeError:
            raise BadRecordError("it does not match its Protobuf schema, or lies over 100 messages deep") from None
        if self._must_be_complete and (missing := message.FindInitializationErrors()):
            raise BadRecordError(f"it does not match its Protobuf schema: it lacks the required field {missing[0]}")
        may_lack_values = not self._is_plain or self._placeholder in payload
        return Decoded(self.binding, self._read(message), self, (payload, message), may_lack_values)

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        (payload, message), result = record.source, self._encode_result(outcome, details)
        if self._may_append and not outcome.changes and self._result_tag not in payload:
            return b"".join((self._prefix(topic), self._indexes, payload, result))
        target = message.after if self._is_envelope else message
        try:
            for place in outcome.encoded.get(self) or outcome.encoded.setdefault(self, outermost(outcome.changes)):
                self._put(target, row, place)
        except _WRITE_ERRORS as error:
            raise unwritable(error) from None
        if self._is_envelope:
            self._prepare_rows(record, row)
            target.MergeFromString(result)
            result = b""
        else:
            for name in self._stale:
                target.ClearField(name)
        return b"".join((self._prefix(topic), self._indexes, _serialize(message), result))

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        payload, message = record.source
        if self._prepare_rows(record, None):
            payload = _serialize(message)
        return b"".join((self._prefix(topic), self._indexes, payload))

    def rewrite(self, record: Decoded, data: bytes, places: Iterable[Place]) -> bytes:
        payload, message = record.source
        self._put_places(record, places)
        return data.removesuffix(payload) + _serialize(message)

    def _put_places(self, record: Decoded, places: Iterable[Place]) -> None:
        message = record.source[1]
        put = self._writers.of_record(self._root, message.DESCRIPTOR)
        try:
            for place in places:
                put(message, record.document, place)
        except _WRITE_ERRORS as error:
            raise unwritable(error) from None

    def _prefix(self, topic: str | None) -> bytes:
        assert self.derived
        return b"" if topic is None else self.derived.prefixes.get(topic) or self.derived.register(topic)

    def _prepare_rows(self, record: Decoded, checked: Row | None) -> bool:
        """Protects the rows that no rules ran on, and removes earlier results. Returns whether it had any to do."""
        payload, message = record.source
        places = self.binding.protect(record.document, checked) if self.binding.protect else []
        if places:
            self._put_places(record, places)
        has_results = bool(self.binding.row_type.dropped) or self._result_tag in payload
        if has_results:
            sides = [side for side in SIDES if self._is_envelope and self._is_row(message, side)]
            for row in [getattr(message, side) for side in sides] if self._is_envelope else [message]:
                for name in self._stale:
                    row.ClearField(name)
        return bool(places or has_results)

    def _is_row(self, envelope: Any, name: str) -> bool:
        field = envelope.DESCRIPTOR.fields_by_name.get(name)
        return bool(field and field.message_type is self._row and envelope.HasField(name))


def _serialize(message: Any) -> bytes:
    """In one order of map entries, so that equal keys stay equal. `protect` may have removed a required field."""
    data: bytes = message.SerializePartialToString(deterministic=True)
    return data
