"""Lists of violations, a rule's page and a record's page."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from rulestream.console.charts import trend_chart
from rulestream.console.context import RequestContext, Viewer, or_404
from rulestream.console.exports import csv_download, distinct_names
from rulestream.console.filters import MOST_GROUPS, PERIODS, Listing, ListingQuery
from rulestream.console.pages.pipelines import editable_files
from rulestream.console.pages.silences import covering
from rulestream.console.rendering import link
from rulestream.console.rule_forms import rule_forms
from rulestream.mart.read.causes import likely_cause
from rulestream.mart.read.counts import (
    Grouping,
    RuleCount,
    StatusCounts,
    count_violations,
    group_violations,
    is_aggregated,
    newest_of_key,
    newest_part,
    pipelines,
    records_in,
    trend,
    violators,
    worst_rules,
)
from rulestream.mart.read.keys import HISTORY_LENGTH, find_key
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.shadow import newest_shadow_violations, shadow_rules
from rulestream.mart.read.violations import ViolationPage, every_violation, last_record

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

_MAX_OF_A_KEY = 1000
"""How many records of one key a count may fetch."""
_FETCH_COST = 5
"""Fetching a violation from anywhere costs as much as reading this many in order."""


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
        if whole.key is not None:
            part = whole if is_exact else newest_of_key(connection, whole, _MAX_OF_A_KEY)
            return cls(connection, whole, part, count_violations(connection, part).total, not part.newest_from)
        by_each = [replace(whole, attributes={name: value}) for name, value in whole.attributes.items()]
        sizes = [count_violations(connection, each).total for each in by_each or [whole]]
        # An index finds the violations of a value, but not those without one.
        is_few = any(
            size <= MAX_SCANNED // _FETCH_COST
            for size, each in zip(sizes, by_each, strict=False)
            if is_aggregated(each)
        )
        is_quick = is_few or not by_each or not min(sizes)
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

    def by_rule(self, limit: int) -> list[RuleCount]:
        counted = self.part if self.rules_from else self.whole
        return [] if self.is_empty else worst_rules(self.connection, counted, limit)

    def by(self, attribute: str, limit: int) -> Grouping:
        return Grouping([], 0) if self.is_empty else group_violations(self.connection, self.part, attribute, limit)


@router.get("/violations")
def all_violations(context: Viewer, query: Listing) -> Response:
    with context.mart.reading() as connection:
        listing = _listing(context, connection, query)
        worst = listing["counted"].by_rule(query.rules + 1)
        return context.render("violations", worst=worst[: query.rules], has_more=len(worst) > query.rules, **listing)


@router.get("/violations.csv")
def export(context: Viewer, query: Listing) -> Response:
    attributes = list(context.console.mart_settings.attributes)
    rows = (
        [*(getattr(each, column) for column in _COLUMNS), *map(each.attributes.get, attributes)]
        for each in every_violation(context.mart, replace(query.selection, last_record=query.loaded))
    )
    return csv_download("violations.csv", [*_COLUMNS, *distinct_names(attributes, _COLUMNS, "attribute")], rows)


@router.get("/rules/{pipeline}/{rule:path}")
def one_rule(context: Viewer, pipeline: str, rule: str, query: Listing) -> Response:
    query = query.model_copy(update={"pipeline": pipeline, "rule": rule})
    is_narrowed, attributes = query.where or query.key or query.after, list(context.console.mart_settings.attributes)
    # Kafka is asked first, so that it answers while the mart is read.
    silences = context.console.topics.silences()
    context.console.status.read(patience=0)
    with context.mart.reading() as connection:
        shown = _listing(context, connection, query) | {
            "chart": trend_chart(trend(connection, query.selection), ("fail", "warn")),
            "cause": None if is_narrowed else likely_cause(connection, query.selection, attributes),
            "shadow_rules": shadow_rules(connection, query.selection),
            "shadow_violations": newest_shadow_violations(connection, query.selection),
        }
        status = context.console.status.read().pipelines.get(pipeline)
        found = rule_forms(connection, pipeline, rule, status, context.console.pipelines.get(pipeline))
        forms = [each for each in found if query.ruleset in (None, each.ruleset)]
    muting = covering(silences.wait(), pipeline, rule, {tag for each in forms for tag in each.tags})
    return context.render("rule", forms=forms, silences=muting, files=editable_files(context, pipeline), **shown)


@router.get("/records/{pipeline}/{topic}/{partition}/{offset}")
def one_record(context: Viewer, pipeline: str, topic: str, partition: int, offset: int) -> Response:
    with context.mart.reading() as connection:
        record = find_record(connection, pipeline, topic, partition, offset)
        fresh = context.console.freshness(connection, pipeline)
    has_kafka = context.console.status.has_kafka and pipeline in context.console.pipelines
    in_kafka = link("pipelines", pipeline, "records", topic, partition, offset) if has_kafka else None
    # Alerts also link to dead letters, to records that passed, and to those that are not loaded yet.
    if in_kafka and not record:
        return context.redirect(in_kafka)
    files = editable_files(context, pipeline)
    return context.render("record", record=or_404(record, NO_RECORD), freshness=fresh, files=files, in_kafka=in_kafka)


def _listing(context: RequestContext, connection: Connection, query: ListingQuery) -> dict[str, Any]:
    histories = [] if query.key is None else find_key(connection, query.key, query.pipeline)
    if histories:
        query = query.model_copy(update={"key": histories[0].key})
    selection, attributes = query.selection, list(context.console.mart_settings.attributes)
    unused = [name for name in attributes if name not in selection.attributes]
    by = query.by if query.by in unused else next(iter(unused), None)
    counted = Breakdown.of(connection, selection, is_exact="exact" in context.request.query_params)
    return {
        "query": query,
        "selection": selection,
        "freshness": context.console.freshness(connection, query.pipeline),
        "histories": histories,
        "history_length": HISTORY_LENGTH,
        "sources": _sources(connection, selection),
        "export_url": _export_url(context, connection, query, selection),
        "most_groups": MOST_GROUPS,
        "periods": PERIODS,
        "pipelines": pipelines(connection),
        "attributes": attributes,
        "unused": unused,
        "by": by,
        "counted": counted,
        "grouping": counted.by(by, query.groups) if by else None,
        # To find that there is nothing, the list would read everything.
        "page": ViolationPage([], None) if counted.is_empty and not query.after else query.page(connection),
    }


def _sources(connection: Connection, selection: Selection) -> tuple[StatusCounts, int | None] | None:
    """Counts the records or keys behind the violations as the overview does, and how many violate the one rule."""
    if selection.attributes or selection.key is not None or (selection.ruleset and not selection.rule):
        return None
    if selection.rule and len(connection.scalars(selection.rule_ids()).all()) != 1:
        return None
    statuses = records_in(connection, replace(selection, status=None))
    return statuses, violators(connection, selection) if selection.rule else None


def _export_url(context: RequestContext, connection: Connection, query: ListingQuery, selection: Selection) -> str:
    """The export leaves out what is loaded after the page, and its period does not move on."""
    filters = query.model_dump(include={"pipeline", "rule", "key"})
    since = selection.hours[0] and f"{selection.hours[0]:%Y-%m-%dT%H:%M}"
    return context.url_with("/violations.csv", **filters, after=None, since=since, loaded=last_record(connection))
