"""Does the open requests' work in the partitions that this process owns, one short transaction at a time.

A record is written only when its job has seen every change that the pipeline has processed in that partition, and only
the owner can commit. So any change that the job has not seen is written after it. Its receipt is in the same
transaction, and each job begins by reading the receipts.
"""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice, takewhile
from typing import Protocol

from rulestream.errors import OutageError, SetupError, describe_unexpected, detached
from rulestream.kafka import headers
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.partitions import Outgoing, Partition, PartitionBatch
from rulestream.kafka.producer import RejectedError, Rejections, TransactionalProducer
from rulestream.pipeline.batch import TOO_SLOW, Batch
from rulestream.pipeline.protection import MessageProtector
from rulestream.pipeline.redrive.copies import RedriveOutcome, receipt
from rulestream.pipeline.redrive.job import RedriveCandidate, RedriveJob
from rulestream.pipeline.redrive.log import (
    NOTICE_SECONDS,
    Notice,
    PartProgress,
    RedriveLog,
    RedriveRequest,
    RedriveVerdict,
    RequestPart,
)
from rulestream.pipeline.routes import Router
from rulestream.pipeline.rulesets import LoadedRuleSets

_BATCH_RECORDS = 500
_WORK_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 30
_SENT = (RedriveOutcome.WRITTEN, RedriveOutcome.QUARANTINED)


class PartitionOwner(Protocol):
    """Decides where this process may write. Methods may raise OutageError."""

    producer: TransactionalProducer
    router: Router
    max_work_seconds: float
    """A batch that takes longer cannot be committed."""

    def owns(self, where: Partition) -> bool: ...

    def position(self, where: Partition) -> int | None:
        """Returns the offset that the pipeline will process next, if it has one."""

    def commit(self, where: Partition, position: int | None) -> None:
        """Commits what was sent, unless someone else may have written for the partition since it had that position."""

    def abort(self, error: OutageError | SetupError) -> None: ...


