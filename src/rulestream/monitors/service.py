"""The service loop of the monitors, which `rulestream mart load` runs beside its loaders."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from time import monotonic

from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.findings.outbox import Outbox
from rulestream.kafka.cluster import Cluster
from rulestream.mart.database import Mart
from rulestream.mart.grains import floor
from rulestream.monitors.rounds import run_round
from rulestream.monitors.series import PERIOD_SECONDS
from rulestream.monitors.settings import MonitorsSettings
from rulestream.monitors.watermarks import Watermark
from rulestream.runtime.metrics import MetricFactory
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile

log = logging.getLogger(__name__)

_POLL_SECONDS = 5
_PATIENCE = timedelta(seconds=30)
"""How long a round waits for the slowest pipeline, so that pipelines that move together are judged together."""


class MonitorLoop:
    def __init__(
        self, file: SettingsFile, settings: MonitorsSettings, service: Service, cluster: Cluster, mart: Mart
    ) -> None:
        self.clock: Callable[[], datetime] = lambda: datetime.now(UTC)
        self._settings, self._signals, self._mart = settings, service.signals, mart
        self._outbox = Outbox.of(file, mart)
        self._watermarks = {each.name: Watermark(cluster, mart, each) for each in file.settings.pipelines}
        metrics = MetricFactory(service.metrics, "monitors")
        self._findings = metrics.counter("findings", "Findings that the monitors have made.")
        self._judged = metrics.gauge("judged_timestamp_seconds", "The end of the last period judged.", "pipeline")
        self._last_round: tuple[datetime, dict[str, datetime]] | None = None
        """The end of the period that it was for, and until when each pipeline was complete."""
        self._waiting_since: datetime | None = None
        self._step_due = 0.0
        self._has_unsent = True
        self._ends_when_idle = False

    def run_once(self) -> bool:
        if not self._ends_when_idle and monotonic() > self._step_due:
            self.step()
            self._step_due = monotonic() + _POLL_SECONDS
        self.wait(0.1)
        return True

    def step(self, patience: timedelta = _PATIENCE) -> None:
        """Runs a round if a period has ended or a pipeline has caught up. Raises OutageError or SetupError."""
        try:
            self._step(patience)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            # Unlike any other exception, this one leaves the loaders running.
            raise SetupError(describe_unexpected(error)) from error

    def wait(self, seconds: float) -> None:
        self._signals.sleep(seconds)

    def is_idle(self, seconds: float) -> bool:
        """Only `--until-idle` asks. It gets its round at the end, when the loaders have caught up."""
        self._ends_when_idle = True
        return True

    def close(self) -> None:
        try:
            if self._ends_when_idle:
                self.step(patience=timedelta())
        except OutageError as error:
            log.warning("the monitors leave the latest periods to the next run: %s", error)

    def _step(self, patience: timedelta) -> None:
        now, outage = self.clock(), None
        target = floor(now - self._settings.delay, PERIOD_SECONDS)
        for watermark in self._watermarks.values():
            try:
                watermark.advance(target)
            except OutageError as error:
                outage = error
        complete = {name: each.complete for name, each in self._watermarks.items() if each.complete}
        behind = [name for name in self._watermarks if complete.get(name) != target]
        if self._last_round != (target, complete):
            self._waiting_since = self._waiting_since or now
            if not behind or now - self._waiting_since >= patience:
                self._judge(complete, behind, now)
                self._last_round, self._waiting_since = (target, complete), None
        if self._has_unsent:
            if (delivery := self._outbox.send()).error:
                log.warning("%d findings wait to be sent: %s", delivery.unsent, delivery.error)
            self._has_unsent = bool(delivery.unsent)
        if outage:
            raise outage

    def _judge(self, complete: dict[str, datetime], behind: list[str], now: datetime) -> None:
        for name in behind:
            group = self._watermarks[name].waits_for
            log.warning("the monitors of %s wait for group %s to catch up", name, group, extra={"pipeline": name})
        for finding in run_round(self._mart, self._settings, complete, now):
            log.warning("%s", finding.message, extra={"part": "monitors"})
            self._findings.inc()
            self._has_unsent = True
        for name, until in complete.items():
            self._judged.labels(name).set(until.timestamp())
