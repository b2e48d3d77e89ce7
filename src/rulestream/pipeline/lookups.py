"""Fills a lookup from a compacted topic, and keeps it current."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, SetupError, as_bad_record
from rulestream.expr.lookups import Lookup, key_text
from rulestream.expr.values import UNAVAILABLE, UnreadableValue, Value
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset, headers_of
from rulestream.kafka.reader import TopicReader

log = logging.getLogger(__name__)

_LOGGED_ERRORS = 10


class LookupLoader:
    """After an OutageError, call the method again: no record is skipped."""

    def __init__(
        self, cluster: Cluster, lookup: Lookup, records: RecordReader, on_bad_record: Callable[[str], None]
    ) -> None:
        self._cluster = cluster
        self._lookup = lookup
        self._records = records
        self._on_bad_record = on_bad_record
        self._reader = TopicReader(cluster, str(lookup.topic))
        self._reader.on_recreated = self._clear
        self._pending: Any = None
        self._must_refill = False
        self._errors = 0
        # Where a row's own field is the key, a tombstone names the entry only by its Kafka key.
        self._entry_of: dict[bytes, str] = {}
        self._kafka_key_of: dict[str, bytes] = {}

    def fill(self) -> None:
        name, topic = self._lookup.name, self._reader.topic
        if not self._cluster.partitions(topic):
            raise SetupError(f"lookup {name} reads the topic {topic}, which is missing; create it, compacted")
        self._apply_all(self._reader.read_to_end())
        log.info("lookup %s has %d entries from %s", name, len(self._lookup.entries), topic)

    def update(self) -> None:
        self._apply_all(self._reader.poll())
        if self._must_refill:
            self._apply_all(self._reader.read_to_end())
            self._must_refill = False

    def close(self) -> None:
        self._reader.close()

    def _clear(self) -> None:
        """Keeps only what a recreated topic holds, as a restart would."""
        for key in list(self._lookup.entries):
            self._lookup.remove(key)
        self._entry_of, self._kafka_key_of, self._pending, self._must_refill = {}, {}, None, True

    def _apply_all(self, messages: Iterable[Any]) -> None:
        if self._pending is not None:
            self._handle(self._pending)
        for message in messages:
            self._handle(message)

    def _handle(self, message: Any) -> None:
        self._pending = message
        try:
            headers_of([message])
            self._apply(message)
        except Exception as caught:
            error = as_bad_record(caught)
            self._on_bad_record(self._lookup.name)
            self._errors += 1
            if self._errors <= _LOGGED_ERRORS:
                source = SourceOffset.of(message)
                log.warning("lookup %s skips %s: %s", self._lookup.name, source, error)
        self._pending = None

    def _apply(self, message: Any) -> None:
        value = message.value()
        try:
            reading = self._records.read(message)
        except BadRecordError:
            self._put(message, self._single_value(value, message))
            return
        if reading.row is not None:
            self._put(message, reading.row)
        elif value is None or reading.op == "delete":
            if self._lookup.key:
                self._remove_by_kafka_key(message.key())
            else:
                self._lookup.remove(_entry_key(self._records.key(message)))

    def _single_value(self, value: bytes, message: Any) -> Value:
        """Reads a value that is not a row: a JSON or Avro scalar or list, or unquoted text as Kafka's tools write."""
        try:
            if not (self._lookup.key or self._lookup.value):
                return self._records.value(message)
        except BadRecordError:
            text = value.decode(errors="replace")
            if text.lstrip().startswith(("{", "[", '"')) or "\0" in text or "\ufffd" in text:
                raise
            return text
        raise BadRecordError(f"it is not a row with the field {self._lookup.key or self._lookup.value}")

    def _put(self, message: Any, row: Value) -> None:
        lookup, kafka_key = self._lookup, message.key()
        key = _entry_key(row.get(lookup.key) if lookup.key else self._records.key(message))
        earlier = lookup.entries.get(key)
        if lookup.key and kafka_key is not None:
            self._remove_by_kafka_key(kafka_key)
            self._entry_of[kafka_key], self._kafka_key_of[key] = key, kafka_key
        lookup.put(key, _lookup_value(row, {lookup.value: earlier} if lookup.value else earlier))

    def _remove_by_kafka_key(self, kafka_key: bytes) -> None:
        key = self._entry_of.pop(kafka_key, None)
        if key is not None and self._kafka_key_of.get(key) == kafka_key:
            del self._kafka_key_of[key]
            self._lookup.remove(key)


def _entry_key(key: Value) -> str:
    if type(key) is dict and len(key) == 1:
        [key] = key.values()
    if key is None or isinstance(key, dict | list | bytes | UnreadableValue):
        raise BadRecordError("it has no key that is one text or number; name the row's field in the lookup's `key`")
    return key_text(key)


def _lookup_value(value: Value, earlier: Value) -> Value:
    """An unchanged TOAST column keeps its earlier value. Other unreadable values, such as NaN, become null."""
    if isinstance(value, UnreadableValue):
        return earlier if value is UNAVAILABLE else None
    if type(value) is dict:
        before = earlier if type(earlier) is dict else {}
        return {name: _lookup_value(member, before.get(name)) for name, member in value.items()}
    return [_lookup_value(member, None) for member in value] if type(value) is list else value
