"""Asks for a redrive and sees it through, for the `redrive` command and the console."""

import random
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cached_property

from rulestream.errors import OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.partitions import Partition
from rulestream.pipeline.protection import MessageProtector
from rulestream.pipeline.redrive.copies import REDRIVEN_SPEC, RedriveFilter, Span
from rulestream.pipeline.redrive.job import RedriveJob
from rulestream.pipeline.redrive.log import (
    NOTICE_SECONDS,
    PartProgress,
    RedriveLog,
    RedriveRequest,
    RedriveState,
    RedriveVerdict,
    RequestPart,
)
from rulestream.pipeline.redrive.owners import ClientOwner
from rulestream.pipeline.redrive.redriver import Redriver, next_records
from rulestream.pipeline.redrive.waiting import EVERY_COPY, WaitingRecords
from rulestream.pipeline.rulesets import LoadedRuleSets
from rulestream.results.result import Status
from rulestream.settings.model import PipelineSettings

_POLL_SECONDS = 0.02
_OWNERSHIP_SECONDS = 0.5
_PATIENCE_SECONDS = 90
_ATTEMPTS = 3


class Redrive:
    """One pipeline's redrive. It is not thread-safe, and its methods raise OutageError or SetupError."""

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._old_keys: set[bytes] = set()

    def plan(self, wanted: RedriveFilter = EVERY_COPY, author: str | None = None) -> RedriveRequest:
        """Returns a request for the records that are waiting now, for `preview` or `run`. It changes nothing."""
        counts = Counter[Partition]()
        spans: defaultdict[Partition, dict[Partition, Span]] = defaultdict(dict)
        with WaitingRecords(self._cluster, self._pipeline) as waiting:
            for copy in waiting.copies(wanted):
                where, place, offset = (
                    copy.source[:2],
                    (copy.message.topic(), copy.message.partition()),
                    copy.message.offset(),
                )
                first = spans[where].get(place)
                spans[where][place] = Span(copy.kind, *place, first.start if first else offset, offset + 1)
                counts[where] += 1
            self._old_keys = waiting.receipts.old_request_keys
        parts = [RequestPart(where, counts[where], list(spans[where].values())) for where in sorted(counts)]
        name = self._pipeline.name
        return RedriveRequest(
            id=secrets.token_hex(6), pipeline=name, time=clock(), author=author, wanted=wanted, parts=parts
        )

    def preview(self, request: RedriveRequest) -> Iterator[RedriveVerdict]:
        """Yields what this machine's rules would make of each record. It changes nothing."""
        with closing(self._load_rules(read_only=True)) as rules, closing(self._owner(lambda: False)) as owner:
            rules.open(self._cluster, lambda _: None)
            for part in request.parts:
                progress, position = PartProgress(), owner.position(part.where)
                while not progress.is_done:
                    with closing(
                        RedriveJob(self._cluster, request, part, MessageProtector.if_needed(rules.engine))
                    ) as job:
                        job.load(progress)
                        while True:
                            yield from (verdicts := self._predict(job, rules, position))
                            job.advance(progress := job.progress_after(verdicts))
                            if not job.pending:
                                break

    def run(
        self,
        request: RedriveRequest,
        on_verdict: Callable[[RedriveVerdict], None] = lambda _: None,
        on_progress: Callable[[RedriveState], None] = lambda _: None,
    ) -> RedriveState:
        """Submits the request, and returns when it is closed. Where no worker is, this thread does the work.

        `on_verdict` hears of each record that was not written. Any exception, also from a callback, ends the request.
        """
        with RedriveLog(self._cluster) as log:
            self._cluster.ensure_internal({log.topic: REDRIVEN_SPEC})
            if not request.parts:
                return RedriveState(request, "done", Counter(), [], None)
            if problem := self._cluster.why_unusable(log.topic, REDRIVEN_SPEC, "Read", "Write"):
                raise SetupError(f"a redrive cannot be recorded: {problem}")

            def report(request_id: str, verdicts: list[RedriveVerdict]) -> None:
                for verdict in verdicts if request_id == request.id else ():
                    on_verdict(verdict)

            log.on_verdicts = report
            self._cluster.publisher.publish_all(log.topic, [(key, None) for key in self._old_keys])
            log.submit(request)
            try:
                return self._follow(log, request, on_progress)
            except BaseException as error:
                with suppress(OutageError):
                    log.end(request, str(error) if isinstance(error, OutageError | SetupError) else None)
                raise

    @cached_property
    def versions(self) -> list[str]:
        """The rule sets in this machine's files, as `name@version`."""
        with closing(self._load_rules()) as rules:
            return rules.versions

    def _follow(
        self, log: RedriveLog, request: RedriveRequest, on_progress: Callable[[RedriveState], None]
    ) -> RedriveState:
        log.catch_up(waits=False)
        active_at, done = time.monotonic(), 0
        with closing(_StandIn(self._cluster, self._pipeline, log, request, self._load_rules)) as stand_in:
            while True:
                log.poll()
                if state := log.state(request):
                    on_progress(state)
                    if not state.is_open:
                        return state
                    if state.counts.total() > done:
                        done, stand_in.failures = state.counts.total(), 0
                if not stand_in.step():
                    time.sleep(_POLL_SECONDS)
                if stand_in.is_acting or log.silent_for(request.pipeline, stand_in.id) < NOTICE_SECONDS:
                    active_at = time.monotonic()
                elif time.monotonic() - active_at > _PATIENCE_SECONDS:
                    raise SetupError(
                        f"pipeline {request.pipeline} is running, but no worker has worked on the redrive for "
                        f"{_PATIENCE_SECONDS} s. Check that the workers are ready, that they run this release, and "
                        f"that their login may read and write {log.topic}; or stop them and redrive again"
                    )

    def _predict(self, job: RedriveJob, rules: LoadedRuleSets, position: int | None) -> list[RedriveVerdict]:
        records = next_records(job)
        known = [each.verdict_without_rules(position) for each in records]
        originals = [each.original for each, verdict in zip(records, known, strict=True) if not verdict]
        with rules.redriving():
            results = iter(list(rules.engine.process(originals, None, records[0].topic_id)) if originals else ())
        verdicts = []
        for record, verdict in zip(records, known, strict=True):
            if not verdict:
                result = next(results)
                is_quarantined = bool(self._pipeline.quarantine) and result.labels.status is Status.FAIL
                verdict = record.verdict(str(result.error) if result.error else None, is_quarantined)
            verdicts.append(verdict)
        return verdicts

    def _owner(self, is_overtaken: Callable[[], bool]) -> ClientOwner:
        return ClientOwner(self._cluster, self._pipeline, is_overtaken)

    def _load_rules(self, *, read_only: bool = False) -> LoadedRuleSets:
        settings = self._cluster.settings
        return LoadedRuleSets(settings, self._pipeline, settings.registry_client(), read_only=read_only)


