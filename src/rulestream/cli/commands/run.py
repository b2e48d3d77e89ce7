from functools import partial
from typing import Annotated

import typer

from rulestream.cli.services import Config, UntilIdle
from rulestream.pipeline.pipeline import run_pipelines
from rulestream.runtime.service import Service
from rulestream.runtime.workers import Supervisor
from rulestream.settings.file import SettingsFile


def command(
    config: Config,
    workers: Annotated[int, typer.Option(min=1, help="How many processes share the partitions.")] = 1,
    until_idle: UntilIdle = None,
) -> None:
    """Run the pipelines: records from Kafka, through the rules, back to Kafka."""
    file = SettingsFile(config)
    file.require("kafka", "pipelines")
    settings = file.settings
    if workers > 1 and "group.instance.id" in settings.kafka:
        file.report(("kafka", "group.instance.id"), "workers that share an id would fence each other; remove it")
    file.raise_if_invalid()
    work = partial(run_pipelines, settings, until_idle=until_idle)
    if workers > 1:
        Supervisor("run", work, workers).run(settings.http)
    else:
        with Service("run").as_process(settings.http) as service:
            work(service)
