"""A topic's partitions as one sequence, in the order of their timestamps.

A backlog arrives a partition at a time. Windows cut from that would each hold only some of the keys, and differ.
"""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from rulestream.errors import OutageError
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.positions import RecreatedError, is_recreated

_POLL = 5000
_MOST_WAITING = 20_000
_METADATA_SECONDS = 5


class Timeline:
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
