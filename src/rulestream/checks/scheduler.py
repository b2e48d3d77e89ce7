"""`rulestream check schedule`: runs each group when its cron schedule is due or its event arrives."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import select

from rulestream.checks.check import CheckGroup, EventTrigger
from rulestream.checks.execution import record_error
from rulestream.checks.project import CheckProject
from rulestream.checks.results import CheckError, CheckRun, Invocation, unexpected_error
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError, describe_unexpected
from rulestream.expr.times import clock
from rulestream.expr.values import to_text
from rulestream.findings.outbox import Outbox
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.partitions import Offsets
from rulestream.mart.database import Mart, upsert
from rulestream.mart.tables import check_schedules
from rulestream.runtime.metrics import MetricFactory
from rulestream.runtime.service import Service, ServiceLoop, Signals
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import TopicSelector

log = logging.getLogger(__name__)


_GROUPS_AT_ONCE = 4
_RELOAD_SECONDS = 1
_RESEND_SECONDS = 60
_POLL_SECONDS = 0.1


def run_scheduler(file: SettingsFile, service: Service, until_idle: float | None = None) -> None:
    """Returns when the service is stopped or idle."""
    with Mart.of(file) as mart:
        jobs = JobRunner(CheckProject.of(file, mart), Outbox.of(file, mart), service)
        if any(group.event for group in jobs.groups().values()):
            file.require("kafka")
            file.raise_if_invalid()
        loops: dict[str, ServiceLoop] = {"schedules": CronLoop(jobs, service.signals)}
        if file.has("kafka") and (settings := file.settings).kafka:
            reader = RecordReader(registry=settings.registry_client())
            loops["events"] = EventTriggerLoop(jobs, Cluster(settings), reader, service.signals)
        try:
            if service.retry("start-up", mart.migrate):
                service.run(loops, until_idle)
        finally:
            jobs.close()


class JobRunner:
    """Runs groups in a thread pool, because a query may take minutes and the loops must keep polling meanwhile."""

    def __init__(self, checks: CheckProject, outbox: Outbox, service: Service) -> None:
        self.mart = checks.mart
        self._checks = checks
        self._outbox = outbox
        self._threads = ThreadPoolExecutor(_GROUPS_AT_ONCE)
        self._reloading, self._sending = threading.Lock(), threading.Lock()
        self._texts, self._library = checks.folder.texts(), checks.library()
        self._reload_due = 0.0
        metrics = MetricFactory(service.metrics, "check", ("check",))
        self._runs = metrics.counter("runs", "Runs of checks, by status.", "status")
        self._last_run = metrics.gauge("last_run_timestamp_seconds", "When a check last ran.")

    def groups(self) -> dict[str, CheckGroup]:
        """Reloads changed files. While they have errors, the last valid ones stay in use."""
        with self._reloading:
            if time.monotonic() >= self._reload_due:
                self._reload_due = time.monotonic() + _RELOAD_SECONDS
                try:
                    if (texts := self._checks.folder.texts()) != self._texts:
                        self._texts = texts
                        self._library = self._checks.library()
                        log.info("the checks files have changed, and are in use")
                except Exception as error:
                    why = error if isinstance(error, SetupError) else describe_unexpected(error)
                    log.error("the checks files are not used as they are now: %s", why)
            return self._library.groups

    def start(self, group: CheckGroup, invocation: Invocation) -> Future[None]:
        return self._threads.submit(lambda: self._report(self._checks.run(group.checks, invocation)))

    def record_failure(self, group: CheckGroup, invocation: Invocation, error: CheckError) -> Future[None]:
        """Records that the group was invoked and could not run."""
        runs = (record_error(self.mart, check, invocation, error) for check in group.checks)
        return self._threads.submit(self._report, runs)

    def send_pending(self) -> Future[None]:
        return self._threads.submit(self._send)

    def close(self) -> None:
        """A cancelled job is not lost: its due time or its message is still pending at the next start."""
        self._threads.shutdown(cancel_futures=True)

    def _report(self, runs: Iterable[CheckRun]) -> None:
        for run in runs:
            self._runs.labels(run.check, run.status_label).inc()
            self._last_run.labels(run.check).set(run.finished.timestamp())
            # A database's error may quote a row, so it stays in the mart.
            fields = {"check": run.check, "run": run.id, "cause": run.cause}
            log.info("%s: %s", run.check, run.status_label, extra=fields)
        self._send()

    def _send(self) -> None:
        with self._sending:
            if (delivery := self._outbox.send()).error:
                log.warning("%d findings wait to be sent: %s", delivery.unsent, delivery.error)


class CronLoop:
    """A due time counts as done only once its runs are stored, so a crash repeats it rather than losing it."""

    def __init__(self, jobs: JobRunner, signals: Signals, now: Callable[[], datetime] = clock) -> None:
        self._jobs = jobs
        self._signals = signals
        self._now = now
        self._done_until: dict[str, datetime] = {}
        self._running: dict[str, tuple[datetime, Future[None]]] = {}
        self._resending: Future[None] | None = None
        self._resend_at = 0.0
        self._busy_at = time.monotonic()

    def run_once(self) -> bool:
        self._collect()
        for group in self._jobs.groups().values():
            if group.schedule and group.name not in self._running:
                self._start_if_due(group)
        if not self._resending and time.monotonic() >= self._resend_at:
            self._resending, self._resend_at = self._jobs.send_pending(), time.monotonic() + _RESEND_SECONDS
        if self._running:
            self._busy_at = time.monotonic()
        self._signals.sleep(0.1)
        return True

    def wait(self, seconds: float) -> None:
        self._signals.sleep(seconds)

    def is_idle(self, seconds: float) -> bool:
        return not (self._running or self._resending) and time.monotonic() - self._busy_at >= seconds

    def close(self) -> None:
        """An interrupted due time is retried, and the runs that it stored are not stored twice."""

    def _start_if_due(self, group: CheckGroup) -> None:
        if group.name not in self._done_until:
            self._load_done_until(group.name)
        if due := group.latest_due(self._done_until[group.name], self._now()):
            invocation = Invocation("schedule", now=due, occasion=f"{group.name} at {to_text(due)}")
            self._running[group.name] = due, self._jobs.start(group, invocation)

    def _collect(self) -> None:
        for name, (due, job) in list(self._running.items()):
            if job.done():
                del self._running[name]
                job.result()
                self._store_done_until(name, due)
        if (resending := self._resending) and resending.done():
            self._resending = None
            resending.result()

    def _load_done_until(self, name: str) -> None:
        """A new schedule starts from the current time."""
        with self._jobs.mart.reading() as connection:
            stored = connection.scalar(select(check_schedules.c.done_until).filter_by(group_name=name))
        if stored:
            self._done_until[name] = stored
        else:
            self._store_done_until(name, self._now())

    def _store_done_until(self, name: str, time: datetime) -> None:
        with self._jobs.mart.writing() as connection:
            upsert(connection, check_schedules, [{"group_name": name, "done_until": time}])
        self._done_until[name] = time


class EventTriggerLoop:
    """Has a consumer for each group with an event, and runs the group for each message."""

    def __init__(self, jobs: JobRunner, cluster: Cluster, reader: RecordReader, signals: Signals) -> None:
        self._jobs = jobs
        self._cluster = cluster
        self._reader = reader
        self._signals = signals
        self._listeners: dict[tuple[str, str], _Listener] = {}
        self._stopped: dict[tuple[str, str], SetupError] = {}

    @property
    def problems(self) -> dict[str, OutageError | SetupError]:
        paused = {topic: error for each in self._listeners.values() for topic, error in each.consumer.problems.items()}
        return paused | {topic: error for (_, topic), error in self._stopped.items()}

    def run_once(self) -> bool:
        groups = {(group.name, group.event.topic): group for group in self._jobs.groups().values() if group.event}
        self._stopped = {key: error for key, error in self._stopped.items() if key in groups}
        groups = {key: group for key, group in groups.items() if key not in self._stopped}
        for key in self._listeners.keys() - groups.keys():
            self._listeners.pop(key).consumer.close()
        for name, topic in groups.keys() - self._listeners.keys():
            consumer_group = self._cluster.settings.group("check", name)
            consumer = GroupConsumer(self._cluster, consumer_group, TopicSelector((topic,)), self._signals)
            self._listeners[name, topic] = _Listener(consumer, self._jobs, self._reader)
        outages = []
        for key, group in groups.items():
            try:
                self._listeners[key].run_once(group)
            except OutageError as error:
                outages.append(error)
            except SetupError as error:
                # Other groups' events continue.
                self._stopped[key] = error
        if outages:
            raise outages[0]
        self._signals.sleep(0 if groups else _POLL_SECONDS)
        return True

    def wait(self, seconds: float) -> None:
        for listener in self._listeners.values():
            listener.consumer.wait(seconds / len(self._listeners))

    def is_idle(self, seconds: float) -> bool:
        return all(listener.is_idle(seconds) for listener in self._listeners.values())

    def close(self) -> None:
        for listener in self._listeners.values():
            listener.consumer.close()


class _Listener:
    """Takes one message at a time, and commits it once its runs are recorded."""

    def __init__(self, consumer: GroupConsumer, jobs: JobRunner, reader: RecordReader) -> None:
        self.consumer = consumer
        self._jobs = jobs
        self._reader = reader
        self._message: Any = None
        self._job: Future[None] | None = None
        self._offsets: Offsets = {}

    def run_once(self, group: CheckGroup) -> None:
        if self._message is None:
            polled = self.consumer.poll(1, _POLL_SECONDS)
            self._message, self._offsets = polled[0].messages[0] if polled else None, self.consumer.offsets()
        if self._message is not None and not self._job:
            self._job = self._start(group, self._message)
        if self._job and not self._job.done():
            self.consumer.wait(_POLL_SECONDS)
            return
        job, self._job = self._job, None
        if job:
            job.result()
        self._message = None
        self.consumer.commit(self._offsets)

    def is_idle(self, seconds: float) -> bool:
        return self._message is None and self.consumer.is_idle(seconds)

    def _start(self, group: CheckGroup, message: Any) -> Future[None] | None:
        assert group.event
        source = SourceOffset.of(message)
        # The time tells a message from one at the same offset of a topic that was recreated.
        invocation = Invocation("event", occasion=f"{source} at {message.timestamp()[1]}")
        try:
            parameters = self._parameters(group.event, message, invocation)
        except OutageError:
            raise
        except Exception as error:
            # A SetupError is about this message too: its format is not supported, or an expression fails on it.
            why = error if isinstance(error, BadRecordError | SetupError) else unexpected_error(group.name, error)
            return self._jobs.record_failure(group, invocation, CheckError(f"the event {source} cannot be used: {why}"))
        return None if parameters is None else self._jobs.start(group, replace(invocation, parameters=parameters))

    def _parameters(self, event: EventTrigger, message: Any, invocation: Invocation) -> dict[str, Any] | None:
        """Returns the run's parameters, or None for a message that does not trigger this group."""
        if not (event.when or event.parameters):
            return {}
        record = self._reader.read(message)
        if record.row is None:
            return None
        context = self._reader.context(record, message)
        if event.when and not event.when.holds(record.row, invocation.now, context):
            return None
        return {name: each.value(record.row, invocation.now, context) for name, each in event.parameters.items()}
