"""`rulestream redrive`: reprocesses dead-lettered and quarantined records after the rules were fixed."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Message

from rulestream.codecs.registry import Registry
from rulestream.errors import SetupError
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.partitions import Outgoing, PartitionBatch
from rulestream.kafka.producer import RejectedError, Rejections, TransactionalProducer
from rulestream.kafka.reader import TopicReader
from rulestream.pipeline.batch import Batch
from rulestream.pipeline.routes import BY_KEY, Router
from rulestream.pipeline.rulesets import LoadedRuleSets
from rulestream.settings.model import PipelineSettings


@dataclass(slots=True)
class RedriveCandidate:
    kind: str
    """`dead_letter` or `quarantine`."""
    source: SourceOffset
    timestamp: int
    topic_id: str | None
    """Of the input. Earlier releases did not note it."""
    has_own_time: bool
    """Whether the timestamp is the broker's, rather than the original's."""
    key: bytes | None
    original: Any = None
    """The input's record, if it can still be had and is the latest of its key."""
    later: SourceOffset | None = None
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


def unsettled(cluster: Cluster, pipeline: PipelineSettings) -> Iterator[list[RedriveCandidate]]:
    """For each input partition, in order, the records that no redrive has settled."""
    with TopicReader(cluster, cluster.settings.redriven_topic) as reader:
        receipts = {message.key() for message in reader.read_to_end()}
    partitions: dict[tuple[str, int], dict[tuple[int, str], RedriveCandidate]] = {}
    for record in _set_aside(cluster, pipeline):
        if record.receipt(pipeline.name) not in receipts:
            records = partitions.setdefault((record.source.topic, record.source.partition), {})
            records[record.source.offset, record.generation] = record
    while partitions:
        records = partitions.pop(min(partitions))
        ordered = [records[place] for place in sorted(records)]
        _consult_input(cluster, ordered)
        yield ordered


def _set_aside(cluster: Cluster, pipeline: PipelineSettings) -> Iterator[RedriveCandidate]:
    existing = cluster.topic_names()
    for kind, template in pipeline.destinations.items():
        for topic in cluster.settings.topics(pipeline, template).among(existing) if kind != "output" else ():
            with TopicReader(cluster, topic) as reader:
                for message in reader.read_to_end():
                    ours = headers.texts(headers.headers_of([message])[0])
                    if source := headers.source_of(ours, pipeline.name):
                        time_type, timestamp = message.timestamp()
                        has_own_time = time_type == TIMESTAMP_LOG_APPEND_TIME
                        topic_id = ours.get(headers.SOURCE_ID)
                        record = RedriveCandidate(kind, source, timestamp, topic_id, has_own_time, message.key())
                        if kind == "dead_letter" and message.key() is None and headers.POINTER not in ours:
                            # With no key it can undo no later change, so its copy will do if the input has lost it.
                            record.original = _as_original(message, record.source)
                        yield record


def _consult_input(cluster: Cluster, records: list[RedriveCandidate]) -> None:
    """The rules must see what first arrived: a quarantined record has been mended once already."""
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
                if record.came_from(message, reader.topic_id):
                    record.original = message
                    if key is not None:
                        latest[key] = record


def _as_original(letter: Any, source: SourceOffset) -> Message:
    return Message(*source, None, letter.value(), letter.headers(), None, letter.timestamp())


REDRIVEN_SPEC = TopicSpec(1, config={"cleanup.policy": "compact"})
_BATCH = 500


class RedriveOutcome(StrEnum):
    WRITTEN = "written"
    QUARANTINED = "quarantined"
    STILL_DEAD = "still dead"
    STILL_FAILING = "still failing"
    SUPERSEDED = "superseded"
    GONE = "gone"


_UNSETTLED = (RedriveOutcome.STILL_DEAD, RedriveOutcome.STILL_FAILING)
Report = Callable[[RedriveCandidate, RedriveOutcome, str], None]
"""Is told each record's fate, and why, once that is committed."""


