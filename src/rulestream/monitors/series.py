"""The series that monitors follow, and the detector that suits each kind."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple, TypeAlias

from rulestream.anomalies.counts import CountDetector
from rulestream.anomalies.values import ValueDetector
from rulestream.anomalies.verdicts import PointVerdict
from rulestream.mart.tables import id_of

PERIOD_SECONDS = 300
PERIOD = timedelta(seconds=PERIOD_SECONDS)

_MEANINGS = {
    "volume": "The records that the pipeline wrote, in every five minutes of their timestamps.",
    "failures": "The rule's violations as a share of the records that its rule set checked, in every five minutes.",
    "mean": "The field's mean in the watch's last window of every five minutes.",
    "nulls": "The field's share of nulls in the watch's last window of every five minutes.",
    "check": "The check's result in each run.",
}

_MARGIN = 0.3
"""Wider than for a single series, since hundreds together must stay quiet."""

SeriesDetector: TypeAlias = CountDetector | ValueDetector


class SeriesOrigin(NamedTuple):
    """What a group of series is measured on."""

    kind: Literal["pipeline", "watch", "check"]
    name: str


class Series(NamedTuple):
    kind: str
    """One of `SERIES_KINDS`."""
    origin: str
    """The name of a pipeline, a watch or a check."""
    subject: str = ""
    """A rule set with its rule, a field, or a result's dimensions."""

    @property
    def name(self) -> str:
        return "/".join(filter(None, self))

    @property
    def id(self) -> int:
        return id_of(*self)

    @property
    def is_share(self) -> bool:
        return self.kind in ("failures", "nulls")

    @property
    def title(self) -> str:
        match self.kind:
            case "volume":
                return f"records in {self.origin}"
            case "failures":
                return f"violations of {self.subject} in {self.origin}"
            case "check":
                return f"the check {self.origin}" + (f" for {self.subject}" if self.subject else "")
        return f"the {self.kind} of {self.subject} in {self.origin}"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.kind]

    def new_detector(self) -> SeriesDetector:
        if self.kind in ("mean", "check"):
            return ValueDetector(_MARGIN)
        return CountDetector(0 if self.kind == "nulls" else PERIOD_SECONDS, self.is_share)


class SeriesReading(NamedTuple):
    series: Series
    time: datetime
    amount: float
    out_of: float = 1
    """A share's whole, or the number of periods that a volume covers."""
    is_coarse: bool = False
    """An hour's count, from which a detector learns the cycles without judging it."""

    @property
    def value(self) -> float:
        return self.amount / self.out_of

    def feed(self, detector: SeriesDetector, zone: tzinfo = UTC) -> PointVerdict | None:
        # Not the zone's whole offset, which could cut the mart's hours in two. A daily check's days do not move.
        summer = None if self.series.kind == "check" else self.time.astimezone(zone).dst()
        seconds = (self.time + (summer or timedelta())).timestamp()
        if isinstance(detector, ValueDetector):
            return detector.observe(seconds, self.amount)
        if not self.is_coarse:
            return detector.observe(seconds, self.amount, self.out_of)
        detector.learn(seconds, self.amount, self.out_of)
        return None
