"""The first page, and the indicators on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from rulestream.console.charts import Band, Chart, ChartPoint, history_chart, trend_chart
from rulestream.console.context import Viewer, or_404
from rulestream.console.filters import PERIODS, ViolationQuery, Violations
from rulestream.console.rendering import link, share
from rulestream.findings.finding import Finding
from rulestream.mart.findings import recent_findings
from rulestream.mart.indicators import IndicatorValue, evaluate, indicator_history
from rulestream.mart.read.counts import (
    RuleCount,
    StatusCounts,
    Trend,
    key_trend,
    pipelines,
    records_in,
    trend,
    worst_rules,
)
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
    key_trend: Trend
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
        key_trend(connection, selection),
        worst_rules(connection, selection),
        recent_findings(connection, limit=10),
        shadow_rules(connection, selection),
    )


@router.get("/")
def first_page(context: Viewer, query: Violations) -> Response:
    query = _with_span(query)
    selection = Selection(pipeline=query.pipeline, since=query.selection.since, until=query.until)
    with context.mart.reading() as connection:
        summary = overview(connection, selection, context.console.mart_settings.indicators)
        names, fresh = pipelines(connection), context.console.freshness(connection, query.pipeline)
    values = {
        "selection": selection,
        "freshness": fresh,
        "invalid_chart": _invalid_chart(summary.key_trend),
        "chart": trend_chart(summary.trend),
        "pipelines": names,
        "periods": _SPANS,
        "drill_down_url": drill_down_url,
    }
    return context.render("overview", overview=summary, query=query, **values)


@router.get("/indicators")
def indicator(context: Viewer, query: Violations) -> Response:
    path, query = context.request.query_params.get("path", ""), _with_span(query)
    with context.mart.reading() as connection:
        roots = evaluate(connection, context.console.mart_settings.indicators)
        by_path = {each.path: each for root in roots for each in root.walk()}
        node = or_404(by_path.get(path), "There is no such indicator.")
        points = indicator_history(connection, node.path, query.selection.hours[0] or datetime.now(UTC), 240)
        fresh = context.console.freshness(connection, node.indicator.pipeline)
    bands = {"warn": Band(node.limits.green, None), "fail": Band(node.limits.yellow, None)}
    chart = history_chart([ChartPoint(point.time, point.value, point.light, bands) for point in points], share)
    return context.render(
        "indicator", node=node, chart=chart, query=query, periods=_SPANS, drill_down_url=drill_down_url, freshness=fresh
    )


def _with_span(query: ViolationQuery) -> ViolationQuery:
    """These pages always cover a period."""
    return query if query.period in _SPANS else query.model_copy(update={"period": "24h"})


def _invalid_chart(keys: Trend) -> Chart | None:
    shares = {start: each.failed / each.checked if each.checked else None for start, each in keys.points.items()}
    return history_chart([ChartPoint(start, value, "accent") for start, value in shares.items()], share)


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
