"""Loads topics into the mart exactly once: a batch and the offsets after it are written in one transaction."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING
from prometheus_client import CollectorRegistry, Gauge
from sqlalchemy import Connection, delete, select

from rulestream.codecs.messages import location_of
from rulestream.codecs.registry import Registry
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.findings.finding import Finding
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.partitions import Offsets, Partition, PartitionBatch, Position, Positions, format_partitions
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.mart import bulk
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.findings import store_finding
from rulestream.mart.freshness import Heartbeat
from rulestream.mart.load.batch import OutputBatch
from rulestream.mart.load.parser import OutputParser, ParsedOutput, VersionCache
from rulestream.mart.settings import MartSettings
from rulestream.mart.tables import offsets
from rulestream.runtime.metrics import MetricFactory
from rulestream.settings.model import PipelineSettings, Settings, TopicSelector

log = logging.getLogger(__name__)

BATCH_RECORDS = 10_000
_LINGER_SECONDS = 0.25


class LoaderMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        metrics = MetricFactory(registry, "mart")
        self.records = metrics.counter("records", "Records committed to the mart.", "pipeline", "status")
        self.findings = metrics.counter("findings", "Records of the findings topic, stored or unreadable.", "result")
        self.lag = metrics.gauge("lag", "Offsets not yet loaded, over the assigned partitions.", "group")
        self.indicators = metrics.gauge("indicator", "Each indicator's value; NaN without data.", "indicator")


def loaded_topics(settings: Settings) -> dict[str, tuple[str, TopicSelector]]:
    """Returns each loader's pipeline ("" for findings) and topics, by the last part of its consumer group's name."""
    loaders = {"_findings": ("", TopicSelector((settings.findings_topic,)))}
    for each in settings.pipelines:
        for part, template in ((each.name, each.output), (f"{each.name}._quarantine", each.quarantine)):
            if template:
                loaders[part] = each.name, settings.topics(each, template)
    return loaders


class LoaderPositions:
    """A `PositionStore` in the mart's `offsets` table."""

    def __init__(self, mart: Mart, pipeline: str) -> None:
        self._mart = mart
        self._pipeline = pipeline

    def load(self, partitions: Collection[Partition]) -> Positions:
        topics = {topic for topic, _ in partitions}
        return {where: position for where, position in self._mart.read(self._all).items() if where[0] in topics}

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        with write_lock(self._mart) as connection:
            connection.execute(delete(offsets).filter_by(pipeline=self._pipeline, topic=topic))
            self.store(connection, {(topic, number): position for number, position in positions.items()})

    def moved(self, connection: Connection, expected: Offsets) -> list[Partition]:
        """Returns the partitions in which another loader, or a reset, has changed the offset."""
        stored, absent = self._all(connection), Position(OFFSET_BEGINNING)
        return [where for where, offset in expected.items() if stored.get(where, absent).offset != offset]

    def store(self, connection: Connection, positions: Positions) -> None:
        bulk.overwrite(connection, offsets, [(self._pipeline, *where, *each) for where, each in positions.items()])

    def _all(self, connection: Connection) -> Positions:
        rows = connection.execute(select(offsets).filter_by(pipeline=self._pipeline))
        return {(row.topic, row.partition): Position(row.next_offset, row.topic_id) for row in rows}


class PreparedBatch(NamedTuple):
    """What a handler makes of a batch before the write lock is taken."""

    store: Callable[[Connection], None]
    report: Callable[[], None]
    """Called once it is committed."""


