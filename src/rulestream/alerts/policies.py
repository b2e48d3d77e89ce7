"""Notification policies, which decide when a route sends an alert.

A route sends one alert per record, digests, or threshold alerts, and may also send no-data alerts. Time is passed in as
an argument, in seconds on any monotonic clock.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from rulestream.alerts.alert import AlertSubject, AlertType
from rulestream.alerts.composer import AlertComposer
from rulestream.alerts.events import AlertGroup, PendingAlert, RouteEvent
from rulestream.alerts.settings import RouteSettings
from rulestream.config.durations import format_seconds
from rulestream.kafka.partitions import Offsets
from rulestream.results.result import Status
from rulestream.settings.model import PipelineSettings, Settings, TopicSelector

Enqueue: TypeAlias = Callable[[PendingAlert], object]
MutesNoData: TypeAlias = Callable[[str, str], bool]
"""Takes a pipeline and an input that has gone quiet, and returns whether a silence holds its alert back."""

_SLICES = 60


class NotificationPolicy:
    """Enqueues alerts as they become due. The default methods suit a policy that buffers nothing."""

    def __init__(self, composer: AlertComposer, enqueue: Enqueue) -> None:
        self._composer = composer
        self._enqueue = enqueue

    def restore(self, open_incidents: Collection[str], now: float) -> None:
        """Continues the incidents that an earlier process opened and did not resolve."""

    def add(self, event: RouteEvent, now: float) -> None:
        """Is called for every event, matching or not. After an OutageError, the same event is passed again."""

    def tick(self, now: float, is_caught_up: bool) -> None:
        """Is called regularly. Only a consumer that has caught up can tell that something has stopped."""

    def flush(self, now: float) -> None:
        """Enqueues now what would be sent at the end of a window."""

    def release(self) -> None:
        """Releases the offsets of events that are not due to be reported."""

    def held(self) -> Iterable[Offsets]:
        """Returns the earliest offsets of the buffered events, which must not be committed past."""
        return ()

    def due_groups(self) -> Iterable[AlertGroup]:
        """Returns the buffered matches that are certain to be sent."""
        return ()

    def would_report_muted(self) -> bool:
        """Whether the matches that were muted just now would otherwise have been sent."""
        return False


class PerRecordPolicy(NotificationPolicy):
    def add(self, event: RouteEvent, now: float) -> None:
        if event.matches:
            self._enqueue(self._composer.record(event))

    def would_report_muted(self) -> bool:
        return True


@dataclass
class _Window:
    end: float
    group: AlertGroup = field(default_factory=AlertGroup)


class DigestPolicy(NotificationPolicy):
    """Sends a subject's first match at once, and then one digest per window. A window without a match resets it."""

    def __init__(self, composer: AlertComposer, enqueue: Enqueue, seconds: float) -> None:
        super().__init__(composer, enqueue)
        self._seconds = seconds
        self._windows: dict[AlertSubject, _Window] = {}

    def add(self, event: RouteEvent, now: float) -> None:
        for match in event.matches:
            if window := self._windows.get(match.subject):
                window.group.add(event, [match])
            else:
                self._enqueue(self._composer.first(match.subject, AlertGroup().add(event, [match]), self._seconds))
                self._windows[match.subject] = _Window(now + self._seconds)

    def tick(self, now: float, is_caught_up: bool) -> None:
        for subject, window in list(self._windows.items()):
            if now >= window.end and window.group.counts:
                self._report(subject, now)
            elif now >= window.end and is_caught_up:
                del self._windows[subject]

    def flush(self, now: float) -> None:
        for subject, window in self._windows.items():
            if window.group.counts:
                self._report(subject, now)

    def held(self) -> Iterable[Offsets]:
        return [window.group.held for window in self._windows.values()]

    def due_groups(self) -> Iterable[AlertGroup]:
        return [window.group for window in self._windows.values()]

    def would_report_muted(self) -> bool:
        return True

    def _report(self, subject: AlertSubject, now: float) -> None:
        self._enqueue(self._composer.digest(subject, self._windows[subject].group))
        self._windows[subject] = _Window(now + self._seconds)


@dataclass
class _Slice:
    """A sixtieth of the window."""

    end: float
    records: int = 0
    matching: int = 0
    muted: int = 0
    unreported: AlertGroup = field(default_factory=AlertGroup)


@dataclass
class _Breach:
    earliest_end: float
    """A breach lasts at least one window, so that a value that hovers at the threshold does not flap."""
    digest_due: float
    group: AlertGroup = field(default_factory=AlertGroup)


