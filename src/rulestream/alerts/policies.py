"""When a route speaks. Time comes in as an argument, in seconds on any steady clock."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from rulestream.alerts.alert import AlertSubject, AlertType
from rulestream.alerts.composer import AlertComposer
from rulestream.alerts.events import AlertGroup, PendingAlert, RouteEvent
from rulestream.alerts.settings import RouteSettings
from rulestream.kafka.partitions import Offsets
from rulestream.results.result import Status
from rulestream.settings.durations import format_seconds
from rulestream.settings.model import PipelineSettings, Settings, TopicSelector

Post: TypeAlias = Callable[[PendingAlert], object]


class NotificationPolicy:
    """Posts alerts as they fall due. The defaults suit one that keeps nothing back."""

    def take_up(self, open_incidents: Collection[str], now: float) -> None:
        """Goes on with what an earlier process reported and never called over."""

    def add(self, sighting: RouteEvent, now: float) -> None:
        """Gets every record, matching or not. After an OutageError it gets the same one again."""

    def tick(self, now: float, is_caught_up: bool) -> None:
        """Only a reader that has caught up can tell that something has stopped."""

    def flush(self, now: float) -> None:
        """Posts what would have gone out at the end of a window."""

    def forget(self) -> None:
        """Stops holding records that are not due to be reported."""

    def held(self) -> Iterable[Offsets]:
        """Where the records start that it has kept back."""
        return ()


@dataclass
class _Window:
    end: float
    tally: AlertGroup = field(default_factory=AlertGroup)


class DigestPolicy(NotificationPolicy):
    """A subject's first match goes out at once. After a whole window without one, the next is a first again."""

    def __init__(self, composer: AlertComposer, post: Post, seconds: float) -> None:
        self._composer = composer
        self._post = post
        self._seconds = seconds
        self._windows: dict[AlertSubject, _Window] = {}

    def add(self, sighting: RouteEvent, now: float) -> None:
        for match in sighting.matches:
            if window := self._windows.get(match.subject):
                window.tally.add(sighting, [match])
            else:
                self._post(self._composer.first(match.subject, AlertGroup().add(sighting, [match]), self._seconds))
                self._windows[match.subject] = _Window(now + self._seconds)

    def tick(self, now: float, is_caught_up: bool) -> None:
        for subject, window in list(self._windows.items()):
            if now >= window.end and window.tally.counts:
                self._report(subject, now)
            elif now >= window.end and is_caught_up:
                del self._windows[subject]

    def flush(self, now: float) -> None:
        for subject, window in self._windows.items():
            if window.tally.counts:
                self._report(subject, now)

    def held(self) -> Iterable[Offsets]:
        return [window.tally.held for window in self._windows.values()]

    def _report(self, subject: AlertSubject, now: float) -> None:
        self._post(self._composer.digest(subject, self._windows[subject].tally))
        self._windows[subject] = _Window(now + self._seconds)


_SLICES = 60


@dataclass
class _Slice:
    """A sixtieth of the window."""

    end: float
    records: int = 0
    matching: int = 0
    unreported: AlertGroup = field(default_factory=AlertGroup)


@dataclass
class _Breach:
    earliest_end: float
    """It lasts a window at least, so that a measure that hovers at the threshold makes no storm."""
    digest_due: float
    tally: AlertGroup = field(default_factory=AlertGroup)


