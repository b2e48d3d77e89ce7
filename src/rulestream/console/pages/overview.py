"""The first page, and the indicators on it."""

from datetime import UTC, datetime

from fastapi import APIRouter, Response

from rulestream.console.charts import Band, ChartPoint, history_chart, trend_chart
from rulestream.console.context import Viewer, found
from rulestream.console.filters import PERIODS, Violations
from rulestream.console.rendering import link, share
from rulestream.mart.indicators import IndicatorValue, evaluate, indicator_history
from rulestream.mart.read.counts import pipelines
from rulestream.mart.read.overview import overview
from rulestream.mart.read.selection import Selection

router = APIRouter()

_SPANS = {period: label for period, label in PERIODS.items() if period != "now"}


@router.get("/")
def first_page(visit: Viewer, query: Violations) -> Response:
    selection = Selection(pipeline=query.pipeline, since=query.selection.since, until=query.until)
    with visit.mart.reading() as connection:
        seen = overview(connection, selection, visit.console.mart_settings.indicators)
        names = pipelines(connection)
    values = {"chart": trend_chart(seen.trend), "pipelines": names, "periods": _SPANS, "behind": behind}
    return visit.page("overview", seen=seen, query=query, **values)


@router.get("/indicators")
def indicator(visit: Viewer, query: Violations) -> Response:
    path = visit.request.query_params.get("path")
    with visit.mart.reading() as connection:
        readings = (
            each for root in evaluate(connection, visit.console.mart_settings.indicators) for each in root.walk()
        )
        reading = found(next((each for each in readings if each.path == path), None), "There is no such indicator.")
        points = indicator_history(connection, reading.path, query.selection.since or datetime.now(UTC), 240)
    bands = {"warn": Band(reading.limits.green, None), "fail": Band(reading.limits.yellow, None)}
    chart = history_chart([ChartPoint(point.time, point.value, point.light, bands) for point in points], share)
    return visit.page("indicator", reading=reading, chart=chart, query=query, periods=_SPANS, behind=behind)


def behind(reading: IndicatorValue) -> str:
    """The page that shows why an indicator has its value."""
    if selection := reading.selection:
        since = selection.hours[0]
        when = {"since": f"{since:%Y-%m-%dT%H:%M}"} if since else {"period": "now"}
        if selection.rule:
            return link("rules", selection.pipeline, selection.rule, **when)
        return link("violations", pipeline=selection.pipeline, status="FAIL", **when)
    if reading.indicator.check:
        return link("checks", "history", reading.indicator.check)
    if reading.indicator.profile:
        return link("profiles", reading.indicator.profile)
    return link("indicators", path=reading.path)
