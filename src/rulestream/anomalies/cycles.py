"""What a series usually is at a time of the day or of the week, from its hourly means."""

from statistics import median
from typing import NamedTuple

from msgspec import Struct

HOUR_SECONDS = 3600
DAY_HOURS, WEEK_HOURS = 24, 168
_DAYS, _WEEKS = 7, 4
HOURS_KEPT = _WEEKS * WEEK_HOURS + DAY_HOURS + 1

_OUTVOTING_WEEKS = 3
"""From this many on, their median is not misled by one odd week."""


class Curve(NamedTuple):
    """The forecast means of the hour before, the present hour and the hour after."""

    before: float
    present: float
    after: float

    def at(self, time: float) -> float:
        from_middle = time % HOUR_SECONDS / HOUR_SECONDS - 0.5
        neighbour = self.before if from_middle < 0 else self.after
        return self.present + abs(from_middle) * (neighbour - self.present)


class Cycles(Struct):
    follows_level: bool = False
    """Whether earlier weeks are scaled to the level of the last day. That needs a series without negative values."""
    means: dict[int, float] = {}
    """Of the finished hours, by their number since the epoch."""
    hour: int | None = None
    total: float = 0.0
    weight: float = 0.0
    daily: Curve | None = None
    weekly: Curve | None = None
    weeks: int = 0
    """How many earlier weeks have the present hour."""
    weekly_lead: float = 0.0
    """How much closer than the daily forecast the weekly one has been, over about a week."""

    @property
    def is_weekly(self) -> bool:
        return self.weekly is not None and (self.daily is None or self.weekly_lead > 0)

    @property
    def best(self) -> Curve | None:
        return self.weekly if self.is_weekly else self.daily

    @property
    def plausible(self) -> list[Curve]:
        """The best curve, or both while there are too few weeks to tell a weekend from an incident."""
        curves = [self.best] if self.weeks >= _OUTVOTING_WEEKS else [self.daily, self.weekly]
        return [curve for curve in curves if curve]

    def advance(self, time: float) -> None:
        """Moves the curves on to the hour of that time."""
        hour = int(time // HOUR_SECONDS)
        if self.hour is not None:
            if hour <= self.hour:
                return
            self._finish(self.hour)
        self.hour, self.total, self.weight = hour, 0.0, 0.0
        while self.means and (oldest := next(iter(self.means))) < hour - HOURS_KEPT:
            del self.means[oldest]
        days = {number * DAY_HOURS: 1.0 for number in range(1, _DAYS + 1)}
        weeks = {lag: self._growth(hour, lag) for lag in range(WEEK_HOURS, _WEEKS * WEEK_HOURS + 1, WEEK_HOURS)}
        self.daily, self.weekly = self._curve(hour, days), self._curve(hour, weeks)
        self.weeks = sum(hour - lag in self.means for lag in weeks)

    def add(self, total: float, weight: float = 1.0) -> None:
        """Adds to the present hour, whose mean is the sum of the totals over the sum of the weights."""
        self.total += total
        self.weight += weight

    def _finish(self, hour: int) -> None:
        if self.weight:
            mean = self.means[hour] = self.total / self.weight
            if self.daily and self.weekly:
                lead = abs(mean - self.daily.present) - abs(mean - self.weekly.present)
                self.weekly_lead += (lead - self.weekly_lead) / WEEK_HOURS

    def _growth(self, hour: int, lag: int) -> float:
        """How many times as high the last day was as the day `lag` hours before it."""
        if not self.follows_level:
            return 1.0
        pairs = ((self.means.get(each), self.means.get(each - lag)) for each in range(hour - DAY_HOURS, hour))
        ratios = [now / then for now, then in pairs if now and then]
        return median(ratios) if 2 * len(ratios) > DAY_HOURS else 1.0

    def _curve(self, hour: int, scales: dict[int, float]) -> Curve | None:
        """`scales` has a factor for each earlier cycle, by how many hours ago it was."""

        def forecast(at: int) -> float | None:
            earlier = [self.means[at - lag] * scale for lag, scale in scales.items() if at - lag in self.means]
            return median(earlier) if earlier else None

        if (present := forecast(hour)) is None:
            return None
        before, after = forecast(hour - 1), forecast(hour + 1)
        return Curve(present if before is None else before, present, present if after is None else after)
