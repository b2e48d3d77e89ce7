"""Positions that are kept as a consumer group's offsets, with a copy in the offset log."""

import logging
from collections.abc import Collection, Mapping

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, TopicPartition

from rulestream.errors import SetupError
from rulestream.kafka import headers
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.offset_log import offset_log
from rulestream.kafka.positions import Position, PositionLostError, Positions
from rulestream.kafka.reader import TopicReader
from rulestream.kafka.runs import Partition, spelled
from rulestream.settings.model import PipelineSettings
from rulestream.settings.topics import filled

log = logging.getLogger(__name__)

_ID_PREFIX = "topic-id:"
_TAIL_OFFSETS = 200


class GroupPositions:
    """A `PositionStore`. The group's offsets come first, so Kafka's own tools can still move them."""

    def __init__(
        self, cluster: Cluster, group: str, consumer: Consumer, pipeline: PipelineSettings | None = None
    ) -> None:
        """`consumer` belongs to the group. A `pipeline`'s outputs are the last evidence that it has run before."""
        self.group = group
        self._cluster = cluster
        self._consumer = consumer
        self._pipeline = pipeline if cluster.settings.guarantee == "exactly_once" else None
        self._log = offset_log(cluster)

    def load(self, partitions: Collection[Partition]) -> Positions:
        committed = self._committed(partitions)
        if not (absent := [where for where in partitions if where not in committed]):
            return committed
        topic = absent[0][0]
        every_copy = self._log.read().get(self.group, {})
        copies = {where: position for where, position in every_copy.items() if where[0] == topic}
        if (
            self._pipeline
            and absent - copies.keys()
            and (evidence := self._sign_of_loss(self._pipeline, topic, every_copy))
        ):
            raise PositionLostError(self.group, topic, evidence, copies | committed)
        if restored := copies.keys() & absent:
            # Another member may have committed there just now.
            committed |= self._committed(restored)
            topic_id = self._cluster.topic_ids([topic]).get(topic)
            if lost := [each for each in restored - committed.keys() if copies[each].topic_id == topic_id]:
                log.warning(
                    "group %s has lost its offsets in %s; %s has a copy", self.group, spelled(lost), self._log.topic
                )
        return copies | committed

    def commit(self, positions: Positions) -> None:
        """Without a transaction."""
        with as_outage(f"commit the offsets of group {self.group}"):
            _raise_first_error(self._consumer.commit(offsets=as_committed(positions), asynchronous=False))
        self._log.write(self.group, positions)

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        if members := self._cluster.member_count(self.group):
            raise SetupError(f"group {self.group} is running (members: {members}); stop it, and reset its offsets then")
        new = {(topic, number): position for number, position in positions.items()}
        old = [where for where in self._log.read().get(self.group, {}) if where[0] == topic]
        change = ConsumerGroupTopicPartitions(self.group, as_committed(new))
        with as_outage(f"set the offsets of group {self.group}"):
            answers = self._cluster.admin.alter_consumer_group_offsets([change], request_timeout=REQUEST_SECONDS)
            _raise_first_error(answers[self.group].result().topic_partitions)
        self._log.write(self.group, {**dict.fromkeys(old), **new})

    def _committed(self, partitions: Collection[Partition]) -> Positions:
        with as_outage(f"read the offsets of group {self.group}"):
            found = self._consumer.committed([TopicPartition(*where) for where in partitions], REQUEST_SECONDS)
            _raise_first_error(found)
        return {(each.topic, each.partition): _position(each) for each in found if each.offset >= 0}

    def _sign_of_loss(self, pipeline: PipelineSettings, topic: str, copies: Positions) -> str | None:
        """An output for a partition that has no position. Where inputs share an output, one speaks for them all."""
        cluster = self._cluster
        if not cluster.takes_admin_calls:
            return None
        for output in cluster.topic_ids({filled(template, topic) for template in pipeline.destinations.values()}):
            sources = {} if cluster.denied(output, "Read") else _latest_sources(cluster, output, pipeline.name)
            inputs = cluster.topic_ids({name for name, _ in sources.keys() - copies.keys()})
            uncopied = {(name, number) for name in inputs for number in cluster.partitions(name)} - copies.keys()
            # Asked only now, since another worker may have written those outputs a moment ago.
            if (doubtful := sources.keys() & uncopied) and (lost := doubtful - self._committed(doubtful).keys()):
                return f"{output} holds its output for {sources[min(lost)]}"
        return None


def as_committed(positions: Positions) -> list[TopicPartition]:
    """The topic's id travels in the offset's metadata."""
    return [
        TopicPartition(*where, offset, _ID_PREFIX + topic_id if topic_id else "")
        for where, (offset, topic_id) in positions.items()
    ]


def _position(committed: TopicPartition) -> Position:
    metadata = committed.metadata or ""
    return Position(committed.offset, metadata.removeprefix(_ID_PREFIX) if metadata.startswith(_ID_PREFIX) else None)


def _latest_sources(cluster: Cluster, output: str, pipeline: str) -> dict[Partition, headers.Source]:
    spans = cluster.spans([(output, number) for number in cluster.partitions(output)])
    latest = {}
    if starts := {number: span[-_TAIL_OFFSETS:][0] for (_, number), span in spans.items() if span}:
        with TopicReader(cluster, output, starts) as reader:
            for message in reader.to_end():
                if source := headers.source_of(headers.texts(headers.headers_of([message])[0]), pipeline):
                    latest[source[:2]] = source
    return latest


def _raise_first_error(answers: list[TopicPartition]) -> None:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
