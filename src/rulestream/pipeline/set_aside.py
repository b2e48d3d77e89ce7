"""Finds what a pipeline has set aside, and what its input says of those records now."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Message

from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import Source
from rulestream.kafka.reader import TopicReader
from rulestream.settings.model import PipelineSettings


@dataclass(slots=True)
class SetAside:
    kind: str
    """`dead_letter` or `quarantine`."""
    source: Source
    timestamp: int
    topic_id: str | None
    """Of the input. Earlier releases did not note it."""
    has_own_time: bool
    """Whether the timestamp is the broker's, rather than the original's."""
    key: bytes | None
    original: Any = None
    """The input's record, if it can still be had and is the latest of its key."""
    later: Source | None = None
    """A later change of the same key."""

    @property
    def generation(self) -> str:
        """Tells apart the records at one offset of a topic that was recreated."""
        return self.topic_id or str(self.timestamp)

    def receipt(self, pipeline: str) -> bytes:
        """Its key in the redriven topic."""
        return f"{pipeline}/{self.kind}/{self.source}/{self.generation}".encode()

    def came_from(self, message: Any, topic_id: str | None) -> bool:
        """Given the record that the input now has at its offset."""
        if self.topic_id and topic_id:
            return self.topic_id == topic_id
        if self.has_own_time:
            # A dead letter may have dropped a long key, or been given one.
            return self.key in (message.key(), None, str(self.source).encode())
        return message.timestamp()[1] in (self.timestamp, -1, 0)


def unsettled(cluster: Cluster, pipeline: PipelineSettings) -> Iterator[list[SetAside]]:
    """For each input partition, in order, the records that no redrive has settled."""
    with TopicReader(cluster, cluster.settings.redriven_topic) as reader:
        receipts = {message.key() for message in reader.to_end()}
    partitions: dict[tuple[str, int], dict[tuple[int, str], SetAside]] = {}
    for record in _set_aside(cluster, pipeline):
        if record.receipt(pipeline.name) not in receipts:
            records = partitions.setdefault((record.source.topic, record.source.partition), {})
            records[record.source.offset, record.generation] = record
    while partitions:
        records = partitions.pop(min(partitions))
        ordered = [records[place] for place in sorted(records)]
        _consult_input(cluster, ordered)
        yield ordered


def _set_aside(cluster: Cluster, pipeline: PipelineSettings) -> Iterator[SetAside]:
    existing = cluster.topic_names()
    for kind, template in pipeline.destinations.items():
        for topic in cluster.settings.topics(pipeline, template).among(existing) if kind != "output" else ():
            with TopicReader(cluster, topic) as reader:
                for message in reader.to_end():
                    ours = headers.texts(headers.headers_of([message])[0])
                    if source := headers.source_of(ours, pipeline.name):
                        time_type, timestamp = message.timestamp()
                        has_own_time = time_type == TIMESTAMP_LOG_APPEND_TIME
                        topic_id = ours.get(headers.SOURCE_ID)
                        record = SetAside(kind, source, timestamp, topic_id, has_own_time, message.key())
                        if kind == "dead_letter" and message.key() is None and headers.POINTER not in ours:
                            # With no key it can undo no later change, so its copy will do if the input has lost it.
                            record.original = _as_original(message, record.source)
                        yield record


def _consult_input(cluster: Cluster, records: list[SetAside]) -> None:
    """The rules must see what first arrived: a quarantined record has been mended once already."""
    topic, partition, first = records[0].source
    if partition not in cluster.partitions(topic):
        return
    wanted: dict[int, list[SetAside]] = {}
    for record in records:
        wanted.setdefault(record.source.offset, []).append(record)
    latest: dict[bytes, SetAside] = {}
    with TopicReader(cluster, topic, {partition: first}) as reader:
        for message in reader.to_end():
            key = message.key()
            if earlier := latest.pop(key, None):
                earlier.original, earlier.later = None, Source(topic, partition, message.offset())
            for record in wanted.get(message.offset(), ()):
                if record.came_from(message, reader.topic_id):
                    record.original = message
                    if key is not None:
                        latest[key] = record


def _as_original(letter: Any, source: Source) -> Message:
    return Message(*source, None, letter.value(), letter.headers(), None, letter.timestamp())
