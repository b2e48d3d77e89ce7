"""The profile catalogue, what each watch has seen of each field, and editing a watch's reference."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from rulestream.config.diagnostics import InvalidFileError
from rulestream.console.charts import Band, Chart, ChartPoint, history_chart
from rulestream.console.context import Editor, RequestContext, Text, Viewer, or_404
from rulestream.console.rendering import link, share
from rulestream.errors import SetupError
from rulestream.expr.numbers import number_from_text
from rulestream.profiles.catalogue import CatalogueEntry, catalogue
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


@router.get("/{name}")
def watch(context: Viewer, name: str) -> Response:
    with context.mart.reading() as connection:
        history = WatchHistory(connection, name)
        entry, windows = or_404(history.entry(), NO_WATCH), history.windows(_WINDOWS)
        versions = ReferenceStore(connection, name).versions()
    chart = history_chart(
        [ChartPoint(each.ended, each.conformance, _tone(not each.deviates)) for each in windows], share
    )
    return context.render("watch", name=name, entry=entry, chart=chart, versions=versions)


@router.get("/{name}/field")
def one_field(context: Viewer, name: str, field: str, window: int | None = None) -> Response:
    with context.mart.reading() as connection:
        history = WatchHistory(connection, name)
        entry, seen = or_404(history.entry(), NO_WATCH), history.of_field(field, _WINDOWS)
        or_404(entry.profile.fields.get(field) or seen or None, "This watch knows no such field.")
        chosen = next((each for each in seen if each.window.number == window), seen[-1] if seen else None)
        bars = history.side_by_side(field, chosen) if chosen else []
        latest = ReferenceStore(connection, name).latest(chosen.window.season if chosen else "")
        reference = stored_profile(connection, latest.definition_id) if latest and latest.definition_id else None
    checks = [check for each in reversed(seen) for check in each.checks.values()]
    statistics = dict.fromkeys(check.statistic for check in sorted(checks, key=lambda check: check.passed))
    return context.render(
        "field",
        name=name,
        field=field,
        chosen=chosen,
        bars=bars,
        statistics=statistics,
        charts={each: chart for each in statistics if (chart := _chart(name, field, each, seen))},
        version=latest,
        usual=reference.fields.get(field) if reference else None,
    )


def _chart(name: str, field: str, statistic: str, seen: list[FieldWindow]) -> Chart | None:
    points = [
        ChartPoint(
            each.window.ended,
            check.value,
            _tone(check.passed),
            {"fail": Band(check.low, check.high)},
            link("profiles", name, "field", field=field, window=each.window.number),
        )
        for each in seen
        if (check := each.checks.get(statistic))
    ]
    return history_chart(points)


def _tone(is_usual: bool) -> str:
    return "pass" if is_usual else "fail"


class Refinement(BaseModel):
    field: str
    number: int
    season: str = ""
    min: str = ""
    max: str = ""
    required: bool = False
    ignore: list[str] = []


@router.post("/{name}/relearn")
def relearn(context: Editor, name: str) -> Response:
    with context.mart.writing() as connection:
        ReferenceStore(connection, name).relearn(context.user.name)
    return context.redirect(
        link("profiles", name), "The watcher will learn a new reference from the records that come next."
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
            "reference", 422, version=version, shown=number, text=text, diagnostics=diagnostics, problem=problem
        )


@router.post("/{name}/field")
def refine_field(context: Editor, name: str, given: Annotated[Refinement, Form()]) -> Response:
    version, profile = _stored(context, name, given.season, given.number)
    data = profile.plain()
    field: dict[str, Any] = or_404(data["fields"].get(given.field), "This reference has no such field.")
    limits = field.get("limits") or {}
    limits |= {"min": _figure(given.min), "max": _figure(given.max)}
    # An unticked box keeps a `required: false`, which says more than leaving it to what was learned.
    limits["required"] = given.required or (False if limits.get("required") is False else None)
    field["limits"] = {key: value for key, value in limits.items() if value is not None} or None
    field["ignore"] = given.ignore
    try:
        return _refine(context, version, json.dumps(data), link("profiles", name, "field", field=given.field))
    except InvalidFileError as error:
        raise SetupError("\n".join(diagnostic.message for diagnostic in error.diagnostics)) from None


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


def _figure(text: str) -> int | float | None:
    if not text.strip():
        return None
    if (number := number_from_text(text.strip())) is None:
        raise SetupError(f"{text} is not a number; write one such as 12.5")
    return number if isinstance(number, int) else float(number)
