"""Positions stored as a consumer group's offsets, and their copy in the offset log, the topic `<name>.offsets`.

Kafka deletes a group's offsets when their topic is deleted, and after a week without members, so the copy outlives
them. The offset log also records which outputs mirror the partitions of an input, which their partition counts no
longer show once one of them has grown.
"""

import json
import logging
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from functools import cache

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, TopicPartition

from rulestream.errors import OutageError, SetupError
from rulestream.kafka import headers
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster, TopicSpec
from rulestream.kafka.partitions import Partition, Position, PositionLostError, Positions, format_partitions
from rulestream.kafka.reader import TopicReader
from rulestream.settings.model import PipelineSettings, fill_template

log = logging.getLogger(__name__)

FORMAT = 1
_MIRROR = b"mirror/"
# Only closed segments are compacted, and all the rest has to be read. Hosted clusters allow no smaller ones.
OFFSETS_SPEC = TopicSpec(1, config={"cleanup.policy": "compact", "segment.bytes": str(50 << 20)})
_ID_PREFIX = "topic-id:"
_TAIL_OFFSETS = 200


class OffsetLog:
    """Thread-safe. Methods may raise OutageError."""

    def __init__(self, cluster: Cluster) -> None:
        self.topic = cluster.settings.offsets_topic
        self._cluster = cluster
        self._preparing, self._reading = threading.Lock(), threading.Lock()
        self._is_usable: bool | None = None
        self._has_warned = False
        self._groups: dict[str, Positions] = {}
        self._mirrors: set[bytes] = set()
        self._topic_id: str | None = None
        self._next: dict[int, int] = {}
        self._read_at = 0.0

    def prepare(self) -> bool:
        """Creates the topic if needed, and returns whether it is usable. Consumers also work without it."""
        with self._preparing:
            if (is_usable := self._is_usable) is None:
                problem = self._why_unusable()
                is_usable = self._is_usable = problem is None
                if problem and not self._has_warned:
                    self._has_warned = True
                    log.warning("positions are kept only in the consumer groups, which Kafka may delete: %s", problem)
            return is_usable

    def recheck(self) -> None:
        """Call it after a failed write, since the topic may have been deleted."""
        self._is_usable = None

    def records(self, group: str, positions: Mapping[Partition, Position | None]) -> list[tuple[bytes, bytes | None]]:
        """Returns the keys and values that store these positions, or nothing if the topic is unusable.

        A position of None becomes a tombstone.
        """
        return [
            (f"{group}/{topic}/{number}".encode(), position and _encode_position(position))
            for (topic, number), position in (positions.items() if self.prepare() else ())
        ]

    def write(self, group: str, positions: Mapping[Partition, Position | None]) -> None:
        """Stores the positions without a transaction."""
        self._publish(self.records(group, positions))

    def record_mirror(self, source_id: str, topic_id: str) -> None:
        if self.prepare():
            self._publish([(_mirror_key(source_id, topic_id), b'{"format":%d}' % FORMAT)])

    def is_mirror(self, source_id: str, topic_id: str) -> bool:
        self.read()
        return _mirror_key(source_id, topic_id) in self._mirrors

    def read(self) -> dict[str, Positions]:
        """Returns the positions of each group. It never creates the topic."""
        asked = time.monotonic()
        with self._reading:
            # Readers that ask while one of them is reading share the next read.
            if self._read_at <= asked:
                started = time.monotonic()
                self._catch_up()
                self._read_at = started
            return {group: positions.copy() for group, positions in self._groups.items()}

    def _publish(self, records: list[tuple[bytes, bytes | None]]) -> None:
        try:
            if records:
                self._cluster.publisher.publish_all(self.topic, records)
        except OutageError:
            self.recheck()
            raise

    def _why_unusable(self) -> str | None:
        if not self._cluster.has_admin_api:
            return "the broker takes no admin calls"
        return self._cluster.why_unusable(self.topic, OFFSETS_SPEC, "Read", "Write")

    def _catch_up(self) -> None:
        cluster = self._cluster
        ids = cluster.topic_ids([self.topic]) if cluster.has_admin_api else {}
        if not ids or cluster.denied(self.topic, "Read"):
            return
        if ids[self.topic] != self._topic_id:
            self._topic_id, self._groups, self._next = ids[self.topic], {}, {}
        ranges = cluster.offset_ranges([(self.topic, number) for number in cluster.partitions(self.topic)])
        ends = {
            number: offsets.stop for (_, number), offsets in ranges.items() if offsets.stop > self._next.get(number, 0)
        }
        if ends:
            with TopicReader(cluster, self.topic, {number: self._next.get(number, 0) for number in ends}) as reader:
                for message in reader.read_to_end(ends):
                    self._apply(message.key() or b"", message.value())
            self._next |= ends

    def _apply(self, key: bytes, value: bytes | None) -> None:
        if key.startswith(_MIRROR):
            self._mirrors.add(key)
            return
        try:
            group, topic, number = key.decode().split("/")
            where, positions = (topic, int(number)), self._groups.setdefault(group, {})
            if value is None:
                positions.pop(where, None)
            elif (stored := json.loads(value))["format"] == FORMAT:
                positions[where] = Position(int(stored["offset"]), stored["topic_id"])
            else:
                raise SetupError(f"{self.topic} was written by a later release of rulestream; upgrade rulestream")
        except (ValueError, LookupError, TypeError):
            log.warning("%s holds a record that is not a position, which is ignored", self.topic)


