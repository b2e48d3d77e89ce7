"""`rulestream run`: each pipeline's loop polls a batch, runs the rules, produces and commits."""

import gc
import logging
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic

from rulestream.errors import OutageError, SetupError, detached
from rulestream.expr.lookups import LookupPendingError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import RETRY_SECONDS, UNTIL_RETRIED, GroupConsumer
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.offsets import offset_log
from rulestream.kafka.partitions import Outgoing, Partition, PartitionBatch, cut_partition, skip_records
from rulestream.kafka.producer import (
    OffsetCommitError,
    RejectedError,
    Rejections,
    TopicsFailedError,
    TransactionalProducer,
)
from rulestream.kafka.resources import limit_arenas, release_free_memory, reserve_descriptors
from rulestream.kafka.ruleset_store import RULESETS_SPEC
from rulestream.pipeline.batch import TOO_SLOW, Batch
from rulestream.pipeline.field_monitor import FieldMonitor
from rulestream.pipeline.holds import Holds
from rulestream.pipeline.metrics import PipelineMetrics, RunMetrics
from rulestream.pipeline.redrive.log import RedriveLog
from rulestream.pipeline.redrive.owners import WorkerOwner
from rulestream.pipeline.redrive.redriver import Redriver
from rulestream.pipeline.routes import Router
from rulestream.pipeline.rulesets import RuleSetReloader
from rulestream.pipeline.status import RulesInUse, StatusReporter
from rulestream.plugins import load_plugins
from rulestream.runtime.service import PausedError, Service, Signals
from rulestream.settings.model import BreakerSettings, PipelineSettings, Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_TARGET_WORK_SECONDS = 0.1
_TARGET_WITH_STATE_SECONDS = 0.4
"""Longer, since each batch also costs a database transaction for each of its partitions."""
_LONGEST_WORK_SECONDS = 1.0
_SETTING_RETRY_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 60
_FIRST_BATCH = 10
_LARGEST_BATCH = 5000
_LAG_SECONDS = 0.25
_DEAD_LETTER_LOG_SECONDS = 10
_LOGGED_DEAD_LETTERS = 10


