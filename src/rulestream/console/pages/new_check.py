"""Making a check from a template, with names picked from a database's catalogue."""

import re
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Response
from starlette.datastructures import ImmutableMultiDict

from rulestream.checks.check import CheckTemplate
from rulestream.checks.editing import with_check
from rulestream.checks.templating import fitting_columns
from rulestream.config.diagnostics import InvalidFileError
from rulestream.console.context import Editor, RequestContext, or_404
from rulestream.console.editing.files import EditableChecks, current_text, etag_of, save
from rulestream.console.limits import LIMIT_LABELS, read_limits
from rulestream.console.pages.checks import WholeForm
from rulestream.console.pages.editor import EditorForm, show_draft
from rulestream.console.rendering import link, sentence
from rulestream.databases.database import Database
from rulestream.errors import OutageError, SetupError
from rulestream.expr.numbers import number_from_text
from rulestream.io.writers import is_writable

router = APIRouter(prefix="/checks/new")

Answers = ImmutableMultiDict[str, Any]


@router.get("")
def templates(context: Editor) -> Response:
    return context.render("templates", templates=context.console.checks.library().templates)


@router.get("/{name}")
def blank_form(context: Editor, name: str) -> Response:
    return _form(context, _template(context, name), context.request.query_params)


@router.post("/{name}")
def create(context: Editor, name: str, answers: WholeForm) -> Response:
    template = _template(context, name)
    if answers.get("action") != "create":
        # Back can return to a page that was fetched, but not to one that was posted.
        return context.redirect(_address(template, answers))
    try:
        return _add(context, template, answers)
    except InvalidFileError as error:
        return _form(context, template, answers, "\n".join(diagnostic.message for diagnostic in error.diagnostics))
    except (SetupError, OutageError) as error:
        return _form(context, template, answers, str(error))


def _add(context: RequestContext, template: CheckTemplate, answers: Answers) -> Response:
    file, entry = EditableChecks.named(context.console.checks, _answer(answers, "file")), _entry(template, answers)
    old, note = current_text(file), f"Add the check {entry['name']}"
    text = with_check(old, entry)
    file.validate(text, context.user)
    if not is_writable(file.path):
        return show_draft(context, file, EditorForm(text=text, base=etag_of(old), note=note))
    save(context.mart, file, text, base=etag_of(old), author=context.user.name, note=note)
    return context.redirect(link("checks", "history", entry["name"]), f"The check is saved in {file.name}.")


def _entry(template: CheckTemplate, answers: Answers) -> dict[str, Any]:
    """Raises SetupError for what the form lacks, in its own words rather than the file's."""
    filling: dict[str, object] = {}
    for name, slot in template.model.takes.items():
        if values := [str(value) for value in answers.getlist(f"with.{name}") if value]:
            filling[name] = values if slot.kind == "columns" else values[0]
        elif not slot.optional and slot.default is None:
            raise SetupError(f"{_label(name)} is needed; {'choose one' if slot.is_name else 'fill it in'}")
    entry: dict[str, Any] = {key: _answer(answers, key) for key in ("name", "description", "database")}
    entry = {key: value for key, value in entry.items() if value or key == "name"}
    entry |= {"template": template.name, "with": filling}
    return entry | ({"bounds": bounds} if (bounds := _bounds(template, answers)) else {})


def _bounds(template: CheckTemplate, answers: Answers) -> list[dict[str, Any]]:
    """Returns nothing where the template's apply as they are."""
    severity = _answer(answers, "severity")
    if typed := {end: text for end in LIMIT_LABELS if (text := _answer(answers, end))}:
        # Whatever has a name or an operator in it is an expression.
        read_limits({end: text for end, text in typed.items() if not re.search(r"[A-Za-z(*/]|\d\s*[-+]", text)})
        return [{end: _limit(text) for end, text in typed.items()} | {"severity": severity or "FAIL"}]
    if template.model.bounds is None:
        raise SetupError("this template has no bounds of its own; fill in At least, At most or both")
    own = template.model.bounds
    if not severity or all(bound.severity == severity for bound in own):
        return []
    return [
        {key: _limit(str(value)) for key, value in bound.model_dump(exclude_none=True).items()} | {"severity": severity}
        for bound in [bound for bound in own if bound.severity == severity] or own
    ]


def _limit(text: str) -> object:
    """A number, where YAML writes it as it was typed; any other text is an expression."""
    number = number_from_text(text)
    return number if type(number) is int else float(text) if number and repr(float(number)) == text else text


def _form(context: RequestContext, template: CheckTemplate, answers: Answers, problem: str = "") -> Response:
    checks, choices = context.console.checks, {}
    names = [database.name for database in checks.databases]
    chosen = _answer(answers, "database") or next(iter(names), None)
    status = 422 if problem else 200
    try:
        choices = _choices(checks.databases.named(chosen), template, answers)
    except (SetupError, OutageError) as error:
        problem = str(error)
    values: dict[str, Any] = {
        "databases": names,
        "chosen": chosen,
        "choices": choices,
        "files": list(checks.folder.texts()),
    }
    values |= {"template": template, "answers": answers, "problem": problem, "label_of": _label}
    return context.render("new_check", status, address=_address(template, answers), **values)


def _address(template: CheckTemplate, answers: Answers) -> str:
    """That of the form with these answers in it."""
    kept = [(key, str(value)) for key, value in answers.multi_items() if key not in ("csrf", "action")]
    return f"{link('checks', 'new', template.name)}?{urlencode(kept)}"


def _label(slot: str) -> str:
    return sentence(slot.replace("_", " "))


def _choices(database: Database, template: CheckTemplate, answers: Answers) -> dict[str, dict[str, str]]:
    """For each slot that takes names, those that fit, each with its type."""
    tables, slots = {str(table): table for table in database.tables()}, template.model.takes
    choices = {name: dict.fromkeys(tables, "") for name, slot in slots.items() if slot.kind == "table"}
    picked = {name: database.table(table) for name in choices if (table := tables.get(answers.get(f"with.{name}", "")))}
    for name, slot in slots.items():
        if slot.kind in ("column", "columns") and (of := picked.get(template.table_slot(slot) or "")):
            choices[name] = {column.name: column.type for column in fitting_columns(of, slot, database.dialect)}
    return choices


def _template(context: RequestContext, name: str) -> CheckTemplate:
    return or_404(context.console.checks.library().templates.get(name), "There is no such template.")


def _answer(answers: Answers, key: str) -> str:
    return str(answers.get(key, "")).strip()
