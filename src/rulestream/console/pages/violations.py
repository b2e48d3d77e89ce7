"""A selection's violations, counted for a page that has to come quickly."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from rulestream.console.charts import trend_chart
from rulestream.console.context import RequestContext, Viewer, found
from rulestream.console.editing.files import ruleset_files
from rulestream.console.exports import csv_download
from rulestream.console.filters import PERIODS, ViolationQuery, Violations
from rulestream.mart.read.counts import (
    Grouping,
    RuleCount,
    count_violations,
    group_violations,
    is_summed,
    newest_part,
    pipelines,
    trend,
    worst_rules,
)
from rulestream.mart.read.records import find_record, pipeline_rules, rule_history
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.violations import ViolationPage, every_violation

MOST_READ = 50_000
"""How many violations a count may read in the order of time."""

_FETCH_COST = 5
"""Fetching a violation from anywhere costs as much as reading this many in order."""
_GROUPS = 10


@dataclass(frozen=True)
class Breakdown:
    """The mart keeps sums by rule and by one attribute. Any finer count reads violations, so it takes the newest."""

    connection: Connection
    whole: Selection
    part: Selection
    total: int
    is_total_whole: bool

    @classmethod
    def of(cls, connection: Connection, whole: Selection, *, is_exact: bool) -> "Breakdown":
        """With `is_exact` it reads all, however long that takes."""
        by_each = [replace(whole, attributes={name: value}) for name, value in whole.attributes.items()]
        sizes = [count_violations(connection, each).total for each in by_each or [whole]]
        # An index finds the violations of a key or a value, but not those without one.
        is_few = any(
            size <= MOST_READ // _FETCH_COST for size, each in zip(sizes, by_each, strict=False) if is_summed(each)
        )
        is_quick = is_few or not by_each or whole.key is not None or not min(sizes)
        part = whole if is_exact or is_quick else newest_part(connection, whole, MOST_READ)
        if len(sizes) == 1 or not min(sizes):
            return cls(connection, whole, part, min(sizes), is_total_whole=True)
        return cls(connection, whole, part, count_violations(connection, part).total, not part.newest_from)

    @property
    def groups_from(self) -> datetime | None:
        """Where the counts leave older violations out."""
        return self.part.newest_from

    @property
    def rules_from(self) -> datetime | None:
        return None if is_summed(self.whole) else self.part.newest_from

    @property
    def is_empty(self) -> bool:
        return self.is_total_whole and not self.total

    def by_rule(self) -> list[RuleCount]:
        return [] if self.is_empty else worst_rules(self.connection, self.part if self.rules_from else self.whole)

    def by(self, attribute: str) -> Grouping:
        return Grouping([], 0) if self.is_empty else group_violations(self.connection, self.part, attribute, _GROUPS)


router = APIRouter()

NO_RECORD = (
    "The mart does not have this record. It keeps only those that warned or failed, "
    "from the time they are loaded until they expire."
)

_COLUMNS = (
    *("time", "pipeline", "topic", "partition", "offset", "key"),
    *("ruleset", "version", "rule", "status", "path", "message"),
)


@router.get("/violations")
def all_violations(visit: Viewer, query: Violations) -> Response:
    with visit.mart.reading() as connection:
        listing = _listing(visit, connection, query)
        return visit.page("violations", worst=listing["counted"].by_rule(), **listing)


@router.get("/violations.csv")
def export(visit: Viewer, query: Violations) -> Response:
    attributes = list(visit.console.mart_settings.attributes)
    rows = (
        [*(getattr(each, column) for column in _COLUMNS), *map(each.attributes.get, attributes)]
        for each in every_violation(visit.mart, query.selection)
    )
    return csv_download("violations.csv", [*_COLUMNS, *attributes], rows)


@router.get("/rules/{pipeline}/{rule:path}")
def one_rule(visit: Viewer, pipeline: str, rule: str, query: Violations) -> Response:
    query = query.model_copy(update={"pipeline": pipeline, "rule": rule})
    with visit.mart.reading() as connection:
        rulesets = [ruleset for ruleset, name in pipeline_rules(connection, pipeline) if name == rule]
        return visit.page(
            "rule",
            forms={name: rule_history(connection, name, rule) for name in rulesets if query.ruleset in (None, name)},
            chart=trend_chart(trend(connection, query.selection), ("fail", "warn")),
            files=_files_of(visit, pipeline),
            **_listing(visit, connection, query),
        )


@router.get("/records/{pipeline}/{topic}/{partition}/{offset}")
def one_record(visit: Viewer, pipeline: str, topic: str, partition: int, offset: int) -> Response:
    with visit.mart.reading() as connection:
        record = found(find_record(connection, pipeline, topic, partition, offset), NO_RECORD)
    return visit.page("record", record=record, files=_files_of(visit, pipeline))


def _listing(visit: RequestContext, connection: Connection, query: ViolationQuery) -> dict[str, Any]:
    selection, attributes = query.selection, list(visit.console.mart_settings.attributes)
    unused = [name for name in attributes if name not in selection.attributes]
    by = query.by if query.by in unused else next(iter(unused), None)
    counted = Breakdown.of(connection, selection, is_exact="exact" in visit.request.query_params)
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


def _files_of(visit: RequestContext, pipeline: str) -> list[str]:
    files = ruleset_files(visit.console).values() if visit.user.may_edit else ()
    return [file.name for file in files if any(each.name == pipeline for each in file.pipelines)]
