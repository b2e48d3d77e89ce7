"""The profile catalogue, what each watch has seen of each field, and editing a watch's reference."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from rulestream.config.diagnostics import InvalidFileError
from rulestream.console.charts import Band, Chart, ChartPoint, history_chart
from rulestream.console.context import Editor, RequestContext, Text, Viewer, or_404
from rulestream.console.limits import LIMIT_LABELS, read_limits
from rulestream.console.rendering import link, share
from rulestream.errors import SetupError
from rulestream.profiles.catalogue import CatalogueEntry, catalogue
from rulestream.profiles.drift.report import UNSTEADY
from rulestream.profiles.model import Profile
from rulestream.profiles.storage import read_profiles, serialize_profiles
from rulestream.profiles.watch.store import (
    FieldWindow,
    ReferenceStore,
    ReferenceVersion,
    WatchHistory,
    stored_profile,
    watched,
)

router = APIRouter(prefix="/profiles")

NO_WATCH = "This watch has no reference yet. It learns one from the first records that it reads."

_WINDOWS = 120


@router.get("")
def tree(context: Viewer) -> Response:
    console = context.console
    from_files = [
        CatalogueEntry(each) for path in console.settings.profiles for each in read_profiles(console.folder / path)
    ]
    return context.render("profiles", sources=catalogue(context.mart.read(watched) + from_files))


class Refinement(BaseModel):
    field: str
    number: int
    season: str = ""
    min: str = ""
    max: str = ""
    required: bool = False
    ignore: list[str] = []


@router.get("/{name}")
def watch(context: Viewer, name: str, window: int | None = None) -> Response:
    with context.mart.reading() as connection:
        history, numbers = _history_around(connection, name, window)
        entry, windows = or_404(WatchHistory(connection, name, window).entry(), NO_WATCH), history.windows(_WINDOWS)
        versions = ReferenceStore(connection, name).versions()
    points = [
        ChartPoint(
            each.ended, each.conformance, _tone(not each.deviates), link=link("profiles", name, window=each.number)
        )
        for each in windows
    ]
    chosen = next((each for each in reversed(windows) if window in (None, each.number)), None)
    paging = {"chosen": chosen, "charted": windows, "numbers": numbers}
    return context.render(
        "watch", name=name, entry=entry, chart=history_chart(points, share), versions=versions, **paging
    )


@router.get("/{name}/field")
def one_field(context: Viewer, name: str, field: str, window: int | None = None) -> Response:
    return _field_page(context, name, field, window)


def _history_around(connection: Connection, name: str, window: int | None) -> tuple[WatchHistory, range]:
    """Returns the history whose charts have this window in their middle, and the numbers of all the stored windows."""
    numbers = WatchHistory(connection, name).numbers()
    if window is None:
        return WatchHistory(connection, name), numbers
    if window not in numbers:
        raise HTTPException(404, f"The mart does not have window {window} of this watch. It may have expired.")
    return WatchHistory(connection, name, max(window + _WINDOWS // 2, numbers.start + _WINDOWS - 1)), numbers


def _field_page(
    context: RequestContext,
    name: str,
    field: str,
    window: int | None,
    rejected: Refinement | None = None,
    problem: str = "",
) -> Response:
    with context.mart.reading() as connection:
        history, numbers = _history_around(connection, name, window)
        entry, seen = or_404(history.entry(), NO_WATCH), history.of_field(field, _WINDOWS)
        or_404(entry.profile.fields.get(field) or seen or None, "This watch knows no such field.")
        chosen = next((each for each in reversed(seen) if window in (None, each.window.number)), None)
        bars = history.side_by_side(field, chosen) if chosen else []
        season = rejected.season if rejected else chosen.window.season if chosen else ""
        latest = ReferenceStore(connection, name).latest(season)
        reference = stored_profile(connection, latest.definition_id) if latest and latest.definition_id else None
    checks = [check for each in reversed(seen) for check in each.checks.values()]
    statistics = dict.fromkeys(check.statistic for check in sorted(checks, key=lambda check: check.passed))
    return context.render(
        "field",
        422 if problem else 200,
        address=link("profiles", name, "field", field=field),
        name=name,
        field=field,
        window=window,
        chosen=chosen,
        charted=[each.window for each in seen],
        numbers=numbers,
        bars=bars,
        statistics=statistics,
        charts={each: chart for each in statistics if (chart := _chart(name, field, each, seen))},
        unsteady=UNSTEADY,
        version=latest,
        usual=reference.fields.get(field) if reference else None,
        rejected=rejected,
        problem=problem,
    )


def _chart(name: str, field: str, statistic: str, seen: list[FieldWindow]) -> Chart | None:
    points = [
        ChartPoint(
            each.window.ended,
            check.value,
            _tone(check.passed),
            {"fail": Band(check.low, check.high)},
            link("profiles", name, "field", field=field, window=each.window.number),
            # Older windows do not say what they measured.
            series=check.subject or (None if statistic in UNSTEADY else ""),
        )
        for each in seen
        if (check := each.checks.get(statistic))
    ]
    return history_chart(points)


def _tone(is_usual: bool) -> str:
    return "pass" if is_usual else "fail"


@router.post("/{name}/relearn")
def relearn(context: Editor, name: str) -> Response:
    with context.mart.writing() as connection:
        ReferenceStore(connection, name).relearn(context.user.name)
    return context.redirect(
        link("profiles", name),
        "The watcher will learn a new reference from the records that come next, and keep your limits.",
    )


@router.get("/{name}/reference")
def reference(context: Editor, name: str, number: int, season: str = "") -> Response:
    """An older version's text is saved on top of the latest, which brings it back."""
    version, profile = _stored(context, name, season, number)
    with context.mart.reading() as connection:
        latest = ReferenceStore(connection, name).latest(season) or version
    return context.render(
        "reference", version=latest, shown=number, text=serialize_profiles([profile]), diagnostics=None, problem=""
    )


