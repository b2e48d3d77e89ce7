"""Lists of violations, a rule's page and a record's page."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from rulestream.console.charts import trend_chart
from rulestream.console.context import RequestContext, Viewer, or_404
from rulestream.console.editing.files import ruleset_files
from rulestream.console.exports import csv_download
from rulestream.console.filters import PERIODS, ViolationQuery, Violations
from rulestream.mart.read.counts import (
    Grouping,
    RuleCount,
    count_violations,
    group_violations,
    is_aggregated,
    newest_part,
    pipelines,
    trend,
    worst_rules,
)
from rulestream.mart.read.records import find_record, pipeline_rules, rule_history
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.shadow import newest_shadow_violations, shadow_rules
from rulestream.mart.read.violations import ViolationPage, every_violation

router = APIRouter()

NO_RECORD = (
    "The mart does not have this record. It keeps only those that warned or failed, "
    "from the time they are loaded until they expire."
)

_COLUMNS = (
    *("time", "pipeline", "topic", "partition", "offset", "key"),
    *("ruleset", "version", "rule", "status", "path", "message"),
)

MAX_SCANNED = 50_000
"""How many violations a count may scan in time order."""

_FETCH_COST = 5
"""Fetching a violation from anywhere costs as much as reading this many in order."""
_GROUPS = 10


@dataclass(frozen=True)
class Breakdown:
    """Counts a selection's violations quickly. If the mart has no pre-aggregated count, only the newest are scanned."""

    connection: Connection
    whole: Selection
    part: Selection
    total: int
    is_total_whole: bool

    @classmethod
    def of(cls, connection: Connection, whole: Selection, *, is_exact: bool) -> "Breakdown":
        """With `is_exact` it scans all, however long that takes."""
        by_each = [replace(whole, attributes={name: value}) for name, value in whole.attributes.items()]
        sizes = [count_violations(connection, each).total for each in by_each or [whole]]
        # An index finds the violations of a key or a value, but not those without one.
        is_few = any(
            size <= MAX_SCANNED // _FETCH_COST
            for size, each in zip(sizes, by_each, strict=False)
            if is_aggregated(each)
        )
        is_quick = is_few or not by_each or whole.key is not None or not min(sizes)
        part = whole if is_exact or is_quick else newest_part(connection, whole, MAX_SCANNED)
        if len(sizes) == 1 or not min(sizes):
            return cls(connection, whole, part, min(sizes), is_total_whole=True)
        return cls(connection, whole, part, count_violations(connection, part).total, not part.newest_from)

    @property
    def groups_from(self) -> datetime | None:
        """The time before which violations are left out of the counts, if any are."""
        return self.part.newest_from

    @property
    def rules_from(self) -> datetime | None:
        return None if is_aggregated(self.whole) else self.part.newest_from

    @property
    def is_empty(self) -> bool:
        return self.is_total_whole and not self.total

    def by_rule(self) -> list[RuleCount]:
        return [] if self.is_empty else worst_rules(self.connection, self.part if self.rules_from else self.whole)

    def by(self, attribute: str) -> Grouping:
        return Grouping([], 0) if self.is_empty else group_violations(self.connection, self.part, attribute, _GROUPS)


@router.get("/violations")
def all_violations(context: Viewer, query: Violations) -> Response:
    with context.mart.reading() as connection:
        listing = _listing(context, connection, query)
        return context.render("violations", worst=listing["counted"].by_rule(), **listing)


@router.get("/violations.csv")
def export(context: Viewer, query: Violations) -> Response:
    attributes = list(context.console.mart_settings.attributes)
    rows = (
        [*(getattr(each, column) for column in _COLUMNS), *map(each.attributes.get, attributes)]
        for each in every_violation(context.mart, query.selection)
    )
    return csv_download("violations.csv", [*_COLUMNS, *attributes], rows)


@router.get("/rules/{pipeline}/{rule:path}")
def one_rule(context: Viewer, pipeline: str, rule: str, query: Violations) -> Response:
    query = query.model_copy(update={"pipeline": pipeline, "rule": rule})
    with context.mart.reading() as connection:
        rulesets = [ruleset for ruleset, name in pipeline_rules(connection, pipeline) if name == rule]
        return context.render(
            "rule",
            forms={name: rule_history(connection, name, rule) for name in rulesets if query.ruleset in (None, name)},
            chart=trend_chart(trend(connection, query.selection), ("fail", "warn")),
            shadow_rules=shadow_rules(connection, query.selection),
            shadow_violations=newest_shadow_violations(connection, query.selection),
            files=_files_of(context, pipeline),
            **_listing(context, connection, query),
        )


@router.get("/records/{pipeline}/{topic}/{partition}/{offset}")
def one_record(context: Viewer, pipeline: str, topic: str, partition: int, offset: int) -> Response:
    record = or_404(context.mart.read(find_record, pipeline, topic, partition, offset), NO_RECORD)
    return context.render("record", record=record, files=_files_of(context, pipeline))


def _listing(context: RequestContext, connection: Connection, query: ViolationQuery) -> dict[str, Any]:
    selection, attributes = query.selection, list(context.console.mart_settings.attributes)
    unused = [name for name in attributes if name not in selection.attributes]
    by = query.by if query.by in unused else next(iter(unused), None)
    counted = Breakdown.of(connection, selection, is_exact="exact" in context.request.query_params)
    return {
        "query": query,
        "periods": PERIODS,
        "pipelines": pipelines(connection),
        "attributes": attributes,
        "unused": unused,
        "by": by,
        "counted": counted,
        "grouping": counted.by(by) if by else None,
        # To find that there is nothing, the list would read everything.
        "page": ViolationPage([], None) if counted.is_empty and not query.after else query.page(connection),
    }


def _files_of(context: RequestContext, pipeline: str) -> list[str]:
    files = ruleset_files(context.console).values() if context.user.may_edit else ()
    return [file.name for file in files if any(each.name == pipeline for each in file.pipelines)]
