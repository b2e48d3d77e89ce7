"""One pipeline's loop: a batch at a time, from the input to its commit."""

import logging
import uuid
from contextlib import suppress
from time import monotonic

from rulestream.errors import OutageError, SetupError
from rulestream.settings.model import PipelineSettings
from rulestream.stream.batch import Batch
from rulestream.stream.breaker import Breaker
from rulestream.stream.cluster import Cluster
from rulestream.stream.live_rules import LiveRules
from rulestream.stream.metrics import Catalogue, PipelineMetrics
from rulestream.stream.role import PausedError
from rulestream.stream.routes import Routes
from rulestream.stream.runs import Run
from rulestream.stream.signals import Signals
from rulestream.stream.subscription import Subscription
from rulestream.stream.writer import UnstoredOffsetsError, Writer

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.05
_WORK_SECONDS = 0.1
_FIRST_BATCH = 10
_LARGEST_BATCH = 5000
_LAG_SECONDS = 0.25
_DEAD_LETTER_LOG_SECONDS = 10


class Pipeline:
    """A `Loop`. No transaction is open while it polls or runs rules, so a rebalance never finds one half done."""

    def __init__(self, cluster: Cluster, settings: PipelineSettings, catalogue: Catalogue, signals: Signals) -> None:
        group = cluster.settings.group("run", settings.name)
        is_exact = cluster.settings.guarantee == "exactly_once"
        self._settings = settings
        self._metrics = PipelineMetrics(catalogue, settings.name, bool(settings.quarantine))
        self._rules = LiveRules(cluster, settings, self._metrics, signals)
        self._routes = Routes(cluster, settings)
        self._writer = Writer(cluster.clients, self._routes, f"{group}.{uuid.uuid4().hex}" if is_exact else None)
        self._subscription = Subscription(cluster, group, cluster.settings.topics(settings), signals)
        self._breaker = Breaker(settings.breaker)
        self._pause: str | None = None
        self._batch_size = _FIRST_BATCH
        self._is_prepared = self._must_rewind = False
        self._lag_due = self._dead_letter_log_due = 0.0

    def prepare_topics(self) -> None:
        self._routes.prepare()

    def turn(self) -> bool:
        self._get_ready()
        # 1. Take committed records from the input.
        runs = self._subscription.poll(self._batch_size, _GATHER_SECONDS)
        started = monotonic()
        # 2. Run the rules, up to the first record that has to wait.
        batch, obstacle = self._annotate(runs)
        self._batch_size = next_batch_size(self._batch_size, len(batch), monotonic() - started)
        if len(batch) or self._subscription.offsets():
            try:
                # 3. Stop here if most of them are dead letters.
                self._breaker.check(batch)
                # 4. Open a transaction.
                self._writer.begin()
                # 5. Write outputs and dead letters, and wait until the brokers have them all.
                self._writer.send(batch.outgoing)
                # 6. Add the input's offsets, and commit.
                self._writer.commit(self._subscription)
            except UnstoredOffsetsError as error:
                obstacle = obstacle or error
            except (OutageError, SetupError) as error:
                self._give_up_batch(error)
                raise
        # 7. Count only what was committed.
        self._count(batch, runs, monotonic() - started)
        if obstacle:
            raise obstacle
        return bool(runs) or self._subscription.is_caught_up

    def wait(self, seconds: float) -> None:
        self._subscription.wait(seconds)
        self._writer.hear_reports()
        with suppress(OutageError):
            self._rules.edition.update_lookups()
        self._metrics.lag.set(self._subscription.lag())

    def is_idle(self, seconds: float) -> bool:
        return not self._subscription.offsets() and self._subscription.is_idle(seconds)

    def close(self) -> None:
        self._subscription.close()
        self._writer.close()
        self._rules.edition.close()

    def _get_ready(self) -> None:
        if not self._is_prepared:
            self._rules.open()
            self._is_prepared = True
        if self._rules.refresh() and self._pause:
            self._pause, self._breaker = None, Breaker(self._settings.breaker)
            self._metrics.paused.set(0)
        if self._pause:
            raise PausedError(self._pause)
        # In this order: only once a transaction in doubt is settled do the stored offsets tell how far we got.
        self._writer.open()
        if self._must_rewind:
            self._subscription.rewind()
            self._must_rewind = False

    def _annotate(self, runs: list[Run]) -> tuple[Batch, OutageError | SetupError | None]:
        batch, edition = Batch(), self._rules.edition
        try:
            edition.update_lookups()
            for run in runs:
                edition.annotator.add(batch, run, self._routes.of(run.topic))
        except (OutageError, SetupError) as obstacle:
            self._subscription.put_back(_after(runs, len(batch)))
            return batch, obstacle
        return batch, None

    def _give_up_batch(self, error: OutageError | SetupError) -> None:
        self._writer.abort()
        self._must_rewind, self._batch_size = True, max(1, self._batch_size // 4)
        self._metrics.aborts.inc()
        if isinstance(error, PausedError):
            self._pause = str(error)
            self._metrics.paused.set(1)

    def _count(self, batch: Batch, runs: list[Run], seconds: float) -> None:
        now = monotonic()
        if len(batch):
            self._breaker.count(batch)
            self._metrics.count(batch)
            self._metrics.time(runs, seconds)
        if batch.dead_letters and now > self._dead_letter_log_due:
            self._dead_letter_log_due, first = now + _DEAD_LETTER_LOG_SECONDS, batch.dead_letters[0]
            fields = {"pipeline": self._settings.name, "source": str(first.source)}
            log.warning("%s is a dead letter: %s", first.source, first.reason, extra=fields)
        if now > self._lag_due:
            self._lag_due = now + _LAG_SECONDS
            self._metrics.lag.set(self._subscription.lag())


def next_batch_size(size: int, records: int, seconds: float) -> int:
    """Bounds a batch by time, however slow the rules or large the records."""
    # Reports of a partition's end take places in a poll, so a full one may bring far fewer records than its size.
    if 4 * records < size and seconds <= _WORK_SECONDS:
        return size
    fitting = int(records * _WORK_SECONDS / max(seconds, 1e-6))
    return max(1, min(fitting, 4 * size, _LARGEST_BATCH))


def _after(runs: list[Run], done: int) -> list[Run]:
    rest = []
    for run in runs:
        if done < len(run.messages):
            rest.append(Run(run.topic, run.partition, run.messages[done:]))
        done = max(0, done - len(run.messages))
    return rest