class Redriver:
    """Serves one pipeline, with one job at a time. It is not thread-safe."""

    def __init__(
        self,
        requests: RedriveLog,
        pipeline: str,
        owner: PartitionOwner,
        on_committed: Callable[[list[RedriveOutcome]], None] = lambda _: None,
    ) -> None:
        self.id = uuid.uuid4().hex
        self.only: str | None = None
        """The id of the one request to serve, or None for all."""
        self._requests = requests
        self._pipeline = pipeline
        self._owner = owner
        self._on_committed = on_committed
        self._rejections = Rejections()
        self._job: RedriveJob | None = None
        self._loading: Future[dict[str, PartProgress]] = Future()
        self._pauses: dict[tuple[str, Partition], tuple[float, float]] = {}
        """For a request's part that has failed: until when it waits, and for how long."""
        self._notice_due = 0.0

    @property
    def has_work(self) -> bool:
        return bool(self._own_parts())

    def step(self, rules: LoadedRuleSets) -> bool:
        """Commits a batch if one is ready, and returns whether it did. It never waits for a job to load.

        After an OutageError the part is tried again later. A SetupError ends its request.
        """
        if not (job := self._current_job(rules)):
            return False
        try:
            if time.monotonic() > self._notice_due:
                self._requests.notify(job.request, Notice(by=self.id))
                self._notice_due = time.monotonic() + NOTICE_SECONDS
            if not self._loading.done():
                return False
            self._loading.result()
            position = self._owner.position(job.where)
            return job.has_seen(position) and self._redrive_batch(job, rules, position)
        except (OutageError, SetupError) as error:
            self._fail(job, detached(error))
            raise
        except Exception as error:
            self._owner.abort(failure := SetupError(describe_unexpected(error)))
            self._fail(job, failure)
            raise failure from None

    def is_overtaken(self) -> bool:
        """Whether the log shows that someone else has redriven in the job's partition since the job was loaded."""
        assert self._job
        now, then = self._requests.progress(self._pipeline, self._job.where), self._loading.result()
        return any(each.by != self.id and each != then.get(request) for request, each in now.items())

    def drop(self, partitions: list[Partition] | None = None) -> None:
        """Gives up the job, or only a job in one of these partitions. What it has committed stays."""
        if (job := self._job) and (partitions is None or job.where in partitions):
            self._job = None
            job.is_abandoned.set()
            self._loading.add_done_callback(lambda _: job.close())

    def _own_parts(self) -> list[tuple[RedriveRequest, RequestPart]]:
        parts = self._requests.open_parts(self._pipeline)
        return [(each, part) for each, part in parts if self.only in (None, each.id) and self._owner.owns(part.where)]

    def _current_job(self, rules: LoadedRuleSets) -> RedriveJob | None:
        parts = {(request.id, part.where): (request, part) for request, part in self._own_parts()}
        if self._job and (self._job.request.id, self._job.where) not in parts:
            self.drop()
        if not parts and not self._requests.open_parts(self._pipeline):
            self._pauses, self._rejections = {}, Rejections()
        elif not self._job and (due := [key for key in parts if time.monotonic() >= self._pauses.get(key, (0, 0))[0]]):
            # The job has a protector of its own, since it loads in another thread.
            job = RedriveJob(self._requests.cluster, *parts[due[0]], MessageProtector.if_needed(rules.engine))
            self._job, self._loading, self._notice_due = job, Future(), 0
            threading.Thread(target=self._load, args=(job, self._loading), daemon=True).start()
        return self._job

    def _load(self, job: RedriveJob, loading: Future[dict[str, PartProgress]]) -> None:
        try:
            self._requests.catch_up()
            known = self._requests.progress(self._pipeline, job.where)
            if not (progress := known.get(job.request.id, PartProgress())).is_done:
                job.load(progress)
            loading.set_result(known)
        except Exception as error:
            loading.set_exception(error)

    def _redrive_batch(self, job: RedriveJob, rules: LoadedRuleSets, position: int | None) -> bool:
        if self._loading.result().get(job.request.id, job.progress).is_done:
            self.drop()
            return False
        verdicts, outgoing = self._decide(job, rules, position)
        progress = job.progress_after(verdicts, self.id, rules.versions)
        receipts = [
            receipt(self._requests.topic, self._pipeline, record.kind, record.source, record.generation, each.outcome)
            for record, each in zip(job.pending, verdicts, strict=False)
            if not each.outcome.is_retried
        ]
        producer = self._owner.producer
        try:
            producer.begin()
            producer.send(outgoing)
            # Only now, so that without transactions a crash repeats a record rather than losing it.
            producer.send([*receipts, self._requests.progress_record(job.request, job.where, progress)])
            self._owner.commit(job.where, position)
        except RejectedError as error:
            self._owner.abort(detached(error))
            self._find_rejected(outgoing)
            return False
        except (OutageError, SetupError) as error:
            self._owner.abort(detached(error))
            raise
        self._on_committed([each.outcome for each in verdicts])
        self._pauses.pop((job.request.id, job.where), None)
        job.advance(progress)
        if not job.pending:
            self._rejections = Rejections()
            self.drop()
        return True

    def _decide(
        self, job: RedriveJob, rules: LoadedRuleSets, position: int | None
    ) -> tuple[list[RedriveVerdict], list[Outgoing]]:
        """Returns the verdicts on the first of the pending records, and what to write for them."""
        records = next_records(job)
        verdicts = {each.source: each.verdict_without_rules(position) for each in records}
        outgoing: list[Outgoing] = []
        if undecided := [each for each in records if not verdicts[each.source]]:
            batch, route = self._run(undecided, rules), self._owner.router.route(*job.where)
            errors = {letter.source: letter.reason for letter in batch.dead_letters}
            outputs = {SourceOffset.parse(headers.texts(each[-1])[headers.SOURCE]): each for each in batch.outgoing}
            for record in undecided[: len(batch)]:
                output = outputs.get(record.source)
                is_quarantined = bool(output and route.quarantine and output[0] == route.quarantine.topic)
                verdicts[record.source] = verdict = record.verdict(errors.get(record.source), is_quarantined)
                if output and verdict.outcome in _SENT:
                    outgoing.append(output)
        return [each for each in takewhile(bool, verdicts.values()) if each], outgoing

    def _run(self, records: list[RedriveCandidate], rules: LoadedRuleSets) -> Batch:
        where, started, cpu_started = records[0].source[:2], time.monotonic(), time.thread_time()
        batch = Batch(records[0].topic_id, started + _WORK_SECONDS, self._rejections.of)
        originals = PartitionBatch(*where, [each.original for each in records])
        with rules.redriving():
            rules.batch_builder.add(batch, originals, self._owner.router.route(*where))
        if time.monotonic() - started > self._owner.max_work_seconds and time.thread_time() - cpu_started > 1:
            # This batch is lost, and so would every retry with that record be.
            self._rejections.add(records[len(batch) - 1].source, TOO_SLOW)
        return batch

    def _find_rejected(self, outgoing: list[Outgoing]) -> None:
        try:
            self._rejections.find(outgoing, self._owner.producer.probe)
        except (OutageError, SetupError) as error:
            self._owner.abort(detached(error))
            raise

    def _fail(self, job: RedriveJob, error: OutageError | SetupError) -> None:
        """A commit may be in doubt, so the next job reads from the log how far this one got."""
        self.drop()
        key = job.request.id, job.where
        seconds = min(2 * self._pauses.get(key, (0, 0.25))[1], _LONGEST_PAUSE_SECONDS)
        with suppress(OutageError, SetupError):
            if isinstance(error, SetupError):
                self._requests.end(job.request, str(error))
            else:
                self._requests.notify(job.request, Notice(by=self.id, problem=str(error)))
        self._pauses[key] = time.monotonic() + seconds, seconds


def next_records(job: RedriveJob) -> list[RedriveCandidate]:
    """Returns the pending records for one batch: from one generation of the topic, and each at its own offset."""
    records: list[RedriveCandidate] = []
    for each in islice(job.pending, _BATCH_RECORDS):
        if records and (each.topic_id != records[0].topic_id or each.source == records[-1].source):
            break
        records.append(each)
    return records