@cache
def offset_log(cluster: Cluster) -> OffsetLog:
    """Returns the instance that all consumers of a process share."""
    return OffsetLog(cluster)


def _mirror_key(source_id: str, topic_id: str) -> bytes:
    return _MIRROR + f"{source_id}/{topic_id}".encode()


def _encode_position(position: Position) -> bytes:
    return json.dumps({"format": FORMAT, **position._asdict()}, separators=(",", ":")).encode()


class GroupPositions:
    """A `PositionStore`. The group's offsets take precedence over the copy, so Kafka's own tools can move them."""

    def __init__(
        self, cluster: Cluster, group: str, consumer: Consumer, pipeline: PipelineSettings | None = None
    ) -> None:
        """`consumer` belongs to the group. A `pipeline`'s outputs are the last evidence that it has run before."""
        self.group = group
        self._cluster = cluster
        self._consumer = consumer
        self._pipeline = pipeline if cluster.settings.is_exactly_once else None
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
            and (evidence := self._evidence_of_loss(self._pipeline, topic, every_copy))
        ):
            raise PositionLostError(self.group, topic, evidence, copies | committed)
        if restored := copies.keys() & absent:
            # Another member may have committed there just now.
            committed |= self._committed(restored)
            topic_id = self._cluster.topic_ids([topic]).get(topic)
            if lost := [each for each in restored - committed.keys() if copies[each].topic_id == topic_id]:
                log.warning(
                    "group %s has lost its offsets in %s; %s has a copy",
                    self.group,
                    format_partitions(lost),
                    self._log.topic,
                )
        return copies | committed

    def commit(self, positions: Positions) -> None:
        """Commits the offsets and writes their copy, without a transaction."""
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

    def _evidence_of_loss(self, pipeline: PipelineSettings, topic: str, copies: Positions) -> str | None:
        """Looks for an output record from an input partition that has no position.

        Where inputs share an output, a record from any of them counts for all.
        """
        cluster = self._cluster
        if not cluster.has_admin_api:
            return None
        for output in cluster.topic_ids(
            {fill_template(template, topic) for template in pipeline.destinations.values()}
        ):
            sources = {} if cluster.denied(output, "Read") else _latest_sources(cluster, output, pipeline.name)
            inputs = cluster.topic_ids({name for name, _ in sources.keys() - copies.keys()})
            uncopied = {(name, number) for name in inputs for number in cluster.partitions(name)} - copies.keys()
            # Asked only now, since another worker may have written those outputs a moment ago.
            if (doubtful := sources.keys() & uncopied) and (lost := doubtful - self._committed(doubtful).keys()):
                return f"{output} holds its output for {sources[min(lost)]}"
        return None


def start_at_ends(cluster: Cluster, group: str, topics: Iterable[str]) -> None:
    """If the group has no position in any of these topics, stores their ends. Call it before joining the group."""
    ids = cluster.topic_ids(list(topics))
    ranges = {topic: cluster.offset_ranges([(topic, number) for number in cluster.partitions(topic)]) for topic in ids}
    with closing(cluster.clients.consumer(group)) as consumer:
        store = GroupPositions(cluster, group, consumer)
        ends = {where: Position(held.stop, ids[where[0]]) for each in ranges.values() for where, held in each.items()}
        if ends and not any(store.load(each) for each in ranges.values() if each):
            store.commit(ends)


def as_committed(positions: Positions) -> list[TopicPartition]:
    """Converts positions for a commit, with the topic's id in each offset's metadata."""
    return [
        TopicPartition(*where, offset, _ID_PREFIX + topic_id if topic_id else "")
        for where, (offset, topic_id) in positions.items()
    ]


def _position(committed: TopicPartition) -> Position:
    metadata = committed.metadata or ""
    return Position(committed.offset, metadata.removeprefix(_ID_PREFIX) if metadata.startswith(_ID_PREFIX) else None)


def _latest_sources(cluster: Cluster, output: str, pipeline: str) -> dict[Partition, headers.SourceOffset]:
    ranges = cluster.offset_ranges([(output, number) for number in cluster.partitions(output)])
    latest = {}
    if starts := {number: offsets[-_TAIL_OFFSETS:][0] for (_, number), offsets in ranges.items() if offsets}:
        with TopicReader(cluster, output, starts) as reader:
            for message in reader.read_to_end():
                if source := headers.source_of(headers.texts_of(message), pipeline):
                    latest[source[:2]] = source
    return latest


def _raise_first_error(answers: list[TopicPartition]) -> None:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
