"""Registers the schemas that output topics need beyond a codec's own: for keys, quarantine and dead letters.

A binary key, such as a long, can start as a schema id does. It must neither get a subject nor cost a request each.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from rulestream.codecs.base import Binder
from rulestream.codecs.detection import Deserializer
from rulestream.codecs.framing import (
    KEY_HEADER,
    NUMBER_SIZES,
    PREFIX_SIZE,
    VALUE_HEADER,
    frame_of,
    prefix_of,
    schema_id_of,
    whole_header,
)
from rulestream.codecs.messages import Message
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.protobuf.wire import is_message, message_indexes
from rulestream.codecs.registry import SchemaRejectedError, StoredSchema
from rulestream.codecs.subjects import record_name, subject_of
from rulestream.errors import BadRecordError, OutageError, SetupError

_log = logging.getLogger(__name__)

_SMALL_NUMBER = prefix_of(0)
_FREE_MISSES = 10
_RETRY_SECONDS = 60


class OutputSchemas:
    def __init__(self, binder: Binder, values: Deserializer) -> None:
        assert binder.subjects
        self._subjects, self._registry, self._values = binder.subjects, binder.subjects.registry, values
        as_it_comes = RecordOptions(envelope="none", limits=binder.options.limits)
        self._keys = Deserializer(Binder(as_it_comes, self._registry, schema_header=KEY_HEADER))
        self._redirected: dict[tuple[bytes, str], bytes] = {}
        self._done: defaultdict[tuple[str | None, str], set[bytes]] = defaultdict(lambda: {_SMALL_NUMBER})
        self._misses: Counter[tuple[str | None, int]] = Counter()
        """For each topic and key size, how many keys only looked as if they had a schema."""
        self._due: dict[object, float] = {}
        """When to try again what failed."""

    def redirect(self, value: bytes, output: str, topic: str) -> bytes:
        """Makes a value that was encoded for `output` fit for `topic`, whose subject may give it another id."""
        if value[0]:
            return value
        old = value[:PREFIX_SIZE]
        if (new := self._redirected.get((old, topic))) is None:
            schema = next(each for each in self._values.derived_schemas() if each.prefixes.get(output) == old)
            new = old
            with self._subjects.for_sinks_only():
                new = schema.register(topic)
            self._redirected[old, topic] = new
        return value if new == old else new + value[PREFIX_SIZE:]

    def registered_keys(self, source: str | None, topic: str) -> set[bytes]:
        """The prefixes of the keys from `source` that need no call of `register_key`. It grows in place."""
        return self._done[source, topic]

    def register_key(self, message: Message, topic: str) -> None:
        """Call before writing the key to `topic`. Raises OutageError, but only for a key that surely has a schema."""
        key, source = message.key(), message.topic()
        header = whole_header(message.headers(), KEY_HEADER)
        done, kind = self._done[source, topic], (source, 0 if header else len(key or b""))
        if key is None or (header or key[:PREFIX_SIZE]) in done or (not header and key >= b"\2"):
            return
        if self._misses[kind] >= _FREE_MISSES and not self._is_due(kind):
            return
        is_doubtful = not header and (len(key) in NUMBER_SIZES or key[:2] != b"\0\0" or kind in self._misses)
        outage = self._subjects.registrations  # it is over as soon as anything is registered
        if is_doubtful and not self._is_due(outage):
            return
        try:
            frame, schema, name = self._schema_of_key(message, header, is_doubtful)
        except (BadRecordError, SetupError):
            self._misses[kind] += 1
            self._postpone(kind)
            return
        except OutageError:
            if not is_doubtful:
                raise
            self._postpone(outage)
            return
        subject = subject_of(self._subjects.strategy, topic, "key", name)
        with self._subjects.for_sinks_only():
            self._subjects.register_unchanged(subject, schema, schema_id_of(frame))
        if subject != (usual := f"{topic}-key"):
            # A sink has a strategy of its own for keys, which is seldom changed along with that for values.
            with self._optional(usual):
                self._subjects.register_unchanged(usual, schema, schema_id_of(frame))
        done.add(header or key[:PREFIX_SIZE])

    def register_dead_letter(self, message: Message, value: bytes | None, topic: str) -> None:
        """Raises nothing: a dead-letter topic holds all kinds of record, and `redrive` needs no subjects there."""
        if self._is_due(attempt := (message.topic(), topic, "key")):
            with self._optional(f"{topic}-key", attempt):
                self.register_key(message, topic)
        value_frame = b""
        with suppress(BadRecordError):
            value_frame = frame_of(value or b"", message.headers(), VALUE_HEADER)[0]
        is_known = self._values.knows(message.topic(), value_frame)
        if is_known and self._is_due(other_attempt := (message.topic(), topic, value_frame)):
            with self._optional(f"{topic}-value", other_attempt):
                schema_id = schema_id_of(value_frame)
                schema = self._registry.schema(schema_id, f"{message.topic()}-value")
                self._subjects.register_unchanged(self._subjects.of_value(topic, schema), schema, schema_id)
                self._due[other_attempt] = float("inf")

    def _schema_of_key(
        self, message: Message, header: bytes | None, is_doubtful: bool
    ) -> tuple[bytes, StoredSchema, str | None]:
        """Raises BadRecordError if the key was not written with the schema that it seems to name."""
        key, source = message.key(), message.topic() or ""
        frame, start = frame_of(key, message.headers(), KEY_HEADER)
        schema = self._registry.schema(schema_id_of(frame), f"{source}-key")
        if schema.type == "PROTOBUF":
            indexes, end = message_indexes(header or key, len(frame))
            if not is_message(key, start if header else end):
                raise BadRecordError("the key is not Protobuf")
            name = record_name(schema, indexes)
        else:
            self._keys.decode(key, message)
            name = record_name(schema)
        # Three bytes fit many a schema by chance.
        subjects = dict.fromkeys(subject_of(each, source, "key", name) for each in ("topic", "topic_record", "record"))
        if is_doubtful and not any(self._registry.find(schema.context + each, schema) for each in subjects):
            raise BadRecordError("the schema is not one of this topic's keys")
        return frame, schema, name

    @contextmanager
    def _optional(self, subject: str, attempt: object = None) -> Iterator[None]:
        try:
            yield
        except (OutageError, BadRecordError) as error:
            level = logging.INFO if isinstance(error, SchemaRejectedError) else logging.WARNING
            _log.log(level, "going on without a schema under %s: %s", subject, error)
            self._postpone(attempt)

    def _is_due(self, attempt: object) -> bool:
        return monotonic() >= self._due.get(attempt, 0)

    def _postpone(self, attempt: object) -> None:
        self._due[attempt] = monotonic() + _RETRY_SECONDS
