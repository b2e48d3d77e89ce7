"""`--workers N`: processes that are restarted when they die, behind one set of metrics and health."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from prometheus_client import CollectorRegistry
from prometheus_client.metrics_core import CounterMetricFamily, Metric

from rulestream.errors import SetupError
from rulestream.runtime.health import STUCK_AFTER_SECONDS, HealthProblems, serve_http
from rulestream.runtime.metrics import merge_metrics
from rulestream.runtime.service import Service, Signals, log_as_json
from rulestream.settings.model import HttpSettings

log = logging.getLogger(__name__)

Work = Callable[[Service], None]
"""Must survive pickling, as a `functools.partial` of a module's function does."""

_REPORT_SECONDS = 0.5
_SILENT_AFTER_SECONDS = 10
_GRACE_SECONDS = 25
_LONGEST_BACKOFF_SECONDS = 30


class Worker:
    """The supervisor's view of one process."""

    def __init__(self, service: str, work: Work, failures: int = 0) -> None:
        self.failures = failures
        self.metrics: list[Metric] = []
        self.problems = HealthProblems(unready={"role": "starting"})
        self.setup_error: str | None = None
        self.started = self.reported_at = time.monotonic()
        self.reports, worker_end = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.get_context("spawn").Process(
            target=_worker_main, args=(service, work, worker_end)
        )
        self.process.start()
        worker_end.close()

    def receive_report(self) -> None:
        try:
            self.metrics, self.problems, self.setup_error = self.reports.recv()
            self.reported_at = time.monotonic()
        except (EOFError, OSError):
            self.reports.close()
            self.process.join()

    @property
    def has_ended(self) -> bool:
        return self.reports.closed

    @property
    def has_crashed(self) -> bool:
        return self.has_ended and self.process.exitcode != 0

    def send(self, number: signal.Signals) -> None:
        if not self.has_ended and self.process.pid:
            os.kill(self.process.pid, number)


class Supervisor:
    def __init__(self, service: str, work: Work, count: int) -> None:
        self._service = service
        self._work = work
        self._count = count
        self._signals = Signals()
        self._workers: list[Worker] = []
        self._retired: list[Metric] = []
        self._restarts = 0
        self._hangups = 0
        self._lock = threading.Lock()

    def run(self, http: HttpSettings | None) -> None:
        """Returns when stopped, or when every worker has ended by itself. One worker's SetupError ends them all."""
        log_as_json(self._service)
        self._signals.listen()
        registry = CollectorRegistry()
        registry.register(self)
        with serve_http(http, self._service, registry, self._problems):
            try:
                self._workers = [self._start() for _ in range(self._count)]
                while not self._signals.stopping and not self._is_over():
                    self._receive_reports()
                    self._forward_hangups()
                    self._replace_crashed()
            finally:
                self._stop_all()
        if setup_error := next((worker.setup_error for worker in self._workers if worker.setup_error), None):
            raise SetupError(setup_error)

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            running = [worker.metrics for worker in self._workers if not worker.has_ended]
            yield from merge_metrics(
                running, [self._retired, *(each.metrics for each in self._workers if each.has_ended)]
            )
        yield CounterMetricFamily("rulestream_worker_restarts", "Workers that died and were replaced.", self._restarts)

    def _start(self, failures: int = 0) -> Worker:
        worker = Worker(self._service, self._work, failures)
        log.info("started worker %s", worker.process.pid, extra={"worker": worker.process.pid})
        return worker

    def _is_over(self) -> bool:
        has_setup_error = any(worker.setup_error for worker in self._workers)
        return has_setup_error or all(worker.has_ended and not worker.has_crashed for worker in self._workers)

    def _receive_reports(self) -> None:
        ready = wait([worker.reports for worker in self._workers if not worker.has_ended], 0.1)
        for worker in self._workers:
            if worker.reports in ready:
                worker.receive_report()

    def _forward_hangups(self) -> None:
        if self._hangups != self._signals.hangups:
            self._hangups = self._signals.hangups
            # One that has not reported yet has no handler, and is about to read the rules anyway.
            for worker in self._workers:
                if worker.metrics:
                    worker.send(signal.SIGHUP)

    def _replace_crashed(self) -> None:
        for number, worker in enumerate(self._workers):
            failures = worker.failures + 1 if worker.reported_at - worker.started < _SILENT_AFTER_SECONDS else 0
            backoff = min(0.1 * 2 ** min(failures, 10), _LONGEST_BACKOFF_SECONDS)
            if worker.has_crashed and not worker.setup_error and time.monotonic() > worker.reported_at + backoff:
                log.error("worker %s died with status %s", worker.process.pid, worker.process.exitcode)
                replacement = self._start(failures)
                with self._lock:
                    self._retired = merge_metrics([], [self._retired, worker.metrics])
                    self._workers[number] = replacement
                    self._restarts += 1

    def _stop_all(self) -> None:
        for worker in self._workers:
            worker.send(signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while not all(worker.has_ended for worker in self._workers):
            self._receive_reports()
            if time.monotonic() > deadline:
                for worker in self._workers:
                    worker.send(signal.SIGKILL)

    def _problems(self) -> HealthProblems:
        problems = HealthProblems(unready={} if self._workers else {"role": "starting"})
        for number, worker in enumerate(self._workers, 1):
            name, silence = f"worker {number}", time.monotonic() - worker.reported_at
            if worker.has_crashed:
                problems.unready[name] = "died, and will be replaced"
            elif not worker.has_ended:
                problems.stuck.update({f"{name}: {part}": why for part, why in worker.problems.stuck.items()})
                problems.unready.update({f"{name}: {part}": why for part, why in worker.problems.unready.items()})
                if silence > _SILENT_AFTER_SECONDS:
                    problems.unready[name] = f"silent for {silence:.0f} s"
                if silence > STUCK_AFTER_SECONDS:
                    problems.stuck[name] = problems.unready[name]
        return problems


def _worker_main(name: str, work: Work, reports: Connection) -> None:
    """The entry point of a worker process."""
    service, finished, setup_error = Service(name), threading.Event(), None

    def report() -> None:
        reports.send((list(service.metrics.collect()), service.health.problems(), setup_error))

    def keep_reporting() -> None:
        with suppress(OSError):
            while not finished.wait(_REPORT_SECONDS):
                report()
        # Either we are done, or the supervisor is gone and nobody would stop us.
        service.signals.stop()

    reporter = threading.Thread(target=keep_reporting)
    with service.as_process(None):
        reporter.start()
        try:
            work(service)
        except SetupError as error:
            setup_error = str(error)
        finally:
            finished.set()
            reporter.join()
            with suppress(OSError):
                report()
    sys.exit(2 if setup_error else 0)
