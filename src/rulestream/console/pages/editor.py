"""The list of rule sets, and the editor for rule sets and checks files, with their history."""

import logging
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, field_validator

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
from rulestream.console.editing.trials import Trial
from rulestream.console.exports import text_download
from rulestream.console.rendering import link
from rulestream.errors import OutageError, SetupError
from rulestream.io.writers import is_writable
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet

log = logging.getLogger(__name__)
router = APIRouter()

Kind = Literal["rules", "checks"]

_NEW_FILE = {"rules": "ruleset: new\nstages: []\n", "checks": "# schedule: 30 6 * * 1-5\nchecks: []\n"}


class EditorForm(BaseModel):
    action: Literal["lint", "explain", "diff", "save", "download"] = "lint"
    text: str = ""
    base: str = ""
    """The ETag of the text that the author started from."""
    note: str = ""
    pasted: str = ""
    source: str = ""
    """A topic, or one record's `topic/partition/offset`."""

    @field_validator("text")
    @classmethod
    def _with_plain_line_ends(cls, text: str) -> str:
        return text.replace("\r\n", "\n").replace("\r", "\n")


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
def history(context: Editor, kind: Kind, name: str) -> Response:
    file = _file(context, kind, name)
    with context.mart.reading() as connection:
        revisions = Revisions(connection, file).latest(50)
    text, earlier = current_text(file), [each.text for each in revisions[1:]]
    differences = [changes(old, new.text) for old, new in zip(earlier, revisions, strict=False)]
    return context.render("history", file=file, revisions=revisions, changes=differences, text=text, base=etag_of(text))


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


def show_draft(context: RequestContext, file: EditableFile, draft: EditorForm) -> Response:
    """Does what the draft asks. Whatever goes wrong, the author gets their text back."""
    shown: dict[str, Any] = dict.fromkeys(("diagnostics", "warnings", "problem", "theirs", "explanation", "difference"))
    status = 200
    try:
        shown["warnings"] = file.validate(draft.text, context.user)
        if draft.action == "save":
            save(context.mart, file, draft.text, base=draft.base, author=context.user.name, note=draft.note)
            log.info("%s saved %s", context.user.name, file.name)
            return context.redirect(link("edit", file.kind, file.name), f"Saved {file.name}.")
        shown |= _run_trial(context, file, draft)
    except InvalidFileError as error:
        status, shown["diagnostics"] = 422, error.diagnostics
    except ConflictError as error:
        status, shown["problem"], shown["theirs"] = 409, str(error), changes(error.text or "", draft.text)
    except (SetupError, OutageError) as error:
        status, shown["problem"] = 503 if isinstance(error, OutageError) else 422, str(error)
    status = 200 if draft.action == "lint" else status
    return context.render("editor", status, file=file, draft=draft, is_writable=is_writable(file.path), **shown)


def _run_trial(context: RequestContext, file: EditableFile, draft: EditorForm) -> dict[str, object]:
    if draft.action == "lint" or not isinstance(file, EditableRuleSet):
        return {}
    trial = Trial(file, file.draft(draft.text, context.user), draft.pasted.strip(), draft.source.strip())
    return {"explanation": trial.explanation()} if draft.action == "explain" else {"difference": trial.difference()}


def _file(context: RequestContext, kind: Kind, name: str) -> EditableFile:
    if kind == "checks":
        return EditableChecks(context.console.checks, name)
    return or_404(ruleset_files(context.console).get(name), "No pipeline uses this rule set.")


@router.get("/rulesets")
def rulesets(context: Viewer) -> Response:
    return context.render("rulesets", files=[(file, _loaded(file)) for file in ruleset_files(context.console).values()])


def _loaded(file: EditableRuleSet) -> RuleSet | None:
    try:
        return load_ruleset(file.path)
    except SetupError:
        return None
