"""Indicators: a weighted tree over rules, checks and profiles, with a traffic light at each node."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from sqlalchemy import Connection, func, select

from rulestream.formatting import counted, did_you_mean
from rulestream.mart.database import Mart, upsert, write_lock
from rulestream.mart.definitions import store_definition
from rulestream.mart.grains import MINUTE, ago, floor
from rulestream.mart.read.counts import records_in, violators
from rulestream.mart.read.records import pipeline_rules
from rulestream.mart.read.selection import Selection
from rulestream.mart.settings import IndicatorLimits, IndicatorSettings
from rulestream.mart.tables import indicator_values, scores
from rulestream.results.definition import content_hash

Light: TypeAlias = Literal["green", "yellow", "red", "grey"]
_Measure: TypeAlias = tuple[float | None, str]
"""A share, or None, and a note on how it was computed or why there is none."""

_SEPARATOR = " > "


@dataclass(frozen=True, kw_only=True)
class QualityScore:
    """What a check or a profile contributes to indicators: how much of the data in one run was good."""

    kind: str
    """check or profile."""
    name: str
    version: str
    time: datetime
    good: float
    total: float
    incremental: bool = False
    """Whether the run looked at a slice of the data, so that it adds to the other slices."""
    period: str = ""
    """Which slice. A later score for the same one replaces this, so running a day twice counts it once."""


def store_score(connection: Connection, score: QualityScore) -> None:
    upsert(connection, scores, [asdict(score)])


@dataclass(frozen=True)
class IndicatorValue:
    name: str
    path: str
    """Its name after those of its ancestors."""
    value: float | None
    """From 0 to 1. None, and grey, without data."""
    light: Light
    note: str
    limits: IndicatorLimits
    indicator: IndicatorSettings
    parts: list["IndicatorValue"]
    selection: Selection | None = None
    """For a pipeline or a rule: the violations behind it."""

    def walk(self) -> Iterator["IndicatorValue"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def evaluate(
    connection: Connection, indicators: Sequence[IndicatorSettings], now: datetime | None = None
) -> list[IndicatorValue]:
    now = now or datetime.now(UTC)

    def value_of(
        indicator: IndicatorSettings, above: str, limits: IndicatorLimits, since: datetime | None
    ) -> IndicatorValue:
        path, limits = above + indicator.label, indicator.limits or limits
        since = ago(indicator.window, now) if indicator.window else since
        parts, selection = [value_of(part, path + _SEPARATOR, limits, since) for part in indicator.of], None
        if parts:
            value, note = _mean(parts)
        elif indicator.pipeline:
            selection = Selection(pipeline=indicator.pipeline, rule=indicator.rule, since=since, current=not since)
            value, note = _of_records(connection, selection)
        else:
            kind = "check" if indicator.check else "profile"
            value, note = _of_scores(connection, kind, indicator.check or indicator.profile, since)
        return IndicatorValue(
            indicator.label, path, value, _light(value, limits), note, limits, indicator, parts, selection
        )

    return [value_of(indicator, "", IndicatorLimits(), None) for indicator in indicators]


def _light(value: float | None, limits: IndicatorLimits) -> Light:
    if value is None:
        return "grey"
    # A mean that is exactly on a limit may come out just below it in floating point.
    value = round(value, 12)
    return "green" if value >= limits.green else "yellow" if value >= limits.yellow else "red"


def _mean(parts: list[IndicatorValue]) -> _Measure:
    known = [(part.value, part.indicator.weight) for part in parts if part.value is not None]
    note = "" if len(known) == len(parts) else f"no data for {len(parts) - len(known)} of {len(parts)} parts"
    if not known:
        return None, note
    return sum(value * weight for value, weight in known) / sum(weight for _, weight in known), note


def _of_records(connection: Connection, selection: Selection) -> _Measure:
    counts, unit = records_in(connection, selection), "keys" if selection.current else "records"
    if not counts.checked:
        return None, "no keys yet; records without keys need a `window`" if selection.current else "no records"
    bad = counts.failed
    if selection.rule:
        # A misspelled name must not show green.
        names = {name for _, name in pipeline_rules(connection, selection.pipeline or "")}
        if selection.rule not in names:
            return None, f"the pipeline has no rule {selection.rule}{did_you_mean(selection.rule, names)}"
        bad = min(violators(connection, selection), counts.checked)
    verb = "violate it" if selection.rule else "fail"
    return 1 - bad / counts.checked, f"{bad:,} of {counts.checked:,} {unit} {verb}"


def _of_scores(connection: Connection, kind: str, name: str | None, since: datetime | None) -> _Measure:
    runs = select(scores).filter_by(kind=kind, name=name)
    runs = runs.where(scores.c.time >= since) if since else runs
    latest = connection.execute(runs.order_by(scores.c.time.desc()).limit(1)).first()
    if latest is None:
        return None, "it has not run within the window" if since else "it has not run"
    good, whole, over = latest.good, latest.total, "in the latest run"
    if latest.incremental:
        sums = runs.with_only_columns(func.sum(scores.c.good), func.sum(scores.c.total), func.count())
        good, whole, count = connection.execute(sums.where(scores.c.incremental)).one()
        over = f"over {counted(count, 'run')}"
    if whole <= 0:
        return None, f"nothing to measure {over}"
    return min(max(good / whole, 0), 1), f"{good:,.10g} of {whole:,.10g} good {over}"


@dataclass(frozen=True)
class IndicatorPoint:
    time: datetime
    value: float | None
    light: Light


def record_indicators(
    mart: Mart, indicators: Sequence[IndicatorSettings], now: datetime | None = None
) -> list[IndicatorValue]:
    """Evaluates the indicators, and stores the values as this minute's."""
    if not indicators:
        return []
    now = now or datetime.now(UTC)
    roots = mart.read(evaluate, indicators, now)
    with write_lock(mart) as connection:
        for root in roots:
            content = {"format": 1} | root.indicator.model_dump(mode="json", exclude_defaults=True)
            definition_id = store_definition(connection, "indicator", root.name, content_hash(content), content)
            shared = {"time": floor(now, MINUTE), "definition_id": definition_id}
            rows = [shared | {"indicator": each.path, "value": each.value, "light": each.light} for each in root.walk()]
            upsert(connection, indicator_values, rows)
    return roots


def indicator_history(connection: Connection, path: str, since: datetime, points: int = 500) -> list[IndicatorPoint]:
    """Returns the oldest first. If there are more than `points`, each bucket is represented by its worst value."""
    column = indicator_values.c
    bucket = func.ntile(points).over(order_by=column.time).label("bucket")
    kept = (
        select(column.time, column.value, column.light, bucket)
        .where(column.indicator == path, column.time >= since)
        .subquery()
    )
    rank = func.row_number().over(partition_by=kept.c.bucket, order_by=(kept.c.value.nulls_last(), kept.c.time))
    ranked = select(kept, rank.label("rank")).subquery()
    query = select(ranked.c.time, ranked.c.value, ranked.c.light).where(ranked.c.rank == 1).order_by(ranked.c.time)
    return [IndicatorPoint(*row) for row in connection.execute(query)]
