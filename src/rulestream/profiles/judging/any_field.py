"""The checks that need no numbers."""

import math
from collections.abc import Iterator, Mapping

from rulestream.expr.values import to_text
from rulestream.profiles.judging.check import Check
from rulestream.profiles.judging.pair import Pair, share_check, worst
from rulestream.profiles.measuring.counts import DISTINCT_ERROR
from rulestream.profiles.model import FieldProfile, Limits
from rulestream.profiles.wording import figure, percent, quoted

_TYPE_WORDS = {
    "integer": "whole numbers",
    "decimal": "numbers with decimals",
    "text": "text",
    "time": "times of day",
    "other": "unreadable or binary",
}
_FEWEST = 20


def nulls(pair: Pair) -> Iterator[Check]:
    usual, now = pair.usual.nulls / (pair.usual.count or 1), pair.now.null_share
    required = pair.usual.limits and pair.usual.limits.required
    band = pair.band(usual, "nulls") if required is None else (0, 0 if required else 1)
    yield share_check("nulls", (usual, now), band, "are null or missing")


def types(pair: Pair) -> Iterator[Check]:
    usual, now = _type_shares(pair.usual), _type_shares(pair.now)
    checks = []
    for name in usual | now:
        share = usual.get(name, 0)
        band = pair.band(share, "values", "repeats") if 0 < share < 1 else pair.band(share)
        checks.append(share_check("type", (share, now.get(name, 0)), band, f"are {_TYPE_WORDS.get(name, name + 's')}"))
    yield from worst(checks)


def limits(pair: Pair) -> Iterator[Check]:
    """What a person has set leaves no room for chance."""
    given, now = pair.usual.limits or Limits(), pair.now
    breaches = []
    if given.min is not None and now.summary and now.summary.min < given.min:
        breaches.append(f"{figure(now.summary.min)} is below the limit of {figure(given.min)}")
    if given.max is not None and now.summary and now.summary.max > given.max:
        breaches.append(f"{figure(now.summary.max)} is above the limit of {figure(given.max)}")
    if given.values and not now.sensitive:
        allowed = set(map(to_text, pair.expected.values))
        if others := [value for value in now.frequent if value not in allowed]:
            breaches.append(f"{quoted(others[0])} is not among the allowed values")
        elif now.distinct > len(allowed):
            breaches.append("some values are not among the allowed ones")
    if given.unique and _duplicates(now):
        breaches.append(f"it has to be unique, and {percent(_duplicates(now))} of the values are duplicates")
    if given.unique or given.values or given.min is not None or given.max is not None:
        yield Check("limits", not breaches, message="; ".join(breaches))


def new_values(pair: Pair) -> Iterator[Check]:
    usual, now = pair.usual, pair.now
    if not usual.frequent or now.sensitive or (usual.limits and usual.limits.values):
        return
    known = sum(count for value, count in now.frequent.items() if value in usual.frequent)
    unlisted_known = (len(usual.frequent.keys() - now.frequent.keys()) * _unlisted(now)) * now.present
    share = max(0, 1 - (known + unlisted_known) / now.present)
    expected = sum(count == 1 for count in usual.frequent.values()) / usual.present
    examples = ", ".join([quoted(value) for value in now.frequent if value not in usual.frequent][:3])
    message = f"{percent(share)} of the values are new" + f", such as {examples}" * bool(examples)
    high = pair.band(expected, "values")[1]
    # Where values come in runs, so may a rare one; but then each run is one chance event.
    if runs := sum(count for value, count in now.runs.items() if value not in usual.frequent):
        usual_runs = sum(count == 1 for count in usual.runs.values()) / usual.present
        high = min(high, pair.band(max(expected, usual_runs))[1] * max(1, share * now.present / runs))
    yield Check.within("values", share, (0, high), message)


def shares(pair: Pair) -> Iterator[Check]:
    if pair.usual.sensitive or pair.now.sensitive:
        return
    usual, now = ({key: n / each.present for key, n in each.frequent.items()} for each in (pair.usual, pair.now))
    yield from _shares(pair, "shares", (usual, _unlisted(pair.usual)), (now, _unlisted(pair.now)))


def patterns(pair: Pair) -> Iterator[Check]:
    if pair.usual.shapes and pair.now.shapes:
        usual, now = (
            (each.shapes, max(0, min(*each.shapes.values(), 1 - sum(each.shapes.values()))))
            for each in (pair.usual, pair.now)
        )
        yield from _shares(pair, "patterns", usual, now)


def length(pair: Pair) -> Iterator[Check]:
    usual, now = pair.usual.length, pair.now.length
    if not usual or not now or min(pair.usual.present, pair.now.present) < _FEWEST:
        return
    by_chance = pair.allowance.errors * max(usual.stddev, now.stddev) * pair.sizes("values").error
    leeway = max(pair.allowance.threshold * usual.mean, by_chance)
    # Serial numbers get longer.
    high = math.inf if pair.usual.role == "identifier" else usual.mean + leeway
    message = f"the mean length is {figure(now.mean)} (usually {figure(usual.mean)})"
    yield Check.within("length", now.mean, (max(0, usual.mean - leeway), high), message)


def repeats(pair: Pair) -> Iterator[Check]:
    usual, now = pair.usual.repeats, pair.now.repeats
    by_coincidence = 1 / pair.usual.distinct if pair.usual.distinct > _FEWEST else 0
    band = 0, pair.band(max(usual, by_coincidence), "repeats")[1]
    if pair.now.distinct == 1 and now > band[1]:
        yield Check.within("repeats", now, band, "it is stuck at one value")
    else:
        yield share_check("repeats", (usual, now), band, "equal the one before, as if it got stuck")


def key(pair: Pair) -> Iterator[Check]:
    usual, now = pair.usual, pair.now
    if not usual.key_candidate or usual.present < _FEWEST or (usual.limits and usual.limits.unique is not None):
        return
    # Times collide as traffic grows. Random ids do in a batch much larger than the reference.
    by_chance = 0.5 if usual.role == "time" else 3 * now.present / usual.present**2
    share = _duplicates(now)
    message = f"it is no longer a key: {percent(share)} of the values are duplicates"
    yield Check.within("key", share, (0, max(by_chance, pair.band(0)[1])), message)


def distinct(pair: Pair) -> Iterator[Check]:
    """More records bring at most proportionally more values, and fewer records at most proportionally fewer."""
    usual, now = pair.usual, pair.now
    sizes = pair.sizes("values", "repeats")
    scale = now.present / usual.present
    if usual.distinct * min(1, scale) < _FEWEST or min(sizes.reference, sizes.batch) < 2 * _FEWEST:
        return
    band = usual.distinct * min(1, scale) / 3, usual.distinct * max(1, scale) * 3
    before = f"{usual.distinct:,} in {usual.present:,}"
    message = f"there are {now.distinct:,} distinct values in {now.present:,} (usually {before})"
    yield Check.within("distinct", now.distinct, band, message)


_Listing = tuple[Mapping[str, float], float]
"""Shares, and the most that one which is not listed can be."""


def _shares(pair: Pair, statistic: str, usual: _Listing, now: _Listing) -> list[Check]:
    checks, sizes = [], pair.sizes("values")
    for name in {**usual[0], **now[0]}:
        before, share = usual[0].get(name, usual[1]), now[0].get(name, min(now[1], usual[0].get(name, 0)))
        low, high = pair.allowance.share(before, sizes)
        what = f"are {quoted(name)}" if statistic == "shares" else f"have the shape {quoted(name)}"
        is_listed = name in usual[0]
        checks.append(share_check(statistic, (before, share), (low if is_listed else 0, high), what))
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