class Pipeline:
    """A `ServiceLoop`. No transaction is open while it polls or runs rules, so a rebalance never interrupts one."""

    def __init__(
        self, cluster: Cluster, settings: PipelineSettings, metrics: RunMetrics, signals: Signals, redrives: RedriveLog
    ) -> None:
        group = cluster.settings.group("run", settings.name)
        transactional_id = _transactional_id(group) if cluster.settings.is_exactly_once else None
        self._settings = settings
        self._metrics = PipelineMetrics(metrics, settings.name, bool(settings.quarantine))
        self._rules = RuleSetReloader(cluster, settings, self._metrics, signals)
        self._fields = FieldMonitor(settings.name, self._rules.loaded.engine, self._metrics)
        self._router = Router(cluster, settings)
        self._producer = TransactionalProducer(cluster.clients, transactional_id, self._router.max_batch_bytes)
        self._consumer = GroupConsumer(cluster, group, cluster.settings.topics(settings), signals, settings)
        self._holds = Holds(self._consumer, self._metrics)
        self._offset_log = offset_log(cluster)
        self._breakers: defaultdict[str, CircuitBreaker] = defaultdict(lambda: CircuitBreaker(settings.breaker))
        self._rejections = Rejections()
        self._max_poll_seconds = int(cluster.settings.kafka.get("max.poll.interval.ms", 300_000)) / 1000
        self._redrives = redrives
        owner = WorkerOwner(
            self._producer, self._router, self._max_poll_seconds, self._consumer, self._offset_log, self._abort_redrive
        )
        self._redriver = Redriver(redrives, settings.name, owner, self._metrics.count_redriven)
        self._consumer.on_revoke = self._redriver.drop
        self._batch_size = _FIRST_BATCH
        self._is_prepared = self._must_rewind = False
        self._lag_due = self._dead_letter_log_due = 0.0
        self._logged_dead_letters = 0

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        return self._consumer.problems

    def snapshot(self) -> tuple[RulesInUse, list[Partition]]:
        return self._rules.in_use, self._consumer.assigned

    def prepare_topics(self) -> None:
        self._router.prepare()

    def run_once(self) -> bool:
        """Takes one batch from poll to commit. The operations manual says what a crash at each step does."""
        self._prepare()
        self._redrive()
        # 1. Poll committed records from the input.
        polled = self._consumer.poll(self._batch_size, _POLL_SECONDS)
        started = monotonic()
        # 2. Run the rules. A partition is held at a record that waits for a lookup. A topic pauses at one that meets an
        # outage, or if most of its records are dead letters.
        batches = self._process(polled)
        target = _TARGET_WITH_STATE_SECONDS if self._rules.loaded.engine.trackers else _TARGET_WORK_SECONDS
        records = sum(map(len, batches.values()))
        self._batch_size = next_batch_size(self._batch_size, records, monotonic() - started, target)
        outgoing = [record for batch in batches.values() for record in batch.outgoing]
        offsets, failure = self._consumer.offsets(), None
        try:
            if offsets:
                # 3. Begin a transaction.
                self._producer.begin()
                # 4. Produce outputs, dead letters and a copy of the offsets, and wait until the brokers have them all.
                self._producer.send(outgoing + self._producer.offset_copies(self._consumer, self._offset_log))
                # 5. Add the input's offsets to the transaction, and commit.
                self._producer.commit(self._consumer)
        except (OutageError, SetupError) as error:
            failure = detached(error)
        if failure and not isinstance(failure, OffsetCommitError):
            self._abort(failure, polled, outgoing, monotonic() - started)
            return False
        # 6. Count only what was committed.
        self._rejections.forget_before(offsets)
        self._count_committed(batches, polled, monotonic() - started)
        if failure:
            raise failure
        return bool(polled) or self._consumer.is_caught_up

    def wait(self, seconds: float) -> None:
        self._consumer.wait(seconds)
        self._producer.poll_events()
        with suppress(OutageError):
            self._rules.loaded.update_lookups()
        self._metrics.lag.set(self._consumer.lag())

    def is_idle(self, seconds: float) -> bool:
        if self._redriver.has_work or not self._redrives.is_caught_up:
            return False
        return not self._must_rewind and not self._consumer.offsets() and self._consumer.is_idle(seconds)

    def close(self) -> None:
        self._redriver.drop()
        self._consumer.close()
        self._producer.close()
        self._rules.loaded.close()

    def _prepare(self) -> None:
        if not self._is_prepared:
            self._offset_log.prepare()
            self._rules.open()
            self._holds.follow(self._rules.loaded.lookup_loaders)
            self._is_prepared = True
        if self._rules.refresh():
            self._fields = FieldMonitor(self._settings.name, self._rules.loaded.engine, self._metrics)
            self._holds.follow(self._rules.loaded.lookup_loaders)
            for topic in self.problems:
                self._breakers.pop(topic, None)
            self._consumer.retry_topics_now()
        self._recover()

    def _recover(self) -> None:
        # In this order: only after an in-doubt transaction is resolved do the stored offsets tell how far we got.
        self._producer.open()
        if self._must_rewind:
            release_free_memory()
            self._consumer.rewind()
            self._must_rewind = False

    def _redrive(self) -> None:
        """Commits at most one batch of a redrive between two of the input's. Its failure never stops the pipeline."""
        # A redrive usually follows a fix at once, and must not run before the fix is loaded.
        if self._redriver.has_work and self._rules.is_reload_due:
            return
        try:
            self._redriver.step(self._rules.loaded)
        except (OutageError, SetupError) as error:
            what = "has failed" if isinstance(error, SetupError) else "is waiting"
            log.warning("a redrive %s: %s", what, error, extra={"pipeline": self._settings.name})
        self._recover()

    def _abort_redrive(self, error: OutageError | SetupError) -> None:
        self._must_rewind = True
        self._discard_producer()
        if isinstance(error, TopicsFailedError):
            self._leave_failed(error.topics)

    def _leave_failed(self, topics: frozenset[str]) -> None:
        self._producer.change_transactional_id(_transactional_id(self._consumer.group))
        self._router.mark_failed(topics)

    def _process(self, polled: list[PartitionBatch]) -> dict[str, Batch]:
        """Returns a batch for each input topic. Records that are not in a batch will be polled again.

        Those that a hold has put back are taken out of `polled`.
        """
        try:
            self._rules.loaded.update_lookups()
            self._holds.update()
        except (OutageError, SetupError):
            self._consumer.put_back(polled)
            raise
        topics = defaultdict(list)
        for part in polled:
            topics[part.topic].append(part)
        # However slow the rules suddenly are, the next poll must come within max.poll.interval.ms.
        deadline = time.monotonic() + _LONGEST_WORK_SECONDS
        batches = {topic: self._process_topic(topic, parts, deadline) for topic, parts in topics.items()}
        polled[:] = [part for part in polled if part.messages]
        return batches

    def _process_topic(self, topic: str, polled: list[PartitionBatch], deadline: float) -> Batch:
        batch = Batch(self._consumer.topic_id(topic), deadline, self._rejections.of)
        started, cpu_started, blocked_by = monotonic(), time.thread_time(), None
        try:
            for part in polled:
                if part.messages:
                    self._add(batch, part, polled)
        except (OutageError, SetupError) as error:
            blocked_by = error
        if len(batch) and monotonic() - started > self._max_poll_seconds:
            self._dead_letter_slow_record(polled, batch, time.thread_time() - cpu_started)
        try:
            self._breakers[topic].check(batch)
        except BreakerError as error:
            batch, blocked_by = Batch(), error
        if rest := skip_records(polled, len(batch)):
            self._consumer.put_back(rest)
        if blocked_by:
            self._pause_topic((topic, rest[0].partition), blocked_by, monotonic() - started)
        return batch

    def _add(self, batch: Batch, part: PartitionBatch, polled: list[PartitionBatch]) -> None:
        """If a record has to wait, it and the rest of its partition are cut from `polled`."""
        where, earlier = (part.topic, part.partition), len(batch)
        try:
            self._rules.loaded.batch_builder.add(batch, part, self._router.route(*where))
        except LookupPendingError as pending:
            waiting = part.messages[len(batch) - earlier]
            self._holds.add(waiting, pending)
            cut_partition(polled, part.partition, waiting.offset())

    def _dead_letter_slow_record(self, polled: list[PartitionBatch], batch: Batch, cpu_seconds: float) -> None:
        """The group has evicted this member, so the batch will be retried, without running its last record again."""
        # A process that was frozen, or was waiting for the registry, has used little CPU time.
        # With state, records run side by side, so only in a batch of one is it certain which was slow.
        is_certain = not self._rules.loaded.state or sum(len(part.messages) for part in polled) == 1
        if cpu_seconds > _LONGEST_WORK_SECONDS and is_certain:
            source = SourceOffset.of(skip_records(polled, len(batch) - 1)[0].messages[0])
            reasons = (each.reason for each in batch.dead_letters if each.source == source)
            self._rejections.add(source, next(reasons, TOO_SLOW))

    def _pause_topic(self, where: Partition, error: OutageError | SetupError, spent_seconds: float) -> None:
        if isinstance(error, BreakerError) and not self._rejections.has_any(where[0]):
            # The cause is in the settings or the rules, and a reload retries the topic.
            seconds = UNTIL_RETRIED
        elif isinstance(error, BreakerError | SetupError):
            seconds = _SETTING_RETRY_SECONDS
        else:
            # Retries that wait for a time-out must leave time for the topics that work.
            seconds = RETRY_SECONDS + spent_seconds * (self._consumer.topic_count - 1)
            seconds = min(seconds, _LONGEST_PAUSE_SECONDS)
        self._rejections.forget_topic(where[0])
        self._consumer.pause_topic(where, error, seconds)

    def _abort(
        self,
        error: OutageError | SetupError,
        polled: list[PartitionBatch],
        outgoing: list[Outgoing],
        spent_seconds: float,
    ) -> None:
        """Re-raises the error, unless it concerns only some records or some topics."""
        self._must_rewind = True
        self._metrics.aborts.inc()
        self._discard_producer()
        if isinstance(error, RejectedError):
            # With a full window in the next batch, a topic that rejects everything trips the breaker at once.
            self._batch_size = max(self._batch_size, min(self._settings.breaker.window, _LARGEST_BATCH))
            self._find_rejected(polled, outgoing)
            return
        self._batch_size = max(1, self._batch_size // 4)
        self._offset_log.recheck()
        if not isinstance(error, TopicsFailedError) or self._consumer.topic_count == 1:
            raise error
        stuck = {
            part.topic: part
            for part in polled
            if not error.topics.isdisjoint(self._router.destinations(part.topic).values())
        }
        if not stuck or self._offset_log.topic in error.topics:
            raise error
        self._leave_failed(error.topics)
        self._consumer.put_back(polled)
        for part in stuck.values():
            self._pause_topic((part.topic, part.partition), error, spent_seconds)

    def _discard_producer(self) -> None:
        self._router.recover(self._producer.oversized_topics)
        self._producer.abort()

    def _find_rejected(self, polled: list[PartitionBatch], outgoing: list[Outgoing]) -> None:
        try:
            undeliverable = self._rejections.find(outgoing, self._producer.probe)
        except (OutageError, SetupError) as error:
            detached(error)
            self._discard_producer()
            raise
        self._consumer.put_back(polled)
        for where, problem in undeliverable.items():
            self._pause_topic(where, problem, 0)

    def _count_committed(self, batches: dict[str, Batch], polled: list[PartitionBatch], seconds: float) -> None:
        for topic, batch in batches.items():
            self._breakers[topic].count(batch)
            self._metrics.count(batch)
            self._log_dead_letters(batch)
        if native := self._rules.loaded.engine.native:
            self._metrics.count_declined(native.declined)
        for part in polled:
            if batches.get(part.topic):
                self._fields.sample(part.topic, part.messages)
        if any(batches.values()):
            self._metrics.observe_latency(polled, seconds)
        problems = self.problems
        self._metrics.paused.set(any(isinstance(error, BreakerError) for error in problems.values()))
        self._metrics.paused_topics.set(len(problems))
        if monotonic() > self._lag_due:
            self._lag_due = monotonic() + _LAG_SECONDS
            self._metrics.lag.set(self._consumer.lag())

    def _log_dead_letters(self, batch: Batch) -> None:
        if batch.dead_letters and monotonic() > self._dead_letter_log_due:
            self._dead_letter_log_due, self._logged_dead_letters = monotonic() + _DEAD_LETTER_LOG_SECONDS, 0
        for letter in batch.dead_letters[: _LOGGED_DEAD_LETTERS - self._logged_dead_letters]:
            self._logged_dead_letters += 1
            fields = {"pipeline": self._settings.name, "source": str(letter.source)}
            log.warning("%s is a dead letter: %s", letter.source, letter.reason, extra=fields)


def next_batch_size(size: int, records: int, seconds: float, target: float = _TARGET_WORK_SECONDS) -> int:
    """Bounds a batch by time, however slow the rules or large the records."""
    # End-of-partition events take places in a poll, so a full one may bring far fewer records than its size.
    if 4 * records < size and seconds <= target:
        return size
    fitting = int(records * target / max(seconds, 1e-6))
    return max(1, min(fitting, 4 * size, _LARGEST_BATCH))


def _transactional_id(group: str) -> str:
    return f"{group}.{uuid.uuid4().hex}"


class BreakerError(PausedError):
    """Too many of a topic's records would be dead letters."""


class CircuitBreaker:
    """Pauses one input topic when most of its records are dead letters: the cause is then a setting, not the data."""

    def __init__(self, settings: BreakerSettings) -> None:
        self._window = settings.window
        self._allowed = int(settings.window * settings.share)
        self._records = 0
        self._dead: deque[int] = deque(maxlen=self._allowed + 1)
        """The numbers of the latest dead letters: one more than the window may hold."""

    def check(self, batch: Batch) -> None:
        """Raises BreakerError if, at any record of the batch, the window holds too many dead letters."""
        dead = self._dead.copy()
        for letter in batch.dead_letters:
            dead.append(self._records + letter.index)
            if len(dead) > self._allowed and dead[-1] - dead[0] < self._window:
                raise BreakerError(
                    f"paused, since over {self._allowed} of the last {self._window} records would be dead letters; "
                    f"the latest is {letter.source}: {letter.reason}. Fix the setting and restart, or set "
                    "breaker: {share: 1} to let them through"
                )

    def count(self, batch: Batch) -> None:
        """Call it only for a committed batch, since any other is retried."""
        self._dead.extend(self._records + letter.index for letter in batch.dead_letters)
        self._records += len(batch)


def run_pipelines(settings: Settings, service: Service, until_idle: float | None = None) -> None:
    """Runs each pipeline in a thread until stopped or idle. Wrong rules, logins or topics fail before any record."""
    limit_arenas()
    load_plugins(settings.plugins)
    cluster, metrics = Cluster(settings), RunMetrics(service.metrics)
    reserve_descriptors(len(settings.pipelines), brokers=1)
    redrives = RedriveLog(cluster)
    pipelines = {each.name: Pipeline(cluster, each, metrics, service.signals, redrives) for each in settings.pipelines}
    if service.retry("start-up", lambda: _prepare_topics(cluster, pipelines)):
        # A batch makes many short-lived objects and no cycles; looking for cycles among them is wasted time.
        gc.freeze()
        gc.set_threshold(100_000)
        status = StatusReporter(cluster, service.health, {name: each.snapshot for name, each in pipelines.items()})
        for name in pipelines:
            service.health.report(name, "starting")
        with status.reporting(), redrives.following():
            service.run(pipelines, until_idle)


def _prepare_topics(cluster: Cluster, pipelines: dict[str, Pipeline]) -> None:
    """Tries every pipeline, so that one error lists all the topics to create."""
    cluster.check_reachable()
    reserve_descriptors(len(pipelines), cluster.brokers)
    # A pipeline that feeds another goes first, so that their topic is made like its own input.
    ordered = cluster.settings.upstream_first()
    steps: list[Callable[[], None]] = [pipelines[each.name].prepare_topics for each in ordered]
    steps.append(lambda: cluster.ensure_internal({cluster.settings.rulesets_topic: RULESETS_SPEC}))
    errors = []
    for step in steps:
        try:
            step()
        except SetupError as error:
            errors.append(str(error))
    if errors:
        raise SetupError("\n".join(errors))
