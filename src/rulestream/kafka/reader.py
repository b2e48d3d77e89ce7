"""Reads a topic's committed records outside any consumer group, so nothing is committed."""

import heapq
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.partitions import RecreatedError, is_recreated

log = logging.getLogger(__name__)

_STALL_SECONDS = 30
_METADATA_SECONDS = 5
_ORDERED_FETCH_RECORDS = 5000
_MAX_QUEUED_RECORDS = 20_000


class TopicReader:
    """Not thread-safe. Methods may raise OutageError, and continue from the same place when called again."""

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        starts: Mapping[int, int] | None = None,
        *,
        all_partitions: bool = False,
        group: str | None = None,
    ) -> None:
        """With `starts`, it reads only those partitions, unless `all_partitions` is set.

        A partition with no start, or whose start has been deleted, is read from its earliest record. The `group` is
        never joined, but ACLs apply to it.
        """
        self.topic = topic
        self.topic_id: str | None = None
        """Known once reading has begun."""
        self.on_recreated: Callable[[], None] = lambda: None
        """Called before the reader starts over on a topic that was deleted and recreated. It may raise instead."""
        self.at_end: set[int] = set()
        """The partitions whose end the reader has reached."""
        self._cluster = cluster
        self._group = group or cluster.settings.group("read", topic)
        self._starts = starts or {}
        self._reads_all = all_partitions or not starts
        self._consumer = self._new_consumer()
        self._next: dict[int, int] = {}
        self._fetched: Iterator[Any] = iter(())
        self._refresh_due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def partitions(self) -> Collection[int]:
        """The partitions that are being read."""
        return self._next.keys()

    def has_reached(self, ends: Mapping[int, int]) -> bool:
        return all(self._next[number] >= end for number, end in ends.items())

    def read_to_end(self, ends: Mapping[int, int] | None = None) -> Iterator[Any]:
        """Yields every record that was committed before the call, and perhaps some later ones.

        It stops at an open transaction, unless `ends` has later offsets to wait for.
        """
        self.refresh()
        ends = self.end_offsets() if ends is None else ends
        progressed = time.monotonic()
        while not self.has_reached(ends):
            before = self._next.copy()
            yield from self.fetch(0.02)
            if self._next != before:
                progressed = time.monotonic()
            _raise_if_stalled(self.topic, progressed)

    def read_all(self) -> Iterator[Any]:
        """Like `read_to_end`, but waits for the transactions that are open now to end."""
        self.refresh()
        ranges = self._cluster.offset_ranges([(self.topic, number) for number in self.partitions])
        yield from self.read_to_end({number: offsets.stop for (_, number), offsets in ranges.items() if offsets})

    def poll(self) -> Iterator[Any]:
        """Returns the records that have arrived, without waiting, and follows the topic's partitions."""
        if time.monotonic() > self._refresh_due:
            self._refresh_due = time.monotonic() + _METADATA_SECONDS
            self.refresh()
        return self.fetch(0)

    def fetch(self, seconds: float, limit: int = 20_000) -> Iterator[Any]:
        """Yields the records that arrive within that time. Any that the caller leaves come first in the next call."""
        with as_outage(f"read {self.topic}"):
            self._fetched = iter([*self._fetched, *self._consumer.consume(limit, seconds)])
        for message in self._fetched:
            number = message.partition()
            if not (error := message.error()):
                self._next[number] = message.offset() + 1
                self.at_end.discard(number)
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                self._next[number] = message.offset()
                self.at_end.add(number)
            else:
                raise OutageError(f"cannot read {self.topic}: {error.str()}")

    def refresh(self) -> None:
        """Starts over if the topic was recreated, and starts reading any new partitions."""
        self.check_topic_id()
        numbers = self._cluster.partitions(self.topic) if self._reads_all else self._starts
        if new := {each: self._starts.get(each, OFFSET_BEGINNING) for each in numbers if each not in self._next}:
            with as_outage(f"read {self.topic}"):
                # Without the topic's leaders at hand, the client sleeps for half a second.
                self._consumer.list_topics(self.topic, REQUEST_SECONDS)
            self._consumer.incremental_assign([TopicPartition(self.topic, *start) for start in new.items()])
            self._next |= new

    def check_topic_id(self) -> bool:
        """Starts over if the topic was recreated. Returns whether it exists."""
        ids = self._cluster.topic_ids([self.topic])
        if is_recreated(self.topic_id, topic_id := ids.get(self.topic)):
            self.on_recreated()
            log.warning("topic %s was deleted and recreated, so it is read again from its start", self.topic)
            self._consumer.close()
            self._consumer, self._fetched = self._new_consumer(), iter(())
            self._starts, self._reads_all, self._next, self.at_end = {}, True, {}, set()
        self.topic_id = topic_id or self.topic_id
        return bool(ids)

    def offset_ranges(self, partitions: Iterable[int]) -> dict[int, range]:
        """Returns each partition's offsets, from its earliest record up to any open transaction."""
        watermarks = self._consumer.get_watermark_offsets
        with as_outage(f"find the end of {self.topic}"):
            if not self._next:
                self._consumer.list_topics(self.topic, REQUEST_SECONDS)  # as in `refresh`
            return {each: range(*watermarks(TopicPartition(self.topic, each), REQUEST_SECONDS)) for each in partitions}

    def offsets_at(self, milliseconds: int, partitions: Iterable[int]) -> dict[int, int]:
        """Returns each partition's first offset whose timestamp is that or later, if it has one."""
        asked = [TopicPartition(self.topic, each, milliseconds) for each in partitions]
        with as_outage(f"search {self.topic} by time"):
            found = self._consumer.offsets_for_times(asked, REQUEST_SECONDS)
        return {each.partition: each.offset for each in found if each.offset >= 0}

    def end_offsets(self) -> dict[int, int]:
        """Returns the ends of the partitions being read, leaving out empty ones."""
        return {number: offsets.stop for number, offsets in self.offset_ranges(self.partitions).items() if offsets}

    def set_paused(self, partition: int, is_paused: bool) -> None:
        with as_outage(f"read {self.topic}"):
            (self._consumer.pause if is_paused else self._consumer.resume)([TopicPartition(self.topic, partition)])

    def close(self) -> None:
        self._consumer.close()

    def _new_consumer(self) -> Consumer:
        return self._cluster.clients.consumer(self._group, {"auto.offset.reset": "earliest"})