class _StandIn:
    """Does a request's work in the partitions that have no worker. Of several clients, one works at a time."""

    def __init__(
        self,
        cluster: Cluster,
        pipeline: PipelineSettings,
        log: RedriveLog,
        request: RedriveRequest,
        load_rules: Callable[[], LoadedRuleSets],
    ) -> None:
        self.is_acting = False
        self.failures = 0
        self._cluster = cluster
        self._log = log
        self._request = request
        self._load_rules = load_rules
        self._cleanup = ExitStack()
        self._owner = self._cleanup.enter_context(closing(ClientOwner(cluster, pipeline, self._is_overtaken)))
        self._redriver = Redriver(log, pipeline.name, self._owner)
        self._redriver.only, self.id = request.id, self._redriver.id
        self._look_due = 0.0
        self._quiet_seconds = NOTICE_SECONDS * random.uniform(2, 3)

    def step(self) -> bool:
        """Returns whether it committed a batch. It raises an outage only after several attempts."""
        try:
            if time.monotonic() > self._look_due:
                self._look()
            return self.is_acting and self._redriver.step(self._rules)
        except OutageError:
            self.is_acting, self._look_due = False, time.monotonic() + 2 * _OWNERSHIP_SECONDS
            self._redriver.drop()
            self.failures += 1
            if self.failures >= _ATTEMPTS:
                raise
            return False

    def close(self) -> None:
        self._redriver.drop()
        self._cleanup.close()

    def _look(self) -> None:
        self._owner.refresh([part.where for part in self._request.parts])
        if not self._redriver.has_work:
            self.is_acting = False
            self._redriver.drop()
        elif not self.is_acting and self._log.silent_for(self._request.pipeline, self.id) > self._quiet_seconds:
            self._owner.router.prepare()
            self._rules.open(self._cluster, lambda _: None)
            self._owner.producer.close()
            self._owner.producer.open()
            self.is_acting = True
        self._look_due = time.monotonic() + (_OWNERSHIP_SECONDS if self._log.state(self._request) else 0)

    @cached_property
    def _rules(self) -> LoadedRuleSets:
        return self._cleanup.enter_context(closing(self._load_rules()))

    def _is_overtaken(self) -> bool:
        self._log.catch_up(waits=False)  # Our own transaction is open.
        return self._redriver.is_overtaken()
