"""`rulestream redrive`: reprocesses dead-lettered and quarantined records after the rules were fixed."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Message

from rulestream.errors import SetupError
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.partitions import Outgoing, PartitionBatch, internal_record
from rulestream.kafka.producer import RejectedError, Rejections, TransactionalProducer
from rulestream.kafka.reader import TopicReader
from rulestream.pipeline.batch import Batch
from rulestream.pipeline.protection import MessageProtector
from rulestream.pipeline.routes import Router
from rulestream.pipeline.rulesets import LoadedRuleSets
from rulestream.settings.model import PipelineSettings

REDRIVEN_SPEC = TopicSpec(1, config={"cleanup.policy": "compact"})
_BATCH_RECORDS = 500


@dataclass(slots=True)
class RedriveCandidate:
    """A dead-lettered or quarantined record, and what its input topic says about it now."""

    kind: str
    """`dead_letter` or `quarantine`."""
    source: SourceOffset
    timestamp: int
    topic_id: str | None
    """The input topic's id. Earlier releases did not record it."""
    has_broker_time: bool
    """Whether the timestamp is the broker's, rather than the original's."""
    key: bytes | None
    original: Any = None
    """The input's record, if it is still retained and is the latest of its key."""
    later: SourceOffset | None = None
    """A later change of the same key."""

    @property
    def generation(self) -> str:
        """Tells apart the records at one offset of a topic that was recreated."""
        return self.topic_id or str(self.timestamp)

    def receipt_key(self, pipeline: str) -> bytes:
        return f"{pipeline}/{self.kind}/{self.source}/{self.generation}".encode()

    def came_from(self, message: Any, topic_id: str | None, protector: MessageProtector | None) -> bool:
        """Whether this is a copy of `message`, which the input now has at the source offset."""
        if self.topic_id and topic_id:
            return self.topic_id == topic_id
        if self.has_broker_time:
            # A dead letter may have dropped a long key, or been given one.
            if self.key in (message.key(), None, str(self.source).encode()):
                return True
            return protector is not None and self.key in protector.possible_keys(message)
        return message.timestamp()[1] in (self.timestamp, -1, 0)


def find_candidates(
    cluster: Cluster, pipeline: PipelineSettings, protector: MessageProtector | None
) -> Iterator[list[RedriveCandidate]]:
    """Yields, for each input partition, the records that have no receipt yet, in offset order."""
    with TopicReader(cluster, cluster.settings.redriven_topic) as reader:
        receipts = {message.key() for message in reader.read_to_end()}
    partitions: dict[tuple[str, int], dict[tuple[int, str], RedriveCandidate]] = {}
    for record in _read_candidates(cluster, pipeline):
        if record.receipt_key(pipeline.name) not in receipts:
            records = partitions.setdefault((record.source.topic, record.source.partition), {})
            records[record.source.offset, record.generation] = record
    while partitions:
        records = partitions.pop(min(partitions))
        ordered = [records[place] for place in sorted(records)]
        _fetch_originals(cluster, ordered, protector)
        yield ordered


def _read_candidates(cluster: Cluster, pipeline: PipelineSettings) -> Iterator[RedriveCandidate]:
    existing = cluster.topic_names()
    for kind, template in pipeline.destinations.items():
        for topic in cluster.settings.topics(pipeline, template).among(existing) if kind != "output" else ():
            with TopicReader(cluster, topic) as reader:
                for message in reader.read_to_end():
                    ours = headers.texts_of(message)
                    if source := headers.source_of(ours, pipeline.name):
                        time_type, timestamp = message.timestamp()
                        has_broker_time = time_type == TIMESTAMP_LOG_APPEND_TIME
                        topic_id = ours.get(headers.SOURCE_ID)
                        record = RedriveCandidate(kind, source, timestamp, topic_id, has_broker_time, message.key())
                        if kind == "dead_letter" and message.key() is None and headers.POINTER not in ours:
                            # With no key it can undo no later change, so its copy will do if the input has lost it.
                            record.original = _as_original(message, record.source)
                        yield record


def _fetch_originals(cluster: Cluster, records: list[RedriveCandidate], protector: MessageProtector | None) -> None:
    """The rules must see the record as it first arrived: fixes were already applied to a quarantined copy."""
    topic, partition, first = records[0].source
    if partition not in cluster.partitions(topic):
        return
    wanted: dict[int, list[RedriveCandidate]] = {}
    for record in records:
        wanted.setdefault(record.source.offset, []).append(record)
    latest: dict[bytes, RedriveCandidate] = {}
    with TopicReader(cluster, topic, {partition: first}) as reader:
        for message in reader.read_to_end():
            key = message.key()
            if earlier := latest.pop(key, None):
                earlier.original, earlier.later = None, SourceOffset(topic, partition, message.offset())
            for record in wanted.get(message.offset(), ()):
                if record.came_from(message, reader.topic_id, protector):
                    record.original = message
                    if key is not None:
                        latest[key] = record


