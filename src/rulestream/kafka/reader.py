"""Reads a topic's committed records outside any group: up to its present end, and then as they come."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from rulestream.errors import OutageError
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.positions import is_recreated
from rulestream.kafka.runs import Offsets, listed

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

    def to_end(self, ends: Mapping[int, int] | None = None) -> Iterator[Any]:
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

    def news(self) -> Iterator[Any]:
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
            self._consumer.incremental_assign(listed(new))
        self._next |= {number: start for (_, number), start in new.items()}
