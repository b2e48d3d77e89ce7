"""Checks, their runs and their history."""

import json
from dataclasses import replace
from datetime import UTC, datetime, time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.datastructures import FormData

from rulestream.checks.loader import CheckLibrary, parameter_names
from rulestream.checks.methods.base import FitOptions
from rulestream.checks.project import has_model, validate_parameters
from rulestream.checks.results import CheckResult, CheckRun, Invocation, digest_of
from rulestream.checks.store import HistoryPoint, RunFilter, deciding_run, find_run, find_runs, latest_runs, points
from rulestream.console.accounts import new_secret
from rulestream.console.charts import Band, ChartPoint, history_chart
from rulestream.console.context import Editor, RequestContext, RowId, Text, Viewer, or_404
from rulestream.console.exports import csv_download, distinct_names, paged_csv_download
from rulestream.console.filters import Runs
from rulestream.console.rendering import link
from rulestream.errors import SetupError
from rulestream.mart.indicators import record_indicators

router = APIRouter(prefix="/checks")

NO_RUN = "The mart does not have this run. It may have expired."

_COLUMNS = (
    *("id", "started", "group", "check", "version", "cause", "day"),
    *("status", "passed", "warned", "failed", "error"),
)
_RESULT_COLUMNS = ("value", "bound", "status")
_PAGE = 100


async def _form(request: Request) -> FormData:
    return await request.form()


WholeForm = Annotated[FormData, Depends(_form)]


@router.get("")
def groups(context: Viewer) -> Response:
    return _groups_page(context)


@router.post("/run")
def run_now(context: Editor, form: WholeForm, check: Text = "", group: Text = "", nonce: Text = "") -> Response:
    console = context.console
    given = {key.removeprefix("parameter."): str(value) for key, value in form.items() if key.startswith("parameter.")}
    call = Invocation("console", {name: value for name, value in given.items() if value})
    if nonce:
        # A form that is sent twice, as by a double click, is one occasion.
        call = replace(call, occasion=digest_of([nonce, call.parameters]))
    try:
        chosen = [each for each in console.checks.select() if each.name == check or each.group == group]
        validate_parameters(or_404(chosen or None, "There is no such check or group."), call)
    except SetupError as error:
        return (
            _check_page(context, check, problem=str(error), given=given) if check else _groups_page(context, str(error))
        )
    runs = list(console.checks.run(chosen, call))
    record_indicators(context.mart, console.mart_settings.indicators)
    notices = [f"{run.check} was not run: {run.summary}." for run in runs if run.id is None]
    if send_error := console.outbox.send().error:
        notices.append(f"Its findings wait to be sent: {send_error}")
    notice = " ".join(notices) if runs else "No day is left to check."
    if len(runs) == 1 and runs[0].id:
        return context.redirect(link("checks", "runs", runs[0].id), notice)
    return context.redirect(link("checks", "runs", check=check or None, group=group or None), notice)


@router.post("/fit")
def fit(context: Editor, check: Text) -> Response:
    chosen = or_404(context.console.checks.library().checks.get(check), "There is no such check.")
    try:
        for each in context.console.checks.select_to_fit([chosen.name], FitOptions(), call := Invocation("console")):
            context.console.checks.fit(each, FitOptions(), call)
    except SetupError as error:
        return _check_page(context, check, problem=f"The model is not fitted: {error}")
    return context.redirect(link("checks", "history", check), "The model is fitted to the data as it is now.")


@router.get("/runs")
def runs(context: Viewer, query: Runs) -> Response:
    with context.mart.reading() as connection:
        latest = latest_runs(connection)
        names = {"checks": sorted(latest), "groups": sorted({run.group for run in latest.values()})}
        return context.render("runs", runs=find_runs(connection, query.wanted), query=query, **names)


@router.get("/runs.csv")
def export_runs(context: Viewer, query: Runs) -> Response:
    def page_after(last: int | None) -> list[CheckRun]:
        return context.mart.read(find_runs, replace(query.wanted, before=last, limit=1000))

    return paged_csv_download("runs.csv", _COLUMNS, page_after)


