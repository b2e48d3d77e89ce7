import sys
from typing import Annotated

import typer

from rulestream.cli.services import Config
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.kafka.cluster import Cluster
from rulestream.pipeline.redrive import Redrive, RedriveCandidate, RedriveOutcome, require_stopped
from rulestream.settings.file import SettingsFile


def command(
    config: Config,
    pipeline: Annotated[str | None, typer.Option(help="Only this pipeline; the others may keep running.")] = None,
) -> None:
    """Reprocess dead-lettered and quarantined records after a fix. Exit status 1 if some still fail."""
    file = SettingsFile(config)
    file.require("kafka", "pipelines")
    file.load_plugins()
    chosen = [each for each in file.settings.pipelines if pipeline in (None, each.name)]
    if not chosen:
        names = [each.name for each in file.settings.pipelines]
        hint = did_you_mean(str(pipeline), names) or f"; it has {', '.join(names)}"
        raise SetupError(f"{config} has no pipeline {pipeline}{hint}")
    cluster = Cluster(file.settings)
    redrives = {each.name: Redrive(cluster, each) for each in chosen}
    cluster.check_reachable()
    for each in chosen:
        require_stopped(cluster, each)
    remaining = 0
    for name, redrive in redrives.items():
        outcomes = redrive.run(_report)
        remaining += (
            outcomes[RedriveOutcome.STILL_DEAD]
            + outcomes[RedriveOutcome.STILL_FAILING]
            + outcomes[RedriveOutcome.QUARANTINED]
        )
        summary = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in RedriveOutcome if outcomes[outcome])
        print(f"{name}: {summary or 'nothing to redrive'}", file=sys.stderr)
    raise typer.Exit(1 if remaining else 0)


def _report(record: RedriveCandidate, outcome: RedriveOutcome, reason: str) -> None:
    if outcome is not RedriveOutcome.WRITTEN:
        skipped = "skipped, " if outcome in (RedriveOutcome.SUPERSEDED, RedriveOutcome.GONE) else ""
        print(f"{record.source}: {skipped}{outcome}: {reason}", file=sys.stderr)
