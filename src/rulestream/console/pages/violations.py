"""From a rule to its violations, and on to one record."""

from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from rulestream.console.breakdown import Breakdown
from rulestream.console.charts import trend_chart
from rulestream.console.editing.rulesets import ruleset_files
from rulestream.console.web.exports import csv_download
from rulestream.console.web.filters import PERIODS, ViolationQuery, Violations
from rulestream.console.web.visit import Viewer, Visit, found
from rulestream.mart.read.counts import trend
from rulestream.mart.read.overview import pipelines
from rulestream.mart.read.records import find_record, rule_history, rulesets_with
from rulestream.mart.read.violations import Page, every_violation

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
        names = [name for name in rulesets_with(connection, pipeline, rule) if query.ruleset in (None, name)]
        return visit.page(
            "rule",
            forms={name: rule_history(connection, name, rule) for name in names},
            chart=trend_chart(trend(connection, query.selection), ("fail", "warn")),
            files=_files_of(visit, pipeline),
            **_listing(visit, connection, query),
        )


@router.get("/records/{pipeline}/{topic}/{partition}/{offset}")
def one_record(visit: Viewer, pipeline: str, topic: str, partition: int, offset: int) -> Response:
    with visit.mart.reading() as connection:
        record = found(find_record(connection, pipeline, topic, partition, offset), NO_RECORD)
    return visit.page("record", record=record, files=_files_of(visit, pipeline))


def _listing(visit: Visit, connection: Connection, query: ViolationQuery) -> dict[str, Any]:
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
        "page": Page([], None) if counted.is_empty and not query.after else query.page(connection),
    }


def _files_of(visit: Visit, pipeline: str) -> list[str]:
    files = ruleset_files(visit.console).values() if visit.user.may_edit else ()
    return [file.name for file in files if any(each.name == pipeline for each in file.pipelines)]
