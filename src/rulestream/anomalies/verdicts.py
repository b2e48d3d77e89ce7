"""What a detector says of a point, and how unusual points are joined into one incident."""

from typing import Literal, NamedTuple

from msgspec import Struct

from rulestream.anomalies.cycles import HOUR_SECONDS
from rulestream.anomalies.extremes import DAY_SECONDS

_FEW_POINTS = 3


class ExpectedRange(NamedTuple):
    low: float
    high: float

    def excludes(self, number: float) -> bool:
        return number < self.low or number > self.high


class Anomaly(NamedTuple):
    measure: Literal["value", "mean", "variation"]
    """The point itself, the mean of the latest points, or their mean change from one to the next."""
    observed: float
    expected: ExpectedRange
    message: str

    @property
    def is_rise(self) -> bool:
        return self.observed > self.expected.high


class PointVerdict(NamedTuple):
    band: ExpectedRange | None = None
    """Where the point was expected. None while the detector is learning."""
    is_unusual: bool = False
    anomaly: Anomaly | None = None
    """Only at the point that starts an incident."""


class Incident(Struct):
    """It is over after `calm_points` usual points that span an hour or, in a sparse series, a few that span a day."""

    calm_points: int
    last_unusual: float | None = None
    calm: int = 0
    age: int = 0
    worst: float = 0.0

    def judge(
        self, time: float, band: ExpectedRange | None, anomaly: Anomaly | None, size: float = 0.0
    ) -> PointVerdict:
        """Passes on the anomaly that starts an incident, or whose `size` is twice that of any other in it."""
        self.age += 1
        if anomaly is None:
            self.calm += 1
            return PointVerdict(band)
        if is_news := self._is_over(time) or (self.age > _FEW_POINTS and size > 2 * self.worst):
            self.age, self.worst = 0, 0.0
        self.last_unusual, self.calm, self.worst = time, 0, max(self.worst, size)
        return PointVerdict(band, True, anomaly if is_news else None)

    def _is_over(self, time: float) -> bool:
        if self.last_unusual is None:
            return True
        seconds = time - self.last_unusual
        is_long_calm = self.calm >= self.calm_points and seconds >= HOUR_SECONDS
        return is_long_calm or (self.calm >= _FEW_POINTS and seconds >= DAY_SECONDS)
