"""Runs each group when its schedule is due."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import datetime

from sqlalchemy import select

from rulestream.checks.check import Group
from rulestream.checks.cron import latest_due
from rulestream.checks.results import Call
from rulestream.checks.scheduler.jobs import Jobs
from rulestream.expr.times import clock
from rulestream.expr.values import to_text
from rulestream.mart.database import upsert
from rulestream.mart.tables import check_schedules
from rulestream.runtime.signals import Signals

_RESEND_SECONDS = 60


class ClockLoop:
    """A time counts as done only once its runs are recorded, so a crash repeats it rather than losing it."""

    def __init__(self, jobs: Jobs, signals: Signals, now: Callable[[], datetime] = clock) -> None:
        self._jobs = jobs
        self._signals = signals
        self._now = now
        self._done_until: dict[str, datetime] = {}
        self._running: dict[str, tuple[datetime, Future[None]]] = {}
        self._resending: Future[None] | None = None
        self._resend_at = 0.0
        self._busy_at = time.monotonic()

    def turn(self) -> bool:
        self._collect()
        for group in self._jobs.groups().values():
            if group.schedule and group.name not in self._running:
                self._start_if_due(group)
        if not self._resending and time.monotonic() >= self._resend_at:
            self._resending, self._resend_at = self._jobs.send_waiting(), time.monotonic() + _RESEND_SECONDS
        if self._running:
            self._busy_at = time.monotonic()
        self._signals.sleep(0.1)
        return True

    def wait(self, seconds: float) -> None:
        self._signals.sleep(seconds)

    def is_idle(self, seconds: float) -> bool:
        return not (self._running or self._resending) and time.monotonic() - self._busy_at >= seconds

    def close(self) -> None:
        """A time that is cut short here is tried again, and what it has recorded is not recorded twice."""

    def _start_if_due(self, group: Group) -> None:
        if group.name not in self._done_until:
            self._recall(group.name)
        if due := latest_due(group, self._done_until[group.name], self._now()):
            call = Call("schedule", now=due, occasion=f"{group.name} at {to_text(due)}")
            self._running[group.name] = due, self._jobs.start(group, call)

    def _collect(self) -> None:
        for name, (due, job) in list(self._running.items()):
            if job.done():
                del self._running[name]
                job.result()
                self._mark(name, due)
        if (resending := self._resending) and resending.done():
            self._resending = None
            resending.result()

    def _recall(self, name: str) -> None:
        """A schedule that is new starts now."""
        with self._jobs.mart.reading() as connection:
            stored = connection.scalar(select(check_schedules.c.done_until).filter_by(group_name=name))
        if stored:
            self._done_until[name] = stored
        else:
            self._mark(name, self._now())

    def _mark(self, name: str, time: datetime) -> None:
        with self._jobs.mart.writing() as connection:
            upsert(connection, check_schedules, [{"group_name": name, "done_until": time}])
        self._done_until[name] = time