class MartLoader:
    """The service loop of one consumer group. Its offsets are stored under the handler's name."""

    def __init__(
        self, mart: Mart, consumer: GroupConsumer, handler: "OutputHandler | FindingsHandler", lag: Gauge
    ) -> None:
        self._mart = mart
        self._consumer = consumer
        self._handler = handler
        self._lag = lag
        self._positions = consumer.store = LoaderPositions(mart, handler.name)
        self._heartbeat = Heartbeat(mart, consumer.group, handler.name)
        self._must_rewind = False

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        return self._consumer.problems

    def run_once(self) -> bool:
        if self._must_rewind:
            self._consumer.rewind()
            self._must_rewind = False
        batches = self._consumer.poll(BATCH_RECORDS, _LINGER_SECONDS)
        if ends := self._consumer.offsets():
            # Whatever goes wrong from here on, even a commit whose response is lost, the mart has the true offsets.
            self._must_rewind = True
            prepared = self._handler.prepare(batches)
            with write_lock(self._mart) as connection:
                # Nobody else writes offsets while we hold the lock.
                if moved := self._positions.moved(connection, self._consumer.stored(ends)):
                    log.warning("another loader has moved on in %s, so this batch is dropped", format_partitions(moved))
                    return False
                self._positions.store(connection, self._consumer.positions(ends))
                prepared.store(connection)
            self._must_rewind = False
            self._consumer.mark_stored(ends)
            prepared.report()
        self._lag.set(lag := self._consumer.lag())
        # Under steady traffic the partitions are seldom all at their ends, but the next batch takes what is left.
        keeps_up = bool(batches) and lag < BATCH_RECORDS and not self.problems
        self._heartbeat.beat(lag, is_caught_up=keeps_up or self._consumer.is_caught_up)
        return bool(batches) or self._consumer.is_caught_up

    def wait(self, seconds: float) -> None:
        self._consumer.wait(seconds)
        self._lag.set(self._consumer.lag())

    def is_idle(self, seconds: float) -> bool:
        return not self._must_rewind and not self._consumer.offsets() and self._consumer.is_idle(seconds)

    def close(self) -> None:
        self._consumer.close()
        self._handler.close()


class OutputHandler:
    """Handles a pipeline's output or quarantine topics."""

    def __init__(
        self, cluster: Cluster, pipeline: PipelineSettings, mart: Mart, settings: MartSettings, metrics: LoaderMetrics
    ) -> None:
        shared = cluster.settings
        registry = Registry(shared.registry) if shared.registry else None
        self.name = pipeline.name
        self._pipeline = pipeline
        self._metrics = metrics
        self._store = RuleSetStore(cluster)
        self._parser = OutputParser(pipeline, settings, VersionCache(mart, self._store, pipeline, registry), registry)
        self._quarantine = shared.topics(pipeline, pipeline.quarantine) if pipeline.quarantine else None
        self._other_pipelines = {each.name.encode() for each in shared.pipelines if each.name != pipeline.name}

    def prepare(self, batches: list[PartitionBatch]) -> PreparedBatch:
        outputs, parse = [], self._parser.parse
        for batch in batches:
            is_quarantined = self._quarantine is not None and batch.topic in self._quarantine
            for message, pairs in zip(batch.messages, headers.headers_of(batch.messages), strict=True):
                labels = dict(pairs or ())
                # If pipelines share an output, each counts its own records.
                if labels.get(headers.PIPELINE) not in self._other_pipelines:
                    outputs.append(parse(message, labels, is_quarantined))
        return PreparedBatch(OutputBatch(self._pipeline, outputs).store, partial(self._report, outputs))

    def close(self) -> None:
        self._store.close()

    def _report(self, outputs: list[ParsedOutput]) -> None:
        for status, records in Counter([each.status for each in outputs]).items():
            self._metrics.records.labels(self.name, status).inc(records)
        if unreadable := [each for each in outputs if each.error]:
            first = unreadable[0]
            source = headers.SourceOffset(first.topic, first.partition, first.offset)
            log.warning(
                "%d counted as unreadable, the first being %s: %s",
                len(unreadable),
                source,
                first.error,
                extra={"pipeline": self.name},
            )


class FindingsHandler:
    """Handles the findings topic."""

    name = ""

    def __init__(self, metrics: LoaderMetrics) -> None:
        self._metrics = metrics

    def prepare(self, batches: list[PartitionBatch]) -> PreparedBatch:
        findings, warnings = [], []
        for batch in batches:
            for message in batch.messages:
                try:
                    findings.append(Finding.decode(message.value()))
                except BadRecordError as error:
                    warnings.append(f"{location_of(message)} is skipped: {error}")

        def store(connection: Connection) -> None:
            for finding in findings:
                store_finding(connection, finding, is_sent=True)

        def report() -> None:
            self._metrics.findings.labels("stored").inc(len(findings))
            self._metrics.findings.labels("unreadable").inc(len(warnings))
            for warning in warnings:
                log.warning("%s", warning)

        return PreparedBatch(store, report)

    def close(self) -> None:
        pass
