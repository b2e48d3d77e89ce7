"""A poll's records, in runs of one partition."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, count, groupby
from typing import Any, TypeAlias, cast

from confluent_kafka import Message, TopicPartition

from rulestream.kafka.headers import Headers

Partition: TypeAlias = tuple[str, int]
Offsets: TypeAlias = dict[Partition, int]
"""For each partition, the offset to read next."""
Outgoing: TypeAlias = tuple[str, bytes | None, bytes | None, int, None, None, int, Headers]
"""The arguments of the client's `produce`: topic, value, key, partition, two callbacks, timestamp, headers."""


@dataclass(slots=True)
class Run:
    """Records of one partition, in order, as the client's own messages."""

    topic: str
    partition: int
    messages: list[Any]


def runs_of(polled: list[Any]) -> Iterator[Run]:
    """Takes no Python step for each record. A report of the client's, such as a partition's end, is a run by itself."""
    for topic, of_topic in groupby(polled, Message.topic):
        for partition, of_partition in groupby(of_topic, Message.partition):
            where, messages, start = (cast(str, topic), cast(int, partition)), list(of_partition), 0
            # Never compare messages: that decodes their headers, whose names may not be text.
            for index in compress(count(), map(Message.error, messages)):
                if start < index:
                    yield Run(*where, messages[start:index])
                yield Run(*where, [messages[index]])
                start = index + 1
            if start < len(messages):
                yield Run(*where, messages[start:])


def listed(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for (topic, partition), offset in offsets.items()]


def by_topic(partitions: Iterable[Partition]) -> dict[str, list[Partition]]:
    return {topic: list(ours) for topic, ours in groupby(sorted(partitions), lambda where: where[0])}


def spelled(partitions: Iterable[Partition]) -> str:
    return ", ".join(f"{topic}/{partition}" for topic, partition in sorted(partitions))
