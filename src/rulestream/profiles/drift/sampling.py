"""The default method: a batch deviates where sampling error cannot explain how it differs from the reference."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from rulestream.expr.values import to_text
from rulestream.formatting import figure, percent, quoted, told_apart
from rulestream.profiles.drift.report import DriftCheck, DriftChecks
from rulestream.profiles.drift.tolerance import EffectiveSizes, FieldPair, Tolerance, share_check, worst
from rulestream.profiles.model import FieldLimits, FieldProfile, FieldRole, NumberSummary, Profile
from rulestream.profiles.statistics.numbers import Floats, effective_size
from rulestream.profiles.statistics.values import DISTINCT_ERROR
from rulestream.rules.profile_rule import Expectation

_TYPE_WORDS = {
    "integer": "whole numbers",
    "decimal": "numbers with decimals",
    "text": "text",
    "time": "times of day",
    "other": "unreadable or binary",
}
_FEWEST = 20
_FEWEST_NUMBERS = 5
_FEWEST_FOR_EXTREMES = 200
_STEP = 0.01


def nulls(pair: FieldPair) -> Iterator[DriftCheck]:
    usual, now = pair.usual.nulls / (pair.usual.count or 1), pair.now.null_share
    required = pair.usual.limits and pair.usual.limits.required
    band = pair.band(usual, "nulls") if required is None else (0, 0 if required else 1)
    yield share_check("nulls", (usual, now), band, "are null or missing")


def types(pair: FieldPair) -> Iterator[DriftCheck]:
    usual, now = _type_shares(pair.usual), _type_shares(pair.now)
    # Among decimals, 0.00 is one too. Only a field that has lost all of them has changed its type.
    if "decimal" in usual and ("decimal" in now or pair.now.distinct == 1):
        for shares in (usual, now):
            shares["number"] = shares.pop("decimal", 0) + shares.pop("integer", 0)
    checks = []
    for name in usual | now:
        share = usual.get(name, 0)
        band = pair.band(share, "values", "repeats") if 0 < share < 1 else pair.band(share)
        words = _TYPE_WORDS.get(name, f"{name}s")
        checks.append(share_check("type", (share, now.get(name, 0)), band, f"are {words}", words))
    yield from worst(checks)


def limits(pair: FieldPair) -> Iterator[DriftCheck]:
    """Limits that a person has set allow no sampling error."""
    given, now = pair.usual.limits or FieldLimits(), pair.now
    breaches = []
    if given.min is not None and now.summary and now.summary.min < given.min:
        breaches.append("{} is below the limit of {}".format(*told_apart([now.summary.min, given.min])))
    if given.max is not None and now.summary and now.summary.max > given.max:
        breaches.append("{} is above the limit of {}".format(*told_apart([now.summary.max, given.max])))
    if given.values and not now.sensitive:
        allowed = set(map(to_text, pair.expected.values))
        if others := [value for value in now.frequent if value not in allowed]:
            breaches.append(f"{quoted(others[0])} is not among the allowed values")
        elif now.distinct > len(allowed):
            breaches.append("some values are not among the allowed ones")
    if given.unique and _duplicates(now):
        breaches.append(f"it has to be unique, and {percent(_duplicates(now))} of the values are duplicates")
    if given.unique or given.values or given.min is not None or given.max is not None:
        yield DriftCheck("limits", not breaches, message="; ".join(breaches))


def new_values(pair: FieldPair) -> Iterator[DriftCheck]:
    usual, now = pair.usual, pair.now
    if not usual.frequent or now.sensitive or (usual.limits and usual.limits.values):
        return
    known = sum(count for value, count in now.frequent.items() if value in usual.frequent)
    unlisted_known = (len(usual.frequent.keys() - now.frequent.keys()) * _unlisted(now)) * now.present
    share = max(0, 1 - (known + unlisted_known) / now.present)
    expected = sum(count == 1 for count in usual.frequent.values()) / usual.present
    examples = ", ".join([quoted(value) for value in now.frequent if value not in usual.frequent][:3])
    message = f"{percent(share)} of the values are new" + (f", such as {examples}" if examples else "")
    high = pair.band(expected, "values")[1]
    # Where values come in runs, so may a rare one; but then each run is one chance event.
    if runs := sum(count for value, count in now.runs.items() if value not in usual.frequent):
        usual_runs = sum(count == 1 for count in usual.runs.values()) / usual.present
        high = min(high, pair.band(max(expected, usual_runs))[1] * max(1, share * now.present / runs))
    yield DriftCheck.within("values", share, (0, high), message)


def shares(pair: FieldPair) -> Iterator[DriftCheck]:
    if pair.usual.sensitive or pair.now.sensitive:
        return
    usual, now = ({key: n / each.present for key, n in each.frequent.items()} for each in (pair.usual, pair.now))
    yield from _shares(pair, "shares", (usual, _unlisted(pair.usual)), (now, _unlisted(pair.now)))


def patterns(pair: FieldPair) -> Iterator[DriftCheck]:
    if pair.usual.shapes and pair.now.shapes:
        usual, now = (
            (each.shapes, max(0, min(*each.shapes.values(), 1 - sum(each.shapes.values()))))
            for each in (pair.usual, pair.now)
        )
        yield from _shares(pair, "patterns", usual, now)


def length(pair: FieldPair) -> Iterator[DriftCheck]:
    usual, now = pair.usual.length, pair.now.length
    if not usual or not now or min(pair.usual.present, pair.now.present) < _FEWEST:
        return
    by_chance = pair.tolerance.errors * max(usual.stddev, now.stddev) * pair.sizes("values").error
    margin = max(pair.tolerance.threshold * usual.mean, by_chance)
    # Serial numbers get longer.
    high = math.inf if pair.usual.role == "identifier" else usual.mean + margin
    message = f"the mean length is {figure(now.mean)} (usually {figure(usual.mean)})"
    yield DriftCheck.within("length", now.mean, (max(0, usual.mean - margin), high), message)


def repeats(pair: FieldPair) -> Iterator[DriftCheck]:
    usual, now = pair.usual.repeats, pair.now.repeats
    by_coincidence = 1 / pair.usual.distinct if pair.usual.distinct > _FEWEST else 0
    band = 0, pair.band(max(usual, by_coincidence), "repeats")[1]
    if pair.now.distinct == 1 and now > band[1]:
        yield DriftCheck.within("repeats", now, band, "it is stuck at one value")
    else:
        yield share_check("repeats", (usual, now), band, "equal the one before, as if it got stuck")


def key(pair: FieldPair) -> Iterator[DriftCheck]:
    usual, now = pair.usual, pair.now
    if not usual.key_candidate or usual.present < _FEWEST or (usual.limits and usual.limits.unique is not None):
        return
    # Times collide as traffic grows. Random ids do in a batch much larger than the reference.
    by_chance = 0.5 if usual.role == "time" else 3 * now.present / usual.present**2
    share = _duplicates(now)
    message = f"it is no longer a key: {percent(share)} of the values are duplicates"
    yield DriftCheck.within("key", share, (0, max(by_chance, pair.band(0)[1])), message)


def distinct(pair: FieldPair) -> Iterator[DriftCheck]:
    """More records bring at most proportionally more values, and fewer records at most proportionally fewer."""
    usual, now = pair.usual, pair.now
    sizes = pair.sizes("values", "repeats")
    scale = now.present / usual.present
    if usual.distinct * min(1, scale) < _FEWEST or min(sizes.reference, sizes.batch) < 2 * _FEWEST:
        return
    band = usual.distinct * min(1, scale) / 3, usual.distinct * max(1, scale) * 3
    before = f"{usual.distinct:,} in {usual.present:,}"
    message = f"there are {now.distinct:,} distinct values in {now.present:,} (usually {before})"
    yield DriftCheck.within("distinct", now.distinct, band, message)


_Listing = tuple[Mapping[str, float], float]
"""Shares, and the most that one which is not listed can be."""


def _shares(pair: FieldPair, statistic: str, usual: _Listing, now: _Listing) -> list[DriftCheck]:
    checks, sizes = [], pair.sizes("values")
    for name in {**usual[0], **now[0]}:
        before, share = usual[0].get(name, usual[1]), now[0].get(name, min(now[1], usual[0].get(name, 0)))
        low, high = pair.tolerance.share(before, sizes)
        what = f"are {quoted(name)}" if statistic == "shares" else f"have the shape {quoted(name)}"
        is_listed = name in usual[0]
        checks.append(share_check(statistic, (before, share), (low if is_listed else 0, high), what, quoted(name)))
    return worst(checks)


def _type_shares(field: FieldProfile) -> dict[str, float]:
    return {name: count / field.present for name, count in field.types.items()}


def _unlisted(field: FieldProfile) -> float:
    if field.distinct <= len(field.frequent):
        return 0
    return min(field.frequent.values(), default=max(1, field.estimated * field.present / 1000)) / field.present


def _duplicates(field: FieldProfile) -> float:
    values = field.present - field.types.get("list", 0) - field.types.get("object", 0)
    return max(0, 1 - field.distinct / (values or 1) - DISTINCT_ERROR * field.estimated) if values else 0


class NumberChecks:
    """The checks of a field's numbers. None assumes a normal distribution."""

    def __init__(self, pair: FieldPair, usual: NumberSummary, now: NumberSummary) -> None:
        self._pair, self._usual, self._now = pair, usual, now
        self._tolerance = pair.tolerance
        self._usual_points: Floats = np.array(pair.usual.percentiles)
        self._points: Floats = np.array(pair.now.percentiles)

    def __iter__(self) -> Iterator[DriftCheck]:
        if min(self._pair.usual.numbers, self._pair.now.numbers) >= _FEWEST_NUMBERS:
            yield from (self._mean(), self._median(), self._spread(), self._histogram())
        yield from self._range()
        yield from self._extremes()

    def _mean(self) -> DriftCheck:
        usual, points = self._usual.mean, self._usual_points
        margin = max(self._chance_of_mean(), self._tolerance.threshold * float(points[99] - points[1]))
        return _moved("mean", usual, self._now.mean, (usual - margin, usual + margin))

    def _chance_of_mean(self) -> float:
        """The batch's own deviation counts too: a few values from a heavy tail widen the band as they move the mean."""
        usual, now, sizes = self._usual.stddev, self._now.stddev, self._pair.sizes("values")
        if "values" not in self._pair.usual.dependence:
            return self._tolerance.errors * max(usual, now) * sizes.error
        # Welch's test. The batch's own dependence makes up for a reference that happened to be calm.
        own_size = effective_size(self._pair.now.present, self._pair.now.dependence.get("values"))
        of_batch = max(now**2 / max(sizes.batch / 2, min(own_size, sizes.batch)), 0.8 * usual**2 / sizes.batch)
        error = math.sqrt(usual**2 / sizes.reference + of_batch)
        return sizes.widened(self._tolerance.errors_of_dependent_mean) * error

    def _median(self) -> DriftCheck:
        """Its band is one of ranks, so a median that lies in a gap between two clusters may jump to either."""
        reach = math.ceil(self._rank_margin() / _STEP)
        points = self._usual_points
        band = (float(points[50 - reach]), float(points[50 + reach])) if reach < 50 else (-math.inf, math.inf)
        return _moved("median", self._usual.median, self._now.median, band)

    def _spread(self) -> DriftCheck:
        """The mean distance from the median, without the outermost values."""
        usual, now = (np.abs(points[2:-2] - points[50]) for points in (self._usual_points, self._points))
        sizes = self._pair.sizes("spread")
        by_chance = sizes.widened(self._tolerance.errors) * float(max(usual.std(), now.std())) * sizes.error
        middle = float(usual.mean())
        margin = max(by_chance, self._tolerance.threshold * middle)
        return _moved("spread", middle, float(now.mean()), (max(0, middle - margin), middle + margin))

    def _histogram(self) -> DriftCheck:
        """Kolmogorov and Smirnov's distance: the most by which the shares up to some value differ."""
        places = np.concatenate([self._usual_points, self._points])
        usual, now = (np.searchsorted(each, places, "right") / len(each) for each in (self._usual_points, self._points))
        at = int(np.abs(usual - now).argmax())
        message = (
            f"the histogram has changed: {percent(now[at])} of the values are at most {figure(places[at])}"
            f" (usually {percent(usual[at])})"
        )
        return DriftCheck.within(
            "histogram", float(abs(usual[at] - now[at])), (0, self._rank_margin() + _STEP), message
        )

    def _rank_margin(self) -> float:
        by_chance = self._tolerance.errors * self._pair.sizes("values", "spread").error / 2
        return max(self._tolerance.threshold, by_chance)

    def _range(self) -> Iterator[DriftCheck]:
        """The share outside the range is derived from percentiles, so it is a lower bound."""
        low, high = self._pair.expected.low, self._pair.expected.high
        if low is None or high is None:
            return
        sides = (self._points < float(low)).sum(), (self._points > float(high)).sum()
        share = min(1.0, float(sum(max(0, count - 1) for count in sides)) * _STEP)
        message = f"{percent(share)} of the values lie outside the usual {figure(float(low))} to {figure(float(high))}"
        yield DriftCheck.within("range", share, self._pair.band(0, "values", "spread"), message)

    def _extremes(self) -> Iterator[DriftCheck]:
        """Where no limit is set, a single outlier counts only far beyond what the reference's tails could produce."""
        sizes, points = self._pair.sizes("values", "spread"), self._usual_points
        middle, reach = float(points[50]), float(points[90] - points[10]) / 2
        if self._pair.usual.numbers < _FEWEST_FOR_EXTREMES or sizes.reference < _FEWEST_NUMBERS or not reach:
            return
        tail = max(self._usual.max - middle, middle - self._usual.min)
        # A normal distribution's tail is about 2.5 reaches long, which puts its fence at 8 standard deviations.
        fence = tail * max(2.5, min(tail / reach, 1e6) ** 3 / 7) * math.sqrt(max(1, sizes.batch / sizes.reference))
        given = self._pair.usual.limits or FieldLimits()
        if given.min is None:
            yield _moved("min", self._usual.min, self._now.min, (middle - fence, math.inf))
        if given.max is None:
            yield _moved("max", self._usual.max, self._now.max, (-math.inf, middle + fence))


