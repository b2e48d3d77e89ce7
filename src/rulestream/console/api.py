"""The read-only JSON API. A route's docstring is its description in the OpenAPI document."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from rulestream.checks.results import CheckRun
from rulestream.checks.store import find_run, find_runs
from rulestream.console.context import RowId, Viewer, or_404
from rulestream.console.filters import Findings, Runs, Violations
from rulestream.console.pages.checks import NO_RUN
from rulestream.console.pages.findings import NO_FINDING
from rulestream.console.pages.profiles import NO_WATCH
from rulestream.console.pages.violations import NO_RECORD
from rulestream.errors import SetupError
from rulestream.findings.finding import Finding
from rulestream.formatting import did_you_mean
from rulestream.mart.findings import find_finding
from rulestream.mart.indicators import Light, evaluate
from rulestream.mart.read.causes import LikelyCause, likely_cause
from rulestream.mart.read.counts import (
    Grouping,
    RuleCount,
    StatusCounts,
    group_violations,
    pipelines,
    records_in,
    trend,
    worst_rules,
)
from rulestream.mart.read.keys import KeyHistory, find_key
from rulestream.mart.read.records import StoredRecord, find_record
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.shadow import ShadowCount, shadow_rules
from rulestream.mart.read.violations import ViolationPage
from rulestream.profiles.watch.store import FieldWindow, WatchHistory, watched


@dataclass(frozen=True)
class ErrorResponse:
    detail: str


@dataclass(frozen=True)
class IndicatorResponse:
    path: str
    value: float | None
    light: Light
    note: str


@dataclass(frozen=True)
class PipelineResponse:
    name: str
    keys: StatusCounts


@dataclass(frozen=True)
class TrendStepResponse:
    start: datetime
    seconds: int
    counts: StatusCounts


@dataclass(frozen=True)
class WatchResponse:
    name: str | None
    topic: str
    conformance: float | None
    fields: dict[str, float | None]


router = APIRouter(
    prefix="/api/v1",
    # The middleware has already checked the token. This only adds the scheme to the OpenAPI document.
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={status: {"model": ErrorResponse} for status in (401, 404, 422, 503)},
    generate_unique_id_function=lambda route: route.name,
)


@router.get("/indicators")
def list_indicators(context: Viewer) -> list[IndicatorResponse]:
    """Every indicator as it is now, each before its parts."""
    roots = context.mart.read(evaluate, context.console.mart_settings.indicators)
    return [IndicatorResponse(each.path, each.value, each.light, each.note) for root in roots for each in root.walk()]


@router.get("/pipelines")
def list_pipelines(context: Viewer) -> list[PipelineResponse]:
    """Each pipeline's keys by their latest status."""
    with context.mart.reading() as connection:
        names = pipelines(connection)
        return [
            PipelineResponse(name, records_in(connection, Selection(pipeline=name, current=True))) for name in names
        ]


@router.get("/trend")
def get_trend(context: Viewer, query: Violations) -> list[TrendStepResponse]:
    """Records by status over time or, given a rule, its results. `key` and `where` do not narrow it."""
    seen = context.mart.read(trend, query.selection)
    return [TrendStepResponse(start, int(seen.step.total_seconds()), tally) for start, tally in seen.points.items()]


@router.get("/rules")
def list_violated_rules(context: Viewer, query: Violations) -> list[RuleCount]:
    """The violated rules, worst first."""
    return context.mart.read(worst_rules, query.selection, query.limit)


@router.get("/cause")
def get_likely_cause(context: Viewer, query: Violations) -> LikelyCause:
    """The likely cause of the violations of `rule` in a period. `status`, `key` and `where` do not narrow it."""
    if not query.rule:
        raise SetupError("rule: name the rule whose violations are to be explained")
    return context.mart.read(likely_cause, query.selection, list(context.console.mart_settings.attributes))


@router.get("/shadow-rules")
def list_shadow_rules(context: Viewer, query: Violations) -> list[ShadowCount]:
    """The results of shadow rules, those that would fail most first. `status`, `key` and `where` do not narrow it."""
    return context.mart.read(shadow_rules, query.selection, query.limit)


@router.get("/violations")
def list_violations(context: Viewer, query: Violations) -> ViolationPage:
    """A page of violations, newest first."""
    return context.mart.read(query.page)


@router.get("/violations/groups")
def list_groups(context: Viewer, query: Violations) -> Grouping:
    """Violations counted by the values of the attribute `by`."""
    attributes, by = context.console.mart_settings.attributes, query.by or ""
    if by not in attributes:
        raise SetupError(f"by: name one of the mart's attributes{did_you_mean(by, attributes)}")
    return context.mart.read(group_violations, query.selection, by, query.limit)


@router.get("/records/{pipeline}/{topic}/{partition}/{offset}")
def get_record(context: Viewer, pipeline: str, topic: str, partition: int, offset: int) -> StoredRecord:
    """A record that warned or failed, with each result and its rule as it was defined at the time."""
    return or_404(context.mart.read(find_record, pipeline, topic, partition, offset), NO_RECORD)


@router.get("/keys")
def list_key_histories(context: Viewer, key: str, pipeline: str | None = None) -> list[KeyHistory]:
    """A key's current status and its history, in each input topic that has had it."""
    return context.mart.read(find_key, key, pipeline)


@router.get("/findings")
def list_findings(context: Viewer, query: Findings) -> list[Finding]:
    """A page of findings, newest first."""
    return context.mart.read(query.page)


@router.get("/findings/{finding_id}")
def get_finding(context: Viewer, finding_id: str) -> Finding:
    """One finding."""
    return or_404(context.mart.read(find_finding, finding_id), NO_FINDING)


@router.get("/checks/runs")
def list_runs(context: Viewer, query: Runs) -> list[CheckRun]:
    """A page of check runs, newest first, without their results."""
    return context.mart.read(find_runs, query.wanted)


@router.get("/checks/runs/{run_id}")
def get_run(context: Viewer, run_id: RowId) -> CheckRun:
    """One run with its results, worst first."""
    return or_404(context.mart.read(find_run, run_id), NO_RUN)


@router.get("/profiles")
def list_watches(context: Viewer) -> list[WatchResponse]:
    """Each watch, with each field's conformance in the latest window."""
    entries = context.mart.read(watched)
    return [
        WatchResponse(
            each.watch, each.profile.table, each.conformance, dict.fromkeys(each.profile.fields) | dict(each.scores)
        )
        for each in entries
    ]


@router.get("/profiles/{name}/field")
def list_field_windows(context: Viewer, name: str, field: str) -> list[FieldWindow]:
    """A field's statistics in the latest 200 windows, oldest first."""
    with context.mart.reading() as connection:
        or_404((history := WatchHistory(connection, name)).entry(), NO_WATCH)
        return history.of_field(field)
