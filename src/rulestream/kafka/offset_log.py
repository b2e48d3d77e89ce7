"""The topic `<name>.offsets`: a copy of each consumer group's positions that outlives the group.

Kafka deletes a group's offsets when their topic is deleted, and after a week without members. The topic also
remembers which outputs mirror the partitions of an input, which their counts no longer show once one of them has grown.
"""

import json
import logging
import threading
import time
from collections.abc import Mapping
from functools import cache

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.positions import Position, Positions
from rulestream.kafka.reader import TopicReader
from rulestream.kafka.runs import Partition
from rulestream.kafka.topic_plans import TopicPlan

log = logging.getLogger(__name__)

FORMAT = 1
_MIRROR = b"mirror/"
# Only closed segments are compacted, and all the rest has to be read. Hosted clusters allow no smaller ones.
OFFSETS_PLAN = TopicPlan(1, config={"cleanup.policy": "compact", "segment.bytes": str(50 << 20)})


class OffsetLog:
    """Any thread may use it. Methods may raise OutageError."""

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
        """Creates the topic if need be, and says whether it can be used. Readers work without it, but know less."""
        with self._preparing:
            if (is_usable := self._is_usable) is None:
                obstacle = self._obstacle()
                is_usable = self._is_usable = obstacle is None
                if obstacle and not self._has_warned:
                    self._has_warned = True
                    log.warning("positions are kept only in the consumer groups, which Kafka may delete: %s", obstacle)
            return is_usable

    def recheck(self) -> None:
        """After a failed write: the topic may have been deleted."""
        self._is_usable = None

    def records(self, group: str, positions: Mapping[Partition, Position | None]) -> list[tuple[bytes, bytes | None]]:
        """The keys and values that store these positions; None removes one. Empty if the topic cannot be used."""
        return [
            (f"{group}/{topic}/{number}".encode(), position and _encoded(position))
            for (topic, number), position in (positions.items() if self.prepare() else ())
        ]

    def write(self, group: str, positions: Mapping[Partition, Position | None]) -> None:
        """Outside a transaction."""
        self._publish(self.records(group, positions))

    def note_mirror(self, source_id: str, topic_id: str) -> None:
        if self.prepare():
            self._publish([(_mirror_key(source_id, topic_id), b'{"format":%d}' % FORMAT)])

    def is_mirror(self, source_id: str, topic_id: str) -> bool:
        self.read()
        return _mirror_key(source_id, topic_id) in self._mirrors

    def read(self) -> dict[str, Positions]:
        """By group. It creates nothing."""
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

    def _obstacle(self) -> str | None:
        cluster = self._cluster
        if not cluster.takes_admin_calls:
            return "the broker takes no admin calls"
        # Unlike asking for its partitions, this does not make a broker create the topic with the wrong settings.
        if not cluster.topic_ids([self.topic]):
            if not cluster.settings.create_topics:
                return f"create the topic {self.topic} (partitions: 1, compacted), and allow Read and Write on it"
            try:
                cluster.ensure_internal({self.topic: OFFSETS_PLAN})
            except SetupError as error:
                return str(error)
        if denied := cluster.denied(self.topic, "Read", "Write"):
            return f"allow {' and '.join(denied)} on the topic {self.topic}"
        return None

    def _catch_up(self) -> None:
        cluster = self._cluster
        ids = cluster.topic_ids([self.topic]) if cluster.takes_admin_calls else {}
        if not ids or cluster.denied(self.topic, "Read"):
            return
        if ids[self.topic] != self._topic_id:
            self._topic_id, self._groups, self._next = ids[self.topic], {}, {}
        spans = cluster.spans([(self.topic, number) for number in cluster.partitions(self.topic)])
        ends = {number: span.stop for (_, number), span in spans.items() if span.stop > self._next.get(number, 0)}
        if ends:
            with TopicReader(cluster, self.topic, {number: self._next.get(number, 0) for number in ends}) as reader:
                for message in reader.to_end(ends):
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
    """The one that all readers of a process share."""
    return OffsetLog(cluster)


def _mirror_key(source_id: str, topic_id: str) -> bytes:
    return _MIRROR + f"{source_id}/{topic_id}".encode()


def _encoded(position: Position) -> bytes:
    return json.dumps({"format": FORMAT, **position._asdict()}, separators=(",", ":")).encode()
