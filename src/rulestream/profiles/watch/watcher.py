"""`rulestream profile watch`: cuts topics into windows, and learns a reference from each or compares it with one."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from rulestream.engine.message_parts import timestamp_of
from rulestream.errors import OutageError, SetupError, as_bad_record
from rulestream.expr.paths import Path
from rulestream.findings.outbox import Outbox
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.reader import TimeOrderedReader
from rulestream.mart.database import Mart
from rulestream.mart.findings import store_finding
from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.drift.report import UNSTEADY, conformance
from rulestream.profiles.model import Origin, masked, paths_of
from rulestream.profiles.sources.topics import TopicRows
from rulestream.profiles.storage import read_profile
from rulestream.profiles.watch.settings import WatchSettings, watch_settings
from rulestream.profiles.watch.store import ReferenceStore, WatchProgress, stored_profile, version_of
from rulestream.profiles.watch.window import ActiveReference, Season, Window, WindowResult
from rulestream.runtime.metrics import MetricFactory
from rulestream.runtime.service import Service, Signals
from rulestream.settings.file import SettingsFile

log = logging.getLogger(__name__)


_Sample = tuple[str, tuple[str, ...], float]
_GAUGES = {
    "conformance": ("The share of checks that the latest window passed, as the mean of its fields'.", ()),
    "field_conformance": ("The share of a field's checks that the latest window passed.", ("field",)),
    "statistic": ("A field's statistic in the latest window.", ("field", "statistic")),
    "bound": ("Where the band of a statistic ends.", ("field", "statistic", "side")),
}
_GRACE_SECONDS = 2
_RESEND_SECONDS = 30
_LOOK_SECONDS = 2
_FEWEST_TO_LEARN = 30


class WatchMetrics:
    """Field labels come from the reference, so records cannot add series."""

    def __init__(self, registry: CollectorRegistry) -> None:
        metrics = MetricFactory(registry, "profile", ("profile",))
        self.windows = metrics.counter("windows", "Windows stored: learned, conforms or deviates.", "result")
        self.records = metrics.counter("records", "Records in stored windows.")
        self.unreadable = metrics.counter("unreadable_records", "Records that could not be read, in stored windows.")
        self.findings = metrics.counter("findings", "Findings raised.")
        self._latest: dict[str, list[_Sample]] = {}
        registry.register(self)

    def start(self, name: str) -> None:
        """Series start at zero, so that the first increase shows."""
        for result in ("learned", "conforms", "deviates"):
            self.windows.labels(name, result)
        for each in (self.records, self.unreadable, self.findings):
            each.labels(name)

    def set_latest(self, result: WindowResult) -> None:
        self._latest[result.watch.name] = list(_samples(result))

    def collect(self) -> Iterator[Metric]:
        families = {
            name: GaugeMetricFamily(f"rulestream_profile_{name}", description, labels=("profile", *labels))
            for name, (description, labels) in _GAUGES.items()
        }
        for watch, samples in self._latest.copy().items():
            for name, labels, value in samples:
                families[name].add_metric((watch, *labels), value)
        return iter(families.values())


def _samples(result: WindowResult) -> Iterator[_Sample]:
    yield "conformance", (), result.conformance
    for name in result.checks.keys() & result.reference.detector.reference.fields.keys():
        field, checks = result.profile.fields[name], result.checks[name]
        yield "field_conformance", (name,), conformance(checks)
        steady = [check for check in checks if check.statistic not in UNSTEADY]
        values: dict[str, float | None] = {"distinct": field.distinct, **dict(field.summary or {})}
        values |= {check.statistic: check.value for check in steady}
        yield from (("statistic", (name, statistic), value) for statistic, value in values.items() if value is not None)
        for check in steady:
            bounds = {"low": check.low, "high": check.high}
            yield from (("bound", (name, check.statistic, side), at) for side, at in bounds.items() if at is not None)


@dataclass(frozen=True)
class WatchContext:
    cluster: Cluster
    mart: Mart
    outbox: Outbox
    metrics: WatchMetrics
    signals: Signals


class Watcher:
    """A `ServiceLoop` for one watch. All its state is in the mart, so after a failure the open window is read again."""

    def __init__(self, watch: WatchSettings, context: WatchContext) -> None:
        self._watch, self._context = watch, context
        self._rows = TopicRows(context.cluster, watch.topic)
        self._from_file = read_profile(watch.reference) if watch.reference else None
        self._progress = WatchProgress(watch.name, watch.topic)
        self._reader: TimeOrderedReader | None = None
        self._window: Window | None = None
        self._reference: ActiveReference | None = None
        self._last_record_at = time.monotonic()
        self._send_due = self._look_due = 0.0
        context.metrics.start(watch.name)

    def run_once(self) -> bool:
        if self._is_learning_in_vain():
            # The open window's records are read again, and compared with the reference that there is now.
            self.close()
        reader = self._reader or self._resume()
        reader.fetch(0.1)
        self._progress.topic_id = reader.topic_id
        with self._starting_over_on_outage():
            for message in reader.ready():
                self._add_record(message)
                if self._context.signals.stopping:
                    break
            if self._is_overdue and reader.is_caught_up and time.monotonic() - self._last_record_at > _GRACE_SECONDS:
                self._close_window()
        self._send_findings()
        return True

    def wait(self, seconds: float) -> None:
        self._context.signals.sleep(seconds)

    def is_idle(self, seconds: float) -> bool:
        is_quiet = time.monotonic() - self._last_record_at >= seconds
        return is_quiet and self._reader is not None and self._reader.is_caught_up and not self._is_overdue

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = self._window = None

    @property
    def _is_overdue(self) -> bool:
        return self._window is not None and self._window.deadline <= datetime.now(UTC)

    @property
    def _sensitive(self) -> frozenset[Path]:
        return self._rows.sensitive | paths_of(self._watch.sensitive)

    def _is_learning_in_vain(self) -> bool:
        """Whether a person has saved a reference since learning began."""
        if self._window is None or self._window.reference or time.monotonic() < self._look_due:
            return False
        self._look_due = time.monotonic() + _LOOK_SECONDS
        with self._context.mart.reading() as connection:
            latest = ReferenceStore(connection, self._watch.name).latest(self._window.season.name)
        return bool(latest and latest.definition_id)

    @contextmanager
    def _starting_over_on_outage(self) -> Iterator[None]:
        try:
            yield
        except OutageError:
            self.close()
            raise

    def _resume(self) -> TimeOrderedReader:
        watch, cluster = self._watch, self._context.cluster
        with self._context.mart.writing() as connection:
            self._progress = WatchProgress.load(connection, watch.name, watch.topic)
            if self._from_file:
                ReferenceStore(connection, watch.name).adopt_file(masked(self._from_file, self._sensitive))
        group = cluster.settings.group("profile", watch.name)
        self._reader = TimeOrderedReader(
            cluster, watch.topic, group, self._progress.offsets.copy(), self._progress.topic_id
        )
        return self._reader

    def _add_record(self, message: Any) -> None:
        self._last_record_at, now = time.monotonic(), datetime.now(UTC)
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
                log.warning("skipped %s: %s", SourceOffset.of(message), error)
            window.unreadable += 1
        self._progress.offsets[message.partition()] = message.offset() + 1
        if window.is_full:
            self._close_window()

    def _open_window(self, moment: datetime) -> Window:
        """Asks the mart each time, since a person may have refined the reference, or asked to relearn it."""
        season = Season.at(moment, self._watch)
        with self._context.mart.reading() as connection:
            latest = ReferenceStore(connection, self._watch.name).latest(season.name)
            if latest is None or latest.definition_id is None:
                self._reference = None
            elif self._reference is None or self._reference.definition_id != latest.definition_id:
                profile = stored_profile(connection, latest.definition_id)
                detector = DriftDetector(
                    profile, DriftOptions(threshold=self._watch.threshold, sensitive=self._sensitive)
                )
                self._reference = ActiveReference(latest.definition_id, version_of(profile), detector)
        return Window(self._watch, moment, season, self._reference)

    def _close_window(self) -> None:
        window, self._window = self._window, None
        if window is None or not (window.profiler.records or window.unreadable):
            return
        if window.reference:
            result = self._compare(window, window.reference)
        elif window.is_full or window.profiler.records >= _FEWEST_TO_LEARN:
            result = self._learn(window)
        else:
            log.warning(
                "%s has only %d records to learn from, and tries again", self._watch.name, window.profiler.records
            )
            return
        metrics, name = self._context.metrics, self._watch.name
        metrics.records.labels(name).inc(window.profiler.records)
        metrics.unreadable.labels(name).inc(window.unreadable)
        metrics.windows.labels(name, result).inc()

    def _learn(self, window: Window) -> str:
        origin = Origin(name=self._context.cluster.settings.name, kind="topic")
        profile = masked(window.profiler.reference(origin, self._watch.topic), self._sensitive)
        with self._context.mart.writing() as connection:
            self._progress.claim_next_window(connection)
            added = ReferenceStore(connection, self._watch.name).add_learned(window.season.name, profile)
            self._progress.reported = []
            self._progress.store(connection)
        whose = f"{self._watch.name} {window.season.name}".rstrip()
        part = {"part": self._watch.name}
        if added:
            log.info("learned a reference for %s from %d records", whose, profile.records, extra=part)
        else:
            log.info("%s keeps the reference that was saved while it was learning", whose, extra=part)
        return "learned"

    def _compare(self, window: Window, reference: ActiveReference) -> str:
        progress = self._progress
        profile, checks = reference.detector.compare(window.profiler.profile(), self._sensitive)
        result = WindowResult(
            self._watch, progress.windows + 1, window, reference, profile, {**window.readability, **checks}
        )
        finding = result.finding(progress.offsets, progress.reported)
        with self._context.mart.writing() as connection:
            progress.claim_next_window(connection)
            result.store(connection)
            if finding:
                store_finding(connection, finding)
            progress.reported = result.deviation_keys
            progress.store(connection)
        self._context.metrics.set_latest(result)
        if finding:
            log.warning("%s", finding.message, extra={"part": self._watch.name})
            self._context.metrics.findings.labels(self._watch.name).inc()
            self._send_due = 0
        return "deviates" if result.deviation_keys else "conforms"

    def _send_findings(self) -> None:
        if time.monotonic() >= self._send_due:
            if (delivery := self._context.outbox.send()).error:
                log.warning("%d findings wait to be sent: %s", delivery.unsent, delivery.error)
            self._send_due = time.monotonic() + _RESEND_SECONDS


def run_watches(file: SettingsFile, service: Service, until_idle: float | None = None) -> None:
    """Returns when the service is stopped or idle. Raises SetupError."""
    file.require("kafka", "mart", "profiles")
    file.load_plugins()
    watches, cluster, metrics = watch_settings(file), Cluster(file.settings), WatchMetrics(service.metrics)

    with Mart.of(file) as mart:
        watchers = {
            watch.name: Watcher(watch, WatchContext(cluster, mart, Outbox.of(file, mart), metrics, service.signals))
            for watch in watches
        }
        if service.retry("start-up", lambda: _check_topics(cluster, watches, may_wait=until_idle is None)):
            service.run(watchers, until_idle)


def _check_topics(cluster: Cluster, watches: list[WatchSettings], *, may_wait: bool) -> None:
    """A service waits for a topic that another service has yet to create; a run that is to end cannot."""
    cluster.check_reachable()
    if not may_wait and (missing := cluster.missing(watch.topic for watch in watches)):
        raise SetupError(f"there is no topic {', '.join(missing)}; check `topic` under profiles.watch")
