"""Detects each record's format, and keeps a codec for each schema."""

from typing import Any, TypeVar

from rulestream.codecs.avro.codec import AvroCodec
from rulestream.codecs.base import Binder, Codec, Decoded, UnsupportedFormatError
from rulestream.codecs.files import FileDecoder
from rulestream.codecs.framing import PREFIX_SIZE, VALUE_HEADER, frame_of, schema_id_of
from rulestream.codecs.json.codec import JsonCodec
from rulestream.codecs.json.framed import JsonSchemaCodec
from rulestream.codecs.messages import FileRecord, Message
from rulestream.codecs.protobuf.codec import ProtobufCodec
from rulestream.codecs.registry import SchemaRejectedError, StoredSchema
from rulestream.codecs.subjects import DerivedSchema
from rulestream.errors import BadRecordError, SetupError

CODECS: dict[str, type[Codec]] = {
    "AVRO": AvroCodec,
    "JSON": JsonSchemaCodec,
    "PROTOBUF": ProtobufCodec,
}
"""By the registry's name for the type of schema. A record without a schema id is JSON."""

_KEPT_FRAMES = 10_000
_KEPT_SCHEMAS = 1000

K = TypeVar("K")


class Deserializer:
    """Finds the codec for each value, and decodes it. With a binder for keys, it does so for keys."""

    def __init__(self, binder: Binder) -> None:
        self._binder, self._registry, self._header = binder, binder.registry, binder.schema_header
        self._format, self._largest = binder.options.format, binder.options.limits.record_bytes
        self._needs_id = binder.options.is_binary
        if self._needs_id and self._registry is None:
            raise SetupError(
                f"`format: {self._format}` needs a schema registry: add `registry: {{url: ...}}` to the settings"
            )
        self._json = binder.shared(JsonCodec)
        self._files = FileDecoder(binder, self._json)
        self._by_schema: dict[StoredSchema, Codec] = {}
        self._by_frame: dict[tuple[str | None, bytes], Codec] = {}
        """By topic too, since two topics' schemas may be in two contexts, where one id means two things."""

    def decode(self, value: Any, message: Message) -> Decoded:
        """Blocks only on the registry, for a schema not yet seen. Raises BadRecordError, OutageError or SetupError."""
        if type(value) is bytes and len(value) > self._largest:
            raise BadRecordError(f"it has {len(value)} bytes, over {self._largest} (limits.record_bytes)")
        if type(message) is FileRecord:
            return self._files.decode(message)
        if self._registry or value < b"\2":
            headers, topic = message.headers(), message.topic()
            if not headers and (known := self._by_frame.get((topic, value[:PREFIX_SIZE]))):
                return known.decode(value, PREFIX_SIZE, message)
            frame, start = frame_of(value, headers, self._header)
            if frame:
                codec = self._by_frame.get((topic, frame)) or self._look_up(topic, frame, value[start : start + 1])
                return codec.decode(value, start, message)
            if self._needs_id:
                raise BadRecordError(f"it has no schema id, which `format: {self._format}` needs")
        return self._json.decode(value, 0, message)

    def knows(self, topic: str | None, frame: bytes) -> bool:
        return (topic, frame) in self._by_frame

    def derived_schemas(self, topic: str | None = None) -> list[DerivedSchema]:
        """For the records seen so far, or for those from one topic."""
        codecs = (codec for (source, _), codec in self._by_frame.items() if topic in (None, source))
        return [derived for codec in codecs for derived in codec.derived_schemas()]

    def new_codec(self, schema: StoredSchema) -> Codec:
        """Raises SetupError."""
        if schema.type not in CODECS:
            raise UnsupportedFormatError(
                f"schemas of the type {schema.type} are not supported; use Avro, Protobuf or JSON"
            )
        return CODECS[schema.type](self._binder, schema)

    def take_over(self, previous: "Deserializer") -> None:
        """Prepares for every schema that `previous` has met, so that new rules are rejected before they are used.

        Raises SetupError if they do not fit a schema or the registry rejects what they derive, or OutageError.
        """
        self._json.take_over(previous._json)
        schemas = {old: schema for schema, old in previous._by_schema.items()}
        successors = {old: self.new_codec(schema) for old, schema in schemas.items()}
        try:
            for old, new in successors.items():
                new.take_over(old)
        except SchemaRejectedError as error:
            raise SetupError(str(error)) from None
        self._by_schema |= {schemas[old]: new for old, new in successors.items()}
        self._by_frame |= {frame: successors[old] for frame, old in previous._by_frame.items() if old in successors}

    def _look_up(self, topic: str | None, frame: bytes, first_byte: bytes) -> Codec | JsonCodec:
        if self._registry is None:
            if first_byte != b"{":
                raise BadRecordError(
                    "it is not JSON, and seems to have a schema id; for Avro, add `registry:` to the settings"
                )
            return self._json
        part = "value" if self._header == VALUE_HEADER else "key"
        schema = self._registry.schema(schema_id_of(frame), f"{topic}-{part}" if topic else "")
        if schema not in self._by_schema:
            _keep(self._by_schema, schema, self.new_codec(schema), _KEPT_SCHEMAS)
        _keep(self._by_frame, (topic, frame), self._by_schema[schema], _KEPT_FRAMES)
        return self._by_schema[schema]


def _keep(cache: dict[K, Codec], key: K, codec: Codec, most: int) -> None:
    if len(cache) >= most:
        del cache[next(iter(cache))]
    cache[key] = codec
