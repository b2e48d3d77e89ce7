"""The codec for Protobuf with a schema id. Message indexes say which of the schema's messages a record is."""

from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from rulestream.codecs.base import Binder, Binding, Codec, Decoded, UnsupportedFormatError, reject_encoded_payload
from rulestream.codecs.debezium import RecordForm
from rulestream.codecs.framing import frame_of, schema_id_of, whole_header
from rulestream.codecs.messages import Message
from rulestream.codecs.protobuf.wire import message_indexes
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.subjects import DerivedSchema, record_name, subject_of
from rulestream.errors import BadRecordError

if TYPE_CHECKING:
    from rulestream.codecs.protobuf.descriptors import Files
    from rulestream.codecs.protobuf.messages import MessageCodec

_Kind: TypeAlias = tuple[str | None, tuple[int, ...]]
"""A topic, which may choose the rule set, and message indexes."""
_FIRST: tuple[int, ...] = (0,)


class ProtobufCodec(Codec):
    """A schema is compiled when a record first needs it, so one that only passes through may be anything."""

    def __init__(self, binder: Binder, schema: StoredSchema) -> None:
        assert binder.subjects, "the schema came from a registry"
        self._binder, self._subjects, self._schema = binder, binder.subjects, schema
        self._files: Files | UnsupportedFormatError | None = None
        self._messages: dict[_Kind, MessageCodec | _Unread] = {}

    def decode(self, data: bytes, start: int, message: Message) -> Decoded:
        if start and data[start : start + 1] == b"\0":
            indexes, position = _FIRST, start + 1
        elif start:
            indexes, position = message_indexes(data, start)
        else:
            headers, name = message.headers(), self._binder.schema_header
            indexes = message_indexes(whole_header(headers, name) or b"", len(frame_of(data, headers, name)[0]))[0]
            position = 0
        codec = self._messages.get(kind := (message.topic(), indexes)) or self._add(kind)
        return codec.wrap(data, message) if isinstance(codec, _Unread) else codec.decode(data[position:])

    def derived_schemas(self) -> list[DerivedSchema]:
        return [codec.derived for codec in self._messages.values() if codec.derived]

    def take_over(self, previous: Codec) -> None:
        assert isinstance(previous, ProtobufCodec)
        self._files = previous._files
        for kind, old in previous._messages.items():
            with suppress(BadRecordError):  # that is for the next such record to meet
                if (derived := self._add(kind).derived) and old.derived:
                    for topic in old.derived.prefixes:
                        derived.register(topic)

    def output_schemas(self, topic: str, source: str | None = None) -> list[tuple[str, StoredSchema]]:
        from rulestream.codecs.protobuf.schema import main_message

        indexes = _FIRST
        with suppress(UnsupportedFormatError):  # which matters only if rules apply
            indexes = main_message(self._parsed())
        if derived := self._add((source, indexes)).derived:
            return [(derived.subject(topic), derived.schema)]
        subject = subject_of(self._subjects.strategy, topic, "value", record_name(self._schema, indexes))
        return [(self._schema.context + subject, self._schema)]

    def _add(self, kind: _Kind) -> "MessageCodec | _Unread":
        topic, indexes = kind
        name = record_name(self._schema, indexes)
        if name is None and indexes != _FIRST and record_name(self._schema):
            raise BadRecordError("its Protobuf schema has no message at its message indexes")
        is_wanted = not self._binder.runs_rules or self._binder.bind_schemaless(RecordForm.ROW, name, topic).ruleset
        codec = self._messages[kind] = (is_wanted and self._reading(*kind)) or _Unread(self._binder, self._schema, name)
        return codec

    def _reading(self, topic: str | None, indexes: tuple[int, ...]) -> "MessageCodec | None":
        """None if the message turns out to hold no row for rules, as a heartbeat does not."""
        from rulestream.codecs.protobuf.messages import MessageCodec

        reject_encoded_payload(self._schema)
        runs_rules, form = self._binder.runs_rules, self._binder.options.format
        if runs_rules and form not in ("auto", "protobuf"):
            raise BadRecordError(f"it is Protobuf, but the pipeline has `format: {form}`")
        codec = MessageCodec(self._binder, self._schema, self._parsed(), indexes, topic)
        return codec if codec.derived or not runs_rules else None

    def _parsed(self) -> "Files":
        """A failure is kept too, since a key or a reader would otherwise run the compiler for every record."""
        from rulestream.codecs.protobuf.descriptors import parse_files

        if self._files is None:
            try:
                self._files = parse_files(self._schema.text, self._subjects.registry.referred(self._schema))
            except UnsupportedFormatError as error:
                self._files = error
        if isinstance(self._files, Exception):
            raise UnsupportedFormatError(str(self._files))
        return self._files


class _Unread:
    """For a message that no rule set checks. It keeps its bytes, its schema id and any header with that id."""

    derived = None

    def __init__(self, binder: Binder, schema: StoredSchema, name: str | None) -> None:
        assert binder.subjects
        self._subjects, self._header, self._schema, self._name = binder.subjects, binder.schema_header, schema, name
        self._binding = Binding(RecordForm.METADATA, keeps_schema_header=True)
        self._registered: set[str] = set()

    def wrap(self, data: bytes, message: Message) -> Decoded:
        return Decoded(self._binding, None, self, (data, message))

    def encode(self, *_: object) -> NoReturn:
        raise AssertionError("no rules run on such a record")

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        data, message = record.source
        if topic is not None and topic not in self._registered:
            subject = subject_of(self._subjects.strategy, topic, "value", self._name)
            schema_id = schema_id_of(frame_of(data, message.headers(), self._header)[0])
            self._subjects.register_unchanged(subject, self._schema, schema_id)
            self._registered.add(topic)
        return bytes(data)
