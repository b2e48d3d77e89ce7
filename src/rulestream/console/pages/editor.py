"""The list of rule sets, and the editor for rule sets and checks files, with their history."""

import logging
from itertools import pairwise
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import AfterValidator, BaseModel

from rulestream.config.diagnostics import InvalidFileError
from rulestream.console.context import LARGEST_ID, Editor, RequestContext, Text, Viewer, or_404
from rulestream.console.editing.files import (
    ConflictError,
    EditableChecks,
    EditableFile,
    EditableRuleSet,
    Revisions,
    changes,
    current_text,
    etag_of,
    ruleset_files,
    save,
)
from rulestream.console.editing.merging import merge
from rulestream.console.editing.review import review
from rulestream.console.editing.running import running_versions
from rulestream.console.editing.trials import Trial
from rulestream.console.exports import text_download
from rulestream.console.rendering import link, render
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import counted
from rulestream.io.writers import is_writable

log = logging.getLogger(__name__)
router = APIRouter()

Kind = Literal["rules", "checks"]

_REVISIONS_PER_PAGE = 50
_NEW_FILE = {"rules": "ruleset: new\nstages: []\n", "checks": "# schedule: 30 6 * * 1-5\nchecks: []\n"}


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


FileText = Annotated[str, AfterValidator(_with_plain_line_ends)]


class EditorForm(BaseModel):
    action: Literal["lint", "explain", "diff", "save", "overwrite", "merge", "download"] = "lint"
    text: FileText = ""
    base: str = ""
    """The ETag of the text that the author started from."""
    original: FileText | None = None
    """That text itself, which the page's script sends for a merge."""
    theirs: str = ""
    """The ETag of the other text in a conflict, as it was shown. `overwrite` replaces only that."""
    unanswered: FileText | None = None
    """The text of a save whose answer the page never got. If the file has it, that is no conflict."""
    rejection: str = ""
    """Why the last save failed, until one succeeds."""
    in_place: bool = False
    """Whether the page's script asks, which takes parts of the answer and follows no redirect."""
    note: str = ""
    pasted: str = ""
    source: str = ""
    """A topic, or one record's `topic/partition/offset`."""

    @property
    def saves(self) -> bool:
        return self.action in ("save", "overwrite")


@router.get("/edit/checks")
def open_checks_file(context: Editor, name: str) -> Response:
    return context.redirect(link("edit", "checks", EditableChecks.named(context.console.checks, name).name))


@router.get("/edit/{kind}/{name:path}")
def editor(context: Editor, kind: Kind, name: str, source: str = "") -> Response:
    file = _file(context, kind, name)
    text = current_text(file)
    return show_draft(
        context, file, EditorForm(text=_NEW_FILE[kind] if text is None else text, base=etag_of(text), source=source)
    )


@router.post("/edit/{kind}/{name:path}")
def submit(context: Editor, kind: Kind, name: str, draft: Annotated[EditorForm, Form()]) -> Response:
    file = _file(context, kind, name)
    if draft.action == "download":
        return text_download(file.path.name, draft.text)
    return show_draft(context, file, draft)


@router.get("/history/{kind}/{name:path}")
def history(
    context: Editor, kind: Kind, name: str, after: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None
) -> Response:
    file = _file(context, kind, name)
    with context.mart.reading() as connection:
        found = Revisions(connection, file).latest(_REVISIONS_PER_PAGE + 1, before=after)
    text, revisions = current_text(file), found[:_REVISIONS_PER_PAGE]
    return context.render(
        "history",
        file=file,
        revisions=revisions,
        changes=[changes(old.text, new.text) for new, old in pairwise(found)],
        following=revisions[-1].id if len(found) > len(revisions) else None,
        is_changed_outside=after is None and bool(revisions) and revisions[0].text != text,
        text=text,
        base=etag_of(text),
    )


@router.post("/history/{kind}/{name:path}")
def roll_back(
    context: Editor, kind: Kind, name: str, revision: Annotated[int, Form(ge=0, le=LARGEST_ID)], base: Text = ""
) -> Response:
    file = _file(context, kind, name)
    with context.mart.reading() as connection:
        old = or_404(Revisions(connection, file).find(revision), "This file has no such revision.")
    return show_draft(
        context, file, EditorForm(action="save", text=old.text, base=base, note=f"Back to revision {old.id}")
    )


