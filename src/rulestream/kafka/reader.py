"""Reads a topic's committed records outside any consumer group, so nothing is committed."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from rulestream.errors import OutageError
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.partitions import Offsets, RecreatedError, is_recreated, to_topic_partitions

log = logging.getLogger(__name__)

_SILENCE_SECONDS = 30
_PARTITIONS_SECONDS = 5


class TopicReader:
    """For one thread. Methods may raise OutageError, and go on from the same place when called again."""

    def __init__(self, cluster: Cluster, topic: str, starts: Mapping[int, int] | None = None) -> None:
        """With `starts`, only those partitions are read, from those offsets or else the earliest that is left."""
        self.topic = topic
        self._cluster = cluster
        self._starts = starts
        self._consumer = self._new_consumer()
        self._next: dict[int, int] = {}
        self._polled: Iterator[Any] = iter(())
        self._partitions_due = 0.0
        self.topic_id: str | None = None
        """Known once reading has begun."""
        self.on_recreated: Callable[[], None] = lambda: None
        """Called before it starts again at the beginning of a topic that was deleted and recreated."""

    def read_to_end(self, ends: Mapping[int, int] | None = None) -> Iterator[Any]:
        """Every record that was committed before the call, and perhaps some later ones.

        It stops at an open transaction, unless `ends` gives later offsets to wait for.
        """
        self._assign_new_partitions()
        if ends is None:
            with as_outage(f"find the end of {self.topic}"):
                ask = self._consumer.get_watermark_offsets
                marks = {number: ask(TopicPartition(self.topic, number), REQUEST_SECONDS) for number in self._next}
            ends = {number: high for number, (low, high) in marks.items() if low < high}
        deadline = time.monotonic() + _SILENCE_SECONDS
        while any(self._next[number] < end for number, end in ends.items()):
            before = self._next.copy()
            yield from self._take(0.02)
            if self._next != before:
                deadline = time.monotonic() + _SILENCE_SECONDS
            elif time.monotonic() > deadline:
                raise OutageError(f"cannot read {self.topic} to its end: nothing came for {_SILENCE_SECONDS} s")

    def poll(self) -> Iterator[Any]:
        """What has been fetched by now, without waiting."""
        if time.monotonic() > self._partitions_due:
            self._partitions_due = time.monotonic() + _PARTITIONS_SECONDS
            self._assign_new_partitions()
        return self._take(0)

    def close(self) -> None:
        self._consumer.close()

    def __enter__(self) -> "TopicReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self, seconds: float) -> Iterator[Any]:
        with as_outage(f"read {self.topic}"):
            self._polled = iter([*self._polled, *self._consumer.consume(20_000, seconds)])
        for message in self._polled:
            if not (error := message.error()):
                self._next[message.partition()] = message.offset() + 1
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                self._next[message.partition()] = message.offset()
            else:
                raise OutageError(f"cannot read {self.topic}: {error.str()}")

    def _new_consumer(self) -> Consumer:
        group = self._cluster.settings.group("read", self.topic)
        return self._cluster.clients.consumer(group, {"auto.offset.reset": "earliest"})

    def _start_over_if_recreated(self) -> None:
        topic_id = self._cluster.topic_ids([self.topic]).get(self.topic)
        if is_recreated(self.topic_id, topic_id):
            log.warning("topic %s was deleted and recreated, so it is read again from its start", self.topic)
            self._consumer.close()
            self._consumer, self._starts, self._next, self._polled = self._new_consumer(), None, {}, iter(())
            self.on_recreated()
        self.topic_id = topic_id or self.topic_id

    def _assign_new_partitions(self) -> None:
        self._start_over_if_recreated()
        starts = self._starts or dict.fromkeys(self._cluster.partitions(self.topic), OFFSET_BEGINNING)
        new: Offsets = {(self.topic, number): start for number, start in starts.items() if number not in self._next}
        if new:
            # Without the topic's leaders at hand, the client sleeps for half a second.
            with as_outage(f"read {self.topic}"):
                self._consumer.list_topics(self.topic, REQUEST_SECONDS)
            self._consumer.incremental_assign(to_topic_partitions(new))
        self._next |= {number: start for (_, number), start in new.items()}


_POLL = 5000
_MOST_WAITING = 20_000
_METADATA_SECONDS = 5


class TimeOrderedReader:
    """For one thread. Methods may raise OutageError, and go on from the same place when called again."""

    def __init__(
        self, cluster: Cluster, topic: str, group: str, starts: Mapping[int, int], topic_id: str | None = None
    ) -> None:
        """A partition that is not among `starts`, or whose start is gone, is read from its earliest record.

        `fetch` raises RecreatedError once the topic is no longer the one with that id, or the one that it began with.
        """
        self.topic_id = topic_id
        self._cluster, self._topic, self._starts = cluster, topic, starts
        self._consumer = cluster.clients.consumer(group, {"auto.offset.reset": "earliest"})
        self._waiting: dict[int, deque[Any]] = {}
        self._at_end: set[int] = set()
        self._paused: set[int] = set()
        self._metadata_due = 0.0
        self._is_unchecked = False

    @property
    def is_caught_up(self) -> bool:
        return self._at_end >= self._waiting.keys() and not any(self._waiting.values())

    def ends(self) -> dict[int, int]:
        """Of the partitions that hold records."""
        with as_outage(f"find the end of {self._topic}"):
            marks = {
                number: self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), REQUEST_SECONDS)
                for number in self._cluster.partitions(self._topic)
            }
        return {number: high for number, (low, high) in marks.items() if low < high}

    def fetch(self, seconds: float) -> None:
        self._follow_partitions()
        with as_outage(f"read {self._topic}"):
            self._hold_back_those_ahead()
            messages: list[Any] = self._consumer.consume(_POLL, seconds)
        failure = None
        self._is_unchecked |= bool(messages)
        for message in messages:
            if not (error := message.error()):
                self._waiting[message.partition()].append(message)
                self._at_end.discard(message.partition())
            elif error.code() == KafkaError._PARTITION_EOF:
                self._at_end.add(message.partition())
            else:
                failure = error
        if self._is_unchecked:
            self._check_id()
        if failure:
            raise OutageError(f"cannot read {self._topic}: {failure.str()}")

    def ready(self) -> Iterator[Any]:
        """The fetched records that no other partition can still precede."""
        while all(queue or number in self._at_end for number, queue in self._waiting.items()):
            if not (queues := [queue for queue in self._waiting.values() if queue]):
                return
            # The offset takes turns between partitions whose records share a millisecond.
            yield min(queues, key=lambda queue: (queue[0].timestamp()[1], queue[0].offset())).popleft()

    def close(self) -> None:
        self._consumer.close()

    def _check_id(self) -> None:
        """After a fetch, an unchanged id proves that the records came from the topic that we know."""
        if not (ids := self._cluster.topic_ids([self._topic])):
            raise OutageError(f"there is no topic {self._topic}")
        if is_recreated(self.topic_id, ids[self._topic]):
            raise RecreatedError(self._topic)
        self.topic_id, self._is_unchecked = ids[self._topic], False

    def _hold_back_those_ahead(self) -> None:
        """Only once they are far ahead, and until they are half drained: a pause discards what was fetched."""
        most = max(1000, 4 * _MOST_WAITING // max(4, len(self._waiting)))
        for number, queue in self._waiting.items():
            if number not in self._paused and len(queue) > most:
                self._consumer.pause([TopicPartition(self._topic, number)])
                self._paused.add(number)
            elif number in self._paused and len(queue) < most // 2:
                self._consumer.resume([TopicPartition(self._topic, number)])
                self._paused.remove(number)

    def _follow_partitions(self) -> None:
        """Also how an idle reader learns that the brokers are gone."""
        if time.monotonic() < self._metadata_due:
            return
        if not (partitions := self._cluster.partitions(self._topic)):
            raise OutageError(f"there is no topic {self._topic}")
        self._check_id()
        if new := [number for number in partitions if number not in self._waiting]:
            starts = [TopicPartition(self._topic, number, self._starts.get(number, OFFSET_BEGINNING)) for number in new]
            self._consumer.incremental_assign(starts)
            self._waiting |= {number: deque() for number in new}
        self._metadata_due = time.monotonic() + _METADATA_SECONDS
