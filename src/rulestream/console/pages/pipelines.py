"""The pipelines' status, their dead letters and quarantine, a record as Kafka has it, and redrives."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Path, Query, Response
from pydantic import BaseModel

from rulestream.console.context import LARGEST_ID, Editor, RequestContext, Viewer, or_404
from rulestream.console.editing.files import ruleset_files
from rulestream.console.redrives import ConsoleRedrive
from rulestream.console.rendering import link
from rulestream.errors import SetupError
from rulestream.kafka.headers import SourceOffset
from rulestream.pipeline.redrive.copies import RedriveFilter, RedriveOutcome
from rulestream.pipeline.redrive.waiting import UNLISTED
from rulestream.settings.model import PipelineSettings

router = APIRouter()

_NO_REDRIVE = (
    "The console does not have this redrive, perhaps because it has been restarted. "
    "The pipeline's page lists those of the last 24 hours."
)


class WaitingQuery(BaseModel):
    """Selects dead letters and quarantined records. An empty field selects all."""

    kind: Literal["dead_letter", "quarantine", ""] = ""
    rule: str = ""
    error: str = ""
    source: str = ""

    @classmethod
    def of(cls, wanted: RedriveFilter) -> "WaitingQuery":
        rule, source = "".join(wanted.rules), str(wanted.source or "")
        return cls(kind=wanted.kind or "", rule=rule, error=wanted.error or "", source=source)

    @property
    def given(self) -> dict[str, str]:
        return self.model_dump(exclude_defaults=True)

    @property
    def wanted(self) -> RedriveFilter:
        try:
            source = SourceOffset.parse(self.source) if self.source else None
        except ValueError:
            raise SetupError("name a record as topic/partition/offset") from None
        rules = (self.rule,) if self.rule else ()
        return RedriveFilter(kind=self.kind or None, rules=rules, error=self.error or None, source=source)


@router.get("/pipelines")
def all_pipelines(context: Viewer) -> Response:
    return context.render("pipelines", status=context.console.status.read())


@router.get("/pipelines/{pipeline}")
def one_pipeline(context: Viewer, pipeline: str, query: Annotated[WaitingQuery, Query()]) -> Response:
    settings = _pipeline(context, pipeline)
    backlog = context.console.topics.backlog(settings, query.wanted)
    status = context.console.status.read()
    files = editable_files(context, pipeline)
    return context.render(
        "pipeline",
        pipeline=settings,
        query=query,
        status=status,
        backlog=backlog.wait(),
        files=files,
        unlisted=UNLISTED,
    )


@router.get("/pipelines/{pipeline}/records/{topic}/{partition}/{offset}")
def record_in_kafka(
    context: Viewer,
    pipeline: str,
    topic: str,
    partition: Annotated[int, Path(ge=0, lt=2**31)],
    offset: Annotated[int, Path(ge=0, le=LARGEST_ID)],
) -> Response:
    settings, source = _pipeline(context, pipeline), SourceOffset(topic, partition, offset)
    # The content of a record that the mart does not keep is not for viewers.
    reading = context.console.topics.record(settings, source, explains=context.user.may_edit).wait()
    is_unknown = reading.value and reading.value.missing and not reading.value.copy
    shown = {"pipeline": settings, "source": source, "reading": reading, "files": editable_files(context, pipeline)}
    return context.render("inspection", 404 if is_unknown else 200, **shown)


@router.post("/pipelines/{pipeline}/redrives")
def dry_run(context: Editor, pipeline: str, query: Annotated[WaitingQuery, Form()]) -> Response:
    redrive = context.console.redrives.dry_run(_pipeline(context, pipeline), query.wanted)
    return context.redirect(link("redrives", redrive.id))


@router.get("/redrives/{redrive_id}")
def one_redrive(context: Viewer, redrive_id: str) -> Response:
    return _redrive_page(context, _redrive(context, redrive_id))


@router.post("/redrives/{redrive_id}/start")
def start(context: Editor, redrive_id: str) -> Response:
    redrive = _redrive(context, redrive_id)
    try:
        redrive.start(context.user.name)
    except SetupError as error:
        return _redrive_page(context, redrive, 422, str(error))
    return context.redirect(link("redrives", redrive.id))


@router.post("/redrives/{redrive_id}/cancel")
def cancel(context: Editor, redrive_id: str) -> Response:
    _redrive(context, redrive_id).cancel()
    return context.redirect(link("redrives", redrive_id))


def editable_files(context: RequestContext, pipeline: str) -> list[str]:
    """The names of the pipeline's rule sets, if this user may edit them."""
    files = ruleset_files(context.console).values() if context.user.may_edit else ()
    return [file.name for file in files if any(each.name == pipeline for each in file.pipelines)]


def _redrive_page(
    context: RequestContext, redrive: ConsoleRedrive, status: int = 200, problem: str | None = None
) -> Response:
    progress, pipeline = redrive.progress, redrive.pipeline
    running = context.console.status.read().pipelines.get(pipeline.name) if progress.may_start else None
    in_use = {f"{name}@{each}" for name, versions in running.versions.items() for each in versions} if running else ()
    return context.render(
        "redrive",
        status,
        address=link("redrives", redrive.id),
        pipeline=pipeline,
        query=WaitingQuery.of(redrive.wanted),
        progress=progress,
        counts={outcome: progress.counts[outcome] for outcome in RedriveOutcome if progress.counts[outcome]},
        other_versions=sorted(each for each in in_use if each not in progress.versions),
        problem=problem,
    )


def _pipeline(context: RequestContext, name: str) -> PipelineSettings:
    return or_404(context.console.pipelines.get(name), "The settings have no such pipeline.")


def _redrive(context: RequestContext, redrive_id: str) -> ConsoleRedrive:
    return or_404(context.console.redrives.find(redrive_id), _NO_REDRIVE)
