"""The arguments and helpers that the commands on a settings file share."""

import getpass
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="The settings file.")]
UntilIdle = Annotated[
    float | None,
    typer.Option(min=0, metavar="SECONDS", help="End once caught up, when nothing has come for this long."),
]


def login_name() -> str | None:
    """None for a user without one, as in some containers."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def print_table(rows: Iterable[Mapping[str, object]]) -> None:
    """The keys are the headings. There must be a row."""
    rows = list(rows)
    table = [[name.upper() for name in rows[0]], *(["-" if v is None else str(v) for v in r.values()] for r in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
