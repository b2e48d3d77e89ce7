"""Telling from a value's bytes which format it is in, and keeping what was prepared for each schema."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeAlias, TypeVar

from rulestream.engine.options import Options
from rulestream.engine.records import NO_MESSAGE, Message
from rulestream.errors import BadRecordError, SetupError
from rulestream.formats.framing import PREFIX_SIZE, VALUE_HEADER, frame_of, schema_id_of
from rulestream.formats.json import exact
from rulestream.formats.json.connect import KnownSchemas, is_connect
from rulestream.formats.registry import Registry, StoredSchema
from rulestream.language.values import Value

R = TypeVar("R")
OnFramed: TypeAlias = Callable[[bytes, int, Message, str], R]
"""Takes a value, where its payload starts, its message and its output topic."""
OnConnect: TypeAlias = Callable[[bytes, bytes, Value, bool, Message], R]
"""Takes a value, its payload's bytes, what `exact.parse` gave for those, and its message."""
OnPlain: TypeAlias = Callable[[bytes, Value, bool, Message, str | None], R]
"""Takes JSON without a schema, what `exact.parse` gave for it, its message, and the title of its JSON Schema."""

_KEPT_FRAMES = 1000


class Intake(ABC, Generic[R]):
    def __init__(
        self, options: Options, registry: Registry | None, plain: OnPlain[R], header: str = VALUE_HEADER
    ) -> None:
        if options.format == "avro" and registry is None:
            raise SetupError("`format: avro` needs a schema registry: add `registry: {url: ...}` to the settings")
        self._registry, self._header, self._format = registry, header, options.format
        self._plain = plain
        self._largest, self._nesting = options.limits.record_bytes, options.limits.nesting
        self._framed: dict[bytes, OnFramed[R]] = {}
        self._connect = KnownSchemas(self._connect_route, self._nesting)

    @abstractmethod
    def _connect_route(self, schema: Value) -> OnConnect[R]: ...

    @abstractmethod
    def _avro_route(self, schema: StoredSchema) -> OnFramed[R]: ...

    def process(self, value: bytes, message: Message = NO_MESSAGE, output: str = "") -> R:
        """Takes one value, which is not a tombstone. Blocks only on the registry, for a schema not yet seen.

        Raises BadRecordError, OutageError (call again with the same record) or SetupError.
        """
        if len(value) > self._largest:
            raise self._too_large(value)
        if self._registry or value < b"\2":
            headers = message.headers()
            if not headers and (route := self._framed.get(value[:PREFIX_SIZE])):
                return route(value, PREFIX_SIZE, message, output)
            frame, start = frame_of(value, headers, self._header)
            if frame:
                return (self._framed.get(frame) or self._learn(frame))(value, start, message, output)
            if self._format == "avro":
                raise BadRecordError("it has no schema id, which `format: avro` needs")
        return self._json(value, message)

    def knows(self, frame: bytes) -> bool:
        return frame in self._framed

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

    def _learn(self, frame: bytes) -> OnFramed[R]:
        if self._registry is None:
            return self._without_registry
        schema_id = schema_id_of(frame)
        schema = self._registry.schema(schema_id)
        route: OnFramed[R]
        if schema.type == "JSON":
            route = partial(self._framed_json, _title(schema))
        elif schema.type != "AVRO":
            raise SetupError(
                f"schema {schema_id} is {schema.type.title()}, which is not supported yet; use Avro or JSON"
            )
        elif self._format in ("json", "connect"):
            raise BadRecordError(f"it is Avro, but the pipeline has `format: {self._format}`")
        else:
            route = self._avro_route(schema)
        if len(self._framed) >= _KEPT_FRAMES:
            del self._framed[next(iter(self._framed))]
        self._framed[frame] = route
        return route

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


def _title(schema: StoredSchema) -> str | None:
    try:
        return str(json.loads(schema.text)["title"])
    except (ValueError, LookupError, TypeError):
        return None
