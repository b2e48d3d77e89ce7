"""The detector for counts in equal periods, and for shares of them, whose sampling error is known.

One outage must not hide the next, so the limits come from what the series does on a typical day, not on its worst.
"""

import math
from statistics import median_low
from typing import NamedTuple

from msgspec import Struct, field

from rulestream.anomalies.cycles import Cycles
from rulestream.anomalies.extremes import Extremes
from rulestream.anomalies.verdicts import Anomaly, ExpectedRange, Incident, PointVerdict
from rulestream.formatting import counted, fine_percent, told_apart

_MARGINS = {1: 2, 3: 2.25, 12: 4}
"""For the sum of so many periods, the limit is at least so many times a typical day's largest deviation."""
_EARLY_MARGIN = 0.5
"""Divided by the number of days seen, it is the share by which a margin grows: a few days may all have been calm."""
_HARMLESS_MARGIN = 1.5
"""The factor on a margin in the direction that seldom matters: more records, or a lower share."""
_LONGEST = max(_MARGINS)
_LEAST_LIMIT = 6.0
"""In standard deviations."""
_LEAST_NOISE = 0.05
"""The relative standard deviation that even the largest count is allowed."""
_SMALL_COUNT = 3 / 8


class CountPeriod(NamedTuple):
    amount: float
    out_of: float
    least: float
    most: float
    """The forecast of the amount is from `least` to `most`."""


class CountWindow(Struct):
    """Judges the sum of the latest `length` periods."""

    length: int
    deviations: Extremes = field(default_factory=Extremes)

    def observe(self, time: float, total: CountPeriod, is_share: bool) -> tuple[ExpectedRange | None, float]:
        """Returns where the amount was expected, and its deviation from the forecast in standard deviations."""
        amount, least, most = _stabilized(total.amount), _stabilized(total.least), _stabilized(total.most)
        deviation = amount - min(max(amount, least), most)
        self.deviations.add(time, deviation)
        if not (days := self.deviations.blocks[:-1]):
            return None, deviation
        margin = _MARGINS[self.length] * (1 + _EARLY_MARGIN / len(days))
        down, up = (margin * _HARMLESS_MARGIN, margin) if is_share else (margin, margin * _HARMLESS_MARGIN)
        below = max(_LEAST_LIMIT, down * median_low([-day.low for day in days]))
        above = max(_LEAST_LIMIT, up * median_low([day.high for day in days]))
        return ExpectedRange(_count_at(least - below), _count_at(most + above)), deviation


class CountDetector(Struct, tag="counts"):
    period: int = 0
    """In seconds, or 0 for a share in samples that are taken at any times."""
    is_share: bool = False
    cycles: Cycles = field(default_factory=lambda: Cycles(follows_level=True))
    latest: list[CountPeriod] = []
    windows: list[CountWindow] = field(default_factory=lambda: [CountWindow(length) for length in _MARGINS])
    incident: Incident = field(default_factory=lambda: Incident(_LONGEST))

    def learn(self, time: float, amount: float, out_of: float) -> None:
        """Takes history that is too coarse to judge. `out_of` is a share's whole, or else the number of periods."""
        self.cycles.advance(time)
        self.cycles.add(amount, out_of)

    def observe(self, time: float, amount: float, out_of: float = 1.0) -> PointVerdict:
        """Takes the period that starts at `time`. For a share, `out_of` is the whole, which is above zero."""
        self.learn(time, amount, out_of)
        if not (curves := self.cycles.plausible):
            return PointVerdict()
        # Between two hours, traffic may change gradually or all at once.
        rates = [rate for curve in curves for rate in (curve.present, curve.at(time + self.period / 2))]
        period = CountPeriod(amount, out_of, min(rates) * out_of, max(rates) * out_of)
        self.latest = [*self.latest[1 - _LONGEST :], period]

        bands, sizes, anomaly = [], [], None
        for window in self.windows:
            periods = self.latest[-window.length :]
            total = CountPeriod(*map(sum, zip(*periods, strict=True)))
            band, deviation = window.observe(time, total, self.is_share)
            observed = total.amount / total.out_of if self.is_share else total.amount
            if band and self.is_share:
                # A share can pass 100%, as when a record violates a rule in several of its elements.
                whole = max(total.out_of, total.amount, total.most)
                band = ExpectedRange(band.low / total.out_of, min(band.high, whole) / total.out_of)
            elif band:
                band = ExpectedRange(math.ceil(band.low), math.floor(band.high))
            if anomaly is None and band and band.excludes(observed):
                message = self._describe(total, len(periods), band)
                anomaly = Anomaly("value" if window.length == 1 else "mean", observed, band, message)
            bands.append(band)
            sizes.append(abs(deviation))
        return self.incident.judge(time, bands[0], anomaly, max(sizes[0], _LEAST_LIMIT))

    def _describe(self, total: CountPeriod, periods: int, band: ExpectedRange) -> str:
        span = f"in {periods * self.period // 60} minutes" if self.period else f"in {counted(periods, 'sample')}"
        if self.is_share:
            share, low, high = told_apart([total.amount / total.out_of, *band], fine_percent)
            came, expected = f"{share} ({total.amount:,.0f} of {total.out_of:,.0f}) {span}", f"{low} to {high}"
        else:
            came, expected = f"{total.amount:,.0f} {span}", f"{band.low:,} to {band.high:,}"
        return f"{came}, where {expected} was expected at this time"


def _stabilized(count: float) -> float:
    """Anscombe's transform of a negative binomial count: its noise has a standard deviation of 1 at any level."""
    return 2 / _LEAST_NOISE * math.asinh(_LEAST_NOISE * math.sqrt(count + _SMALL_COUNT))


def _count_at(stabilized: float) -> float:
    root = math.sinh(max(stabilized, 0.0) * _LEAST_NOISE / 2) / _LEAST_NOISE
    return max(root * root - _SMALL_COUNT, 0.0)
