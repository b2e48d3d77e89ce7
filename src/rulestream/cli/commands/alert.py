import sys
from typing import Annotated

import typer

from rulestream.alerts.direct import send_samples
from rulestream.alerts.service import run_alerts
from rulestream.cli.services import Config, UntilIdle
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile


def command(
    config: Config,
    test: Annotated[bool, typer.Option("--test", help="Send a sample through each channel, and exit.")] = False,
    until_idle: UntilIdle = None,
) -> None:
    """Send alerts about results, dead letters and findings, by email, webhook, Slack, Teams and PagerDuty."""
    file = SettingsFile(config)
    file.require("alerts")
    if test:
        raise typer.Exit(0 if _channels_work(file) else 2)
    file.require("kafka")
    with Service("alert").as_process(file.settings.http) as service:
        run_alerts(file, service, until_idle)


def _channels_work(file: SettingsFile) -> bool:
    all_work = True
    for name, error in send_samples(file):
        print(f"{name}: {f'failed: {error}' if error else 'sent'}", file=sys.stderr)
        all_work &= not error
    return all_work
