"""The first page, and what there is to filter by."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from rulestream.findings.finding import Finding
from rulestream.findings.store import recent_findings
from rulestream.mart.indicators import IndicatorValue, evaluate
from rulestream.mart.read.counts import RuleCount, StatusCounts, Trend, pipelines, records_in, trend, worst_rules
from rulestream.mart.read.selection import Selection
from rulestream.mart.settings import IndicatorSettings


@dataclass(frozen=True)
class Overview:
    indicators: list[IndicatorValue]
    keys: dict[str, StatusCounts]
    """For each pipeline, its keys by their status now."""
    records: StatusCounts
    trend: Trend
    worst_rules: list[RuleCount]
    findings: list[Finding]


def overview(connection: Connection, selection: Selection, indicators: Sequence[IndicatorSettings] = ()) -> Overview:
    """Give the selection a `since`."""
    shown = [name for name in pipelines(connection) if selection.pipeline in (None, name)]
    return Overview(
        evaluate(connection, indicators),
        {name: records_in(connection, Selection(pipeline=name, current=True)) for name in shown},
        records_in(connection, selection),
        trend(connection, selection),
        worst_rules(connection, selection),
        recent_findings(connection, limit=10),
    )
