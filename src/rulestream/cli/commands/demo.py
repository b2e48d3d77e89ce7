from typing import Annotated

import typer

from rulestream.demo.runner import run_demo


def command(
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Publish for this long and then end, instead of waiting for Ctrl-C.")
    ] = None,
) -> None:
    """See it work on an embedded broker, with no Docker, Java or settings."""
    run_demo(seconds)
