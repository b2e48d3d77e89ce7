"""Every metric of `mart load`."""

import collections
import logging
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple, Protocol

from confluent_kafka import OFFSET_BEGINNING
from prometheus_client import CollectorRegistry, Gauge
from sqlalchemy import Connection, delete, select

from rulestream.codecs.registry import Registry
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.findings.finding import Finding
from rulestream.findings.store import store_finding
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.partitions import Offsets, Partition, PartitionBatch, Position, Positions, format_partitions
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.mart import bulk
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.load.batch import OutputBatch
from rulestream.mart.load.parser import OutputParser, ParsedOutput, VersionCache
from rulestream.mart.settings import MartSettings
from rulestream.mart.tables import offsets
from rulestream.runtime.metrics import MetricFactory
from rulestream.settings.model import PipelineSettings, Settings, TopicSelector


class LoaderMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        metrics = MetricFactory(registry, "mart")
        self.records = metrics.counter("records", "Records committed to the mart.", "pipeline", "status")
        self.findings = metrics.counter("findings", "Records of the findings topic, stored or unreadable.", "result")
        self.lag = metrics.gauge("lag", "Offsets not yet loaded, over the partitions held.", "group")
        self.indicators = metrics.gauge("indicator", "Each indicator's value; NaN without data.", "indicator")


def loaded_topics(settings: Settings) -> dict[str, tuple[str, TopicSelector]]:
    """For each loader, by the last part of its group's name: its pipeline (none for findings), and its topics."""
    loaders = {"_findings": ("", TopicSelector((settings.findings_topic,)))}
    for each in settings.pipelines:
        for part, template in ((each.name, each.output), (f"{each.name}._quarantine", each.quarantine)):
            if template:
                loaders[part] = each.name, settings.topics(each, template)
    return loaders


class LoaderPositions:
    """A `PositionStore`."""

    def __init__(self, mart: Mart, pipeline: str) -> None:
        self._mart = mart
        self._pipeline = pipeline

    def load(self, partitions: Collection[Partition]) -> Positions:
        topics = {topic for topic, _ in partitions}
        with self._mart.reading() as connection:
            return {where: position for where, position in self._all(connection).items() if where[0] in topics}

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        with write_lock(self._mart) as connection:
            connection.execute(delete(offsets).filter_by(pipeline=self._pipeline, topic=topic))
            self.store(connection, {(topic, number): position for number, position in positions.items()})

    def moved(self, connection: Connection, expected: Offsets) -> list[Partition]:
        """The partitions in which another loader, or a reset, has changed the offset."""
        stored, absent = self._all(connection), Position(OFFSET_BEGINNING)
        return [where for where, offset in expected.items() if stored.get(where, absent).offset != offset]

    def store(self, connection: Connection, positions: Positions) -> None:
        bulk.overwrite(connection, offsets, [(self._pipeline, *where, *each) for where, each in positions.items()])

    def _all(self, connection: Connection) -> Positions:
        rows = connection.execute(select(offsets).filter_by(pipeline=self._pipeline))
        return {(row.topic, row.partition): Position(row.next_offset, row.topic_id) for row in rows}


log = logging.getLogger(__name__)

BATCH_RECORDS = 10_000
_GATHER_SECONDS = 0.25


class PreparedBatch(NamedTuple):
    """A batch that is ready to be stored."""

    store: Callable[[Connection], None]
    report: Callable[[], None]
    """Called once it is committed."""


class BatchHandler(Protocol):
    name: str
    """What its offsets are stored under."""

    def prepare(self, runs: list[PartitionBatch]) -> PreparedBatch:
        """May raise OutageError, and the same records come again."""

    def close(self) -> None: ...


class _OvertakenError(Exception):
    """Another loader has stored some of these records."""


