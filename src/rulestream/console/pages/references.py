"""Refining a watch's reference, or having it learned anew. Either makes a new version."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from rulestream.config.diagnostics import InvalidFileError
from rulestream.console.context import Editor, RequestContext, Text, found
from rulestream.console.rendering import link
from rulestream.errors import SetupError
from rulestream.expr.numbers import number_from_text
from rulestream.profiles.model import Profile
from rulestream.profiles.storage import serialize_profiles
from rulestream.profiles.watch.store import ReferenceStore, ReferenceVersion, stored_profile

router = APIRouter(prefix="/profiles/{name}")


class Refinement(BaseModel):
    field: str
    number: int
    season: str = ""
    min: str = ""
    max: str = ""
    required: bool = False
    ignore: list[str] = []


@router.post("/relearn")
def relearn(visit: Editor, name: str) -> Response:
    with visit.mart.writing() as connection:
        ReferenceStore(connection, name).relearn(visit.user.name)
    return visit.go(link("profiles", name), "The watcher will learn a new reference from the records that come next.")


@router.get("/reference")
def reference(visit: Editor, name: str, number: int, season: str = "") -> Response:
    """An older version's text is saved on top of the latest, which brings it back."""
    version, profile = _stored(visit, name, season, number)
    with visit.mart.reading() as connection:
        latest = ReferenceStore(connection, name).latest(season) or version
    return visit.page(
        "reference", version=latest, shown=number, text=serialize_profiles([profile]), faults=None, problem=""
    )


@router.post("/reference")
def save_reference(visit: Editor, name: str, number: Annotated[int, Form()], text: Text, season: Text = "") -> Response:
    version, text = _version(visit, name, season, number), text.replace("\r\n", "\n")
    try:
        return _refine(visit, version, text, link("profiles", name))
    except SetupError as error:
        faults = error.diagnostics if isinstance(error, InvalidFileError) else None
        problem = "" if faults else str(error)
        return visit.page("reference", 422, version=version, shown=number, text=text, faults=faults, problem=problem)


@router.post("/field")
def refine_field(visit: Editor, name: str, given: Annotated[Refinement, Form()]) -> Response:
    version, profile = _stored(visit, name, given.season, given.number)
    data = profile.plain()
    field: dict[str, Any] = found(data["fields"].get(given.field), "This reference has no such field.")
    limits = field.get("limits") or {}
    limits |= {"min": _figure(given.min), "max": _figure(given.max)}
    # An unticked box keeps a `required: false`, which says more than leaving it to what was learned.
    limits["required"] = given.required or (False if limits.get("required") is False else None)
    field["limits"] = {key: value for key, value in limits.items() if value is not None} or None
    field["ignore"] = given.ignore
    try:
        return _refine(visit, version, json.dumps(data), link("profiles", name, "field", field=given.field))
    except InvalidFileError as error:
        raise SetupError("\n".join(fault.message for fault in error.diagnostics)) from None


def _refine(visit: RequestContext, version: ReferenceVersion, text: str, page: str) -> Response:
    with visit.mart.writing() as connection:
        new = ReferenceStore(connection, version.name).refine(version, text, visit.user.name)
    return visit.go(page, f"Saved as version {new.number}. The watcher uses it from its next window.")


def _version(visit: RequestContext, name: str, season: str, number: int) -> ReferenceVersion:
    with visit.mart.reading() as connection:
        versions = {(each.season, each.number): each for each in ReferenceStore(connection, name).versions()}
    return found(versions.get((season, number)), "This watch has no such version.")


def _stored(visit: RequestContext, name: str, season: str, number: int) -> tuple[ReferenceVersion, Profile]:
    version = _version(visit, name, season, number)
    with visit.mart.reading() as connection:
        return version, stored_profile(connection, found(version.definition_id, "This version is yet to be learned."))


def _figure(text: str) -> int | float | None:
    if not text.strip():
        return None
    if (number := number_from_text(text.strip())) is None:
        raise SetupError(f"{text} is not a number; write one such as 12.5")
    return number if isinstance(number, int) else float(number)
