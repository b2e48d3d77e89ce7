"""`rulestream run`: each pipeline's loop polls a batch, runs the rules, produces and commits."""

import gc
import logging
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.clients import detached
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import RETRY_SECONDS, UNTIL_ASKED, GroupConsumer
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.offsets import offset_log
from rulestream.kafka.partitions import Outgoing, Partition, PartitionBatch
from rulestream.kafka.producer import (
    RejectedError,
    Rejections,
    TopicsFailedError,
    TransactionalProducer,
    UnstoredOffsetsError,
)
from rulestream.kafka.resources import limit_arenas, release_free_memory, reserve_descriptors
from rulestream.kafka.ruleset_store import RULESETS_PLAN
from rulestream.pipeline.batch import Batch
from rulestream.pipeline.metrics import Catalogue, PipelineMetrics
from rulestream.pipeline.routes import Router
from rulestream.pipeline.rulesets import RuleSetReloader
from rulestream.runtime.service import PausedError, Service, Signals
from rulestream.settings.model import BreakerSettings, PipelineSettings, Settings

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.05
_WORK_SECONDS = 0.1
_LONGEST_WORK_SECONDS = 1.0
_SETTING_RETRY_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 60
_FIRST_BATCH = 10
_LARGEST_BATCH = 5000
_LAG_SECONDS = 0.25
_DEAD_LETTER_LOG_SECONDS = 10
_LOGGED_DEAD_LETTERS = 10


