"""The series that monitors follow, each with its expected band and its anomalies."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Literal, NamedTuple, TypeAlias

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection

from rulestream.config.durations import parse_duration
from rulestream.console.charts import Band, Chart, ChartPoint, history_chart
from rulestream.console.context import RowId, Viewer, or_404
from rulestream.console.filters import Time
from rulestream.console.rendering import link, number
from rulestream.formatting import fine_percent
from rulestream.mart.tables import monitor_anomalies
from rulestream.monitors.grouping import SeriesAnomaly
from rulestream.monitors.history import SeriesStatus, find_series, series_anomalies, series_excerpt, series_statuses
from rulestream.monitors.series import Series
from rulestream.monitors.settings import SERIES_KINDS
from rulestream.monitors.store import JudgedPoint, reported_groups

router = APIRouter(prefix="/monitors")

SpanName: TypeAlias = Literal["6h", "24h", "7d", "90d"]

_SPANS = {"6h": "6 hours", "24h": "24 hours", "7d": "7 days", "90d": "90 days"}
_PAGE = 100
_LISTED_ANOMALIES = 50
_CHARTS_OF_A_FINDING = 4
_LEAST_POINTS = 12
_CURRENT = timedelta(days=2)
"""A series whose last point is unusual, but this much older than the newest of any, has ended."""


class ChartedAnomaly(NamedTuple):
    anomaly: SeriesAnomaly
    chart: Chart | None


@router.get("")
def all_series(context: Viewer, kind: str = "", name: str = "", after: Annotated[int, Query(ge=0)] = 0) -> Response:
    with context.mart.reading() as connection:
        statuses, freshness = series_statuses(connection), context.console.freshness(connection, None)
    newest = max((each.latest.time for each in statuses), default=None)

    def order(status: SeriesStatus) -> tuple[bool, str, bool, Series]:
        series, latest = status.series, status.latest
        is_urgent = latest.is_unusual and newest is not None and newest - latest.time < _CURRENT
        return not is_urgent, series.origin, series.kind != "volume", series

    chosen = [
        each for each in statuses if kind in ("", each.series.kind) and name.casefold() in each.series.name.casefold()
    ]
    return context.render(
        "monitors",
        statuses=sorted(chosen, key=order)[after : after + _PAGE],
        following=after + _PAGE if len(chosen) > after + _PAGE else None,
        kinds=SERIES_KINDS,
        kind=kind,
        name=name,
        format_of=_format_of,
        freshness=freshness,
    )


@router.get("/{series_id}")
def one_series(context: Viewer, series_id: RowId, span: SpanName | None = None, at: Time | None = None) -> Response:
    with context.mart.reading() as connection:
        series = or_404(find_series(connection, series_id), "The monitors follow no such series.")
        span = span or _usual_span(connection, series, at)
        excerpt = series_excerpt(connection, series, length := parse_duration(span), at)
        anomalies = series_anomalies(connection, series, _LISTED_ANOMALIES)
    # The middle of a stretch that has the neighbouring point at its edge.
    inwards = length / 2 - timedelta(seconds=1)
    return context.render(
        "monitor",
        series=series,
        points=excerpt.points,
        chart=_chart(series, excerpt.points),
        older=excerpt.older and excerpt.older - inwards,
        newer=excerpt.newer and excerpt.newer + inwards,
        anomalies=anomalies,
        spans=_SPANS,
        span=span,
        at=at,
    )


def finding_anomalies(connection: Connection, finding_id: str) -> list[ChartedAnomaly]:
    """Those that joined the finding later too. Only the foremost have a chart."""
    charted: list[ChartedAnomaly] = []
    for group in reported_groups(connection, monitor_anomalies.c.finding_id == finding_id):
        for anomaly in group.by_importance:
            series, points = anomaly.series, []
            if len(charted) < _CHARTS_OF_A_FINDING:
                length = parse_duration(_usual_span(connection, series, anomaly.time))
                points = series_excerpt(connection, series, length, anomaly.time).points
            charted.append(ChartedAnomaly(anomaly, _chart(series, points)))
    return charted


def _usual_span(connection: Connection, series: Series, at: datetime | None) -> SpanName:
    """A day, unless that holds too few points to show a course, as with a daily check."""
    day = series_excerpt(connection, series, timedelta(days=1), at)
    return "24h" if len(day.points) >= _LEAST_POINTS or not (day.older or day.newer) else "90d"


def _format_of(series: Series) -> Callable[[float], str]:
    return fine_percent if series.is_share else number


def _chart(series: Series, points: Sequence[JudgedPoint]) -> Chart | None:
    charted = [
        ChartPoint(
            each.time,
            each.value,
            "fail" if each.is_unusual else "pass",
            {"fail": Band(each.low, each.high)},
            link("monitors", series.id, at=each.time.isoformat()) if each.is_unusual else None,
        )
        for each in points
    ]
    return history_chart(charted, fine_percent if series.is_share else None)
