"""One watch: cuts its topic into windows, and learns from each or judges it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from rulestream.engine.message_parts import timestamp_of
from rulestream.errors import OutageError, as_bad_record
from rulestream.expr.paths import Path
from rulestream.findings.outbox import Outbox
from rulestream.findings.store import store_finding
from rulestream.kafka.cluster import Cluster
from rulestream.mart.database import Mart
from rulestream.profiles.judging.comparison import Comparison, Options
from rulestream.profiles.masking import masked, paths_of
from rulestream.profiles.model import Origin
from rulestream.profiles.sources.timeline import Timeline
from rulestream.profiles.sources.topics import TopicRows
from rulestream.profiles.storage import read_profile
from rulestream.profiles.watch.metrics import WatchMetrics
from rulestream.profiles.watch.progress import Progress
from rulestream.profiles.watch.references import References, stored_profile, version_of
from rulestream.profiles.watch.settings import WatchSettings
from rulestream.profiles.watch.verdict import Verdict
from rulestream.profiles.watch.window import Reference, Season, Window
from rulestream.runtime.signals import Signals

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2
_RESEND_SECONDS = 30
_FEWEST_TO_LEARN = 30


@dataclass(frozen=True)
class Surroundings:
    cluster: Cluster
    mart: Mart
    outbox: Outbox
    metrics: WatchMetrics
    signals: Signals


class Watcher:
    """A loop of a role. Only the mart remembers: after a failure, the open window is read again."""

    def __init__(self, watch: WatchSettings, around: Surroundings) -> None:
        self._watch, self._around = watch, around
        self._rows = TopicRows(around.cluster, watch.topic)
        self._from_file = read_profile(watch.reference) if watch.reference else None
        self._progress = Progress(watch.name, watch.topic)
        self._timeline: Timeline | None = None
        self._window: Window | None = None
        self._reference: Reference | None = None
        self._heard = time.monotonic()
        self._send_due = 0.0
        around.metrics.start(watch.name)

    def turn(self) -> bool:
        timeline = self._timeline or self._resume()
        timeline.fetch(0.1)
        self._progress.topic_id = timeline.topic_id
        with self._starting_over_on_outage():
            for message in timeline.ready():
                self._take(message)
                if self._around.signals.stopping:
                    break
            if self._is_overdue and timeline.is_caught_up and time.monotonic() - self._heard > _GRACE_SECONDS:
                self._close_window()
        self._send_findings()
        return True

    def wait(self, seconds: float) -> None:
        self._around.signals.sleep(seconds)

    def is_idle(self, seconds: float) -> bool:
        is_quiet = time.monotonic() - self._heard >= seconds
        return is_quiet and self._timeline is not None and self._timeline.is_caught_up and not self._is_overdue

    def close(self) -> None:
        if self._timeline:
            self._timeline.close()
        self._timeline = self._window = None

    @property
    def _is_overdue(self) -> bool:
        return self._window is not None and self._window.deadline <= datetime.now(UTC)

    @property
    def _sensitive(self) -> frozenset[Path]:
        return self._rows.sensitive | paths_of(self._watch.sensitive)

    @contextmanager
    def _starting_over_on_outage(self) -> Iterator[None]:
        try:
            yield
        except OutageError:
            self.close()
            raise

    def _resume(self) -> Timeline:
        watch, cluster = self._watch, self._around.cluster
        with self._around.mart.writing() as connection:
            self._progress = Progress.load(connection, watch.name, watch.topic)
            if self._from_file:
                References(connection, watch.name).adopt_file(masked(self._from_file, self._sensitive))
        group = cluster.settings.group("profile", watch.name)
        self._timeline = Timeline(cluster, watch.topic, group, self._progress.offsets.copy(), self._progress.topic_id)
        return self._timeline

    def _take(self, message: Any) -> None:
        self._heard, now = time.monotonic(), datetime.now(UTC)
        moment = min(timestamp_of(message) or now, now)
        if self._window and moment >= self._window.deadline:
            self._close_window()
        window = self._window = self._window or self._open_window(moment)
        try:
            if (row := self._rows.row(message)) is not None:
                window.add(row, moment)
        except Exception as caught:
            error = as_bad_record(caught)
            if not window.unreadable:
                log.warning("passed over %s/%d/%d: %s", message.topic(), message.partition(), message.offset(), error)
            window.unreadable += 1
        self._progress.offsets[message.partition()] = message.offset() + 1
        if window.is_full:
            self._close_window()

    def _open_window(self, moment: datetime) -> Window:
        """Asks the mart each time, since a person may have refined the reference, or wants it learned anew."""
        season = Season.at(moment, self._watch)
        with self._around.mart.reading() as connection:
            latest = References(connection, self._watch.name).latest(season.name)
            if latest is None or latest.definition_id is None:
                self._reference = None
            elif self._reference is None or self._reference.definition_id != latest.definition_id:
                profile = stored_profile(connection, latest.definition_id)
                comparison = Comparison(profile, Options(threshold=self._watch.threshold, sensitive=self._sensitive))
                self._reference = Reference(latest.definition_id, version_of(profile), comparison)
        return Window(self._watch, moment, season, self._reference)

    def _close_window(self) -> None:
        window, self._window = self._window, None
        if window is None or not (window.tally.records or window.unreadable):
            return
        if window.reference:
            result = self._judge(window, window.reference)
        elif window.is_full or window.tally.records >= _FEWEST_TO_LEARN:
            result = self._learn(window)
        else:
            log.warning("%s has only %d records to learn from, and tries again", self._watch.name, window.tally.records)
            return
        metrics, name = self._around.metrics, self._watch.name
        metrics.records.labels(name).inc(window.tally.records)
        metrics.unreadable.labels(name).inc(window.unreadable)
        metrics.windows.labels(name, result).inc()

    def _learn(self, window: Window) -> str:
        origin = Origin(name=self._around.cluster.settings.name, kind="topic")
        profile = masked(window.tally.reference(origin, self._watch.topic), self._sensitive)
        with self._around.mart.writing() as connection:
            self._progress.claim_next_window(connection)
            References(connection, self._watch.name).add(window.season.name, profile, "learned")
            self._progress.reported = []
            self._progress.store(connection)
        whose = f"{self._watch.name} {window.season.name}".rstrip()
        log.info("learned a reference for %s from %d records", whose, profile.records, extra={"part": self._watch.name})
        return "learned"

    def _judge(self, window: Window, reference: Reference) -> str:
        progress = self._progress
        profile, checks = reference.comparison.judged(window.tally.profile(), self._sensitive)
        verdict = Verdict(
            self._watch, progress.windows + 1, window, reference, profile, {**window.readability, **checks}
        )
        finding = verdict.finding(progress.offsets, progress.reported)
        with self._around.mart.writing() as connection:
            progress.claim_next_window(connection)
            verdict.store(connection)
            if finding:
                store_finding(connection, finding)
            progress.reported = verdict.troubles
            progress.store(connection)
        self._around.metrics.show(verdict)
        if finding:
            log.warning("%s", finding.message, extra={"part": self._watch.name})
            self._around.metrics.findings.labels(self._watch.name).inc()
            self._send_due = 0
        return "deviates" if verdict.troubles else "conforms"

    def _send_findings(self) -> None:
        if time.monotonic() >= self._send_due:
            if (delivery := self._around.outbox.send()).trouble:
                log.warning("%d findings wait to be sent: %s", delivery.unsent, delivery.trouble)
            self._send_due = time.monotonic() + _RESEND_SECONDS
