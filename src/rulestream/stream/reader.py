"""Reads a topic's committed records outside any group: up to its present end, and then as they come."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from rulestream.errors import OutageError
from rulestream.stream.clients import as_outage
from rulestream.stream.cluster import REQUEST_SECONDS, Cluster
from rulestream.stream.runs import Offsets, listed

_SILENCE_SECONDS = 30
_PARTITIONS_SECONDS = 30


class TopicReader:
    """For one thread. Methods may raise OutageError, and go on from the same place when called again."""

    def __init__(self, cluster: Cluster, topic: str, starts: Mapping[int, int] | None = None) -> None:
        """With `starts`, only those partitions are read, from those offsets or else the earliest that is left."""
        self.topic = topic
        self._cluster = cluster
        self._starts = starts
        self._consumer = cluster.clients.consumer(
            cluster.settings.group("read", topic), {"auto.offset.reset": "earliest"}
        )
        self._next: dict[int, int] = {}
        self._polled: Iterator[Any] = iter(())
        self._partitions_due = 0.0

    def to_end(self) -> Iterator[Any]:
        """Every record that was committed before the call, and perhaps some later ones."""
        self._assign_new_partitions()
        with as_outage(f"find the end of {self.topic}"):
            ask = self._consumer.get_watermark_offsets
            ends = {number: ask(TopicPartition(self.topic, number), REQUEST_SECONDS) for number in self._next}
        deadline = time.monotonic() + _SILENCE_SECONDS
        while any(max(self._next[number], low) < high for number, (low, high) in ends.items()):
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

    def _assign_new_partitions(self) -> None:
        starts = self._starts or dict.fromkeys(self._cluster.partitions(self.topic), OFFSET_BEGINNING)
        new: Offsets = {(self.topic, number): start for number, start in starts.items() if number not in self._next}
        if new:
            # Without the topic's leaders at hand, the client sleeps for half a second.
            with as_outage(f"read {self.topic}"):
                self._consumer.list_topics(self.topic, REQUEST_SECONDS)
            self._consumer.incremental_assign(listed(new))
        self._next |= {number: start for (_, number), start in new.items()}
