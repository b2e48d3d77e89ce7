import json
import math
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from rulestream.cli.services import Config, UntilIdle
from rulestream.settings.file import SettingsFile

if TYPE_CHECKING:
    from rulestream.mart.indicators import IndicatorValue

command = typer.Typer(help="The quality mart: counts, violations and indicators in a database.")

_COLOURS = {"green": "green", "yellow": "yellow", "red": "red", "grey": "bright_black"}


@command.command()
def load(config: Config, until_idle: UntilIdle = None) -> None:
    """Load results and findings from Kafka into the mart, each exactly once, and run the monitors."""
    from rulestream.mart.load.service import load_mart
    from rulestream.monitors.service import MonitorLoop
    from rulestream.monitors.settings import monitors_settings
    from rulestream.runtime.service import Service

    file = SettingsFile(config)
    file.require("kafka")
    monitors = monitors_settings(file)
    with Service("mart").as_process(file.settings.http) as service:
        load_mart(file, service, until_idle, partial(MonitorLoop, file, monitors, service) if monitors else None)


@command.command()
def indicators(
    config: Config, as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each indicator.")] = False
) -> None:
    """Show the indicators, and add them to their history. Exits with 1 if a top-level one is red."""
    from rulestream.mart.database import Mart
    from rulestream.mart.indicators import record_indicators
    from rulestream.mart.settings import mart_settings

    file = SettingsFile(config)
    if not (settings := mart_settings(file)).indicators:
        file.report(("mart",), "there are no indicators; define them in mart.indicators")
        file.raise_if_invalid()
    with Mart.of(file) as mart:
        roots = record_indicators(mart, settings.indicators)
    if as_json:
        for each in (each for root in roots for each in root.walk()):
            print(json.dumps({"indicator": each.path, "value": each.value, "light": each.light, "note": each.note}))
    else:
        _show(roots)
    raise typer.Exit(int(any(root.light == "red" for root in roots)))


@command.command()
def prune(config: Config) -> None:
    """Remove history that is older than mart.retention. A running loader does this by itself."""
    from rulestream.mart.database import Mart
    from rulestream.mart.retention import expire
    from rulestream.mart.settings import mart_settings

    file = SettingsFile(config)
    if not (retention := mart_settings(file).retention):
        file.report(("mart",), "everything is kept; say for how long with mart.retention, such as 90d")
        file.raise_if_invalid()
    with Mart.of(file) as mart:
        removed = sum(rows for _, rows in expire(mart, retention, datetime.now(UTC)))
    typer.echo(f"rows removed: {removed:,}", err=True)


def _show(values: "list[IndicatorValue]", depth: int = 0) -> None:
    for each in values:
        # Rounded down, so that anything below 1 never shows as 100%.
        value = "" if each.value is None else f"{math.floor(round(each.value * 10_000, 6)) / 100:.2f}%"
        light = typer.style(f"{each.light:6}", _COLOURS[each.light])
        note = f"  ({each.note})" if each.note else ""
        typer.echo(f"{light} {value:>7}  {'  ' * depth}{each.name}{note}")
        _show(each.parts, depth + 1)