class ThresholdPolicy(NotificationPolicy):
    """For one pipeline."""

    def __init__(self, composer: AlertComposer, post: Post, route: RouteSettings, pipeline: str) -> None:
        assert route.threshold
        assert route.digest
        self._composer = composer
        self._post = post
        self._limit = route.threshold
        self._digest = route.digest
        self._pipeline = pipeline
        self._slices: deque[_Slice] = deque()
        self._breach: _Breach | None = None

    def take_up(self, open_incidents: Collection[str], now: float) -> None:
        if self._composer.incident("threshold", self._pipeline) in open_incidents:
            self._begin_breach(now)

    def add(self, sighting: RouteEvent, now: float) -> None:
        if sighting.pipeline != self._pipeline or (sighting.status is Status.SKIP and not sighting.matches):
            return
        if not self._slices or now >= self._slices[-1].end:
            self._slices.append(_Slice(now + self._limit.window / _SLICES))
        latest = self._slices[-1]
        if self._breach and sighting.matches:
            self._breach.tally.add(sighting, sighting.matches)
        elif not self._breach and (sighting.matches or self._limit.share):
            # After a restart, a share is true only if the records that passed are read again too.
            latest.unreported.add(sighting, sighting.matches)
        latest.records += 1
        latest.matching += bool(sighting.matches)

    def tick(self, now: float, is_caught_up: bool) -> None:
        while self._slices and self._slices[0].end + self._limit.window <= now:
            self._slices.popleft()
        matching, records = self._measure()
        is_reached = matching > 0 and (
            matching / records >= self._limit.share if self._limit.share else matching >= (self._limit.count or 0)
        )
        if self._breach is None:
            if is_reached and (self._limit.count or records >= self._limit.min_records):
                self._report("threshold", AlertGroup.of_all([each.unreported for each in self._slices]))
                self.forget()
                self._begin_breach(now)
        elif not is_reached and is_caught_up and now >= self._breach.earliest_end:
            self._report("resolved", self._breach.tally)
            self._breach = None
        elif is_reached and now >= self._breach.digest_due:
            self.flush(now)

    def flush(self, now: float) -> None:
        if self._breach and self._breach.tally.counts:
            self._report("digest", self._breach.tally)
            self._breach = _Breach(self._breach.earliest_end, now + self._digest)

    def forget(self) -> None:
        for each in self._slices:
            each.unreported = AlertGroup()

    def held(self) -> Iterable[Offsets]:
        return [self._breach.tally.held] if self._breach else [each.unreported.held for each in self._slices]

    def _begin_breach(self, now: float) -> None:
        self._breach = _Breach(now + self._limit.window, now + self._digest)

    def _measure(self) -> tuple[int, int]:
        return sum(each.matching for each in self._slices), sum(each.records for each in self._slices)

    def _report(self, event: AlertType, tally: AlertGroup) -> None:
        matching, records = self._measure()
        share = f" ({100 * matching / records:.3g}%)" if records else ""
        limit = f"{100 * self._limit.share:g}%" if self._limit.share else f"{self._limit.count:,}"
        measure = (
            f"{matching:,} of {records:,} records{share} matched in the last {format_seconds(self._limit.window)}."
        )
        self._post(self._composer.threshold(event, self._pipeline, tally, f"{measure} The threshold is {limit}."))


class NoDataPolicy(NotificationPolicy):
    """For one pipeline. Each entry of its `input` is watched by itself, and a pattern as a whole."""

    def __init__(self, composer: AlertComposer, post: Post, seconds: float, pipeline: PipelineSettings) -> None:
        self._composer = composer
        self._post = post
        self._seconds = seconds
        self._pipeline = pipeline
        self._heard: dict[str, float] = {}
        self._quiet: set[str] = set()
        self._inputs_by_topic: dict[str, list[str]] = {}

    def take_up(self, open_incidents: Collection[str], now: float) -> None:
        name, inputs = self._pipeline.name, self._pipeline.input
        self._quiet = {each for each in inputs if self._composer.incident("quiet", name, each) in open_incidents}

    def add(self, sighting: RouteEvent, now: float) -> None:
        if sighting.pipeline != self._pipeline.name:
            return
        for each in self._inputs_with(sighting.source.partition("/")[0]):
            self._heard[each] = now
            if each in self._quiet:
                self._quiet.remove(each)
                parcel = self._composer.silence("resumed", self._pipeline.name, each, self._seconds)
                self._post(parcel._replace(held={sighting.partition: sighting.offset}))

    def tick(self, now: float, is_caught_up: bool) -> None:
        for each in self._pipeline.input:
            if now - self._heard.setdefault(each, now) >= self._seconds and is_caught_up and each not in self._quiet:
                self._quiet.add(each)
                self._post(self._composer.silence("quiet", self._pipeline.name, each, self._seconds))

    def _inputs_with(self, topic: str) -> list[str]:
        if topic not in self._inputs_by_topic:
            patterns = [each for each in self._pipeline.input_patterns if TopicSelector((), (each,)).among([topic])]
            self._inputs_by_topic[topic] = [topic, *patterns]
        return self._inputs_by_topic[topic]


class PerRecordPolicy(NotificationPolicy):
    def __init__(self, composer: AlertComposer, post: Post) -> None:
        self._composer = composer
        self._post = post

    def add(self, sighting: RouteEvent, now: float) -> None:
        if sighting.matches:
            self._post(self._composer.record(sighting))


def record_policy(composer: AlertComposer, post: Post, digest: float | None) -> NotificationPolicy:
    return PerRecordPolicy(composer, post) if digest is None else DigestPolicy(composer, post, digest)


def route_policies(
    route: RouteSettings, settings: Settings, composer: AlertComposer, post: Post
) -> list[NotificationPolicy]:
    paces = [] if route.threshold else [record_policy(composer, post, route.digest)]
    for pipeline in route.pipelines(settings):
        if route.threshold:
            paces.append(ThresholdPolicy(composer, post, route, pipeline.name))
        if route.quiet:
            paces.append(NoDataPolicy(composer, post, route.quiet, pipeline))
    return paces
