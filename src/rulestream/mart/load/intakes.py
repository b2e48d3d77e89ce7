"""The two things that the loader reads: a pipeline's outputs, and findings."""

import logging
from collections import Counter
from functools import partial

from sqlalchemy import Connection

from rulestream.codecs.registry import Registry
from rulestream.errors import BadRecordError
from rulestream.findings.finding import Finding
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.ruleset_store import RulesetArchive
from rulestream.kafka.runs import Run
from rulestream.mart.database import Mart
from rulestream.mart.findings import store_finding
from rulestream.mart.load.arrivals import Arrival, ArrivalReader
from rulestream.mart.load.batch import Batch
from rulestream.mart.load.follower import Parcel
from rulestream.mart.load.metrics import Metrics
from rulestream.mart.load.versions import Versions
from rulestream.mart.settings import MartSettings
from rulestream.settings.model import PipelineSettings

log = logging.getLogger(__name__)


class OutputIntake:
    def __init__(
        self, cluster: Cluster, pipeline: PipelineSettings, mart: Mart, settings: MartSettings, metrics: Metrics
    ) -> None:
        shared = cluster.settings
        registry = Registry(shared.registry) if shared.registry else None
        self.name = pipeline.name
        self._pipeline = pipeline
        self._metrics = metrics
        self._archive = RulesetArchive(cluster)
        self._reader = ArrivalReader(pipeline, settings, Versions(mart, self._archive, pipeline, registry), registry)
        self._quarantine = shared.topics(pipeline, pipeline.quarantine) if pipeline.quarantine else None
        self._neighbours = {each.name.encode() for each in shared.pipelines if each.name != pipeline.name}

    def prepare(self, runs: list[Run]) -> Parcel:
        arrivals, read = [], self._reader.read
        for run in runs:
            is_quarantined = bool(self._quarantine and self._quarantine.among([run.topic]))
            for message, pairs in zip(run.messages, headers.headers_of(run.messages), strict=True):
                labels = dict(pairs or ())
                # Where pipelines share an output, each counts its own records.
                if labels.get(headers.PIPELINE) not in self._neighbours:
                    arrivals.append(read(message, labels, is_quarantined))
        return Parcel(Batch(self._pipeline, arrivals).store, partial(self._report, arrivals))

    def close(self) -> None:
        self._archive.close()

    def _report(self, arrivals: list[Arrival]) -> None:
        for status, records in Counter([each.status for each in arrivals]).items():
            self._metrics.records.labels(self.name, status).inc(records)
        if unreadable := [each for each in arrivals if each.trouble]:
            first = unreadable[0]
            source = headers.Source(first.topic, first.partition, first.offset)
            words = "%d counted as unreadable, the first being %s: %s"
            log.warning(words, len(unreadable), source, first.trouble, extra={"pipeline": self.name})


class FindingsIntake:
    name = ""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def prepare(self, runs: list[Run]) -> Parcel:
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

        return Parcel(store, report)

    def close(self) -> None:
        pass
