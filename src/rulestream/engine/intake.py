"""Telling from a value's bytes which format it is in, and keeping what was prepared for each schema."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeAlias, TypeVar

from rulestream.codecs.framing import PREFIX_SIZE, VALUE_HEADER, frame_of, schema_id_of
from rulestream.codecs.json import exact
from rulestream.codecs.json.connect import KnownSchemas, is_connect
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry, StoredSchema
from rulestream.codecs.subjects import record_name
from rulestream.engine.records import NO_MESSAGE, Message
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import Value

K = TypeVar("K")
R = TypeVar("R")
OnFramed: TypeAlias = Callable[[bytes, int, Message, str], R]
"""Takes a value, where its payload starts, its message and its output topic."""
OnConnect: TypeAlias = Callable[[bytes, bytes, Value, bool, Message], R]
"""Takes a value, its payload's bytes, what `exact.parse` gave for those, and its message."""
OnPlain: TypeAlias = Callable[[bytes, Value, bool, Message, str | None], R]
"""Takes JSON without a schema, what `exact.parse` gave for it, its message, and the title of its JSON Schema."""

_KEPT_FRAMES = 10_000
_KEPT_SCHEMAS = 1000


class UnsupportedFormatError(SetupError):
    """The registry knows the record's schema, but we cannot decode such records."""


class Intake(ABC, Generic[R]):
    def __init__(
        self, options: RecordOptions, registry: Registry | None, plain: OnPlain[R], header: str = VALUE_HEADER
    ) -> None:
        if options.format == "avro" and registry is None:
            raise SetupError("`format: avro` needs a schema registry: add `registry: {url: ...}` to the settings")
        self._registry, self._header, self._format = registry, header, options.format
        self._plain = plain
        self._largest, self._nesting = options.limits.record_bytes, options.limits.nesting
        self._part = "value" if header == VALUE_HEADER else "key"
        self._framed: dict[tuple[str | None, bytes], OnFramed[R]] = {}
        """By topic too, since two topics' schemas may be in two contexts, where one id means two things."""
        self._routes: dict[StoredSchema, OnFramed[R]] = {}
        self._connect = KnownSchemas(self._connect_route, self._nesting)

    @abstractmethod
    def _connect_route(self, schema: Value) -> OnConnect[R]: ...

    @abstractmethod
    def _avro_route(self, schema: StoredSchema) -> OnFramed[R]: ...

    @abstractmethod
    def _protobuf_route(self, schema: StoredSchema) -> OnFramed[R]: ...

    def process(self, value: bytes, message: Message = NO_MESSAGE, output: str = "") -> R:
        """Takes one value, which is not a tombstone. Blocks only on the registry, for a schema not yet seen.

        Raises BadRecordError, OutageError (call again with the same record) or SetupError.
        """
        if len(value) > self._largest:
            raise self._too_large(value)
        if self._registry or value < b"\2":
            headers, topic = message.headers(), message.topic()
            if not headers and (route := self._framed.get((topic, value[:PREFIX_SIZE]))):
                return route(value, PREFIX_SIZE, message, output)
            frame, start = frame_of(value, headers, self._header)
            if frame:
                return (self._framed.get((topic, frame)) or self._learn(topic, frame))(value, start, message, output)
            if self._format == "avro":
                raise BadRecordError("it has no schema id, which `format: avro` needs")
        return self._json(value, message)

    def knows(self, topic: str | None, frame: bytes) -> bool:
        return (topic, frame) in self._framed

    def _json(self, data: bytes, message: Message, title: str | None = None) -> R:
        if self._connect.openings and (known := self._connect.recognise(data)):
            route, payload, document, is_faithful = known
            return route(data, payload, document, is_faithful, message)
        document, is_faithful = exact.parse(data, self._nesting)
        if type(document) is dict and "payload" in document and self._format != "json" and is_connect(document):
            route, payload = self._connect.learn(data, document["schema"])
            return route(data, payload, document["payload"], is_faithful, message)
        if self._format == "connect":
            raise BadRecordError("it is not an object of just `schema` and `payload`, which `format: connect` needs")
        return self._plain(data, document, is_faithful, message, title)

    def _learn(self, topic: str | None, frame: bytes) -> OnFramed[R]:
        if self._registry is None:
            return self._without_registry
        schema = self._registry.schema(schema_id_of(frame), f"{topic}-{self._part}" if topic else "")
        if schema not in self._routes:
            _keep(self._routes, schema, self._route(schema), _KEPT_SCHEMAS)
        _keep(self._framed, (topic, frame), self._routes[schema], _KEPT_FRAMES)
        return self._routes[schema]

    def _route(self, schema: StoredSchema) -> OnFramed[R]:
        if schema.type == "PROTOBUF":
            return self._protobuf_route(schema)
        if schema.type not in ("AVRO", "JSON"):
            raise UnsupportedFormatError(f"schemas of the type {schema.type} are not supported; use Avro or JSON")
        if schema.has_encoded_payload:
            raise UnsupportedFormatError(
                f"the schema {record_name(schema)} has encodingRules, such as encryption of the whole payload, which "
                "are not supported; encrypt single fields instead"
            )
        if schema.type == "JSON":
            return partial(self._framed_json, record_name(schema))
        if self._format in ("json", "connect"):
            raise BadRecordError(f"it is Avro, but the pipeline has `format: {self._format}`")
        return self._avro_route(schema)

    def _framed_json(self, title: str | None, value: bytes, start: int, message: Message, _: str) -> R:
        if self._format == "avro":
            raise BadRecordError("it is JSON, but the pipeline has `format: avro`")
        return self._json(value[start:], message, title)

    def _without_registry(self, value: bytes, start: int, message: Message, _: str) -> R:
        if not value.startswith(b"{", start):
            raise BadRecordError(
                "it is not JSON, and seems to have a schema id; for Avro, add `registry:` to the settings"
            )
        return self._json(value[start:], message)

    def _too_large(self, value: bytes) -> BadRecordError:
        return BadRecordError(f"it has {len(value)} bytes, over {self._largest} (limits.record_bytes)")


def _keep(cache: dict[K, R], key: K, value: R, most: int) -> None:
    if len(cache) >= most:
        del cache[next(iter(cache))]
    cache[key] = value
