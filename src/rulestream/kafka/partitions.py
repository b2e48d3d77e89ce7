"""Partitions, their record batches, and the positions that readers store in them."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, count, groupby
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

from confluent_kafka import Message, TopicPartition

from rulestream.errors import SetupError
from rulestream.kafka.headers import Headers

Partition: TypeAlias = tuple[str, int]
Offsets: TypeAlias = dict[Partition, int]
"""For each partition, the offset to read next."""
Outgoing: TypeAlias = tuple[str, bytes | None, bytes | None, int, None, None, int, Headers]
"""The arguments of the client's `produce`: topic, value, key, partition, two callbacks, timestamp, headers."""

BY_KEY = -1
"""In place of a partition number: the producer's partitioner chooses by the key."""
_RESET_HINT = "stop this reader and run `rulestream offsets reset CONFIG`"


@dataclass(slots=True)
class PartitionBatch:
    """Consecutive records of one partition, as the client's own messages."""

    topic: str
    partition: int
    messages: list[Any]


def internal_record(topic: str, key: bytes, value: bytes | None) -> Outgoing:
    """Returns a record for one of rulestream's own topics, with no headers and the time of sending."""
    return topic, value, key, BY_KEY, None, None, 0, []


def split_by_partition(polled: list[Any]) -> Iterator[PartitionBatch]:
    """Groups a poll without a Python step for each record. A client event, such as EOF, is a batch of its own."""
    for topic, of_topic in groupby(polled, Message.topic):
        for partition, of_partition in groupby(of_topic, Message.partition):
            where, messages, start = (cast(str, topic), cast(int, partition)), list(of_partition), 0
            # Never compare messages: that decodes their headers, whose names may not be text.
            for index in compress(count(), map(Message.error, messages)):
                if start < index:
                    yield PartitionBatch(*where, messages[start:index])
                yield PartitionBatch(*where, [messages[index]])
                start = index + 1
            if start < len(messages):
                yield PartitionBatch(*where, messages[start:])


def skip_records(batches: Iterable[PartitionBatch], done: int) -> list[PartitionBatch]:
    """Returns what is left of the batches after their first `done` records."""
    rest = []
    for batch in batches:
        if done < len(batch.messages):
            rest.append(PartitionBatch(batch.topic, batch.partition, batch.messages[done:]))
        done = max(0, done - len(batch.messages))
    return rest


def cut_partition(batches: Iterable[PartitionBatch], partition: int, offset: int) -> None:
    """Removes one partition's records, from that offset on, from a topic's batches. Some may become empty."""
    for batch in batches:
        if batch.partition == partition:
            batch.messages = batch.messages[: bisect_left(batch.messages, offset, key=lambda each: each.offset())]


def to_topic_partitions(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for (topic, partition), offset in offsets.items()]


def by_topic(partitions: Iterable[Partition]) -> dict[str, list[Partition]]:
    return {topic: list(group) for topic, group in groupby(sorted(partitions), lambda where: where[0])}


def format_partitions(partitions: Iterable[Partition]) -> str:
    return ", ".join(f"{topic}/{partition}" for topic, partition in sorted(partitions))


class Position(NamedTuple):
    offset: int
    """The next offset to read."""
    topic_id: str | None = None
    """The id of the topic that the offset belongs to, or None if it was stored without one."""


Positions: TypeAlias = dict[Partition, Position]


def is_recreated(then: str | None, now: str | None) -> bool:
    """Compares a topic's id at two moments. If either is unknown, the topic is taken to be the same."""
    return None not in (then, now) and then != now


class PositionStore(Protocol):
    """Where one reader keeps its positions. Methods may raise OutageError."""

    def load(self, partitions: Collection[Partition]) -> Positions:
        """Returns the stored positions of these partitions, which belong to one topic.

        It may include other partitions of that topic. Raises PositionError if the positions cannot be trusted.
        """

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        """Replaces all positions in one topic, for `rulestream offsets reset`."""


class PositionError(SetupError):
    """Continuing would skip or repeat records, so an operator has to choose where to start."""


class RecreatedError(PositionError):
    def __init__(self, topic: str) -> None:
        super().__init__(
            f"topic {topic} was deleted and recreated, so the stored offsets no longer apply, and whatever the old "
            f"topic held unread is gone. To read the new one from its start, {_RESET_HINT}"
        )


class OutOfRangeError(PositionError):
    def __init__(self, where: Partition) -> None:
        super().__init__(
            f"the offset in {where[0]}/{where[1]} is out of range: the records there were removed before they were "
            f"read. To continue with what is left, {_RESET_HINT}"
        )


class PositionLostError(PositionError):
    def __init__(self, group: str, topic: str, evidence: str, known: Positions) -> None:
        self.known = known
        """The positions that were not lost."""
        super().__init__(
            f"group {group} has lost its offsets in {topic}, and this pipeline has run before: {evidence}. Starting "
            f"from the beginning would write records twice. To choose where to start, {_RESET_HINT} with "
            f"`--reader {group}` and `--to earliest` or `--to latest`"
        )
