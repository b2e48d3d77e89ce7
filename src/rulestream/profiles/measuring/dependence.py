"""How much successive values resemble each other, and what that leaves of a sample's size."""

import math

import numpy as np

from rulestream.profiles.measuring.numbers import Floats
from rulestream.profiles.model import Dependence

_FEWEST = 30
_HIGHEST_ORDER = 30
_SLIGHT = 1.3
_FEWEST_CYCLES = 2.5
_FEWEST_CLEAN_CYCLES = 1.5
_CYCLE_SHARE = 0.4


def effective_size(size: float, dependence: Dependence | None) -> float:
    """How many independent values would give as sure a mean as these."""
    if dependence is None or size <= 1:
        return size
    # Whole cycles cancel out; what is left of the last one counts for less as the sample grows.
    left_over = min(1.0, (dependence.cycle / (math.pi * size)) ** 2)
    share = dependence.cycle_share
    return max(1.0, min(size, 1 / (share * left_over + (1 - share) * dependence.span / size + 1e-300)))


def dependence_of(series: Floats) -> Dependence | None:
    """None if the values are as good as independent."""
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
    """Equal values share one. Ranks keep a few wild values from hiding the dependence of the rest."""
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
    """Levinson's recursion, with the order that an information criterion likes best."""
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
