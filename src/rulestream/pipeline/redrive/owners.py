"""The two kinds of `PartitionOwner`: a worker of the pipeline, and a client where there is no worker."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.offsets import GroupPositions, OffsetLog
from rulestream.kafka.partitions import Partition, is_recreated
from rulestream.kafka.producer import TransactionalProducer
from rulestream.pipeline.routes import Router
from rulestream.pipeline.status import is_running
from rulestream.settings.model import PipelineSettings


@dataclass
class WorkerOwner:
    """Use it only between the pipeline's own batches, when everything before the consumer's position is written."""

    producer: TransactionalProducer
    router: Router
    max_work_seconds: float
    consumer: GroupConsumer
    offset_log: OffsetLog
    on_abort: Callable[[OutageError | SetupError], None]

    def owns(self, where: Partition) -> bool:
        return self.position(where) is not None

    def position(self, where: Partition) -> int | None:
        return self.consumer.position(where)

    def commit(self, where: Partition, position: int | None) -> None:
        # With an offset in it, the broker rejects the transaction of a member that the group has replaced.
        self.consumer.store_again(where)
        self.producer.send(self.producer.offset_copies(self.consumer, self.offset_log))
        self.producer.commit(self.consumer)

    def abort(self, error: OutageError | SetupError) -> None:
        self.on_abort(error)


class ClientOwner:
    """Owns every partition while the pipeline is stopped, and always those that it does not read any more."""

    max_work_seconds = math.inf

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings, is_overtaken: Callable[[], bool]) -> None:
        settings, self._group = cluster.settings, cluster.settings.group("run", pipeline.name)
        self.router = Router(cluster, pipeline)
        # One id for every client of a pipeline: a second one fences the first before it reads the receipts.
        transactional_id = settings.group("redrive", pipeline.name) if settings.is_exactly_once else None
        self.producer = TransactionalProducer(cluster.clients, transactional_id, self.router.max_batch_bytes)
        self._cluster = cluster
        self._pipeline = pipeline
        self._is_overtaken = is_overtaken
        self._consumer = cluster.clients.consumer(self._group)
        self._positions = GroupPositions(cluster, self._group, self._consumer)
        self._read_by_workers: set[Partition] = set()

    def refresh(self, partitions: list[Partition]) -> None:
        """Asks which of these partitions have a worker."""
        cluster, inputs = self._cluster, self._cluster.settings.topics(self._pipeline)
        topics = inputs.among({topic for topic, _ in partitions}) if is_running(cluster, self._pipeline.name) else []
        self._read_by_workers = {
            (topic, number) for topic in cluster.topic_ids(topics) for number in cluster.partitions(topic)
        }

    def owns(self, where: Partition) -> bool:
        return where not in self._read_by_workers

    def position(self, where: Partition) -> int | None:
        cluster, (topic, number) = self._cluster, where
        ids = cluster.topic_ids(cluster.settings.topics(self._pipeline).among([topic]))
        if not ids or number not in cluster.partitions(topic):
            return None
        stored = self._positions.load([where]).get(where)
        if not stored or is_recreated(stored.topic_id, ids[topic]):
            return None
        return min(stored.offset, cluster.offset_ranges([where])[where].stop)

    def commit(self, where: Partition, position: int | None) -> None:
        # The records are in their topics by now, so a worker that joins after this look writes after them.
        self.refresh([where])
        if not self.owns(where) or self.position(where) != position or self._is_overtaken():
            raise OutageError("a batch was not committed, since another process has taken over its partition")
        self.producer.commit_transaction()

    def abort(self, error: OutageError | SetupError) -> None:
        self.router.recover(self.producer.oversized_topics)
        self.producer.abort()

    def close(self) -> None:
        self.producer.abort()
        self._consumer.close()
