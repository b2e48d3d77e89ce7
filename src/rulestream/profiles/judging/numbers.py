"""The checks of a field's numbers. None assumes a bell curve."""

import math
from collections.abc import Iterator

import numpy as np

from rulestream.profiles.judging.check import Check
from rulestream.profiles.judging.pair import Pair
from rulestream.profiles.measuring.dependence import effective_size
from rulestream.profiles.measuring.numbers import Floats
from rulestream.profiles.model import Summary
from rulestream.profiles.wording import figure, percent

_FEWEST = 5
_FEWEST_FOR_EXTREMES = 200
_STEP = 0.01


class NumberChecks:
    def __init__(self, pair: Pair, usual: Summary, now: Summary) -> None:
        self._pair, self._usual, self._now = pair, usual, now
        self._allowance = pair.allowance
        self._usual_points: Floats = np.array(pair.usual.percentiles)
        self._points: Floats = np.array(pair.now.percentiles)

    def __iter__(self) -> Iterator[Check]:
        if min(self._pair.usual.numbers, self._pair.now.numbers) >= _FEWEST:
            yield from (self._mean(), self._median(), self._spread(), self._histogram())
        yield from self._range()
        yield from self._extremes()

    def _mean(self) -> Check:
        usual, points = self._usual.mean, self._usual_points
        leeway = max(self._chance_of_mean(), self._allowance.threshold * float(points[99] - points[1]))
        return _moved("mean", usual, self._now.mean, (usual - leeway, usual + leeway))

    def _chance_of_mean(self) -> float:
        """The batch's own deviation counts too: a few values from a heavy tail widen the band as they move the mean."""
        usual, now, sizes = self._usual.stddev, self._now.stddev, self._pair.sizes("values")
        if "values" not in self._pair.usual.dependence:
            return self._allowance.errors * max(usual, now) * sizes.error
        # Welch's test. The batch's own dependence makes up for a reference that happened to be calm.
        own_size = effective_size(self._pair.now.present, self._pair.now.dependence.get("values"))
        of_batch = max(now**2 / max(sizes.batch / 2, min(own_size, sizes.batch)), 0.8 * usual**2 / sizes.batch)
        error = math.sqrt(usual**2 / sizes.reference + of_batch)
        return sizes.widened(self._allowance.errors_of_dependent_mean) * error

    def _median(self) -> Check:
        """Its band is one of ranks, so a median that lies in a gap between two clusters may jump to either."""
        reach = math.ceil(self._rank_leeway() / _STEP)
        points = self._usual_points
        band = (float(points[50 - reach]), float(points[50 + reach])) if reach < 50 else (-math.inf, math.inf)
        return _moved("median", self._usual.median, self._now.median, band)

    def _spread(self) -> Check:
        """The mean distance from the median, without the outermost values."""
        usual, now = (np.abs(points[2:-2] - points[50]) for points in (self._usual_points, self._points))
        sizes = self._pair.sizes("spread")
        by_chance = sizes.widened(self._allowance.errors) * float(max(usual.std(), now.std())) * sizes.error
        middle = float(usual.mean())
        leeway = max(by_chance, self._allowance.threshold * middle)
        return _moved("spread", middle, float(now.mean()), (max(0, middle - leeway), middle + leeway))

    def _histogram(self) -> Check:
        """Kolmogorov and Smirnov's distance: the most by which the shares up to some value differ."""
        places = np.concatenate([self._usual_points, self._points])
        usual, now = (np.searchsorted(each, places, "right") / len(each) for each in (self._usual_points, self._points))
        at = int(np.abs(usual - now).argmax())
        message = (
            f"the histogram has changed: {percent(now[at])} of the values are at most {figure(places[at])}"
            f" (usually {percent(usual[at])})"
        )
        return Check.within("histogram", float(abs(usual[at] - now[at])), (0, self._rank_leeway() + _STEP), message)

    def _rank_leeway(self) -> float:
        by_chance = self._allowance.errors * self._pair.sizes("values", "spread").error / 2
        return max(self._allowance.threshold, by_chance)

    def _range(self) -> Iterator[Check]:
        """Counted from percentiles, so as at least so many."""
        low, high = self._pair.expected.low, self._pair.expected.high
        if low is None or high is None:
            return
        sides = (self._points < float(low)).sum(), (self._points > float(high)).sum()
        share = min(1.0, float(sum(max(0, count - 1) for count in sides)) * _STEP)
        message = f"{percent(share)} of the values lie outside the usual {figure(float(low))} to {figure(float(high))}"
        yield Check.within("range", share, self._pair.band(0, "values", "spread"), message)

    def _extremes(self) -> Iterator[Check]:
        """A single wild value counts only far beyond what the reference's tails could give."""
        sizes, points = self._pair.sizes("values", "spread"), self._usual_points
        middle, reach = float(points[50]), float(points[90] - points[10]) / 2
        if self._pair.usual.numbers < _FEWEST_FOR_EXTREMES or sizes.reference < _FEWEST or not reach:
            return
        tail = max(self._usual.max - middle, middle - self._usual.min)
        # A bell curve's tail is about 2.5 reaches long, which puts its fence at 8 standard deviations.
        fence = tail * max(2.5, min(tail / reach, 1e6) ** 3 / 7) * math.sqrt(max(1, sizes.batch / sizes.reference))
        yield _moved("min", self._usual.min, self._now.min, (middle - fence, math.inf))
        yield _moved("max", self._usual.max, self._now.max, (-math.inf, middle + fence))


def numbers(pair: Pair) -> Iterator[Check]:
    if pair.usual.summary and pair.now.summary and pair.usual.percentiles:
        yield from NumberChecks(pair, pair.usual.summary, pair.now.summary)


def digits(pair: Pair) -> Iterator[Check]:
    """A time that is a number may grow, but not from seconds to milliseconds."""
    if (usual := pair.usual.digits) and (now := pair.now.digits):
        yield Check.within("digits", now, (usual - 1, usual + 1), f"it has {now} digits (usually {usual})")


def _moved(statistic: str, usual: float, now: float, band: tuple[float, float]) -> Check:
    name = {"min": "minimum", "max": "maximum"}.get(statistic, statistic)
    message = f"the {name} {'rose' if now > usual else 'fell'} from {figure(usual)} to {figure(now)}"
    return Check.within(statistic, now, band, message)