def _as_original(letter: Any, source: SourceOffset) -> Message:
    return Message(*source, None, letter.value(), letter.headers(), None, letter.timestamp())


class RedriveOutcome(StrEnum):
    WRITTEN = "written"
    QUARANTINED = "quarantined"
    STILL_DEAD = "still dead"
    STILL_FAILING = "still failing"
    SUPERSEDED = "superseded"
    GONE = "gone"


_RETRIED_LATER = (RedriveOutcome.STILL_DEAD, RedriveOutcome.STILL_FAILING)
OutcomeCallback = Callable[[RedriveCandidate, RedriveOutcome, str], None]
"""Called with each record's outcome and the reason for it, after the commit."""


def require_stopped(cluster: Cluster, pipeline: PipelineSettings) -> None:
    group = cluster.settings.group("run", pipeline.name)
    if members := cluster.member_count(group):
        raise SetupError(
            f"pipeline {pipeline.name} is running (members of group {group}: {members}), and a redriven record could "
            "overtake a newer one; stop `rulestream run`, redrive, and start it again"
        )


class Redrive:
    """Writes a receipt for each finished record in the same transaction, so that no later redrive repeats it."""

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        settings = cluster.settings
        self._cluster = cluster
        self._pipeline = pipeline
        self._loaded = LoadedRuleSets(settings, pipeline, settings.registry_client())
        if self._loaded.state:
            self._loaded.state.store.asks_owners_again = True
        self._router = Router(cluster, pipeline)
        self._rejections = Rejections()
        # One id for every redrive of a pipeline: a second one fences the first before it reads the receipts.
        transactional_id = settings.group("redrive", pipeline.name) if settings.is_exactly_once else None
        self._producer = TransactionalProducer(cluster.clients, transactional_id, self._router.max_batch_bytes)

    def run(self, report: OutcomeCallback) -> Counter[RedriveOutcome]:
        outcomes: Counter[RedriveOutcome] = Counter()
        with closing(self._loaded), ExitStack() as cleanup:
            cleanup.callback(self._producer.abort)
            self._cluster.ensure_internal({self._cluster.settings.redriven_topic: REDRIVEN_SPEC})
            self._router.prepare()
            self._loaded.open(self._cluster, lambda _: None)
            self._producer.open()
            for records in find_candidates(self._cluster, self._pipeline, self._loaded.batch_builder.protector):
                for start in range(0, len(records), _BATCH_RECORDS):
                    for record, outcome, reason in self._redrive_batch(records[start : start + _BATCH_RECORDS]):
                        outcomes[outcome] += 1
                        report(record, outcome, reason)
        return outcomes

    def _redrive_batch(self, records: list[RedriveCandidate]) -> list[tuple[RedriveCandidate, RedriveOutcome, str]]:
        while True:
            outgoing: list[Outgoing] = []
            decided = [(record, *self._decide(record, outgoing)) for record in records]
            try:
                self._write(outgoing, decided)
            except RejectedError:
                self._router.recover(self._producer.oversized_topics)
                self._producer.abort()
                self._rejections.find(outgoing, self._producer.probe)
            else:
                return decided

    def _write(self, outgoing: list[Outgoing], decided: list[tuple[RedriveCandidate, RedriveOutcome, str]]) -> None:
        topic = self._cluster.settings.redriven_topic
        for record, outcome, _ in decided:
            if outcome not in _RETRIED_LATER:
                receipt = b'{"format":1,"fate":"%b"}' % outcome.encode()
                outgoing.append(internal_record(topic, record.receipt_key(self._pipeline.name), receipt))
        if outgoing:
            require_stopped(self._cluster, self._pipeline)
            self._producer.begin()
            self._producer.send(outgoing)
            self._producer.commit_transaction()

    def _decide(self, record: RedriveCandidate, outgoing: list[Outgoing]) -> tuple[RedriveOutcome, str]:
        if record.later:
            return RedriveOutcome.SUPERSEDED, f"its key has a later change, at {record.later}"
        if record.original is None:
            return RedriveOutcome.GONE, "the input no longer has it, so a later change of its key cannot be ruled out"
        batch, route = Batch(record.topic_id, rejections=self._rejections.of), self._router.route(*record.source[:2])
        self._loaded.batch_builder.add(batch, PartitionBatch(*record.source[:2], [record.original]), route)
        if batch.dead_letters:
            return RedriveOutcome.STILL_DEAD, batch.dead_letters[0].reason
        is_failing = bool(route.quarantine and any(sent[0] == route.quarantine.topic for sent in batch.outgoing))
        if is_failing and record.kind == "quarantine":
            return RedriveOutcome.STILL_FAILING, "its status is FAIL"
        outgoing += batch.outgoing
        if is_failing:
            return RedriveOutcome.QUARANTINED, "it can be read now, and its status is FAIL"
        return RedriveOutcome.WRITTEN, ""
