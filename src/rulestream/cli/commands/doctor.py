import json
import logging
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from rulestream.admin.doctor.deployment import Deployment
from rulestream.admin.doctor.runner import Doctor
from rulestream.cli.services import Config

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


def command(
    config: Config, as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each thing checked.")] = False
) -> None:
    """Check a deployment before it starts, changing nothing. Exit status 1 if there is a problem."""
    # The clients' own log lines would repeat the diagnoses, mixed in with them.
    logging.getLogger().addHandler(logging.NullHandler())
    counts: Counter[str] = Counter()
    for each in Doctor(Deployment(config)).diagnoses():
        counts[each.status] += 1
        status = typer.style(f"{each.status:7}", _COLOURS[each.status])
        typer.echo(json.dumps(asdict(each)) if as_json else f"{status}  {each.subject}: {each.message}")
    typer.echo(f"problems: {counts['problem']}, warnings: {counts['warning']}, ok: {counts['ok']}", err=True)
    raise typer.Exit(1 if counts["problem"] else 0)