def numbers(pair: FieldPair) -> Iterator[DriftCheck]:
    if pair.usual.summary and pair.now.summary and pair.usual.percentiles:
        yield from NumberChecks(pair, pair.usual.summary, pair.now.summary)


def digits(pair: FieldPair) -> Iterator[DriftCheck]:
    """A time that is a number may grow, but not from seconds to milliseconds."""
    if (usual := pair.usual.digits) and (now := pair.now.digits):
        yield DriftCheck.within("digits", now, (usual - 1, usual + 1), f"it has {now} digits (usually {usual})")


def _moved(statistic: str, usual: float, now: float, band: tuple[float, float]) -> DriftCheck:
    name = {"min": "minimum", "max": "maximum"}.get(statistic, statistic)
    before, after = told_apart([usual, now])
    message = f"the {name} {'rose' if now > usual else 'fell'} from {before} to {after}"
    return DriftCheck.within(statistic, now, band, message)


_BY_ROLE: dict[FieldRole, tuple[Callable[[FieldPair], Iterator[DriftCheck]], ...]] = {
    "measure": (repeats, numbers, distinct),
    "category": (new_values, shares, repeats),
    "text": (shares, patterns, length, repeats, distinct),
    "identifier": (key, patterns, length),
    "time": (key, digits),
    "trend": (repeats,),
    "structure": (length,),
}


