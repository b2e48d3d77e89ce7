"""Chooses and estimates an ARIMA model.

The choice follows Hyndman and Khandakar's stepwise method: KPSS tests say how often to difference, and a walk through
neighbouring orders finds the least AICc, by conditional sums of squares. The winner is estimated by exact likelihood.
"""

import math
import warnings
from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter
from scipy.stats import f_oneway
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.innovations.arma_innovations import arma_innovations
from statsmodels.tsa.stattools import kpss

from rulestream.checks.methods.forecast import Arima
from rulestream.checks.results import CheckError

FEWEST_DAYS = 30
HIGHEST_ORDER = 5

_NEAREST_ROOT = 1.01


class _Order(NamedTuple):
    ar: int
    ma: int
    has_mean: bool


def estimate(values: list[float], until: date, order: tuple[int, int, int] | None) -> Arima:
    if len(values) < FEWEST_DAYS:
        raise CheckError(f"there are {len(values)} days, and a model needs {FEWEST_DAYS}")
    with warnings.catch_warnings(action="ignore"):  # candidates that do not converge simply lose
        weekday_of = (until.weekday() + np.arange(1 - len(values), 1)) % 7
        weekdays = np.zeros(7) if order else _weekly_pattern(np.array(values), weekday_of)
        adjusted = values - weekdays[weekday_of]
        differences = order[1] if order else _differences(adjusted)
        series = np.diff(adjusted, differences)
        if (scale := float(series.std())) <= 1e-12 * max(map(abs, values)):
            raise CheckError("the values show no random variation, so there is nothing to model; use plain bounds")
        forms = [_Order(order[0], order[2], mean) for mean in _means(differences)] if order else None
        form = _best_form(series / scale, differences, forms)
        mean, ar, ma, variance = _exact(series / scale, form)
        residuals = arma_innovations(series - mean * scale, ar, ma)[0]
    model = Arima(
        until=until,
        differences=differences,
        ar=ar.tolist(),
        ma=ma.tolist(),
        mean=mean * scale,
        weekdays=weekdays.tolist(),
        stddev=math.sqrt(variance) * scale,
        residuals=residuals[len(residuals) - form.ma :].tolist(),
    )
    return model.model_copy(update={"values": [float(value) for value in values[len(values) - model.memory :]]})


def _weekly_pattern(values: Any, weekday_of: Any) -> Any:
    """How far each weekday lies from the week around it; zeros unless that is well beyond chance."""
    gaps = values[3:-3] - np.convolve(values, np.ones(7) / 7, "valid")
    by_weekday = [gaps[weekday_of[3:-3] == weekday] for weekday in range(7)]
    return np.array([each.mean() for each in by_weekday]) if f_oneway(*by_weekday).pvalue < 0.001 else np.zeros(7)


def _differences(values: Any) -> int:
    for count in range(2):
        series = np.diff(values, count)
        if not series.std() or kpss(series, nlags=int(3 * math.sqrt(len(series)) / 13))[1] >= 0.05:
            return count
    return 2


def _means(differences: int) -> tuple[bool, ...]:
    return {0: (True,), 1: (True, False), 2: (False,)}[differences]


def _best_form(series: Any, differences: int, forms: list[_Order] | None) -> _Order:
    score = cache(lambda form: _aicc(series, form))
    if forms:
        return min(reversed(forms), key=score)
    starts = [_Order(ar, ma, mean) for ar, ma in ((0, 0), (1, 0), (0, 1), (2, 2)) for mean in _means(differences)]
    best = min(starts, key=score)
    while (better := min([best, *_neighbours(best, differences)], key=score)) != best:
        best = better
    return best


def _neighbours(form: _Order, differences: int) -> Iterator[_Order]:
    for ar in range(max(form.ar - 1, 0), min(form.ar + 1, HIGHEST_ORDER) + 1):
        for ma in range(max(form.ma - 1, 0), min(form.ma + 1, HIGHEST_ORDER) + 1):
            yield _Order(ar, ma, form.has_mean)
    yield from (form._replace(has_mean=mean) for mean in _means(differences))


def _aicc(series: Any, form: _Order) -> float:
    def polynomials(guess: Any) -> tuple[list[float], list[float]]:
        return [1, *-guess[: form.ar]], [1, *guess[form.ar : form.ar + form.ma]]

    def residuals(guess: Any) -> Any:
        ar, ma = polynomials(guess)
        centred = series - guess[-1] if form.has_mean else series
        return np.nan_to_num(lfilter([1], ma, lfilter(ar, [1], centred)[form.ar :])).clip(-1e50, 1e50)

    guess = np.array([0.0] * (form.ar + form.ma) + ([series.mean()] if form.has_mean else []))
    guess = least_squares(residuals, guess, max_nfev=100).x if len(guess) else guess
    # A root near the unit circle makes forecasts unsteady.
    if any((abs(np.roots(polynomial[::-1])) < _NEAREST_ROOT).any() for polynomial in polynomials(guess)):
        return math.inf
    size, unknowns = len(series), len(guess) + 1
    return float(size * np.log(np.mean(residuals(guess) ** 2)) + 2 * unknowns * size / (size - unknowns - 1))


def _exact(series: Any, form: _Order) -> tuple[float, Any, Any, float]:
    centre = float(series.mean()) if form.has_mean else 0.0
    try:
        model = ARIMA(series - centre, order=(form.ar, 0, form.ma), trend="c" if form.has_mean else "n")
        fitted = model.fit(cov_type="none")
    except (ValueError, np.linalg.LinAlgError) as error:
        remedy = "choose another with `rulestream check fit --order`"
        raise CheckError(f"the model cannot be estimated ({error}); {remedy}") from None
    mean = centre + float(fitted.params[0]) if form.has_mean else 0.0
    return mean, fitted.arparams, fitted.maparams, float(fitted.params[-1])
