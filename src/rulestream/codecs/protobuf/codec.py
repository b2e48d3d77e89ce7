"""The codec for Protobuf. Rules cannot read it, so it only passes records through where no rule set applies."""

from typing import NoReturn

from rulestream.codecs.base import Binder, Binding, Codec, Decoded, UnsupportedFormatError
from rulestream.codecs.debezium import RecordForm
from rulestream.codecs.framing import VALUE_HEADER, frame_of, schema_id_of, whole_header
from rulestream.codecs.messages import Message
from rulestream.codecs.protobuf.wire import message_indexes
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.subjects import record_name, subject_of
from rulestream.errors import BadRecordError


class ProtobufCodec(Codec):
    def __init__(self, binder: Binder, schema: StoredSchema) -> None:
        assert binder.subjects, "the schema came from a registry"
        self._binder, self._subjects, self._schema = binder, binder.subjects, schema
        self._binding = Binding(RecordForm.METADATA, keeps_schema_header=True)
        self._names: dict[tuple[str | None, tuple[int, ...]], str | None] = {}
        self._registered: set[tuple[str, str | None]] = set()

    def decode(self, data: bytes, start: int, message: Message) -> Decoded:
        if not self._binder.runs_rules:
            raise UnsupportedFormatError(
                "the record's schema is Protobuf, which is not supported yet; use Avro or JSON"
            )
        frame = frame_of(data, message.headers(), VALUE_HEADER)[0]
        header = None if start else whole_header(message.headers(), VALUE_HEADER)
        key = message.topic(), message_indexes(header or data, len(frame))[0]
        if key not in self._names:
            self._names[key] = self._unchecked_name(*key, frame)
        return Decoded(self._binding, None, self, (data, frame, self._names[key]))

    def encode(self, *_: object) -> NoReturn:
        raise AssertionError("no rules run on Protobuf")

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        data, frame, name = record.source
        if topic is not None and (topic, name) not in self._registered:
            subject = subject_of(self._subjects.strategy, topic, "value", name)
            self._subjects.register_unchanged(subject, self._schema, schema_id_of(frame))
            self._registered.add((topic, name))
        return bytes(data)

    def output_schemas(self, topic: str) -> list[tuple[str, StoredSchema]]:
        return [(self._schema.context + self._subjects.of_value(topic, self._schema), self._schema)]

    def _unchecked_name(self, topic: str | None, indexes: tuple[int, ...], frame: bytes) -> str | None:
        """The message's full name. Raises UnsupportedFormatError if a rule set applies to it."""
        name = record_name(self._schema, indexes)
        if name is None and indexes != (0,) and record_name(self._schema):
            raise BadRecordError("its Protobuf schema has no message at its message indexes")
        binding = self._binder.bind_schemaless(RecordForm.ROW, name, topic)
        if binding.ruleset:
            raise UnsupportedFormatError(
                f"schema {schema_id_of(frame)} is Protobuf, which is not supported yet, so the rule set "
                f"{binding.ruleset.name} cannot run on it; "
                "use Avro or JSON, or name rule sets only for the other records"
            )
        return name
