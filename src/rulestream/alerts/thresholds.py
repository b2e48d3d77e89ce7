"""Says nothing until enough of a pipeline's records match within a sliding window, and says when that is over."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from rulestream.alerts.alert import Event
from rulestream.alerts.composer import Composer
from rulestream.alerts.durations import spell_seconds
from rulestream.alerts.pace import Pace, Post
from rulestream.alerts.settings import RouteSettings
from rulestream.alerts.tally import Sighting, Tally
from rulestream.kafka.runs import Offsets
from rulestream.rules.outcome import Status

_SLICES = 60


@dataclass
class _Slice:
    """A sixtieth of the window."""

    end: float
    records: int = 0
    matching: int = 0
    unreported: Tally = field(default_factory=Tally)


@dataclass
class _Breach:
    earliest_end: float
    """It lasts a window at least, so that a measure that hovers at the threshold makes no storm."""
    digest_due: float
    tally: Tally = field(default_factory=Tally)


class Threshold(Pace):
    """For one pipeline."""

    def __init__(self, composer: Composer, post: Post, route: RouteSettings, pipeline: str) -> None:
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

    def add(self, sighting: Sighting, now: float) -> None:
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
                self._report("threshold", Tally.of_all([each.unreported for each in self._slices]))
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
            each.unreported = Tally()

    def held(self) -> Iterable[Offsets]:
        return [self._breach.tally.held] if self._breach else [each.unreported.held for each in self._slices]

    def _begin_breach(self, now: float) -> None:
        self._breach = _Breach(now + self._limit.window, now + self._digest)

    def _measure(self) -> tuple[int, int]:
        return sum(each.matching for each in self._slices), sum(each.records for each in self._slices)

    def _report(self, event: Event, tally: Tally) -> None:
        matching, records = self._measure()
        share = f" ({100 * matching / records:.3g}%)" if records else ""
        limit = f"{100 * self._limit.share:g}%" if self._limit.share else f"{self._limit.count:,}"
        measure = f"{matching:,} of {records:,} records{share} matched in the last {spell_seconds(self._limit.window)}."
        self._post(self._composer.threshold(event, self._pipeline, tally, f"{measure} The threshold is {limit}."))
