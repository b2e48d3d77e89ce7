"""Drafts of checks files: whether they load, and whether their author may write them."""

import io
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from rulestream.checks.checks import Checks
from rulestream.checks.execution import keep_definition
from rulestream.checks.fits import fitted_for
from rulestream.checks.library import Library
from rulestream.checks.query import verify
from rulestream.checks.values import exact
from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from rulestream.expr.values import to_json


class NeedsSqlError(SetupError):
    """The change adds or alters SQL, which this author may not do."""


def vet(checks: Checks, drafts: Mapping[str, str], *, may_write_sql: bool) -> Library:
    """The syntax check: loads the drafts with the other files, and has the database check what they touch.

    Raises FaultyFileError, NeedsSqlError (before any database sees the draft) or OutageError.
    """
    paths = {checks.folder.file(name) for name in drafts}
    library = checks.library(drafts)
    if not may_write_sql:
        _refuse_new_sql(checks, library)
    touched = [
        check
        for check in library.checks.values()
        if check.node.source.file in paths or check.sql_node.source.file in paths
    ]
    verify(touched)
    return library


def keep_definitions(checks: Checks, library: Library) -> None:
    with checks.mart.writing() as connection:
        for check in library.checks.values():
            keep_definition(connection, check, fitted_for(connection, check))


def with_check(text: str | None, entry: Mapping[str, Any]) -> str:
    """A file's text with one more check, and the rest as it was typed. The entry is plain data, as a form gives it."""
    text = text.removesuffix("\n") + "\n" if text else ""
    root = Document.parse(SourceFile(Path("the file"), text)).root if text else None
    if not root or not (listed := root.child("checks")):
        return f"{text}checks:\n{_as_item(entry, '  ')}"
    if text.startswith("[", listed.start):
        return f"{text[: listed.start]}[{to_json(exact(dict(entry)))}, {text[listed.start + 1 :]}"
    dash = re.search(r"(?m)^( *)-", text[(listed.key or listed).start :])
    next_key = min((node.key.start for node in root.value.values() if node.key.start > listed.start), default=len(text))
    head = re.sub(r"(?m)^(#.*\n|\n)+\Z", "", text[:next_key])  # such comments belong to the next key
    return head + _as_item(entry, dash[1] if dash else "") + text[len(head) :]


def _as_item(entry: Mapping[str, Any], indent: str) -> str:
    yaml = YAML()
    yaml.width = 120
    yaml.dump([dict(entry)], written := io.StringIO())
    return textwrap.indent(written.getvalue(), indent)


def _refuse_new_sql(checks: Checks, library: Library) -> None:
    try:
        before = checks.library()
    except InvalidFileError:
        raise NeedsSqlError("the checks files have faults, which an administrator has to mend first") from None
    if _statements(library) - _statements(before) or _templates(library) != _templates(before):
        raise NeedsSqlError("only an administrator may write or change SQL; use a template")


def _statements(library: Library) -> set[tuple[str, str | None]]:
    return {(check.database.name, check.model.sql) for check in library.checks.values() if not check.template}


def _templates(library: Library) -> dict[str, object]:
    return {name: template.model.model_dump() for name, template in library.templates.items()}