class SamplingMethod:
    def __init__(self, reference: Profile, threshold: float) -> None:
        self._reference = reference
        self._tolerance = Tolerance.of(reference, threshold)
        self._expected = {name: Expectation.of(name, field) for name, field in reference.plain()["fields"].items()}

    def __call__(self, batch: Profile) -> DriftChecks:
        checks = {}
        for name, now in batch.fields.items():
            usual = self._reference.fields.get(name)
            if usual is None and not self._reference.partial and now.present:
                checks[name] = [self._new_field(now)]
            elif usual and usual.role != "ignored" and now.count:
                found = _checks(FieldPair(usual, now, self._expected[name], self._tolerance))
                checks[name] = [check for check in found if check.statistic not in usual.ignore]
        return checks

    def _new_field(self, field: FieldProfile) -> DriftCheck:
        share = field.present / field.count
        band = self._tolerance.share(0, EffectiveSizes(max(1, self._reference.records), field.count))
        return DriftCheck.within(
            "presence", share, band, f"this field is new, and {percent(share)} of its places are filled"
        )


def _checks(pair: FieldPair) -> Iterator[DriftCheck]:
    yield from nulls(pair)
    if pair.now.present:
        yield from limits(pair)
    if pair.usual.present and pair.now.present:
        for checks in (types, *_BY_ROLE[pair.usual.role]):
            yield from checks(pair)
