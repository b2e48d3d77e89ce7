"""Registering schemas under the subjects where consumers of our topics look them up."""

import json
import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Literal

from rulestream.codecs.framing import prefix_of
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.protobuf.wire import message_name
from rulestream.codecs.registry import (
    IncompatibleSchemaError,
    Registry,
    RegistryDeniedError,
    SchemaRejectedError,
    StoredSchema,
)
from rulestream.errors import BadRecordError

_log = logging.getLogger(__name__)


def record_name(schema: StoredSchema, indexes: tuple[int, ...] = (0,)) -> str | None:
    """An Avro record's or a Protobuf message's full name, or a JSON Schema's title."""
    if schema.type == "PROTOBUF":
        return message_name(schema.text, indexes)
    try:
        source = json.loads(schema.text)
        if schema.type == "JSON":
            return str(source["title"])
        name, namespace = source["name"], source.get("namespace")
        return f"{namespace}.{name}" if namespace and "." not in name else str(name)
    except (ValueError, LookupError, TypeError):
        return None


def subject_of(strategy: str, topic: str, part: Literal["key", "value"], name: str | None) -> str:
    """A schema without a name, such as a plain string or a union, goes by its topic under any strategy."""
    if strategy == "topic" or name is None:
        return f"{topic}-{part}"
    return name if strategy == "record" else f"{topic}-{name}"


class Subjects:
    """Every method that registers raises OutageError, which may be a SchemaRejectedError."""

    def __init__(self, registry: Registry, options: RecordOptions) -> None:
        self.registry = registry
        self.strategy = options.subject_strategy
        self.registrations = 0
        """How many have succeeded, as a sign that the registry is up."""

    def of_value(self, topic: str, schema: StoredSchema) -> str:
        return subject_of(self.strategy, topic, "value", record_name(schema))

    def register_derived(self, subject: str, derived: StoredSchema, source: StoredSchema) -> bytes:
        """For values that we write with a new schema id. Returns that id, as a prefix."""
        prefix = prefix_of(self._register(subject, derived))
        if self.strategy == "record" and derived.text != source.text and self.registry.find(subject, source):
            _log.warning(
                "the subject %s holds the input's schema and now the output's too, so producers that use its latest "
                "version will get the result field; `subject_strategy: topic_record` keeps them apart",
                subject,
            )
        return prefix

    def register_unchanged(self, subject: str, schema: StoredSchema, schema_id: int | uuid.UUID) -> None:
        """For bytes that keep their schema id. An id only has meaning in its context, so the subject goes there."""
        new_id = self._register(schema.context + subject, schema)
        if isinstance(schema_id, uuid.UUID) or new_id == schema_id:
            return
        # Another id does no harm, as a sink looks the schema up by its text, unless the old id now leads elsewhere.
        with suppress(BadRecordError):
            if replace(self.registry.schema(schema_id, subject), context=schema.context) == schema:
                return
        raise SchemaRejectedError(
            f"consumers that look up schema id {schema_id} with the subject {subject} would not get its schema; "
            "end registry.url with /contexts/<the input's context>"
        )

    @contextmanager
    def for_sinks_only(self) -> Iterator[None]:
        """Around registering a schema that has an id already. Its records can be read without, so they do not wait."""
        try:
            yield
        except (IncompatibleSchemaError, RegistryDeniedError) as error:
            _log.warning("%s. Records go on, but a sink that looks up this subject fails until it is registered", error)

    def _register(self, subject: str, schema: StoredSchema) -> int:
        try:
            schema_id = self.registry.register(subject, schema)
        except IncompatibleSchemaError as error:
            remedy = "Change the subject's compatibility level"
            if self.strategy == "topic":
                remedy += ", or set `subject_strategy: topic_record` if the topic has several record types"
            raise IncompatibleSchemaError(f"{str(error).rstrip('.')}. {remedy}") from None
        self.registrations += 1
        return schema_id


class DerivedSchema:
    """The schema of a codec's output, and the id that each output topic's subject gave it."""

    def __init__(self, source: StoredSchema, schema: StoredSchema, subjects: Subjects, name: str | None = None) -> None:
        """`name` is the record's, for a schema that has several."""
        self.source, self.schema, self._subjects, self._name = source, schema, subjects, name
        self.prefixes: dict[str, bytes] = {}

    def subject(self, topic: str) -> str:
        return subject_of(self._subjects.strategy, topic, "value", self._name or record_name(self.schema))

    def register(self, topic: str) -> bytes:
        """Returns the id, as the prefix of a value."""
        self.prefixes[topic] = self._subjects.register_derived(self.subject(topic), self.schema, self.source)
        return self.prefixes[topic]