@router.post("/{name}/reference")
def save_reference(
    context: Editor, name: str, number: Annotated[int, Form()], text: Text, season: Text = ""
) -> Response:
    version, text = _version(context, name, season, number), text.replace("\r\n", "\n")
    try:
        return _refine(context, version, text, link("profiles", name))
    except SetupError as error:
        diagnostics = error.diagnostics if isinstance(error, InvalidFileError) else None
        problem = "" if diagnostics else str(error)
        return context.render(
            "reference",
            422,
            address=link("profiles", name, "reference", number=number, season=season or None),
            version=version,
            shown=number,
            text=text,
            diagnostics=diagnostics,
            problem=problem,
        )


@router.post("/{name}/field")
def refine_field(context: Editor, name: str, given: Annotated[Refinement, Form()]) -> Response:
    version, profile = _stored(context, name, given.season, given.number)
    data = profile.plain()
    field: dict[str, Any] = or_404(data["fields"].get(given.field), "This reference has no such field.")
    limits = {key: value for key, value in (field.get("limits") or {}).items() if key not in LIMIT_LABELS}
    # An unticked box keeps a `required: false`, which says more than leaving it to what was learned.
    limits["required"] = given.required or (False if limits.get("required") is False else None)
    try:
        limits |= read_limits(given.model_dump())
        field["limits"] = {key: value for key, value in limits.items() if value is not None} or None
        field["ignore"] = given.ignore
        return _refine(context, version, json.dumps(data), link("profiles", name, "field", field=given.field))
    except InvalidFileError as error:
        problem = "\n".join(diagnostic.message for diagnostic in error.diagnostics)
    except SetupError as error:
        problem = str(error)
    return _field_page(context, name, given.field, None, given, problem)


def _refine(context: RequestContext, version: ReferenceVersion, text: str, page: str) -> Response:
    with context.mart.writing() as connection:
        new = ReferenceStore(connection, version.name).refine(version, text, context.user.name)
    return context.redirect(page, f"Saved as version {new.number}. The watcher uses it from its next window.")


def _version(context: RequestContext, name: str, season: str, number: int) -> ReferenceVersion:
    with context.mart.reading() as connection:
        versions = {(each.season, each.number): each for each in ReferenceStore(connection, name).versions()}
    return or_404(versions.get((season, number)), "This watch has no such version.")


def _stored(context: RequestContext, name: str, season: str, number: int) -> tuple[ReferenceVersion, Profile]:
    version = _version(context, name, season, number)
    definition_id = or_404(version.definition_id, "This version is yet to be learned.")
    return version, context.mart.read(stored_profile, definition_id)
