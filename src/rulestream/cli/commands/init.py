import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rulestream.cli import common
from rulestream.cli.file_options import with_file_options
from rulestream.errors import SetupError
from rulestream.io.items import ExpectedColumns, ReadOptions
from rulestream.io.text import cannot_open
from rulestream.tools.contracts.forms import form_of_file
from rulestream.tools.starter import SETTINGS_FILE, drafted_project, example_project


@with_file_options
def command(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where the files go.")] = Path(),
    sample: Annotated[
        Path | None, typer.Option("--from", metavar="SAMPLE", help="Draft the rules from these records.")
    ] = None,
    *,
    how: ReadOptions,
) -> None:
    """Write a working settings file, rule set and tests. Overwrites nothing."""
    if sample is None:
        files = example_project()
    elif how.input_format is None and (form := form_of_file(sample)):
        advice = (
            f"to make rules from it, run: rulestream import {shlex.quote(str(sample))} -o {shlex.quote(str(folder))}"
        )
        raise SetupError(f"{sample} is {form.value}, not sample records; {advice}")
    else:
        [source] = common.sources([sample], replace(how, expected=ExpectedColumns(guesses=True)))
        files = drafted_project(source)
    if taken := [name for name in files if (folder / name).exists() and name != SETTINGS_FILE]:
        raise SetupError(f"{folder / taken[0]} is there already; name another folder, as in: rulestream init FOLDER")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            if (folder / name).exists():
                common.note(f"left {folder / name} as it is; add a pipeline for the new rule set")
            else:
                (folder / name).write_text(text, encoding="utf-8")
                common.note(f"wrote {folder / name}")
    except OSError as error:
        raise cannot_open(error.filename or folder, error) from None
    common.note("next: rulestream test" + ("" if folder == Path() else f" {folder}"))
