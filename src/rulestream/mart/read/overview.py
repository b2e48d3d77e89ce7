"""The first page, and what there is to filter by."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from rulestream.findings.finding import Finding
from rulestream.mart.indicators.evaluation import Reading, evaluate
from rulestream.mart.indicators.model import Indicator
from rulestream.mart.read.counts import Tally, Trend, records_in, trend
from rulestream.mart.read.findings import recent_findings
from rulestream.mart.read.groups import RuleCount, worst_rules
from rulestream.mart.read.selection import Selection
from rulestream.mart.tables.records import streams


@dataclass(frozen=True)
class Overview:
    indicators: list[Reading]
    keys: dict[str, Tally]
    """For each pipeline, its keys by their status now."""
    records: Tally
    trend: Trend
    worst_rules: list[RuleCount]
    findings: list[Finding]


def overview(connection: Connection, selection: Selection, indicators: Sequence[Indicator] = ()) -> Overview:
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


def pipelines(connection: Connection) -> list[str]:
    return list(connection.scalars(select(streams.c.pipeline).distinct().order_by(streams.c.pipeline)))