class ThresholdPolicy(NotificationPolicy):
    """Reports when enough of one pipeline's records match within a sliding window, and when that is resolved."""

    def __init__(self, composer: AlertComposer, enqueue: Enqueue, route: RouteSettings, pipeline: str) -> None:
        assert route.threshold
        assert route.digest
        super().__init__(composer, enqueue)
        self._limit = route.threshold
        self._digest = route.digest
        self._pipeline = pipeline
        self._slices: deque[_Slice] = deque()
        self._breach: _Breach | None = None

    def restore(self, open_incidents: Collection[str], now: float) -> None:
        if self._composer.incident("threshold", self._pipeline) in open_incidents:
            self._begin_breach(now)

    def add(self, event: RouteEvent, now: float) -> None:
        if event.pipeline != self._pipeline or (event.status is Status.SKIP and not (event.matches or event.is_muted)):
            return
        if not self._slices or now >= self._slices[-1].end:
            self._slices.append(_Slice(now + self._limit.window / _SLICES))
        latest = self._slices[-1]
        if self._breach and event.matches:
            self._breach.group.add(event, event.matches)
        elif not self._breach and (event.matches or self._limit.share):
            # After a restart, a share is correct only if the records that passed are read again too.
            latest.unreported.add(event, event.matches)
        latest.records += 1
        latest.matching += bool(event.matches)
        latest.muted += event.is_muted

    def tick(self, now: float, is_caught_up: bool) -> None:
        while self._slices and self._slices[0].end + self._limit.window <= now:
            self._slices.popleft()
        matching, records = self._measure()
        is_reached = self._is_reached(matching, records)
        if self._breach is None:
            if is_reached and (self._limit.count or records >= self._limit.min_records):
                self._report("threshold", AlertGroup.merged([each.unreported for each in self._slices]))
                self.release()
                self._begin_breach(now)
        # A silence does not resolve a breach.
        elif is_caught_up and now >= self._breach.earliest_end and not self._is_reached_with_muted():
            self._report("resolved", self._breach.group)
            self._breach = None
        elif is_reached and now >= self._breach.digest_due:
            self.flush(now)

    def flush(self, now: float) -> None:
        if self._breach and self._breach.group.counts:
            self._report("digest", self._breach.group)
            self._breach = _Breach(self._breach.earliest_end, now + self._digest)

    def release(self) -> None:
        for each in self._slices:
            each.unreported = AlertGroup()

    def held(self) -> Iterable[Offsets]:
        return [self._breach.group.held] if self._breach else [each.unreported.held for each in self._slices]

    def due_groups(self) -> Iterable[AlertGroup]:
        return [self._breach.group] if self._breach else []

    def would_report_muted(self) -> bool:
        has_enough = self._limit.count or self._measure()[1] >= self._limit.min_records
        return bool(self._breach or (has_enough and self._is_reached_with_muted()))

    def _is_reached(self, matching: int, records: int) -> bool:
        return matching > 0 and (
            matching / records >= self._limit.share if self._limit.share else matching >= (self._limit.count or 0)
        )

    def _is_reached_with_muted(self) -> bool:
        matching, records = self._measure()
        return self._is_reached(matching + sum(each.muted for each in self._slices), records)

    def _begin_breach(self, now: float) -> None:
        self._breach = _Breach(now + self._limit.window, now + self._digest)

    def _measure(self) -> tuple[int, int]:
        return sum(each.matching for each in self._slices), sum(each.records for each in self._slices)

    def _report(self, alert_type: AlertType, group: AlertGroup) -> None:
        matching, records = self._measure()
        share = f" ({100 * matching / records:.3g}%)" if records else ""
        limit = f"{100 * self._limit.share:g}%" if self._limit.share else f"{self._limit.count:,}"
        window = format_seconds(self._limit.window)
        summary = f"{matching:,} of {records:,} records{share} matched in the last {window}. The threshold is {limit}."
        self._enqueue(self._composer.threshold(alert_type, self._pipeline, group, summary))


class NoDataPolicy(NotificationPolicy):
    """Reports when an input of one pipeline goes quiet, and when it resumes. A pattern is watched as one input."""

    def __init__(
        self, composer: AlertComposer, enqueue: Enqueue, seconds: float, pipeline: PipelineSettings, mutes: MutesNoData
    ) -> None:
        super().__init__(composer, enqueue)
        self._mutes = mutes
        self._seconds = seconds
        self._pipeline = pipeline
        self._last_seen: dict[str, float] = {}
        self._quiet: set[str] = set()
        self._inputs_by_topic: dict[str, list[str]] = {}

    def restore(self, open_incidents: Collection[str], now: float) -> None:
        name, inputs = self._pipeline.name, self._pipeline.input
        self._quiet = {each for each in inputs if self._composer.incident("quiet", name, each) in open_incidents}

    def add(self, event: RouteEvent, now: float) -> None:
        if event.pipeline != self._pipeline.name:
            return
        for each in self._inputs_with(event.source.partition("/")[0]):
            self._last_seen[each] = now
            if each in self._quiet:
                self._quiet.remove(each)
                pending = self._composer.no_data("resumed", self._pipeline.name, each, self._seconds)
                self._enqueue(pending._replace(held={event.partition: event.offset}))

    def tick(self, now: float, is_caught_up: bool) -> None:
        for each in self._pipeline.input:
            is_overdue = now - self._last_seen.setdefault(each, now) >= self._seconds
            if is_overdue and is_caught_up and each not in self._quiet and not self._mutes(self._pipeline.name, each):
                self._quiet.add(each)
                self._enqueue(self._composer.no_data("quiet", self._pipeline.name, each, self._seconds))

    def _inputs_with(self, topic: str) -> list[str]:
        if topic not in self._inputs_by_topic:
            patterns = [each for each in self._pipeline.input_patterns if topic in TopicSelector((), (each,))]
            self._inputs_by_topic[topic] = [topic, *patterns]
        return self._inputs_by_topic[topic]


def record_policy(composer: AlertComposer, enqueue: Enqueue, digest: float | None) -> NotificationPolicy:
    return PerRecordPolicy(composer, enqueue) if digest is None else DigestPolicy(composer, enqueue, digest)


def route_policies(
    route: RouteSettings, settings: Settings, composer: AlertComposer, enqueue: Enqueue, mutes: MutesNoData
) -> list[NotificationPolicy]:
    policies = [] if route.threshold else [record_policy(composer, enqueue, route.digest)]
    for pipeline in route.pipelines(settings):
        if route.threshold:
            policies.append(ThresholdPolicy(composer, enqueue, route, pipeline.name))
        if route.quiet:
            policies.append(NoDataPolicy(composer, enqueue, route.quiet, pipeline, mutes))
    return policies
