import os
from pathlib import Path
from typing import Annotated

import typer

from rulestream.cli import common
from rulestream.errors import SetupError
from rulestream.formatting import counted
from rulestream.io.writers import write_atomically
from rulestream.tools.contracts.forms import read_contract
from rulestream.tools.contracts.writer import files_of


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A data contract, a JSON Schema or a dbt schema.yml.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the files go.")] = Path(),
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite files that are there already.")] = False,
) -> None:
    """Write rule sets and SQL checks from an ODCS data contract, a JSON Schema or dbt's tests.

    Lists what it could not translate, and then exits 1.
    """
    contract = read_contract(file)
    outputs = files_of(contract)
    for path in (folder / output.name for output in outputs):
        if path.exists() and path.samefile(file):
            raise SetupError(f"{path} is the file to import; name another folder with -o")
        if os.path.lexists(path) and not replace:
            raise SetupError(f"{path} is there already; add --replace to overwrite it, or name another folder with -o")
    for output in outputs:
        write_atomically(folder / output.name, output.text, make_folders=True)
        common.note(f"wrote {folder / output.name}: {output.summary}")
    omissions = sorted(set(contract.omissions))
    for omission in omissions:
        print(omission, flush=True)
    common.note(f"{file}: {counted(len(omissions), 'part', zero='no')} left out")
    raise typer.Exit(int(bool(omissions)))
