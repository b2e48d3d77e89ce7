"""The stored positions of every consumer, compared with the topics as they are now."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from confluent_kafka import ConsumerGroupTopicPartitions

from rulestream.errors import SetupError
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.offsets import GroupPositions, offset_log
from rulestream.kafka.partitions import (
    OutOfRangeError,
    Position,
    PositionError,
    PositionLostError,
    PositionStore,
    RecreatedError,
    is_recreated,
)
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import PipelineSettings, TopicSelector

End = Literal["earliest", "latest"]
State = Literal["ok", "new", "recreated", "out of range", "lost"]


@dataclass(frozen=True)
class OffsetOwner:
    """A pipeline, alert route, check event, mart loader or watch. The `offsets` command calls it a reader."""

    name: str
    """Its consumer group's name, even if its positions are kept in the mart."""
    store: PositionStore
    topics: list[str]


@dataclass(frozen=True)
class TopicOffsets:
    """One owner's positions in one topic."""

    owner: OffsetOwner
    topic: str
    topic_id: str | None
    ranges: dict[int, range]
    positions: dict[int, Position]
    lost: PositionLostError | None = None

    @classmethod
    def read(cls, cluster: Cluster, owner: OffsetOwner, topic: str, topic_id: str | None) -> "TopicOffsets":
        ranges = cluster.offset_ranges([(topic, number) for number in cluster.partitions(topic)])
        try:
            stored, lost = owner.store.load(ranges), None
        except PositionLostError as error:
            stored, lost = error.known, error
        positions = {number: position for (_, number), position in stored.items()}
        return cls(
            owner, topic, topic_id, {number: offsets for (_, number), offsets in ranges.items()}, positions, lost
        )

    @property
    def problem(self) -> PositionError | None:
        if self._was_recreated:
            return RecreatedError(self.topic)
        invalid = [number for number in self.ranges if self.state(number) == "out of range"]
        return OutOfRangeError((self.topic, invalid[0])) if invalid else self.lost

    def state(self, partition: int) -> State:
        position, offsets = self.positions.get(partition), self.ranges[partition]
        if position is None:
            return "lost" if self.lost else "recreated" if self._was_recreated else "new"
        if is_recreated(position.topic_id, self.topic_id):
            return "recreated"
        return "ok" if offsets.start <= position.offset <= offsets.stop else "out of range"

    def after_reset(self, to: End | None) -> dict[int, Position]:
        """Returns the positions that `offsets reset` would store.

        Without `to`, invalid positions move to the earliest record, which skips nothing. With it, all move to that end,
        or only the lost ones if there are any.
        """
        if isinstance(self.problem, PositionLostError) and to is None:
            raise SetupError(str(self.lost))
        offsets = {number: held.stop if to == "latest" else held.start for number, held in self.ranges.items()}
        if to is None or self.lost:
            offsets |= {number: self.positions[number].offset for number in offsets if self.state(number) == "ok"}
        return {number: Position(offset, self.topic_id) for number, offset in offsets.items()}

    @property
    def _was_recreated(self) -> bool:
        return any(is_recreated(position.topic_id, self.topic_id) for position in self.positions.values())


def offsets_of(cluster: Cluster, owner: OffsetOwner) -> list[TopicOffsets]:
    return [TopicOffsets.read(cluster, owner, *each) for each in sorted(cluster.topic_ids(owner.topics).items())]


def group_owners(cluster: Cluster) -> Iterator[OffsetOwner]:
    """Yields the pipelines, alert routes and check events. Each is usable until the next one is yielded."""
    settings, existing = cluster.settings, cluster.topic_names()
    groups: dict[str, tuple[list[str], PipelineSettings | None]] = {
        settings.group("run", each.name): (settings.topics(each).among(existing), each) for each in settings.pipelines
    }
    groups |= {group: (topics, None) for group, topics in _other_groups(cluster).items()}
    for group, (topics, pipeline) in groups.items():
        with closing(cluster.clients.consumer(group)) as consumer:
            yield OffsetOwner(group, GroupPositions(cluster, group, consumer, pipeline), topics)


def mart_owners(cluster: Cluster, file: SettingsFile) -> Iterator[OffsetOwner]:
    """Yields the mart's loaders and the watches. It needs their extras to be installed."""
    from rulestream.mart.database import Mart
    from rulestream.mart.load.loader import LoaderPositions, loaded_topics

    settings, existing = cluster.settings, cluster.topic_names()
    with Mart.of(file) as mart:
        for part, (pipeline, topics) in loaded_topics(settings).items():
            yield OffsetOwner(settings.group("mart", part), LoaderPositions(mart, pipeline), topics.among(existing))
        if file.has("profiles"):
            from rulestream.profiles.watch.settings import watch_settings
            from rulestream.profiles.watch.store import WatchPositions

            for watch in watch_settings(file):
                topics = TopicSelector((watch.topic,))
                yield OffsetOwner(
                    settings.group("profile", watch.name), WatchPositions(mart, watch.name), topics.among(existing)
                )


def _other_groups(cluster: Cluster) -> dict[str, list[str]]:
    """Asks the brokers, because the settings sections for alerts and checks need secrets of their own."""
    prefixes = tuple(cluster.settings.group(service, "") for service in ("alert", "check"))
    copies = offset_log(cluster).read()
    groups = {}
    with as_outage("list the consumer groups"):
        listed = cluster.admin.list_consumer_groups(request_timeout=REQUEST_SECONDS).result().valid
        for group in sorted(
            name for name in {*copies, *(each.group_id for each in listed)} if name.startswith(prefixes)
        ):
            asked = [ConsumerGroupTopicPartitions(group)]
            found = cluster.admin.list_consumer_group_offsets(asked, request_timeout=REQUEST_SECONDS)[group].result()
            groups[group] = sorted(
                {*(each.topic for each in found.topic_partitions), *(t for t, _ in copies.get(group, ()))}
            )
    return groups
