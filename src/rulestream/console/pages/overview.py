"""The first page, and the indicators on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from rulestream.console.charts import Band, ChartPoint, history_chart, trend_chart
from rulestream.console.context import Viewer, or_404
from rulestream.console.filters import PERIODS, Violations
from rulestream.console.rendering import link, share
from rulestream.findings.finding import Finding
from rulestream.mart.findings import recent_findings
from rulestream.mart.indicators import IndicatorValue, evaluate, indicator_history
from rulestream.mart.read.counts import RuleCount, StatusCounts, Trend, pipelines, records_in, trend, worst_rules
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.shadow import ShadowCount, shadow_rules
from rulestream.mart.settings import IndicatorSettings

router = APIRouter()

_SPANS = {period: label for period, label in PERIODS.items() if period != "now"}


@dataclass(frozen=True)
class Overview:
    indicators: list[IndicatorValue]
    keys: dict[str, StatusCounts]
    """For each pipeline, its keys by their status now."""
    records: StatusCounts
    trend: Trend
    worst_rules: list[RuleCount]
    findings: list[Finding]
    shadow_rules: list[ShadowCount]


def overview(connection: Connection, selection: Selection, indicators: Sequence[IndicatorSettings] = ()) -> Overview:
    """The selection should have a `since`."""
    shown = [name for name in pipelines(connection) if selection.pipeline in (None, name)]
    return Overview(
        evaluate(connection, indicators),
        {name: records_in(connection, Selection(pipeline=name, current=True)) for name in shown},
        records_in(connection, selection),
        trend(connection, selection),
        worst_rules(connection, selection),
        recent_findings(connection, limit=10),
        shadow_rules(connection, selection),
    )


@router.get("/")
def first_page(context: Viewer, query: Violations) -> Response:
    selection = Selection(pipeline=query.pipeline, since=query.selection.since, until=query.until)
    with context.mart.reading() as connection:
        summary = overview(connection, selection, context.console.mart_settings.indicators)
        names = pipelines(connection)
    values = {
        "chart": trend_chart(summary.trend),
        "pipelines": names,
        "periods": _SPANS,
        "drill_down_url": drill_down_url,
    }
    return context.render("overview", overview=summary, query=query, **values)


@router.get("/indicators")
def indicator(context: Viewer, query: Violations) -> Response:
    path = context.request.query_params.get("path", "")
    with context.mart.reading() as connection:
        roots = evaluate(connection, context.console.mart_settings.indicators)
        by_path = {each.path: each for root in roots for each in root.walk()}
        node = or_404(by_path.get(path), "There is no such indicator.")
        points = indicator_history(connection, node.path, query.selection.since or datetime.now(UTC), 240)
    bands = {"warn": Band(node.limits.green, None), "fail": Band(node.limits.yellow, None)}
    chart = history_chart([ChartPoint(point.time, point.value, point.light, bands) for point in points], share)
    return context.render(
        "indicator", node=node, chart=chart, query=query, periods=_SPANS, drill_down_url=drill_down_url
    )


def drill_down_url(node: IndicatorValue) -> str:
    """Returns the URL of the page that shows why an indicator has its value."""
    if selection := node.selection:
        since = selection.hours[0]
        when = {"since": f"{since:%Y-%m-%dT%H:%M}"} if since else {"period": "now"}
        if selection.rule:
            return link("rules", selection.pipeline, selection.rule, **when)
        return link("violations", pipeline=selection.pipeline, status="FAIL", **when)
    if node.indicator.check:
        return link("checks", "history", node.indicator.check)
    if node.indicator.profile:
        return link("profiles", node.indicator.profile)
    return link("indicators", path=node.path)