def require_stopped(cluster: Cluster, pipeline: PipelineSettings) -> None:
    group = cluster.settings.group("run", pipeline.name)
    if members := cluster.member_count(group):
        raise SetupError(
            f"pipeline {pipeline.name} is running (members of group {group}: {members}), and a redriven record could "
            "overtake a newer one; stop `rulestream run`, redrive, and start it again"
        )


class Redrive:
    """A record that is settled leaves a receipt in the same transaction, so that no later redrive takes it up."""

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        settings = cluster.settings
        self._cluster = cluster
        self._pipeline = pipeline
        self._loaded = LoadedRuleSets(pipeline, Registry(settings.registry) if settings.registry else None)
        self._routes = Router(cluster, pipeline)
        self._rejections = Rejections()
        # One id for every redrive of a pipeline: a second one fences the first before it reads the receipts.
        is_exact = settings.guarantee == "exactly_once"
        self._writer = TransactionalProducer(
            cluster.clients, self._routes, settings.group("redrive", pipeline.name) if is_exact else None
        )

    def run(self, report: Report) -> Counter[RedriveOutcome]:
        fates: Counter[RedriveOutcome] = Counter()
        with closing(self._loaded), ExitStack() as cleanup:
            cleanup.callback(self._writer.abort)
            self._cluster.ensure_internal({self._cluster.settings.redriven_topic: REDRIVEN_SPEC})
            self._routes.prepare()
            self._loaded.open(self._cluster, lambda _: None)
            self._writer.open()
            for records in unsettled(self._cluster, self._pipeline):
                for start in range(0, len(records), _BATCH):
                    for record, fate, why in self._settle(records[start : start + _BATCH]):
                        fates[fate] += 1
                        report(record, fate, why)
        return fates

    def _settle(self, records: list[RedriveCandidate]) -> list[tuple[RedriveCandidate, RedriveOutcome, str]]:
        while True:
            outgoing: list[Outgoing] = []
            judged = [(record, *self._judge(record, outgoing)) for record in records]
            try:
                self._write(outgoing, judged)
            except RejectedError:
                self._writer.abort()
                self._rejections.find(outgoing, self._writer.trial)
            else:
                return judged

    def _write(self, outgoing: list[Outgoing], judged: list[tuple[RedriveCandidate, RedriveOutcome, str]]) -> None:
        topic = self._cluster.settings.redriven_topic
        for record, fate, _ in judged:
            if fate not in _UNSETTLED:
                receipt = b'{"format":1,"fate":"%b"}' % fate.encode()
                outgoing.append((topic, receipt, record.receipt(self._pipeline.name), BY_KEY, None, None, 0, []))
        if outgoing:
            require_stopped(self._cluster, self._pipeline)
            self._writer.begin()
            self._writer.send(outgoing)
            self._writer.end()

    def _judge(self, record: RedriveCandidate, outgoing: list[Outgoing]) -> tuple[RedriveOutcome, str]:
        if record.later:
            return RedriveOutcome.SUPERSEDED, f"its key has a later change, at {record.later}"
        if record.original is None:
            return RedriveOutcome.GONE, "the input no longer has it, so a later change of its key cannot be ruled out"
        batch, route = Batch(record.topic_id, rejections=self._rejections.of), self._routes.of(*record.source[:2])
        self._loaded.annotator.add(
            batch, PartitionBatch(record.source.topic, record.source.partition, [record.original]), route
        )
        if batch.dead_letters:
            return RedriveOutcome.STILL_DEAD, batch.dead_letters[0].reason
        is_failing = bool(route.quarantine and any(sent[0] == route.quarantine.topic for sent in batch.outgoing))
        if is_failing and record.kind == "quarantine":
            return RedriveOutcome.STILL_FAILING, "its status is FAIL"
        outgoing += batch.outgoing
        return (
            (RedriveOutcome.QUARANTINED, "it can be read now, and its status is FAIL")
            if is_failing
            else (RedriveOutcome.WRITTEN, "")
        )
