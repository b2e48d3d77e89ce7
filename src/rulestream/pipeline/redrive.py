"""Runs dead and quarantined records again, after a mend."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from enum import StrEnum

from rulestream.codecs.registry import Registry
from rulestream.errors import SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.rejections import Rejections
from rulestream.kafka.runs import Outgoing, Run
from rulestream.kafka.topic_plans import TopicPlan
from rulestream.kafka.writer import RejectedError, Writer
from rulestream.pipeline.batch import Batch
from rulestream.pipeline.edition import Edition
from rulestream.pipeline.routes import BY_KEY, Routes
from rulestream.pipeline.set_aside import SetAside, unsettled
from rulestream.settings.model import PipelineSettings

REDRIVEN_PLAN = TopicPlan(1, config={"cleanup.policy": "compact"})
_BATCH = 500


class Fate(StrEnum):
    WRITTEN = "written"
    QUARANTINED = "quarantined"
    STILL_DEAD = "still dead"
    STILL_FAILING = "still failing"
    SUPERSEDED = "superseded"
    GONE = "gone"


_UNSETTLED = (Fate.STILL_DEAD, Fate.STILL_FAILING)
Report = Callable[[SetAside, Fate, str], None]
"""Is told each record's fate, and why, once that is committed."""


def refuse_if_running(cluster: Cluster, pipeline: PipelineSettings) -> None:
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
        self._edition = Edition(pipeline, Registry(settings.registry) if settings.registry else None)
        self._routes = Routes(cluster, pipeline)
        self._rejections = Rejections()
        # One id for every redrive of a pipeline: a second one fences the first before it reads the receipts.
        is_exact = settings.guarantee == "exactly_once"
        self._writer = Writer(
            cluster.clients, self._routes, settings.group("redrive", pipeline.name) if is_exact else None
        )

    def run(self, report: Report) -> Counter[Fate]:
        fates: Counter[Fate] = Counter()
        with closing(self._edition), ExitStack() as cleanup:
            cleanup.callback(self._writer.abort)
            self._cluster.ensure_internal({self._cluster.settings.redriven_topic: REDRIVEN_PLAN})
            self._routes.prepare()
            self._edition.open(self._cluster, lambda _: None)
            self._writer.open()
            for records in unsettled(self._cluster, self._pipeline):
                for start in range(0, len(records), _BATCH):
                    for record, fate, why in self._settle(records[start : start + _BATCH]):
                        fates[fate] += 1
                        report(record, fate, why)
        return fates

    def _settle(self, records: list[SetAside]) -> list[tuple[SetAside, Fate, str]]:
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

    def _write(self, outgoing: list[Outgoing], judged: list[tuple[SetAside, Fate, str]]) -> None:
        topic = self._cluster.settings.redriven_topic
        for record, fate, _ in judged:
            if fate not in _UNSETTLED:
                receipt = b'{"format":1,"fate":"%b"}' % fate.encode()
                outgoing.append((topic, receipt, record.receipt(self._pipeline.name), BY_KEY, None, None, 0, []))
        if outgoing:
            refuse_if_running(self._cluster, self._pipeline)
            self._writer.begin()
            self._writer.send(outgoing)
            self._writer.end()

    def _judge(self, record: SetAside, outgoing: list[Outgoing]) -> tuple[Fate, str]:
        if record.later:
            return Fate.SUPERSEDED, f"its key has a later change, at {record.later}"
        if record.original is None:
            return Fate.GONE, "the input no longer has it, so a later change of its key cannot be ruled out"
        batch, route = Batch(record.topic_id, rejections=self._rejections.of), self._routes.of(*record.source[:2])
        self._edition.annotator.add(batch, Run(record.source.topic, record.source.partition, [record.original]), route)
        if batch.dead_letters:
            return Fate.STILL_DEAD, batch.dead_letters[0].reason
        is_failing = bool(route.quarantine and any(sent[0] == route.quarantine.topic for sent in batch.outgoing))
        if is_failing and record.kind == "quarantine":
            return Fate.STILL_FAILING, "its status is FAIL"
        outgoing += batch.outgoing
        return (Fate.QUARANTINED, "it can be read now, and its status is FAIL") if is_failing else (Fate.WRITTEN, "")
