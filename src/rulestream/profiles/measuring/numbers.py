"""The distribution of a field's numbers. Extremes, mean and standard deviation stay exact at any size."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulestream.expr.values import Number
from rulestream.profiles.model import Figure, Histogram, Summary

Floats: TypeAlias = NDArray[np.float64]

_SKETCH_SIZE = 2000  # ranks within 0.15%
_SKETCH_POINTS = 10_000


class Numbers:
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

    def add(self, numbers: Sequence[Number], room: int) -> Floats:
        """Gives them as doubles."""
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
        if len(self._values) > room:
            self._start_sketch()
        return floats

    def summary(self) -> Summary:
        values, weights = self._distribution()
        median = _median(values, weights)
        distances = np.abs(values - median)
        order = np.argsort(distances)
        low, high = map(_figure, self._extremes)
        return Summary(
            min=low,
            max=high,
            mean=low if low == high else self._mean,
            median=median,
            stddev=0 if low == high else math.sqrt(self._squares / (self.count - 1)),
            mad=_median(distances[order], weights[order]),
        )

    def percentiles(self) -> list[float]:
        """From 0 to 100. Each is one of the values."""
        values, weights = self._distribution()
        ranks = np.cumsum(weights)
        return values[np.searchsorted(ranks, np.arange(101) / 100 * ranks[-1])].tolist()  # type: ignore[no-any-return]

    def histogram(self) -> Histogram:
        """With Sturges' number of classes."""
        low, high = map(float, self._extremes)
        classes = math.ceil(1 + 3.32 * math.log10(self.count)) if low < high else 1
        counts = self.counts_within(np.linspace(low, high, classes + 1))
        return Histogram(start=low, width=(high - low) / classes, counts=counts[1:-1])

    def counts_within(self, edges: Floats) -> list[int]:
        """Below the first edge, in each class, and above the last edge."""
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
