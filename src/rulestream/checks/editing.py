"""Changes checks files: validates drafts, adds checks, and exports and imports bundles."""

import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from pydantic import ValidationError
from ruamel.yaml import YAML

from rulestream.checks.check import Check
from rulestream.checks.execution import store_check_definition, verify
from rulestream.checks.loader import CheckLibrary
from rulestream.checks.methods import METHODS
from rulestream.checks.project import CheckProject
from rulestream.checks.results import with_decimals
from rulestream.checks.store import fitted_for, store_fit
from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from rulestream.expr.values import to_json
from rulestream.io.text import read_text

FORMAT = 1


class NeedsSqlError(SetupError):
    """The change adds or alters SQL, which this author may not do."""


def validate_drafts(checks: CheckProject, drafts: Mapping[str, str], *, may_write_sql: bool) -> CheckLibrary:
    """Loads the drafts together with the other files, and has the databases validate the checks that they affect.

    Raises InvalidFileError, NeedsSqlError (before any database sees the draft) or OutageError.
    """
    paths = {checks.folder.file(name) for name in drafts}
    library = checks.library(drafts)
    if not may_write_sql:
        _reject_new_sql(checks, library)
    verify([each for each in library.checks.values() if paths & {each.node.source.file, each.sql_node.source.file}])
    return library


def with_check(text: str | None, entry: Mapping[str, Any]) -> str:
    """Returns a file's text with one more check, and the rest unchanged. The entry is plain data from a form."""
    text = text.removesuffix("\n") + "\n" if text else ""
    root = Document.parse(SourceFile(Path("the file"), text)).root if text else None
    if not root or not (listed := root.child("checks")):
        return f"{text}checks:\n{_as_item(entry, '  ')}"
    if text.startswith("[", listed.start):
        return f"{text[: listed.start]}[{to_json(with_decimals(dict(entry)))}, {text[listed.start + 1 :]}"
    dash = re.search(r"(?m)^( *)-", text[(listed.key or listed).start :])
    next_key = min((node.key.start for node in root.value.values() if node.key.start > listed.start), default=len(text))
    head = re.sub(r"(?m)^(#.*\n|\n)+\Z", "", text[:next_key])  # such comments belong to the next key
    return head + _as_item(entry, dash[1] if dash else "") + text[len(head) :]


def _as_item(entry: Mapping[str, Any], indent: str) -> str:
    yaml = YAML()
    yaml.width = 120
    yaml.dump([dict(entry)], written := io.StringIO())
    return textwrap.indent(written.getvalue(), indent)


def _reject_new_sql(checks: CheckProject, library: CheckLibrary) -> None:
    try:
        before = checks.library()
    except InvalidFileError:
        raise NeedsSqlError("the checks files have errors, which an administrator has to fix first") from None
    if _statements(library) - _statements(before) or _templates(library) != _templates(before):
        raise NeedsSqlError("only an administrator may write or change SQL; use a template")


def _statements(library: CheckLibrary) -> set[tuple[str, str | None]]:
    return {(check.database.name, check.model.sql) for check in library.checks.values() if not check.template}


def _templates(library: CheckLibrary) -> dict[str, object]:
    return {name: template.model.model_dump() for name, template in library.templates.items()}


FileChange = Literal["new", "changed", "unchanged"]


class Bundle(msgspec.Struct, forbid_unknown_fields=True):
    """The JSON file that carries checks from one installation to another."""

    format: int
    files: dict[str, str]
    """Whole files, so that comments travel too."""
    models: dict[str, dict[str, Any]] = {}

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @classmethod
    def read(cls, path: Path) -> "Bundle":
        try:
            data = msgspec.json.decode(read_text(path))
            if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
                raise SetupError(f"{path} has format {data['format']}, and this release reads {FORMAT}; upgrade it")
            return msgspec.convert(data, cls)
        except msgspec.DecodeError as error:
            raise SetupError(f"{path} is not what `rulestream check export` writes: {error}") from None


def export_bundle(checks: CheckProject, names: Sequence[str], *, with_models: bool) -> Bundle:
    """Bundles the files that hold the named checks and their templates, or every file if none is named."""
    texts, library = checks.folder.texts(), checks.library()
    file_names = {checks.folder.file(name): name for name in texts}
    wanted = {library.groups[check.group].file for check in checks.select(names)} if names else set(texts)
    while True:
        inside = [check for check in library.checks.values() if library.groups[check.group].file in wanted]
        if not (more := {file_names.get(check.sql_node.source.file) for check in inside} - wanted - {None}):
            break
        wanted |= set(filter(None, more))
    if not wanted:
        raise SetupError(f"there is nothing to export in {checks.folder.path}")
    bundle = Bundle(FORMAT, {name: texts[name] for name in sorted(wanted)})
    if with_models:
        with checks.mart.reading() as connection:
            stored = {check.name: fitted_for(connection, check) for check in inside if not check.fitted}
        bundle.models = {name: model for name, model in stored.items() if model}
    return bundle


def plan_import(checks: CheckProject, bundle: Bundle) -> dict[str, FileChange]:
    """Returns what would happen to each file. Raises SetupError unless the checks fit the databases here."""
    library, texts = validate_drafts(checks, bundle.files, may_write_sql=True), checks.folder.texts()
    for name, model in bundle.models.items():
        _validate_model(library.checks.get(name), name, model)
    return {
        name: "new" if name not in texts else "unchanged" if texts[name] == text else "changed"
        for name, text in bundle.files.items()
    }


def apply_import(checks: CheckProject, bundle: Bundle, plan: dict[str, FileChange]) -> None:
    library = checks.library(bundle.files)
    with checks.mart.writing() as connection:
        for name, model in bundle.models.items():
            store_fit(connection, library.checks[name], model)
        for check in library.checks.values():
            store_check_definition(connection, check, fitted_for(connection, check))
    for name, change in plan.items():
        if change != "unchanged":
            checks.folder.write(name, bundle.files[name])


def _validate_model(check: Check | None, name: str, model: dict[str, Any]) -> None:
    if not check or not (form := METHODS[check.model.method].model_type):
        raise SetupError(f"the export holds a model for {name}, but no such check; export again")
    try:
        form.model_validate(model)
    except ValidationError:
        raise SetupError(f"the export's model for {name} is damaged; export again") from None