@router.get("/running/{name:path}")
def running(context: Editor, name: str) -> Response:
    """The part of the editor that its script keeps current."""
    return HTMLResponse(render("running", **_running(context, _file(context, "rules", name))))


def show_draft(context: RequestContext, file: EditableFile, draft: EditorForm) -> Response:
    """Does what the draft asks. Whatever goes wrong, the author gets their text back."""
    address = link("edit", file.kind, file.name)
    _move_base(draft, current_text(file))
    status, shown = _act(context, file, draft)
    if draft.saves and status == 200 and not draft.in_place:
        return context.redirect(address, f"Saved {file.name}.")
    stored = current_text(file)
    return context.render(
        "editor",
        200 if draft.action in ("lint", "merge") else status,
        address=address,
        file=file,
        draft=draft,
        is_writable=is_writable(file.path),
        stored=_with_plain_line_ends(stored or ""),
        stored_etag=etag_of(stored),
        conflict=None if etag_of(stored) == draft.base else changes(stored or "", draft.text),
        **shown,
        **({} if draft.in_place else _running(context, file)),
    )


def _move_base(draft: EditorForm, stored: str | None) -> None:
    """Once a draft holds all that the file has, it starts from there."""
    if draft.action == "merge" and draft.base != etag_of(stored):
        draft.text = merge(draft.original, draft.text, _with_plain_line_ends(stored or ""))
    elif stored is None or stored not in (draft.text, draft.unanswered):
        return
    draft.base = etag_of(stored)


def _act(context: RequestContext, file: EditableFile, draft: EditorForm) -> tuple[int, dict[str, Any]]:
    """Returns the status and what to show. A save leaves its outcome in the draft."""
    shown: dict[str, Any] = dict.fromkeys(("review", "diagnostics", "problem", "explanations", "difference"))
    try:
        # Opening the editor never waits for Kafka.
        kafka = context.console.status if context.request.method == "POST" else None
        shown["review"] = reviewed = review(file, draft.text, context.user, kafka)
        if draft.saves:
            base = draft.theirs if draft.action == "overwrite" else draft.base
            save(context.mart, file, draft.text, base=base, author=context.user.name, note=draft.note)
            log.info("%s saved %s", context.user.name, file.name)
            draft.base, draft.rejection = etag_of(draft.text), ""
        elif isinstance(file, EditableRuleSet) and reviewed.ruleset:
            trial = Trial(file, reviewed.ruleset, draft.pasted.strip(), draft.source.strip())
            shown["explanations"] = trial.explanations() if draft.action == "explain" else None
            shown["difference"] = trial.difference() if draft.action == "diff" else None
        return 200, shown
    except InvalidFileError as error:
        status, reason = 422, f"the text had {counted(len(error.diagnostics), 'error')}"
        shown["diagnostics"] = error.diagnostics
    except ConflictError:
        status, reason = 409, f"someone else had changed {file.name}"
    except (SetupError, OutageError) as error:
        status, reason = 503 if isinstance(error, OutageError) else 422, str(error).partition("\n")[0]
        shown["problem"] = str(error)
    if draft.saves:
        draft.rejection = f"The last save was rejected: {reason}"
    return status, shown


def _running(context: RequestContext, file: EditableFile) -> dict[str, Any]:
    if not isinstance(file, EditableRuleSet):
        return {}
    reading, saved = context.console.status.read(), file.saved()
    return {"reading": reading, "saved": saved, "running": running_versions(file, saved, reading)}


def _file(context: RequestContext, kind: Kind, name: str) -> EditableFile:
    if kind == "checks":
        return EditableChecks(context.console.checks, name)
    return or_404(ruleset_files(context.console).get(name), "No pipeline uses this rule set.")


@router.get("/rulesets")
def rulesets(context: Viewer) -> Response:
    return context.render("rulesets", files=[(file, file.saved()) for file in ruleset_files(context.console).values()])
