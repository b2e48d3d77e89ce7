"""Reads what the monitors have judged, for the console."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from rulestream.mart.tables import monitor_anomalies, monitor_points, monitor_series
from rulestream.monitors.series import Series
from rulestream.monitors.store import JudgedPoint

_POINTS, _ANOMALIES = monitor_points.c, monitor_anomalies.c


class SeriesStatus(NamedTuple):
    series: Series
    latest: JudgedPoint
    last_anomaly: datetime | None


class ReportedAnomaly(NamedTuple):
    time: datetime
    finding_id: str
    message: str


class SeriesExcerpt(NamedTuple):
    points: list[JudgedPoint]
    older: datetime | None
    """The time of the stored point before these, as `newer` is of the one after them."""
    newer: datetime | None


def series_statuses(connection: Connection) -> list[SeriesStatus]:
    """Of each series that still has a point."""
    series_id, earlier = monitor_series.c.id, monitor_points.alias().c
    newest = select(func.max(earlier.time)).where(earlier.series_id == series_id).scalar_subquery()
    last_anomaly = select(func.max(_ANOMALIES.time)).where(_ANOMALIES.series_id == series_id).scalar_subquery()
    query = select(*monitor_series.c["kind", "origin", "subject"], monitor_points, last_anomaly)
    query = query.join_from(monitor_series, monitor_points, (_POINTS.series_id == series_id) & (_POINTS.time == newest))
    return [SeriesStatus(Series(*row[:3]), JudgedPoint(*row[3:-1]), row[-1]) for row in connection.execute(query)]


def find_series(connection: Connection, series_id: int) -> Series | None:
    row = connection.execute(select(monitor_series).filter_by(id=series_id)).first()
    return Series(row.kind, row.origin, row.subject) if row else None


def series_excerpt(connection: Connection, series: Series, length: timedelta, around: datetime | None) -> SeriesExcerpt:
    """A stretch of that length around the time, moved so that it ends no later than the latest point."""
    newest, oldest = (select(end(_POINTS.time)).where(_POINTS.series_id == series.id) for end in (func.max, func.min))
    if (until := connection.scalar(newest)) is None:
        return SeriesExcerpt([], None, None)
    until = min(until, around + length / 2) if around else until
    since = until - length
    points = select(monitor_points).filter_by(series_id=series.id).where(_POINTS.time > since, _POINTS.time <= until)
    return SeriesExcerpt(
        [JudgedPoint(*row) for row in connection.execute(points.order_by(_POINTS.time))],
        connection.scalar(newest.where(_POINTS.time <= since)),
        connection.scalar(oldest.where(_POINTS.time > until)),
    )


def series_anomalies(connection: Connection, series: Series, limit: int) -> list[ReportedAnomaly]:
    """The newest first."""
    query = select(*_ANOMALIES["time", "finding_id", "message"]).filter_by(series_id=series.id)
    return [ReportedAnomaly(*row) for row in connection.execute(query.order_by(_ANOMALIES.time.desc()).limit(limit))]