@router.get("/runs/{run_id}")
def one_run(context: Viewer, run_id: RowId, status: str = "", after: Annotated[int, Query(ge=0)] = 0) -> Response:
    run = or_404(context.mart.read(find_run, run_id), NO_RUN)
    results = [result for result in run.results if status in ("", result.status)]
    following = after + _PAGE if after + _PAGE < len(results) else None
    values = {"results": results[after : after + _PAGE], "following": following, "status": status}
    return context.render("run", run=run, dimension=_dimension, **values)


@router.get("/runs/{run_id}/results.csv")
def export_results(context: Viewer, run_id: RowId) -> Response:
    results = or_404(context.mart.read(find_run, run_id), NO_RUN).results
    names = [*results[0].dimensions, *results[0].bases] if results else []
    rows = (
        [*each.dimensions.values(), *each.bases.values(), each.value, each.in_words()[1], each.status]
        for each in results
    )
    return csv_download(
        f"run-{run_id}.csv", [*distinct_names(names, _RESULT_COLUMNS, "column"), *_RESULT_COLUMNS], rows
    )


@router.get("/history/{name:path}")
def history(context: Viewer, name: str, dimension: str = "") -> Response:
    return _check_page(context, name, dimension)


def _groups_page(context: RequestContext, rejection: str = "") -> Response:
    library, problem = _library(context)
    now = datetime.now(UTC)
    files = context.console.checks.folder.texts() if context.user.may_edit else {}
    return context.render(
        "checks",
        422 if rejection else 200,
        address="/checks",
        library=library,
        latest=context.mart.read(latest_runs),
        schedules={name: (each.schedule_in_words, each.next_due(now)) for name, each in library.groups.items()},
        others=[name for name in files if all(group.file != name for group in library.groups.values())],
        problem=problem or rejection,
        nonce=new_secret(),
    )


def _check_page(
    context: RequestContext, name: str, dimension: str = "", problem: str = "", given: dict[str, str] | None = None
) -> Response:
    """`given` has the parameters of a run that was rejected."""
    library = _library(context)[0]
    check = library.checks.get(name)
    with context.mart.reading() as connection:
        recent = find_runs(connection, RunFilter(checks=[name], limit=20))
        or_404(check or recent or None, "There is no such check, and the mart has no run of one.")
        deciding = [deciding_run(connection, run) for run in recent[:1]]
        last = next((find_run(connection, run.id or 0) for run in deciding + recent if run.count), None)
        choices = {_dimension(result): result for result in last.results[:_PAGE]} if last else {}
        chosen = _parsed(dimension or next(iter(choices), "{}"))
        line = points(connection, name, chosen, 120)
    return context.render(
        "check",
        422 if problem else 200,
        address=link("checks", "history", name),
        name=name,
        check=check,
        file=check and library.groups[check.group].file,
        parameters={each: (given or {}).get(each, "") for each in sorted(parameter_names([check] if check else []))},
        can_fit=check and has_model(check) and not check.fitted,
        latest=next(iter(deciding), None),
        runs=recent,
        choices={key: result.label for key, result in choices.items()}
        | {_dimension(point.result): point.result.label for point in line[-1:]},
        chosen=json.dumps(chosen),
        chart=history_chart([_chart_point(point) for point in line]),
        problem=problem,
        nonce=new_secret(),
    )


def _library(context: RequestContext) -> tuple[CheckLibrary, str]:
    """Invalid files must not hide the runs."""
    try:
        return context.console.checks.library(), ""
    except SetupError as error:
        return CheckLibrary({}, {}), str(error) if context.user.may_edit else "The checks files have errors."


def _dimension(result: CheckResult) -> str:
    return json.dumps(result.dimensions)


def _parsed(dimension: str) -> dict[str, Any]:
    try:
        return dict(json.loads(dimension))
    except (ValueError, TypeError, RecursionError):
        raise SetupError("the dimension has to be a JSON object") from None


def _chart_point(point: HistoryPoint) -> ChartPoint:
    when = datetime.combine(point.day, time(), UTC) if point.day else point.time
    bands: dict[str, Band] = {}
    for limit in point.result.limits:
        other = bands.get(tone := limit.severity.lower(), Band(None, None))
        low = max((end for end in (limit.min, other.low) if end is not None), default=None)
        high = min((end for end in (limit.max, other.high) if end is not None), default=None)
        bands[tone] = Band(low, high)
    return ChartPoint(
        when, point.result.value, point.result.status.lower(), bands, link("checks", "runs", point.run_id)
    )
