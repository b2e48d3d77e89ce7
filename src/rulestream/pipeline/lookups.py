"""Fills a lookup from a compacted topic, and keeps it current."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, SetupError, as_bad_record
from rulestream.expr.lookups import Lookup, key_text
from rulestream.expr.values import UNAVAILABLE, UnreadableValue, Value
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset, headers_of
from rulestream.kafka.reader import TopicReader

log = logging.getLogger(__name__)

_LOGGED_ERRORS = 10


class _Checkpoint(NamedTuple):
    """Where a topic's partitions ended at a moment."""

    time: float
    ends: dict[int, int]


def missing_topic(cluster: Cluster, lookup: Lookup) -> str | None:
    """Returns the problem, if the lookup's topic does not exist."""
    if cluster.partitions(str(lookup.topic)):
        return None
    return f"lookup {lookup.name} reads the topic {lookup.topic}, which is missing; create it, compacted"


class LookupLoader:
    """After an OutageError, call the method again: no record is skipped."""

    def __init__(
        self, cluster: Cluster, lookup: Lookup, records: RecordReader, on_bad_record: Callable[[str], None]
    ) -> None:
        self.lookup = lookup
        self.complete_until = 0.0
        """By the wall clock: the lookup has all that was written to its topic before this. See `catch_up`."""
        self._checkpoints: list[_Checkpoint] = []
        self._cluster = cluster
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
        self._lists = _RowLists(lookup)

    def fill(self) -> None:
        name, topic = self.lookup.name, self._reader.topic
        if problem := missing_topic(self._cluster, self.lookup):
            raise SetupError(problem)
        self._apply_all(self._reader.read_to_end())
        log.info("lookup %s has %d entries from %s", name, len(self.lookup.entries), topic)

    def update(self) -> None:
        self._apply_all(self._reader.poll())
        if self._must_refill:
            self._apply_all(self._reader.read_to_end())
            self._must_refill = False
        self._pass_checkpoints()

    def catch_up(self) -> None:
        """Notes where the topic ends now, open transactions included, so that `update` can advance `complete_until`."""
        now, topic = time.time(), self._reader.topic
        self._reader.refresh()
        ranges = self._cluster.offset_ranges([(topic, number) for number in self._reader.partitions])
        ends = {number: offsets.stop for (_, number), offsets in ranges.items() if offsets}
        # On a busy topic the newest may always be ahead of the reader, and after a truncation the oldest is.
        self._checkpoints[1:] = [_Checkpoint(now, ends)]
        self.update()

    def close(self) -> None:
        self._reader.close()

    def _clear(self) -> None:
        """Keeps only what a recreated topic holds, as a restart would."""
        for key in list(self.lookup.entries):
            self.lookup.remove(key)
        self._entry_of, self._kafka_key_of, self._pending, self._must_refill = {}, {}, None, True
        self._lists, self._checkpoints = _RowLists(self.lookup), []

    def _pass_checkpoints(self) -> None:
        for checkpoint in self._checkpoints:
            if self._reader.has_reached(checkpoint.ends):
                self.complete_until = checkpoint.time
        self._checkpoints = [each for each in self._checkpoints if each.time > self.complete_until]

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
            self._on_bad_record(self.lookup.name)
            self._errors += 1
            if self._errors <= _LOGGED_ERRORS:
                source = SourceOffset.of(message)
                log.warning("lookup %s skips %s: %s", self.lookup.name, source, error)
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
            if self.lookup.many:
                self._lists.remove(message.key())
            elif self.lookup.key:
                self._remove_by_kafka_key(message.key())
            else:
                self.lookup.remove(_entry_key(self._records.key(message)))

    def _single_value(self, value: bytes, message: Any) -> Value:
        """Reads a value that is not a row: a JSON or Avro scalar or list, or unquoted text as Kafka's tools write."""
        try:
            if not (self.lookup.key or self.lookup.value):
                return self._records.value(message)
        except BadRecordError:
            text = value.decode(errors="replace")
            if text.lstrip().startswith(("{", "[", '"')) or "\0" in text or "\ufffd" in text:
                raise
            return text
        raise _no_row_with(self.lookup.key_fields or [str(self.lookup.value)])

    def _put(self, message: Any, row: Value) -> None:
        lookup, kafka_key = self.lookup, message.key()
        if lookup.many:
            self._put_one_of_many(kafka_key, row)
            return
        key = _entry_key(lookup.key_of(row) if lookup.key else self._records.key(message))
        earlier = lookup.entries.get(key)
        if lookup.key and kafka_key is not None:
            self._remove_by_kafka_key(kafka_key)
            self._entry_of[kafka_key], self._kafka_key_of[key] = key, kafka_key
        lookup.put(key, _lookup_value(row, {lookup.value: earlier} if lookup.value else earlier))

    def _put_one_of_many(self, kafka_key: bytes | None, row: Value) -> None:
        lookup = self.lookup
        if kafka_key is None:
            raise BadRecordError("it has no Kafka key, by which a lookup with `many` tells rows apart")
        earlier_key, earlier = self._lists.remove(kafka_key)
        if lacking := [name for name in lookup.key_fields if name not in row]:
            raise _no_row_with(lacking)
        if (key := lookup.key_of(row)) is UNAVAILABLE:
            key = earlier_key
        if key is not None:
            value = _lookup_value(row.get(lookup.value) if lookup.value else row, earlier)
            self._lists.add(_entry_key(key), kafka_key, value)

    def _remove_by_kafka_key(self, kafka_key: bytes) -> None:
        key = self._entry_of.pop(kafka_key, None)
        if key is not None and self._kafka_key_of.get(key) == kafka_key:
            del self._kafka_key_of[key]
            self.lookup.remove(key)


class _RowLists:
    """Keeps each entry of a lookup with `many` in the order of its rows' Kafka keys, so that all workers agree."""

    def __init__(self, lookup: Lookup) -> None:
        self._entries = lookup.entries
        self._entry_of: dict[bytes, str] = {}
        self._kafka_keys: dict[str, list[bytes]] = {}

    def add(self, key: str, kafka_key: bytes, row: Value) -> None:
        kafka_keys = self._kafka_keys.setdefault(key, [])
        position = _position(kafka_keys, kafka_key)
        kafka_keys.insert(position, kafka_key)
        self._entries.setdefault(key, []).insert(position, row)
        self._entry_of[kafka_key] = key

    def remove(self, kafka_key: bytes) -> tuple[str | None, Value]:
        """Returns the entry's key and the row, if there was one."""
        if (key := self._entry_of.pop(kafka_key, None)) is None:
            return None, None
        kafka_keys = self._kafka_keys[key]
        position = _position(kafka_keys, kafka_key)
        del kafka_keys[position]
        row = self._entries[key].pop(position)
        if not kafka_keys:
            del self._kafka_keys[key], self._entries[key]
        return key, row


def _position(kafka_keys: list[bytes], kafka_key: bytes) -> int:
    """Shorter keys come first, so that 9 is before 10."""
    return bisect_left(kafka_keys, (len(kafka_key), kafka_key), key=lambda each: (len(each), each))


def _no_row_with(fields: Iterable[str]) -> BadRecordError:
    return BadRecordError(f"it is not a row with the field {' and '.join(fields)}")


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
