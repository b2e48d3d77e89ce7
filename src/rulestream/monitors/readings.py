"""Reads the series of a pipeline, a watch or a check from the mart's tables, each in order of time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, select

from rulestream.anomalies.cycles import HOURS_KEPT
from rulestream.anomalies.values import LARGEST_VALUE
from rulestream.checks.results import format_pairs
from rulestream.expr.times import EPOCH
from rulestream.expr.values import as_timestamp
from rulestream.mart import bulk
from rulestream.mart.grains import HOUR, MINUTE, MINUTES_KEPT, ceiling, floor
from rulestream.mart.read.selection import total
from rulestream.mart.tables import (
    check_results,
    check_runs,
    profile_statistics,
    profile_watches,
    profile_windows,
    record_counts,
    rule_counts,
    rule_versions,
    rules,
    streams,
)
from rulestream.monitors.series import PERIOD, PERIOD_SECONDS, Series, SeriesOrigin, SeriesReading

_VIOLATED = ("WARN", "FAIL")
_CHECKED = ("PASS", *_VIOLATED)
_MOST_WINDOWS, _MOST_RUNS = 100_000, 2000
"""How far back a first start reads."""


class ReadingBatch(NamedTuple):
    readings: list[SeriesReading]
    until: datetime
    """Where the next batch starts."""


def watches_and_checks(connection: Connection) -> list[SeriesOrigin]:
    watches = connection.scalars(select(profile_watches.c.name)).all()
    checks = connection.scalars(select(check_runs.c.check_name).distinct()).all()
    return [*(SeriesOrigin("watch", name) for name in watches), *(SeriesOrigin("check", name) for name in checks)]


def read_series(
    connection: Connection, origin: SeriesOrigin, since: datetime | None, until: datetime, now: datetime
) -> ReadingBatch | None:
    """Without `since`, it starts with the history that a detector can use. Returns None if there is nothing."""
    if origin.kind == "pipeline":
        return PipelineCounts(connection, origin.name).read(since, until, now)
    read = _statistics if origin.kind == "watch" else _check_results
    readings = [
        each for each in read(connection, origin.name, since or EPOCH, until) if abs(each.amount) < LARGEST_VALUE
    ]
    # Windows and runs are stored whenever they are done, so the next may be older than `until`.
    return ReadingBatch(readings, readings[-1].time + timedelta.resolution) if readings else None


class PipelineCounts:
    """A pipeline's volume and its rules' violations. A period without a row in the mart had none."""

    def __init__(self, connection: Connection, pipeline: str) -> None:
        self._connection, self._pipeline = connection, pipeline

    def read(self, since: datetime | None, until: datetime, now: datetime) -> ReadingBatch | None:
        oldest_hour = floor(now, HOUR) - timedelta(hours=HOURS_KEPT)
        oldest_minute = ceiling(now - MINUTES_KEPT + PERIOD, HOUR)
        if (since := since or self._start(oldest_hour, until)) is None or since >= until:
            return None
        hours = self._readings(HOUR, ceiling(max(since, oldest_hour), HOUR), min(oldest_minute, floor(until, HOUR)))
        return ReadingBatch([*hours, *self._readings(MINUTE, max(since, oldest_minute), until)], until)

    def _start(self, oldest: datetime, until: datetime) -> datetime | None:
        """The first period or hour with records is left out, since they may have begun at any time in it."""
        first = select(func.min(record_counts.c.time))
        hour, minute = (
            self._connection.scalar(first.where(*self._within(record_counts, grain, oldest, until)))
            for grain in (HOUR, MINUTE)
        )
        if minute and floor(minute, HOUR) == hour:
            return floor(minute, PERIOD_SECONDS) + PERIOD
        return hour + timedelta(hours=1) if hour else None

    def _readings(self, grain: int, since: datetime, until: datetime) -> Iterator[SeriesReading]:
        seconds, is_coarse = max(grain, PERIOD_SECONDS), grain == HOUR
        volumes, violations = Counter[datetime](), Counter[tuple[datetime, int]]()
        checked = defaultdict[datetime, Counter[int]](Counter)
        keys = record_counts.c.time, record_counts.c.definition_id, record_counts.c.status
        query = select(*keys, total(record_counts.c.records)).where(*self._within(record_counts, grain, since, until))
        for time, definition_id, status, records in self._connection.execute(query.group_by(*keys)):
            volumes[start := floor(time, seconds)] += records
            if status in _CHECKED:
                checked[start][definition_id] += records
        counts = rule_counts.c
        violated = select(counts.time, counts.rule_id, total(counts.results)).group_by(counts.time, counts.rule_id)
        violated = violated.where(counts.status.in_(_VIOLATED), *self._within(rule_counts, grain, since, until))
        for time, rule_id, results in self._connection.execute(violated):
            violations[floor(time, seconds), rule_id] += results

        volume, step = Series("volume", self._pipeline), timedelta(seconds=seconds)
        shares = self._rules({definition_id for each in checked.values() for definition_id in each})
        for start in (since + number * step for number in range((until - since) // step)):
            yield SeriesReading(volume, start, volumes[start], step // PERIOD, is_coarse)
            for (rule_id, series), definition_ids in shares.items():
                if records := sum(count for each, count in checked[start].items() if each in definition_ids):
                    yield SeriesReading(series, start, violations[start, rule_id], records, is_coarse)

    def _rules(self, definition_ids: set[int]) -> dict[tuple[int, Series], set[int]]:
        """Each rule, with the versions of its rule set that have it."""
        query = select(rules, rule_versions.c.definition_id).join(rule_versions, rule_versions.c.rule_id == rules.c.id)
        query = query.where(rule_versions.c.definition_id.in_(definition_ids))
        found = defaultdict(set)
        for rule in self._connection.execute(query):
            found[rule.id, Series("failures", self._pipeline, f"{rule.ruleset}/{rule.name}")].add(rule.definition_id)
        return found

    def _within(self, counts: Table, grain: int, since: datetime, until: datetime) -> list[ColumnElement[bool]]:
        is_ours = counts.c.stream_id.in_(select(streams.c.id).filter_by(pipeline=self._pipeline))
        return [counts.c.grain == grain, counts.c.time >= since, counts.c.time < until, is_ours]


def _statistics(connection: Connection, watch: str, since: datetime, until: datetime) -> Iterator[SeriesReading]:
    """Of the last window in each period, and only the statistics that the watch compares."""
    windows, statistics = profile_windows.c, profile_statistics.c
    query = select(windows.id, windows.ended).where(windows.name == watch, windows.stored >= since - PERIOD)
    query = query.where(windows.ended >= ceiling(since, PERIOD_SECONDS), windows.ended < until)
    latest = connection.execute(query.order_by(windows.number.desc()).limit(_MOST_WINDOWS)).all()
    chosen = {floor(ended, PERIOD_SECONDS): window_id for window_id, ended in reversed(latest)}
    figures = select(windows.ended, *statistics["field", "mean", "nulls", "size", "checks"])
    figures = figures.join_from(profile_windows, profile_statistics).order_by(windows.ended)
    for row in connection.execute(figures.where(bulk.is_in(connection, windows.id, chosen.values()))):
        compared = {check["statistic"] for check in row.checks}
        if "mean" in compared and row.mean is not None:
            yield SeriesReading(Series("mean", watch, row.field), row.ended, row.mean)
        if "nulls" in compared and row.size:
            yield SeriesReading(Series("nulls", watch, row.field), row.ended, row.nulls, row.size)


def _check_results(connection: Connection, check: str, since: datetime, until: datetime) -> Iterator[SeriesReading]:
    """A daily check's result has the time of its day, and a day that is run again is not read again."""
    runs, results = check_runs.c, check_results.c
    query = select(runs.id, runs.day, runs.started).where(runs.check_name == check, ~runs.is_replaced)
    query = query.where(runs.started >= since).order_by(runs.id.desc()).limit(_MOST_RUNS)
    by_time = {as_timestamp(day) if day else started: run_id for run_id, day, started in connection.execute(query)}
    times = {run_id: time for time, run_id in by_time.items() if since <= time < until}
    values = select(results.run_id, results.dimensions, results.value).where(results.value.is_not(None))
    rows = connection.execute(values.where(bulk.is_in(connection, results.run_id, times))).all()
    for row in sorted(rows, key=lambda row: times[row.run_id]):
        yield SeriesReading(
            Series("check", check, ", ".join(format_pairs(row.dimensions))), times[row.run_id], row.value
        )
