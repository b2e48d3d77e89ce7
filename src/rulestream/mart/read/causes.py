"""The likely cause of a rule's violations: the attribute values behind them, when they rose, and what changed then."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from rulestream.formatting import percent
from rulestream.mart.grains import HOUR, floor
from rulestream.mart.read.counts import trend
from rulestream.mart.read.selection import Selection, indexed_where, total
from rulestream.mart.tables import (
    NO_ATTRIBUTE,
    attribute_counts,
    definitions,
    record_counts,
    rule_counts,
    rules,
    stream_schemas,
    violation_counts,
)

_FALSE_CAUSES = 0.02
"""At most this share of the periods without a cause name one."""
_FALSE_RISES = 0.0001
"""Lower, because violations come in bunches."""
_LEAST_RATIO = 2
_LEAST_EXPLAINED = 0.15
_CANDIDATES = 6
"""No more values of one attribute can each explain that much."""
_MOST_CAUSES = 5
_LEAD = timedelta(minutes=10)
"""How long before a rise a change still counts."""


@dataclass(frozen=True)
class Cause:
    attribute: str
    value: str | None
    """None for the records that have none."""
    share_of_violations: float
    """Of the records that violate the rule."""
    share_of_records: float

    def __str__(self) -> str:
        which = f"have no {self.attribute}" if self.value is None else f"are {self.attribute}={self.value}"
        return f"{percent(self.share_of_violations)} {which}, which has {percent(self.share_of_records)} of records"


@dataclass(frozen=True)
class CoincidingChange:
    kind: Literal["rules", "schema"]
    time: datetime
    version: str | None = None
    """Of the rule set that came into use."""


@dataclass(frozen=True)
class LikelyCause:
    """All is empty if nothing stands out."""

    causes: list[Cause]
    """The likeliest first. If the violations rose, these are of the time since."""
    since: datetime | None
    """When the violations rose, if they did within the period."""
    changes: list[CoincidingChange]
    summary: str


def likely_cause(connection: Connection, selection: Selection, attributes: Sequence[str]) -> LikelyCause:
    """For the selection's pipeline, rule and period. The open violations stand for the last day's."""
    now = datetime.now(UTC)
    period = Selection(pipeline=selection.pipeline, ruleset=selection.ruleset, rule=selection.rule)
    period = replace(period, since=selection.since or now - timedelta(days=1), until=selection.until)
    with_results = select(rule_counts.c.stream_id).where(indexed_where(connection, period, rule_counts)).distinct()
    streams = connection.scalars(with_results).all()
    rise = _rise(connection, period)
    since, changes = (rise[0], sorted(_changes(connection, period, streams, *rise), key=_time)) if rise else (None, [])
    causes = _causes(connection, replace(period, since=since or period.since), streams, attributes)
    parts = [str(each) for each in causes[:1]]
    if since:
        layout = "%H:%M" if now - since < timedelta(hours=12) else "%Y-%m-%d %H:%M"
        kinds = " and the ".join(dict.fromkeys(each.kind for each in changes))
        parts.append(f"{'since' if causes else 'More frequent since'} {since:{layout}} UTC")
        parts[-1] += f", when the {kinds} changed" if changes else ""
    return LikelyCause(causes, since, changes, "; ".join(parts))


def _time(change: CoincidingChange) -> datetime:
    return change.time


def surprise(hits: int, violations: int, share_of_records: float) -> float:
    """Chernoff's bound: chance alone puts this many violations in a part of the records with at most exp(-surprise).

    It is 0 unless their rate there is also `_LEAST_RATIO` times that of the other records.
    """
    share = hits / violations if violations else 0
    if not 0 < share_of_records < 1 or share * (1 - share_of_records) < _LEAST_RATIO * (1 - share) * share_of_records:
        return 0
    sides = (share, share_of_records), (1 - share, 1 - share_of_records)
    return violations * sum(seen * math.log(seen / expected) for seen, expected in sides if seen > 0)


# Which records


def _causes(
    connection: Connection, period: Selection, streams: Sequence[int], attributes: Sequence[str]
) -> list[Cause]:
    column = attribute_counts.c
    in_period = period.where(attribute_counts) & column.stream_id.in_(streams)

    def records(attribute: str, values: Iterable[str]) -> defaultdict[str, int]:
        query = select(column.value, total(column.records)).where(column.attribute == attribute, in_period)
        return defaultdict(int, connection.execute(query.where(column.value.in_(values)).group_by(column.value)).all())

    # An upgraded mart has older violations than it has counts of records.
    first = connection.scalar(
        select(func.min(column.time)).filter_by(attribute=NO_ATTRIBUTE, value="").where(in_period)
    )
    if first is None:
        return []
    is_violation = indexed_where(connection, replace(period, since=first), violation_counts)
    _, violations = _violating(connection, is_violation, NO_ATTRIBUTE)
    with_value = records(NO_ATTRIBUTE, ["", *attributes])
    ranked = []
    for attribute in attributes if violations else ():
        hits, valued = _violating(connection, is_violation, attribute)
        sizes = records(attribute, hits)
        candidates = [(value, count, sizes[value]) for value, count in hits.items()]
        for value, count, size in [*candidates, (None, violations - valued, with_value[""] - with_value[attribute])]:
            share, usual = count / violations, size / with_value[""]
            score = surprise(count, violations, usual)
            # The allowance for chance is split among the attributes, and among their values by size.
            is_certain = score and score > math.log(len(attributes) / usual / _FALSE_CAUSES)
            if is_certain and share - usual >= _LEAST_EXPLAINED * (1 - usual):
                ranked.append((score, Cause(attribute, value, share, usual)))
    return [cause for _, cause in sorted(ranked, key=lambda each: -each[0])[:_MOST_CAUSES]]


def _violating(connection: Connection, is_violation: ColumnElement[bool], attribute: str) -> tuple[dict[str, int], int]:
    """The violating records of the values that have most, and of all values together."""
    column = violation_counts.c
    count = total(column.records)
    query = select(column.value, count, func.sum(count).over()).where(column.attribute == attribute, is_violation)
    rows = connection.execute(query.group_by(column.value).order_by(count.desc()).limit(_CANDIDATES)).all()
    return {value: hits for value, hits, _ in rows}, int(rows[0][2]) if rows else 0


# Since when


def _rise(connection: Connection, period: Selection) -> tuple[datetime, timedelta] | None:
    """The step at which the rate rose, and its length: the finest that the mart still has counts for."""
    results, records = trend(connection, period), trend(connection, replace(period, ruleset=None, rule=None))
    violations = [each.warned + each.failed for each in results.points.values()]
    index = first_of_rise(violations, [each.checked for each in records.points.values()])
    if index is None:
        return None
    start, step = list(results.points)[index], results.step
    if step > timedelta(minutes=1):
        around = replace(period, since=start - 2 * step, until=start + 2 * step)
        if trend(connection, around).step < step:
            return _rise(connection, around) or (start, step)
    return start, step


def first_of_rise(violations: Sequence[int], records: Sequence[int]) -> int | None:
    """Where the stretch of steps with the greatest excess begins, if its rate is well above that before it."""
    steps = list(zip(violations, records, strict=False))
    rate = sum(violations) / (sum(records) or 1)
    start, excess, best = 0, 0.0, (0.0, 0, 0)
    for index, (hits, size) in enumerate(steps):
        start, excess = (index, 0) if excess <= 0 else (start, excess)
        excess += hits - rate * size
        best = max(best, (excess, start, index + 1), key=lambda each: each[0])
    _, start, end = best
    share = sum(records[start:end]) / (sum(records[:end]) or 1)
    score = surprise(sum(violations[start:end]), sum(violations[:end]), share)
    return start if steps and score > math.log(len(steps) / _FALSE_RISES) else None


def _changes(
    connection: Connection, period: Selection, streams: Sequence[int], start: datetime, step: timedelta
) -> Iterator[CoincidingChange]:
    earliest, end = start - max(_LEAD, step), start + 2 * step
    counts, versions = record_counts.c, defaultdict[datetime, set[str]](set)
    names = select(rules.c.ruleset).where(rules.c.id.in_(period.rule_ids()))
    query = select(counts.time, definitions.c.version).join(definitions, definitions.c.id == counts.definition_id)
    query = query.where(
        counts.grain == step.total_seconds(), counts.stream_id.in_(streams), definitions.c.name.in_(names)
    )
    for time, version in connection.execute(
        query.where(counts.time >= floor(start - 120 * step, HOUR), counts.time < end)
    ):
        versions[time].add(version)
    times = sorted(versions)
    for before, time in itertools.pairwise(times):
        if time >= earliest:
            yield from (CoincidingChange("rules", time, each) for each in sorted(versions[time] - versions[before]))
    schemas, first_of_stream = stream_schemas.c, dict[int, datetime]()
    query = select(schemas.stream_id, schemas.time).where(schemas.stream_id.in_(streams), schemas.time < end)
    for stream_id, time in connection.execute(query.order_by(schemas.time)):
        if first_of_stream.setdefault(stream_id, time) < time and time >= earliest:
            yield CoincidingChange("schema", time)