class Pipeline:
    """A `Loop`. No transaction is open while it polls or runs rules, so a rebalance never finds one half done."""

    def __init__(self, cluster: Cluster, settings: PipelineSettings, catalogue: Catalogue, signals: Signals) -> None:
        group = cluster.settings.group("run", settings.name)
        is_exact = cluster.settings.guarantee == "exactly_once"
        self._settings = settings
        self._metrics = PipelineMetrics(catalogue, settings.name, bool(settings.quarantine))
        self._rules = RuleSetReloader(cluster, settings, self._metrics, signals)
        self._routes = Router(cluster, settings)
        self._writer = TransactionalProducer(
            cluster.clients, self._routes, _transactional_id(group) if is_exact else None
        )
        self._subscription = GroupConsumer(cluster, group, cluster.settings.topics(settings), signals, settings)
        self._offset_log = offset_log(cluster)
        self._breakers: defaultdict[str, CircuitBreaker] = defaultdict(lambda: CircuitBreaker(settings.breaker))
        self._rejections = Rejections()
        self._poll_seconds = int(cluster.settings.kafka.get("max.poll.interval.ms", 300_000)) / 1000
        self._batch_size = _FIRST_BATCH
        self._is_prepared = self._must_rewind = False
        self._lag_due = self._dead_letter_log_due = 0.0
        self._logged_dead_letters = 0

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        return self._subscription.problems

    def prepare_topics(self) -> None:
        self._routes.prepare()

    def run_once(self) -> bool:
        self._get_ready()
        # 1. Take committed records from the input.
        runs = self._subscription.poll(self._batch_size, _GATHER_SECONDS)
        started = monotonic()
        # 2. Run the rules. A topic pauses at a record that has to wait, or if most of its records are dead letters.
        batches = self._annotate(runs)
        self._batch_size = next_batch_size(self._batch_size, sum(map(len, batches.values())), monotonic() - started)
        outgoing = [record for batch in batches.values() for record in batch.outgoing]
        offsets, failure = self._subscription.offsets(), None
        try:
            if offsets:
                # 3. Open a transaction.
                self._writer.begin()
                # 4. Write outputs, dead letters and a copy of the offsets, and wait until the brokers have them all.
                self._writer.send(outgoing + self._writer.offset_copies(self._subscription, self._offset_log))
                # 5. Add the input's offsets, and commit.
                self._writer.commit(self._subscription)
        except (OutageError, SetupError) as error:
            failure = detached(error)
        if failure and not isinstance(failure, UnstoredOffsetsError):
            self._give_up_batch(failure, runs, outgoing, monotonic() - started)
            return False
        # 6. Count only what was committed.
        self._rejections.forget_before(offsets)
        self._count(batches, runs, monotonic() - started)
        if failure:
            raise failure
        return bool(runs) or self._subscription.is_caught_up

    def wait(self, seconds: float) -> None:
        self._subscription.wait(seconds)
        self._writer.poll_events()
        with suppress(OutageError):
            self._rules.loaded.update_lookups()
        self._metrics.lag.set(self._subscription.lag())

    def is_idle(self, seconds: float) -> bool:
        return not self._must_rewind and not self._subscription.offsets() and self._subscription.is_idle(seconds)

    def close(self) -> None:
        self._subscription.close()
        self._writer.close()
        self._rules.loaded.close()

    def _get_ready(self) -> None:
        if not self._is_prepared:
            self._offset_log.prepare()
            self._rules.open()
            self._is_prepared = True
        if self._rules.refresh():
            for topic in self.problems:
                self._breakers.pop(topic, None)
            self._subscription.retry_topics_now()
        # In this order: only once a transaction in doubt is settled do the stored offsets tell how far we got.
        self._writer.open()
        if self._must_rewind:
            release_free_memory()
            self._subscription.rewind()
            self._must_rewind = False

    def _annotate(self, runs: list[PartitionBatch]) -> dict[str, Batch]:
        """By input topic. Records that are not in a batch will come again."""
        try:
            self._rules.loaded.update_lookups()
        except (OutageError, SetupError):
            self._subscription.put_back(runs)
            raise
        topics = defaultdict(list)
        for run in runs:
            topics[run.topic].append(run)
        # However slow the rules suddenly are, the next poll must come before the group gives us up.
        deadline = time.monotonic() + _LONGEST_WORK_SECONDS
        return {topic: self._annotate_topic(topic, ours, deadline) for topic, ours in topics.items()}

    def _annotate_topic(self, topic: str, runs: list[PartitionBatch], deadline: float) -> Batch:
        batch = Batch(self._subscription.topic_id(topic), deadline, self._rejections.of)
        started, processor_time, obstacle = monotonic(), time.thread_time(), None
        try:
            for run in runs:
                self._rules.loaded.annotator.add(batch, run, self._routes.of(topic, run.partition))
        except (OutageError, SetupError) as error:
            obstacle = error
        if len(batch) and monotonic() - started > self._poll_seconds:
            self._note_overrun(runs, batch, time.thread_time() - processor_time)
        try:
            self._breakers[topic].check(batch)
        except BreakerError as error:
            batch, obstacle = Batch(), error
        if rest := _after(runs, len(batch)):
            self._subscription.put_back(rest)
        if obstacle:
            self._pause_topic((topic, rest[0].partition), obstacle, monotonic() - started)
        return batch

    def _note_overrun(self, runs: list[PartitionBatch], batch: Batch, processor_seconds: float) -> None:
        """The group has given us up, so this batch will come again. Its last record must not take as long then."""
        # A process that was frozen, or was waiting for the registry, has used little.
        if processor_seconds > _LONGEST_WORK_SECONDS:
            last, reason = _after(runs, len(batch) - 1)[0], "the rules take longer on it than max.poll.interval.ms"
            source = SourceOffset(last.topic, last.partition, last.messages[0].offset())
            self._rejections.note(
                source, next((each.reason for each in batch.dead_letters if each.source == source), reason)
            )

    def _pause_topic(self, where: Partition, error: OutageError | SetupError, spent_seconds: float) -> None:
        if isinstance(error, BreakerError) and not self._rejections.has_any(where[0]):
            # The cause is in the settings or the rules, and we hear when those change.
            seconds = UNTIL_ASKED
        elif isinstance(error, BreakerError | SetupError):
            seconds = _SETTING_RETRY_SECONDS
        else:
            # Retries that wait for a time-out must leave time for the topics that work.
            seconds = RETRY_SECONDS + spent_seconds * (self._subscription.topic_count - 1)
            seconds = min(seconds, _LONGEST_PAUSE_SECONDS)
        self._rejections.forget_topic(where[0])
        self._subscription.pause_topic(where, error, seconds)

    def _give_up_batch(
        self,
        error: OutageError | SetupError,
        runs: list[PartitionBatch],
        outgoing: list[Outgoing],
        spent_seconds: float,
    ) -> None:
        """Raises the error again, unless it is the problem of some records or some topics only."""
        self._must_rewind = True
        self._metrics.aborts.inc()
        self._writer.abort()
        if isinstance(error, RejectedError):
            # With a full window in the next batch, a topic that rejects everything trips the breaker at once.
            self._batch_size = max(self._batch_size, min(self._settings.breaker.window, _LARGEST_BATCH))
            self._find_rejected(runs, outgoing)
            return
        self._batch_size = max(1, self._batch_size // 4)
        self._offset_log.recheck()
        if not isinstance(error, TopicsFailedError) or self._subscription.topic_count == 1:
            raise error
        stuck = {
            run.topic: run for run in runs if not error.topics.isdisjoint(self._routes.destinations(run.topic).values())
        }
        if not stuck or self._offset_log.topic in error.topics:
            raise error
        self._writer.abandon_transaction(_transactional_id(self._subscription.group))
        self._routes.note_failure(error.topics)
        self._subscription.put_back(runs)
        for run in stuck.values():
            self._pause_topic((run.topic, run.partition), error, spent_seconds)

    def _find_rejected(self, runs: list[PartitionBatch], outgoing: list[Outgoing]) -> None:
        try:
            hopeless = self._rejections.find(outgoing, self._writer.trial)
        except (OutageError, SetupError) as error:
            detached(error)
            self._writer.abort()
            raise
        self._subscription.put_back(runs)
        for where, problem in hopeless.items():
            self._pause_topic(where, problem, 0)

    def _count(self, batches: dict[str, Batch], runs: list[PartitionBatch], seconds: float) -> None:
        for topic, batch in batches.items():
            self._breakers[topic].count(batch)
            self._metrics.count(batch)
            self._log_dead_letters(batch)
        if any(batches.values()):
            self._metrics.time(runs, seconds)
        problems = self.problems
        self._metrics.paused.set(any(isinstance(error, BreakerError) for error in problems.values()))
        self._metrics.paused_topics.set(len(problems))
        if monotonic() > self._lag_due:
            self._lag_due = monotonic() + _LAG_SECONDS
            self._metrics.lag.set(self._subscription.lag())

    def _log_dead_letters(self, batch: Batch) -> None:
        if batch.dead_letters and monotonic() > self._dead_letter_log_due:
            self._dead_letter_log_due, self._logged_dead_letters = monotonic() + _DEAD_LETTER_LOG_SECONDS, 0
        for letter in batch.dead_letters[: _LOGGED_DEAD_LETTERS - self._logged_dead_letters]:
            self._logged_dead_letters += 1
            fields = {"pipeline": self._settings.name, "source": str(letter.source)}
            log.warning("%s is a dead letter: %s", letter.source, letter.reason, extra=fields)


def next_batch_size(size: int, records: int, seconds: float) -> int:
    """Bounds a batch by time, however slow the rules or large the records."""
    # Reports of a partition's end take places in a poll, so a full one may bring far fewer records than its size.
    if 4 * records < size and seconds <= _WORK_SECONDS:
        return size
    fitting = int(records * _WORK_SECONDS / max(seconds, 1e-6))
    return max(1, min(fitting, 4 * size, _LARGEST_BATCH))


def _transactional_id(group: str) -> str:
    return f"{group}.{uuid.uuid4().hex}"


def _after(runs: list[PartitionBatch], done: int) -> list[PartitionBatch]:
    rest = []
    for run in runs:
        if done < len(run.messages):
            rest.append(PartitionBatch(run.topic, run.partition, run.messages[done:]))
        done = max(0, done - len(run.messages))
    return rest


class BreakerError(PausedError):
    """Too many of a topic's records would be dead letters."""


class CircuitBreaker:
    """For one input topic."""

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
        """Only for a batch that was committed, since any other comes again."""
        self._dead.extend(self._records + letter.index for letter in batch.dead_letters)
        self._records += len(batch)


def run_pipelines(settings: Settings, service: Service, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. A wrong rule set, login or topic is found before any record."""
    limit_arenas()
    cluster, catalogue = Cluster(settings), Catalogue(service.metrics)
    reserve_descriptors(len(settings.pipelines), brokers=1)
    pipelines = {each.name: Pipeline(cluster, each, catalogue, service.signals) for each in settings.pipelines}
    if service.retry("start-up", lambda: _prepare_topics(cluster, pipelines)):
        # A batch makes many short-lived objects and no cycles; looking for cycles among them is wasted time.
        gc.freeze()
        gc.set_threshold(100_000)
        service.run(pipelines, until_idle)


def _prepare_topics(cluster: Cluster, pipelines: dict[str, Pipeline]) -> None:
    """Tries them all, so that one message lists every topic to create."""
    cluster.check_reachable()
    reserve_descriptors(len(pipelines), cluster.brokers)
    # A pipeline that feeds another goes first, so that their topic is made like its own input.
    ordered = cluster.settings.upstream_first()
    steps: list[Callable[[], None]] = [pipelines[each.name].prepare_topics for each in ordered]
    steps.append(lambda: cluster.ensure_internal({cluster.settings.rulesets_topic: RULESETS_PLAN}))
    faults = []
    for step in steps:
        try:
            step()
        except SetupError as error:
            faults.append(str(error))
    if faults:
        raise SetupError("\n".join(faults))