class MartLoader:
    """A `Loop`."""

    def __init__(self, mart: Mart, subscription: GroupConsumer, intake: BatchHandler, lag: Gauge) -> None:
        self._mart = mart
        self._subscription = subscription
        self._intake = intake
        self._lag = lag
        self._positions = subscription.store = LoaderPositions(mart, intake.name)
        self._must_rewind = False

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        return self._subscription.problems

    def run_once(self) -> bool:
        if self._must_rewind:
            self._subscription.rewind()
            self._must_rewind = False
        runs = self._subscription.poll(BATCH_RECORDS, _GATHER_SECONDS)
        if ends := self._subscription.offsets():
            # Whatever goes wrong from here on, even a commit without an answer, the mart knows how far we got.
            self._must_rewind = True
            parcel = self._intake.prepare(runs)
            try:
                with write_lock(self._mart) as connection:
                    # Nobody else writes offsets during our turn.
                    if moved := self._positions.moved(connection, self._subscription.stored(ends)):
                        raise _OvertakenError(format_partitions(moved))
                    self._positions.store(connection, self._subscription.positions(ends))
                    parcel.store(connection)
            except _OvertakenError as error:
                log.warning("another loader has moved on in %s, so this batch is dropped", error)
                return False
            self._must_rewind = False
            self._subscription.mark_stored(ends)
            parcel.report()
        self._lag.set(self._subscription.lag())
        return bool(runs) or self._subscription.is_caught_up

    def wait(self, seconds: float) -> None:
        self._subscription.wait(seconds)
        self._lag.set(self._subscription.lag())

    def is_idle(self, seconds: float) -> bool:
        return not self._must_rewind and not self._subscription.offsets() and self._subscription.is_idle(seconds)

    def close(self) -> None:
        self._subscription.close()
        self._intake.close()


class OutputHandler:
    def __init__(
        self, cluster: Cluster, pipeline: PipelineSettings, mart: Mart, settings: MartSettings, metrics: LoaderMetrics
    ) -> None:
        shared = cluster.settings
        registry = Registry(shared.registry) if shared.registry else None
        self.name = pipeline.name
        self._pipeline = pipeline
        self._metrics = metrics
        self._archive = RuleSetStore(cluster)
        self._reader = OutputParser(pipeline, settings, VersionCache(mart, self._archive, pipeline, registry), registry)
        self._quarantine = shared.topics(pipeline, pipeline.quarantine) if pipeline.quarantine else None
        self._neighbours = {each.name.encode() for each in shared.pipelines if each.name != pipeline.name}

    def prepare(self, runs: list[PartitionBatch]) -> PreparedBatch:
        arrivals, read = [], self._reader.read
        for run in runs:
            is_quarantined = bool(self._quarantine and self._quarantine.among([run.topic]))
            for message, pairs in zip(run.messages, headers.headers_of(run.messages), strict=True):
                labels = dict(pairs or ())
                # Where pipelines share an output, each counts its own records.
                if labels.get(headers.PIPELINE) not in self._neighbours:
                    arrivals.append(read(message, labels, is_quarantined))
        return PreparedBatch(OutputBatch(self._pipeline, arrivals).store, partial(self._report, arrivals))

    def close(self) -> None:
        self._archive.close()

    def _report(self, arrivals: list[ParsedOutput]) -> None:
        for status, records in collections.Counter([each.status for each in arrivals]).items():
            self._metrics.records.labels(self.name, status).inc(records)
        if unreadable := [each for each in arrivals if each.trouble]:
            first = unreadable[0]
            source = headers.SourceOffset(first.topic, first.partition, first.offset)
            words = "%d counted as unreadable, the first being %s: %s"
            log.warning(words, len(unreadable), source, first.trouble, extra={"pipeline": self.name})


class FindingsHandler:
    name = ""

    def __init__(self, metrics: LoaderMetrics) -> None:
        self._metrics = metrics

    def prepare(self, runs: list[PartitionBatch]) -> PreparedBatch:
        findings, troubles = [], []
        for run in runs:
            for message in run.messages:
                try:
                    findings.append(Finding.decode(message.value()))
                except BadRecordError as error:
                    troubles.append(f"{run.topic}/{run.partition}/{message.offset()} is passed over: {error}")

        def store(connection: Connection) -> None:
            for finding in findings:
                store_finding(connection, finding, is_sent=True)

        def report() -> None:
            self._metrics.findings.labels("stored").inc(len(findings))
            self._metrics.findings.labels("unreadable").inc(len(troubles))
            for trouble in troubles:
                log.warning("%s", trouble)

        return PreparedBatch(store, report)

    def close(self) -> None:
        pass
