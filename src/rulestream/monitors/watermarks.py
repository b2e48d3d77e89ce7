"""Until when the mart has all of a pipeline's records, which tells a silent source from a stalled service.

A record keeps its timestamp on its way, so a backlog anywhere looks like a drop in the latest periods.
"""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import NamedTuple

from confluent_kafka import TopicPartition

from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.offsets import GroupPositions
from rulestream.kafka.partitions import Offsets, PositionStore, is_recreated
from rulestream.mart.database import Mart
from rulestream.mart.load.loader import LoaderPositions, loaded_topics
from rulestream.settings.model import PipelineSettings, Settings, TopicSelector


class Hop(NamedTuple):
    """A consumer group that records pass on their way to the mart."""

    group: str
    topics: TopicSelector
    positions: PositionStore | None = None
    """None for the group's own offsets."""


class Watermark:
    """Follows a marker from the inputs to the mart: each hop in turn has to pass the end that its topics had then."""

    def __init__(self, cluster: Cluster, mart: Mart, pipeline: PipelineSettings) -> None:
        self.complete: datetime | None = None
        self._cluster, settings = cluster, cluster.settings
        self._hops = [Hop(settings.group("run", each.name), settings.topics(each)) for each in _way(settings, pipeline)]
        self._hops += [
            Hop(settings.group("mart", part), topics, LoaderPositions(mart, name))
            for part, (name, topics) in loaded_topics(settings).items()
            if name == pipeline.name
        ]
        self._marker: datetime | None = None
        self._ahead: list[Hop] = []
        self._ends: Offsets | None = None

    @property
    def waits_for(self) -> str | None:
        return self._ahead[0].group if self._ahead else None

    def advance(self, target: datetime) -> None:
        """Call it once the inputs have every record from before `target`. Raises OutageError."""
        while self.complete is None or self.complete < target:
            if not self._ahead:
                self._marker, self._ahead = target, list(self._hops)
            while self._ahead:
                if not self._has_passed(self._ahead[0]):
                    return
                self._ahead, self._ends = self._ahead[1:], None
            self.complete = self._marker

    def _has_passed(self, hop: Hop) -> bool:
        cluster, reached, ends = self._cluster, {}, {}
        with closing(cluster.clients.consumer(hop.group)) as consumer:
            store = hop.positions or GroupPositions(cluster, hop.group, consumer)
            for topic, topic_id in cluster.topic_ids(hop.topics.among(cluster.topic_names())).items():
                partitions = [(topic, number) for number in cluster.partitions(topic)]
                stored = store.load(partitions) if partitions else {}
                for where in partitions:
                    with as_outage(f"find the end of {topic}"):
                        start, ends[where] = consumer.get_watermark_offsets(TopicPartition(*where), REQUEST_SECONDS)
                    is_valid = where in stored and not is_recreated(stored[where].topic_id, topic_id)
                    reached[where] = max(stored[where].offset, start) if is_valid else start
        if self._ends is None:
            self._ends = ends
        # A topic that was made anew may end before the marker.
        return all(reached[where] >= min(end, self._ends.get(where, 0)) for where, end in ends.items())


def _way(settings: Settings, pipeline: PipelineSettings) -> Iterator[PipelineSettings]:
    """The pipelines that feed it, upstream first, and then itself."""
    for other in settings.pipelines:
        if other.feeds(pipeline):
            yield from _way(settings, other)
    yield pipeline
