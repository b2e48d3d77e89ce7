"""The arguments that the commands on a settings file share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="The settings file.")]
UntilIdle = Annotated[
    float | None,
    typer.Option(min=0, metavar="SECONDS", help="End once caught up, when nothing has come for this long."),
]
