import sys
from typing import Annotated

import typer

from rulestream.cli.roles import Config
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.kafka.cluster import Cluster
from rulestream.pipeline.redrive import Redrive, RedriveCandidate, RedriveOutcome, require_stopped
from rulestream.settings.file import SettingsFile


def command(
    config: Config,
    pipeline: Annotated[str | None, typer.Option(help="Only this pipeline; the others may go on running.")] = None,
) -> None:
    """Run dead and quarantined records again after a mend. Exit status 1 if some are still set aside."""
    file = SettingsFile(config)
    file.require("kafka", "pipelines")
    chosen = [each for each in file.settings.pipelines if pipeline in (None, each.name)]
    if not chosen:
        names = [each.name for each in file.settings.pipelines]
        mend = did_you_mean(str(pipeline), names) or f"; it has {', '.join(names)}"
        raise SetupError(f"{config} has no pipeline {pipeline}{mend}")
    cluster = Cluster(file.settings)
    redrives = {each.name: Redrive(cluster, each) for each in chosen}
    cluster.check_reachable()
    for each in chosen:
        require_stopped(cluster, each)
    remaining = 0
    for name, redrive in redrives.items():
        fates = redrive.run(_tell)
        remaining += (
            fates[RedriveOutcome.STILL_DEAD] + fates[RedriveOutcome.STILL_FAILING] + fates[RedriveOutcome.QUARANTINED]
        )
        summary = ", ".join(f"{fates[fate]} {fate}" for fate in RedriveOutcome if fates[fate])
        print(f"{name}: {summary or 'nothing to redrive'}", file=sys.stderr)
    raise typer.Exit(1 if remaining else 0)


def _tell(record: RedriveCandidate, fate: RedriveOutcome, why: str) -> None:
    if fate is not RedriveOutcome.WRITTEN:
        skipped = "skipped, " if fate in (RedriveOutcome.SUPERSEDED, RedriveOutcome.GONE) else ""
        print(f"{record.source}: {skipped}{fate}: {why}", file=sys.stderr)
