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

_LOGGED_FAULTS = 10


class LookupLoader:
    """After an OutageError, call again: no record is passed over."""

    def __init__(
        self, cluster: Cluster, lookup: Lookup, records: RecordReader, on_bad_record: Callable[[str], None]
    ) -> None:
        self._cluster = cluster
        self._lookup = lookup
        self._records = records
        self._on_bad_record = on_bad_record
        self._reader = TopicReader(cluster, str(lookup.topic))
        self._reader.on_recreated = self._empty
        self._in_hand: Any = None
        self._must_refill = False
        self._faults = 0
        # Where a row's own field is the key, a tombstone names the entry only by the Kafka key that brought it.
        self._entry_of: dict[bytes, str] = {}
        self._bringer_of: dict[str, bytes] = {}

    def fill(self) -> None:
        name, topic = self._lookup.name, self._reader.topic
        if not self._cluster.partitions(topic):
            raise SetupError(f"lookup {name} reads the topic {topic}, which is missing; create it, compacted")
        self._take(self._reader.read_to_end())
        log.info("lookup %s has %d entries from %s", name, len(self._lookup.entries), topic)

    def update(self) -> None:
        self._take(self._reader.poll())
        if self._must_refill:
            self._take(self._reader.read_to_end())
            self._must_refill = False

    def close(self) -> None:
        self._reader.close()

    def _empty(self) -> None:
        """A restart would know only what the new topic holds, and so should we."""
        for key in list(self._lookup.entries):
            self._lookup.remove(key)
        self._entry_of, self._bringer_of, self._in_hand, self._must_refill = {}, {}, None, True

    def _take(self, messages: Iterable[Any]) -> None:
        if self._in_hand is not None:
            self._handle(self._in_hand)
        for message in messages:
            self._handle(message)

    def _handle(self, message: Any) -> None:
        self._in_hand = message
        try:
            headers_of([message])
            self._apply(message)
        except Exception as caught:
            error = as_bad_record(caught)
            self._on_bad_record(self._lookup.name)
            self._faults += 1
            if self._faults <= _LOGGED_FAULTS:
                source = SourceOffset(message.topic(), message.partition(), message.offset())
                log.warning("lookup %s passes over %s: %s", self._lookup.name, source, error)
        self._in_hand = None

    def _apply(self, message: Any) -> None:
        value = message.value()
        try:
            reading = self._records.read(value, message)
        except BadRecordError:
            self._put(message, self._single_value(value, message))
            return
        if reading.row is not None:
            self._put(message, reading.row)
        elif value is None or reading.op == "delete":
            if self._lookup.key:
                self._withdraw(message.key())
            else:
                self._lookup.remove(_entry_key(self._records.key(message)))

    def _single_value(self, value: bytes, message: Any) -> Value:
        """What is no row: a JSON or Avro scalar or list, or else text without quotes, as Kafka's tools write it."""
        try:
            if not (self._lookup.key or self._lookup.value):
                return self._records.value(value, message)
        except BadRecordError:
            text = value.decode(errors="replace")
            if text.lstrip().startswith(("{", "[", '"')) or "\0" in text or "\ufffd" in text:
                raise
            return text
        raise BadRecordError(f"it is not a row with the field {self._lookup.key or self._lookup.value}")

    def _put(self, message: Any, row: Value) -> None:
        lookup, bringer = self._lookup, message.key()
        key = _entry_key(row.get(lookup.key) if lookup.key else self._records.key(message))
        earlier = lookup.entries.get(key)
        if lookup.key and bringer is not None:
            self._withdraw(bringer)
            self._entry_of[bringer], self._bringer_of[key] = key, bringer
        lookup.put(key, _known(row, {lookup.value: earlier} if lookup.value else earlier))

    def _withdraw(self, bringer: bytes) -> None:
        key = self._entry_of.pop(bringer, None)
        if key is not None and self._bringer_of.get(key) == bringer:
            del self._bringer_of[key]
            self._lookup.remove(key)


def _entry_key(key: Value) -> str:
    if type(key) is dict and len(key) == 1:
        [key] = key.values()
    if key is None or isinstance(key, dict | list | bytes | UnreadableValue):
        raise BadRecordError("it has no key that is one text or number; name the row's field in the lookup's `key`")
    return key_text(key)


def _known(value: Value, earlier: Value) -> Value:
    """An unchanged TOAST column keeps its earlier value. What rules cannot work with, such as NaN, is null."""
    if isinstance(value, UnreadableValue):
        return earlier if value is UNAVAILABLE else None
    if type(value) is dict:
        before = earlier if type(earlier) is dict else {}
        return {name: _known(member, before.get(name)) for name, member in value.items()}
    return [_known(member, None) for member in value] if type(value) is list else value
