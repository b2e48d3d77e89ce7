"""Carries checks from one installation to another, as one JSON file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from pydantic import ValidationError

from rulestream.checks.check import Check
from rulestream.checks.checks import Checks
from rulestream.checks.editing import keep_definitions, vet
from rulestream.checks.fits import fitted_for, store_fit
from rulestream.checks.methods import METHODS
from rulestream.errors import SetupError
from rulestream.io.text import read_text

FORMAT = 1

Change = Literal["new", "changed", "unchanged"]


class Bundle(msgspec.Struct, forbid_unknown_fields=True):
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


def export(checks: Checks, names: Sequence[str], *, with_models: bool) -> Bundle:
    """The files that hold the named checks and the templates that they use; every file if none is named."""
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
    return Bundle(
        FORMAT, {name: texts[name] for name in sorted(wanted)}, _models(checks, inside) if with_models else {}
    )


def plan_import(checks: Checks, bundle: Bundle) -> dict[str, Change]:
    """What would become of each file. Raises SetupError unless the checks fit the databases here."""
    library, texts = vet(checks, bundle.files, may_write_sql=True), checks.folder.texts()
    for name, model in bundle.models.items():
        _checked_model(library.checks.get(name), name, model)
    return {
        name: "new" if name not in texts else "unchanged" if texts[name] == text else "changed"
        for name, text in bundle.files.items()
    }


def apply_import(checks: Checks, bundle: Bundle, plan: dict[str, Change]) -> None:
    library = checks.library(bundle.files)
    with checks.mart.writing() as connection:
        for name, model in bundle.models.items():
            store_fit(connection, library.checks[name], model)
    keep_definitions(checks, library)
    for name, change in plan.items():
        if change != "unchanged":
            checks.folder.write(name, bundle.files[name])


def _models(checks: Checks, inside: list[Check]) -> dict[str, dict[str, Any]]:
    with checks.mart.reading() as connection:
        return {check.name: model for check in inside if not check.fitted and (model := fitted_for(connection, check))}


def _checked_model(check: Check | None, name: str, model: dict[str, Any]) -> None:
    if not check or not (form := METHODS[check.model.method].fitted_form):
        raise SetupError(f"the export holds a model for {name}, but no such check; export again")
    try:
        form.model_validate(model)
    except ValidationError:
        raise SetupError(f"the export's model for {name} is damaged; export again") from None
