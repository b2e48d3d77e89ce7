"""The editor, for rule sets and checks files alike, with their history."""

import logging
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, field_validator

from rulestream.config.diagnostics import InvalidFileError
from rulestream.console.context import LARGEST_ID, Editor, RequestContext, Text, found
from rulestream.console.editing.files import (
    ConflictError,
    EditableChecks,
    EditableFile,
    EditableRuleSet,
    Revisions,
    changes,
    current_text,
    ruleset_files,
    save,
    stamp_of,
)
from rulestream.console.editing.trials import Trial
from rulestream.console.exports import text_download
from rulestream.console.rendering import link
from rulestream.errors import OutageError, SetupError
from rulestream.io.writers import is_writable

log = logging.getLogger(__name__)
router = APIRouter()

Kind = Literal["rules", "checks"]

_NEW_FILE = {"rules": "ruleset: new\nstages: []\n", "checks": "# schedule: 30 6 * * 1-5\nchecks: []\n"}


class EditorForm(BaseModel):
    action: Literal["lint", "explain", "diff", "save", "download"] = "lint"
    text: str = ""
    base: str = ""
    """The stamp of the text that the author started from."""
    note: str = ""
    pasted: str = ""
    source: str = ""
    """A topic, or one record's `topic/partition/offset`."""

    @field_validator("text")
    @classmethod
    def _with_plain_line_ends(cls, text: str) -> str:
        return text.replace("\r\n", "\n").replace("\r", "\n")


@router.get("/edit/checks")
def open_checks_file(visit: Editor, name: str) -> Response:
    return visit.go(link("edit", "checks", EditableChecks.typed(visit.console.checks, name).name))


@router.get("/edit/{kind}/{name:path}")
def editor(visit: Editor, kind: Kind, name: str, source: str = "") -> Response:
    file = _file(visit, kind, name)
    text = current_text(file)
    return show_draft(
        visit, file, EditorForm(text=_NEW_FILE[kind] if text is None else text, base=stamp_of(text), source=source)
    )


@router.post("/edit/{kind}/{name:path}")
def submit(visit: Editor, kind: Kind, name: str, draft: Annotated[EditorForm, Form()]) -> Response:
    file = _file(visit, kind, name)
    if draft.action == "download":
        return text_download(file.path.name, draft.text)
    return show_draft(visit, file, draft)


@router.get("/history/{kind}/{name:path}")
def history(visit: Editor, kind: Kind, name: str) -> Response:
    file = _file(visit, kind, name)
    with visit.mart.reading() as connection:
        revisions = Revisions(connection, file).latest(50)
    text, earlier = current_text(file), [each.text for each in revisions[1:]]
    differences = [changes(old, new.text) for old, new in zip(earlier, revisions, strict=False)]
    return visit.page("history", file=file, revisions=revisions, changes=differences, text=text, base=stamp_of(text))


@router.post("/history/{kind}/{name:path}")
def roll_back(
    visit: Editor, kind: Kind, name: str, revision: Annotated[int, Form(ge=0, le=LARGEST_ID)], base: Text = ""
) -> Response:
    file = _file(visit, kind, name)
    with visit.mart.reading() as connection:
        old = found(Revisions(connection, file).find(revision), "This file has no such revision.")
    return show_draft(
        visit, file, EditorForm(action="save", text=old.text, base=base, note=f"Back to revision {old.id}")
    )


def show_draft(visit: RequestContext, file: EditableFile, draft: EditorForm) -> Response:
    """Does what the draft asks. Whatever goes wrong, the author gets their text back."""
    shown: dict[str, Any] = dict.fromkeys(("faults", "warnings", "problem", "theirs", "explanation", "difference"))
    status = 200
    try:
        shown["warnings"] = file.vet(draft.text, visit.user)
        if draft.action == "save":
            save(visit.mart, file, draft.text, base=draft.base, author=visit.user.name, note=draft.note)
            log.info("%s saved %s", visit.user.name, file.name)
            return visit.go(link("edit", file.kind, file.name), f"Saved {file.name}.")
        shown |= _tried(visit, file, draft)
    except InvalidFileError as error:
        status, shown["faults"] = 422, error.diagnostics
    except ConflictError as error:
        status, shown["problem"], shown["theirs"] = 409, str(error), changes(error.text or "", draft.text)
    except (SetupError, OutageError) as error:
        status, shown["problem"] = 503 if isinstance(error, OutageError) else 422, str(error)
    status = 200 if draft.action == "lint" else status
    return visit.page("editor", status, file=file, draft=draft, is_writable=is_writable(file.path), **shown)


def _tried(visit: RequestContext, file: EditableFile, draft: EditorForm) -> dict[str, object]:
    if draft.action == "lint" or not isinstance(file, EditableRuleSet):
        return {}
    trial = Trial(file, file.draft(draft.text, visit.user), draft.pasted.strip(), draft.source.strip())
    return {"explanation": trial.explanation()} if draft.action == "explain" else {"difference": trial.difference()}


def _file(visit: RequestContext, kind: Kind, name: str) -> EditableFile:
    if kind == "checks":
        return EditableChecks(visit.console.checks, name)
    return found(ruleset_files(visit.console).get(name), "No pipeline uses this rule set.")
