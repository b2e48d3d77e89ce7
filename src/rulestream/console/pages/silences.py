"""Silences: the list, and adding and ending one."""

import logging
from collections.abc import Collection
from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from rulestream.alerts.alert import AlertSubject
from rulestream.alerts.silences import Silence, silence_warnings
from rulestream.config.durations import parse_duration
from rulestream.console.context import Editor, RequestContext, Text, Viewer
from rulestream.console.readings import Reading
from rulestream.console.rendering import link, moment
from rulestream.console.topic_views import CountedSilence
from rulestream.errors import OutageError, SetupError
from rulestream.mart.findings import recent_findings
from rulestream.results.result import Status

log = logging.getLogger(__name__)
router = APIRouter()


class SilenceForm(BaseModel, str_strip_whitespace=True):
    pipeline: str = ""
    rule: str = ""
    tag: str = ""
    duration: str = "4h"
    reason: str = ""


@router.get("/silences")
def silences(context: Viewer, pipeline: str = "", rule: str = "") -> Response:
    return _page(context, SilenceForm(pipeline=pipeline, rule=rule))


@router.post("/silences")
def add(context: Editor, form: Annotated[SilenceForm, Form()]) -> Response:
    try:
        duration = parse_duration(form.duration)
    except ValueError as error:
        return _page(context, form, 422, f"For: {error}")
    scope = {name: text or None for name, text in form.model_dump(include={"pipeline", "rule", "tag"}).items()}
    try:
        with context.console.topics.changing_silences() as store:
            silence = store.add(duration=duration, reason=form.reason, author=context.user.name, **scope)
    except (SetupError, OutageError) as error:
        return _page(context, form, 503 if isinstance(error, OutageError) else 422, str(error))
    log.info("%s began the silence %s", context.user.name, silence.id)
    notice = f"Silenced {silence.subject} until {moment(silence.end)} UTC."
    with context.mart.reading() as connection:
        is_of_finding = form.rule and not (form.pipeline or form.tag) and recent_findings(connection, name=form.rule)
    if not is_of_finding and (warning := next(silence_warnings(store.cluster.settings, silence), None)):
        return context.redirect("/silences", f"{notice} But {warning}")
    return context.redirect(_page_of(form.pipeline, form.rule), notice)


@router.post("/silences/end")
def end(
    context: Editor, silence_id: Annotated[str, Form(alias="id")], pipeline: Text = "", rule: Text = ""
) -> Response:
    """`pipeline` and `rule` name the rule's page that the form is on, if it is on one."""
    with context.console.topics.changing_silences() as store:
        silence = store.end(silence_id, context.user.name)
    log.info("%s ended the silence %s", context.user.name, silence.id)
    return context.redirect(_page_of(pipeline, rule), f"The silence of {silence.subject} has ended.")


def covering(
    reading: Reading[list[CountedSilence]], pipeline: str, rule: str, tags: Collection[str]
) -> Reading[list[Silence]]:
    """Keeps the active silences that mute this rule."""
    if reading.value is None:
        return Reading(None, reading.problem, reading.is_pending)
    subject = AlertSubject("result", pipeline, rule, Status.FAIL)
    active = [each.silence for each in reading.value if each.is_active]
    return Reading([silence for silence in active if silence.scope.covers(subject, tags)])


def _page(context: RequestContext, form: SilenceForm, status: int = 200, problem: str | None = None) -> Response:
    reading = context.console.topics.silences().wait()
    address = link("silences", pipeline=form.pipeline or None, rule=form.rule or None)
    return context.render("silences", status, address=address, reading=reading, form=form, problem=problem)


def _page_of(pipeline: str, rule: str) -> str:
    return link("rules", pipeline, rule) if pipeline and rule and "*" not in rule else "/silences"