class TimeOrderedReader:
    """Merges a topic's partitions by timestamp. It raises RecreatedError where a `TopicReader` would start over.

    A backlog arrives one partition at a time, so windows cut from it unmerged would each hold only some of the keys.
    """

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        group: str | None = None,
        starts: Mapping[int, int] | None = None,
        topic_id: str | None = None,
    ) -> None:
        """`topic_id` is the id that the topic had when `starts` were stored."""
        self._reader = TopicReader(cluster, topic, starts, all_partitions=True, group=group)
        self._reader.topic_id, self._reader.on_recreated = topic_id, self._reject_recreated
        self._queues: defaultdict[int, deque[Any]] = defaultdict(deque)
        self._paused: set[int] = set()
        self._refresh_due = 0.0
        self._is_unchecked = False

    @property
    def topic_id(self) -> str | None:
        return self._reader.topic_id

    @property
    def is_caught_up(self) -> bool:
        return self._reader.at_end.issuperset(self._reader.partitions) and not any(self._queues.values())

    def fetch(self, seconds: float) -> None:
        """Queues the records that arrive within that time, for `ready`."""
        self._refresh_if_due()
        self._apply_backpressure()
        for message in self._reader.fetch(seconds, _ORDERED_FETCH_RECORDS):
            self._queues[message.partition()].append(message)
            self._is_unchecked = True
        # Only after the fetch does an unchanged id prove that the records came from the topic that we know.
        if self._is_unchecked:
            self._require_topic()
            self._is_unchecked = False

    def ready(self) -> Iterator[Any]:
        """Yields the queued records that no other partition can still precede."""
        queues, at_end = {number: self._queues[number] for number in self._reader.partitions}, self._reader.at_end
        while all(queue or number in at_end for number, queue in queues.items()):
            if not (filled := [queue for queue in queues.values() if queue]):
                return
            yield min(filled, key=lambda queue: _time_order(queue[0])).popleft()

    def read_to_end(self) -> Iterator[Any]:
        """Yields the records up to where the topic ended when reading began."""
        self._refresh_if_due()
        ends, progressed = self._reader.end_offsets(), time.monotonic()
        while ends:
            self.fetch(0.05)
            for message in self.ready():
                end = ends.get(message.partition(), 0)
                if message.offset() < end:
                    yield message
                if message.offset() + 1 >= end:
                    ends.pop(message.partition(), None)
                progressed = time.monotonic()
            if self.is_caught_up:
                return
            _raise_if_stalled(self._reader.topic, progressed)

    def close(self) -> None:
        self._reader.close()

    def _refresh_if_due(self) -> None:
        """This is also how an idle reader learns that the brokers are down."""
        if time.monotonic() >= self._refresh_due:
            self._reader.refresh()
            self._require_topic()
            self._refresh_due = time.monotonic() + _METADATA_SECONDS

    def _require_topic(self) -> None:
        if not (self._reader.check_topic_id() and self._reader.partitions):
            raise OutageError(f"there is no topic {self._reader.topic}")

    def _reject_recreated(self) -> None:
        raise RecreatedError(self._reader.topic)

    def _apply_backpressure(self) -> None:
        """Pauses a partition only once it is far ahead, and until it is half drained: a pause discards prefetches."""
        limit = max(1000, 4 * _MAX_QUEUED_RECORDS // max(4, len(self._reader.partitions)))
        for number, queue in self._queues.items():
            if number not in self._paused and len(queue) > limit:
                self._reader.set_paused(number, True)
                self._paused.add(number)
            elif number in self._paused and len(queue) < limit // 2:
                self._reader.set_paused(number, False)
                self._paused.remove(number)


def read_record(cluster: Cluster, topic: str, partition: int, offset: int) -> Any:
    """Returns the message at that offset, or raises a SetupError that says why there is none."""
    ranges, place = _all_offset_ranges(cluster, topic), f"{topic}/{partition}/{offset}"
    if partition not in ranges:
        raise SetupError(f"{topic} has no partition {partition}; it has 0 to {len(ranges) - 1}")
    if offset not in (offsets := ranges[partition]):
        held = f"offsets {offsets[0]} to {offsets[-1]}" if offsets else "no records"
        raise SetupError(f"there is no record {place}; that partition has {held}")
    with TopicReader(cluster, topic, {partition: offset}) as reader:
        message = next(reader.read_to_end(), None)
    if message is None or message.offset() != offset:
        raise SetupError(f"{place} is a transaction's marker, was aborted or was compacted away")
    return message


def read_last(cluster: Cluster, topic: str, count: int) -> list[Any]:
    """Returns the `count` newest messages by timestamp, oldest first."""
    newest: list[Any] = []
    for partition, offsets in _all_offset_ranges(cluster, topic).items():
        tail, depth = deque[Any](), 0
        # Markers, aborted records and compaction use up offsets, so it may have to start further back.
        while len(tail) < count and depth < len(offsets):
            depth = min(len(offsets), 4 * depth or 2 * count)
            with TopicReader(cluster, topic, {partition: offsets[-depth]}) as reader:
                tail = deque(reader.read_to_end(), count)
        newest = heapq.nlargest(count, [*newest, *tail], key=_time_order)
    return newest[::-1]


def _all_offset_ranges(cluster: Cluster, topic: str) -> dict[int, range]:
    cluster.require_topic(topic)
    with TopicReader(cluster, topic) as reader:
        return reader.offset_ranges(cluster.partitions(topic))


def _time_order(message: Any) -> tuple[int, int]:
    """The offset interleaves partitions whose records share a millisecond."""
    return message.timestamp()[1], message.offset()


def _raise_if_stalled(topic: str, progressed: float) -> None:
    if time.monotonic() - progressed > _STALL_SECONDS:
        raise OutageError(f"cannot read {topic} to its end: nothing came for {_STALL_SECONDS} s")
