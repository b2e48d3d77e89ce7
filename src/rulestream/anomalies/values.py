"""The detector for any numeric series: a point is unusual if a measure of it goes clearly beyond all earlier ones."""

from statistics import fmean

from msgspec import Struct, field

from rulestream.anomalies.cycles import Cycles
from rulestream.anomalies.extremes import Extremes
from rulestream.anomalies.verdicts import Anomaly, ExpectedRange, Incident, PointVerdict
from rulestream.formatting import told_apart

LARGEST_VALUE = 1e150
"""Sums and differences of larger ones could overflow."""

LEARNING_POINTS = 20
_WINDOW = 48
_EARLY_MARGIN = 30
"""Divided by the number of points seen, it is added to the margin: a short history has not shown its whole range."""
_ROUNDING = 1e-9


class RollingMean(Struct):
    """The mean of the latest `length` numbers, and the extremes of the earlier means that share none of them."""

    length: int
    is_residual: bool = False
    """If so, zero is always within the range: a series is never unusual for being as forecast."""
    numbers: list[float] = []
    means: list[float] = []
    earlier: Extremes = field(default_factory=Extremes)

    @property
    def latest(self) -> float:
        return self.means[-1]

    def add(self, time: float, number: float) -> None:
        self.numbers.append(number)
        if len(self.numbers) == self.length:
            self.means.append(fmean(self.numbers))
            del self.numbers[0]
        if len(self.means) > self.length:
            self.earlier.add(time, self.means.pop(0))

    def band(self, margin: float, rounding: float) -> ExpectedRange | None:
        """The range of the earlier means, widened on each side by that share of itself."""
        earlier = self.earlier
        if earlier.points < LEARNING_POINTS:
            return None
        low, high = (min(earlier.low, 0), max(earlier.high, 0)) if self.is_residual else (earlier.low, earlier.high)
        share = (margin + _EARLY_MARGIN / earlier.points) * (2 if self.length > 1 else 1)
        room = share * (high - low) + rounding
        return ExpectedRange(low - room, high + room)


class ValueDetector(Struct, tag="values"):
    margin: float = 0.05
    """By what share of its range a measure must pass its extremes. Twice that for the measures over a window."""
    cycles: Cycles = field(default_factory=Cycles)
    value: RollingMean = field(default_factory=lambda: RollingMean(1))
    residual: RollingMean = field(default_factory=lambda: RollingMean(1, is_residual=True))
    mean_residual: RollingMean = field(default_factory=lambda: RollingMean(_WINDOW, is_residual=True))
    variation: RollingMean = field(default_factory=lambda: RollingMean(_WINDOW))
    forecasts: list[float] = []
    """Those that the numbers of `mean_residual` were measured from."""
    times: list[float] = []
    """Of the latest points."""
    incident: Incident = field(default_factory=lambda: Incident(_WINDOW))

    def observe(self, time: float, value: float) -> PointVerdict:
        """Takes the next point. Its time is in seconds since the epoch, and its value within `LARGEST_VALUE`."""
        self.cycles.advance(time)
        self.cycles.add(value)
        if self.times and not self._follows_gap(time):
            self.variation.add(time, abs(value - self.value.latest))
        self.times = [*self.times[-_WINDOW:], time]
        self.value.add(time, value)
        forecast = curve.at(time) if (curve := self.cycles.best) else None
        if forecast is not None:
            self.residual.add(time, value - forecast)
            self.mean_residual.add(time, value - forecast)
            self.forecasts = [*self.forecasts[1 - _WINDOW :], forecast]

        band, anomaly = self._judge_value(value, forecast)
        if anomaly is None and forecast is not None:
            anomaly = self._judge_mean()
        return self.incident.judge(time, band, anomaly or self._judge_variation())

    @property
    def _rounding(self) -> float:
        return _ROUNDING * max(abs(self.value.earlier.low), abs(self.value.earlier.high))

    @property
    def _when(self) -> str:
        return f" at this time of the {'week' if self.cycles.is_weekly else 'day'}"

    def _follows_gap(self, time: float) -> bool:
        """Whether more time has passed than a whole window took. The step across a gap says nothing."""
        return len(self.times) > _WINDOW and time - self.times[-1] > self.times[-1] - self.times[0] > 0

    def _judge_value(self, value: float, forecast: float | None) -> tuple[ExpectedRange | None, Anomaly | None]:
        if (overall := self.value.band(self.margin, self._rounding)) is None:
            return None, None
        band = overall
        if forecast is not None and (around := self.residual.band(self.margin, self._rounding)):
            low, high = max(overall.low, forecast + around.low), min(overall.high, forecast + around.high)
            band = ExpectedRange(low, high) if low <= high else overall
        band = self._without_negatives(band, value)
        if not band.excludes(value):
            return band, None
        when = "" if overall.excludes(value) else self._when
        return band, Anomaly("value", value, band, f"the value is {_against(value, band)}{when}")

    def _judge_mean(self) -> Anomaly | None:
        around = self.mean_residual.band(self.margin, self._rounding)
        if around is None or not around.excludes(self.mean_residual.latest):
            return None
        forecast = fmean(self.forecasts)
        mean = forecast + self.mean_residual.latest
        band = self._without_negatives(ExpectedRange(forecast + around.low, forecast + around.high), mean)
        return Anomaly("mean", mean, band, f"the last {_WINDOW} values average {_against(mean, band)}{self._when}")

    def _judge_variation(self) -> Anomaly | None:
        band = self.variation.band(self.margin, self._rounding)
        if band is None or not band.excludes(change := self.variation.latest):
            return None
        band = ExpectedRange(max(band.low, 0.0), band.high)
        manner = "more erratic" if change > band.high else "steadier"
        message = f"the last {_WINDOW} values are {manner} than before: their mean step is {_against(change, band)}"
        return Anomaly("variation", change, band, message)

    def _without_negatives(self, band: ExpectedRange, observed: float) -> ExpectedRange:
        """Keeps a margin from reaching below zero in a series that has never been there."""
        return (
            ExpectedRange(0.0, band.high) if band.low < 0 <= min(self.value.earlier.low, observed, band.high) else band
        )


def _against(observed: float, band: ExpectedRange) -> str:
    came, low, high = told_apart([observed, *band])
    return f"{came}, where {low if low == high else f'{low} to {high}'} was expected"
