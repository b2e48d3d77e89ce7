"""What the clock's loop and the events' loop share: the current files, and threads that run groups."""

import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from prometheus_client import Counter, Gauge

from rulestream.checks.check import Group
from rulestream.checks.checks import Checks
from rulestream.checks.execution import record_error
from rulestream.checks.failure import CheckError
from rulestream.checks.results import Call, Run
from rulestream.errors import SetupError, describe_unexpected
from rulestream.findings.outbox import Outbox
from rulestream.runtime.role import Role

log = logging.getLogger(__name__)

_GROUPS_AT_ONCE = 4
_LOOK_SECONDS = 1


class Jobs:
    """A query may take minutes, and the loops have to keep turning meanwhile."""

    def __init__(self, checks: Checks, outbox: Outbox, role: Role) -> None:
        self.mart = checks.mart
        self._checks = checks
        self._outbox = outbox
        self._threads = ThreadPoolExecutor(_GROUPS_AT_ONCE)
        self._reloading, self._sending = threading.Lock(), threading.Lock()
        self._texts, self._library = checks.folder.texts(), checks.library()
        self._look_again = 0.0
        self._runs = Counter(
            "rulestream_check_runs", "Runs of checks, by status.", ["check", "status"], registry=role.metrics
        )
        self._last_run = Gauge(
            "rulestream_check_last_run_timestamp_seconds", "When a check last ran.", ["check"], registry=role.metrics
        )

    def groups(self) -> dict[str, Group]:
        """Follows the files. While they have faults, the last good ones stay in use."""
        with self._reloading:
            if time.monotonic() >= self._look_again:
                self._look_again = time.monotonic() + _LOOK_SECONDS
                try:
                    self._reload()
                except SetupError as error:
                    log.error("the checks files are not used as they are now: %s", error)
                except Exception as error:
                    log.error("the checks files are not used as they are now: %s", describe_unexpected(error))
            return self._library.groups

    def start(self, group: Group, call: Call) -> Future[None]:
        return self._threads.submit(lambda: self._report(self._checks.run(group.checks, call)))

    def refuse(self, group: Group, call: Call, error: CheckError) -> Future[None]:
        """Records that the group was called for and could not be run."""
        runs = (record_error(self.mart, check, call, error) for check in group.checks)
        return self._threads.submit(self._report, runs)

    def send_waiting(self) -> Future[None]:
        return self._threads.submit(self._send)

    def close(self) -> None:
        """What has not started is not lost: its time or its message is still owed at the next start."""
        self._threads.shutdown(cancel_futures=True)

    def _reload(self) -> None:
        if (texts := self._checks.folder.texts()) != self._texts:
            self._texts = texts
            self._library = self._checks.library()
            log.info("the checks files have changed, and are in use")

    def _report(self, runs: Iterable[Run]) -> None:
        for run in runs:
            status = "ERROR" if run.error else run.status
            self._runs.labels(run.check, status).inc()
            self._last_run.labels(run.check).set(run.finished.timestamp())
            # A database's error may quote a row, so it stays in the mart.
            log.info("%s: %s", run.check, status, extra={"check": run.check, "run": run.id, "cause": run.cause})
        self._send()

    def _send(self) -> None:
        with self._sending:
            if (delivery := self._outbox.send()).trouble:
                log.warning("%d findings wait to be sent: %s", delivery.unsent, delivery.trouble)
