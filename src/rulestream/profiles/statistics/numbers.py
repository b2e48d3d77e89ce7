"""The distribution of a field's numbers, and the serial dependence that reduces a sample's effective size."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulestream.expr.values import Number
from rulestream.profiles.model import Dependence, Figure, Histogram, NumberSummary

Floats: TypeAlias = NDArray[np.float64]

_SKETCH_SIZE = 2000  # ranks within 0.15%
_SKETCH_POINTS = 10_000
_FEWEST = 30
_HIGHEST_ORDER = 30
_SLIGHT = 1.3
_FEWEST_CYCLES = 2.5
_FEWEST_CLEAN_CYCLES = 1.5
_CYCLE_SHARE = 0.4


class NumberStatistics:
    """Extremes, mean and standard deviation stay exact at any size. Quantiles come from a sketch beyond a capacity."""

    def __init__(self) -> None:
        self.count = 0
        self._extremes: list[Number] = []
        self._mean = self._squares = 0.0
        self._values: Floats = np.empty(0)
        """In order, each once."""
        self._weights: Floats = np.empty(0)
        self._sketch: Any = None

    @property
    def is_estimated(self) -> bool:
        return self._sketch is not None

    def add(self, numbers: Sequence[Number], capacity: int) -> Floats:
        """Returns the numbers as doubles."""
        floats = np.array(list(map(float, numbers)))
        if not len(floats):
            return floats
        candidates = [min(numbers), max(numbers), *self._extremes]
        self._extremes = [min(candidates), max(candidates)]
        self._add_moments(floats)
        if self.is_estimated:
            self._sketch.update(floats)
            return floats
        self._values, places = np.unique(np.concatenate([self._values, floats]), return_inverse=True)
        self._weights = np.bincount(places, np.concatenate([self._weights, np.ones(len(floats))])).astype(float)
        if len(self._values) > capacity:
            self._start_sketch()
        return floats

    def summary(self) -> NumberSummary:
        values, weights = self._distribution()
        median = _median(values, weights)
        distances = np.abs(values - median)
        order = np.argsort(distances)
        low, high = map(_figure, self._extremes)
        return NumberSummary(
            min=low,
            max=high,
            mean=low if low == high else self._mean,
            median=median,
            stddev=0 if low == high else math.sqrt(self._squares / (self.count - 1)),
            mad=_median(distances[order], weights[order]),
        )

    def percentiles(self) -> list[float]:
        """Returns percentiles 0 to 100, without interpolation."""
        values, weights = self._distribution()
        ranks = np.cumsum(weights)
        return values[np.searchsorted(ranks, np.arange(101) / 100 * ranks[-1])].tolist()  # type: ignore[no-any-return]

    def histogram(self) -> Histogram:
        """The number of bins follows Sturges' rule."""
        low, high = map(float, self._extremes)
        classes = math.ceil(1 + 3.32 * math.log10(self.count)) if low < high else 1
        counts = self.counts_within(np.linspace(low, high, classes + 1))
        return Histogram(start=low, width=(high - low) / classes, counts=counts[1:-1])

    def counts_within(self, edges: Floats) -> list[int]:
        """Returns the counts below the first edge, in each bin, and above the last edge."""
        values, weights = self._distribution()
        places = np.searchsorted(edges, values, side="right") - (values == edges[-1])
        totals = np.rint(np.cumsum(np.bincount(places, weights, len(edges) + 1)))
        return np.diff(totals, prepend=0).astype(int).tolist()  # type: ignore[no-any-return]

    def _add_moments(self, floats: Floats) -> None:
        """Chan's update, which does not lose digits where the mean is large."""
        mean, total = float(floats.mean()), self.count + len(floats)
        gap = mean - self._mean
        self._squares += float(((floats - mean) ** 2).sum()) + gap**2 * self.count * len(floats) / total
        self._mean += gap * (len(floats) / total)
        self.count = total

    def _start_sketch(self) -> None:
        import datasketches  # only large inputs pay for loading it

        self._sketch = datasketches.kll_doubles_sketch(_SKETCH_SIZE)
        left = self._weights.astype(np.int64)
        while left.any():
            taken = np.minimum(left, max(1, 1_000_000 // int(np.count_nonzero(left))))
            self._sketch.update(np.repeat(self._values, taken))
            left -= taken
        self._values = self._weights = np.empty(0)

    def _distribution(self) -> tuple[Floats, Floats]:
        if not self.is_estimated:
            return self._values, self._weights
        points = np.array(self._sketch.get_quantiles(np.linspace(0, 1, _SKETCH_POINTS).tolist()))
        points[[0, -1]] = list(map(float, self._extremes))
        return points, np.full(_SKETCH_POINTS, self.count / _SKETCH_POINTS)


def _median(values: Floats, weights: Floats) -> float:
    ranks = np.cumsum(weights)
    middle = [np.searchsorted(ranks, ranks[-1] / 2), np.searchsorted(ranks, ranks[-1] / 2, side="right")]
    return float(values[middle].mean())


def _figure(number: Number) -> Figure:
    return int(number) if number == int(number) else float(number)


def effective_size(size: float, dependence: Dependence | None) -> float:
    """How many independent values would give as sure a mean as these."""
    if dependence is None or size <= 1:
        return size
    # Whole cycles cancel out; what is left of the last one counts for less as the sample grows.
    left_over = min(1.0, (dependence.cycle / (math.pi * size)) ** 2)
    share = dependence.cycle_share
    return max(1.0, min(size, 1 / (share * left_over + (1 - share) * dependence.span / size + 1e-300)))


def dependence_of(series: Floats) -> Dependence | None:
    """Estimates the serial dependence. Returns None if the values are practically independent."""
    if len(series) < _FEWEST or series.min() == series.max():
        return None
    centred = series - series.mean()
    if (span := _span(centred)) < _SLIGHT:
        return None
    cycle = _strongest_cycle(centred)
    rest = _without_cycle(centred, cycle, harmonics=1)
    share = 1 - float(rest @ rest) / float(centred @ centred)
    # Anything slow looks like a wave or two, but only a true cycle leaves nothing slow behind.
    is_clean = _span(_without_cycle(centred, cycle, harmonics=3)) < 2
    if share < _CYCLE_SHARE or len(series) / cycle < (_FEWEST_CLEAN_CYCLES if is_clean else _FEWEST_CYCLES):
        return Dependence(span=round(span, 1))
    return Dependence(span=round(_span(rest), 1), cycle=round(cycle, 1), cycle_share=round(min(share, 0.99), 2))


def ranks(series: Floats) -> Floats:
    """Ties share a rank. Ranks keep a few outliers from hiding the dependence of the other values."""
    _, places, counts = np.unique(series, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[places]


def _span(centred: Floats) -> float:
    """The variance of the mean, over what it would be without dependence."""
    size, variance = len(centred), float(centred.var())
    if variance < 1e-18:
        return 1.0
    # A faint, slow drift escapes a short autoregression, and shows in the means of long blocks. Those are few,
    # so they count only for what they show beyond chance.
    length = size // 10
    by_blocks = length * float(centred[: 10 * length].reshape(10, length).mean(axis=1).var(ddof=1)) / variance
    return min(float(size), max(1.0, _autoregressive_span(centred), by_blocks / 2))


def _autoregressive_span(centred: Floats) -> float:
    """Levinson's recursion, with the order chosen by an information criterion."""
    size = len(centred)
    highest = min(_HIGHEST_ORDER, size // 10)
    correlations = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * size)) ** 2)[: highest + 1]
    correlations /= correlations[0]
    weights, unexplained, best = np.empty(0), 1.0, (0.0, 1.0)
    for order in range(1, highest + 1):
        last = float(correlations[order] - weights @ correlations[order - 1 : 0 : -1]) / unexplained
        weights = np.append(weights - last * weights[::-1], last)
        if (unexplained := unexplained * (1 - last**2)) < 1e-12:
            break
        span = unexplained / max((1 - float(weights.sum())) ** 2, 1e-12)
        best = min(best, (size * math.log(unexplained) + 3 * order, span))
    return best[1]


def _strongest_cycle(centred: Floats) -> float:
    padded = 16 * len(centred)
    return padded / (1 + int(np.abs(np.fft.rfft(centred, padded))[1:].argmax()))


def _without_cycle(centred: Floats, cycle: float, harmonics: int) -> Floats:
    angles = np.outer(np.arange(len(centred)), np.arange(1, harmonics + 1)) * (2 * math.pi / cycle)
    waves = np.column_stack([np.sin(angles), np.cos(angles), np.ones(len(centred))])
    rest: Floats = centred - waves @ np.linalg.lstsq(waves, centred, rcond=None)[0]
    return rest
