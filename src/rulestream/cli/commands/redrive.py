import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Annotated

import typer

from rulestream.cli.common import note, parse_moment
from rulestream.cli.services import Config, login_name
from rulestream.config.durations import parse_duration
from rulestream.errors import SetupError
from rulestream.expr.times import clock
from rulestream.formatting import counted, did_you_mean
from rulestream.kafka.cluster import Cluster
from rulestream.pipeline.redrive.client import Redrive
from rulestream.pipeline.redrive.copies import RedriveFilter, RedriveOutcome
from rulestream.pipeline.redrive.log import RedriveRequest, RedriveState, RedriveVerdict
from rulestream.pipeline.redrive.waiting import WaitingRecords
from rulestream.results.result import matches_name
from rulestream.rules.loader import load_ruleset
from rulestream.runtime.service import interrupted_by_sigterm
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import PipelineSettings

_PROGRESS_SECONDS = 2
_REMAINING = (RedriveOutcome.STILL_DEAD, RedriveOutcome.STILL_FAILING, RedriveOutcome.QUARANTINED)


def _since(text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return clock() - parse_duration(text)
    try:
        return parse_moment(text)
    except typer.BadParameter as error:
        raise typer.BadParameter(f"{error.message}, or 2h for that long ago") from None


def command(
    config: Config,
    pipeline: Annotated[str | None, typer.Option(help="Only this pipeline.")] = None,
    rule: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only records that this rule or group quarantined.")
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(parser=_since, metavar="TIME", help="Only records from then on, such as 2h ago.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
) -> None:
    """Reprocess dead-lettered and quarantined records after a fix. Exit status 1 if some still fail."""
    file = SettingsFile(config)
    file.require("kafka", "pipelines")
    file.load_plugins()
    chosen = file.settings.pipelines if pipeline is None else [file.settings.pipeline(pipeline)]
    cluster, wanted = Cluster(file.settings), RedriveFilter(rules=tuple(rule or ()), since=since)
    redrives = {each.name: Redrive(cluster, each) for each in chosen}
    versions = {name: redrive.versions for name, redrive in redrives.items()}
    cluster.check_reachable()
    _check_rule_names(cluster, chosen, wanted)
    remaining = 0
    for name, redrive in redrives.items():
        request = redrive.plan(wanted, login_name())
        counts = _preview(redrive, request) if dry_run else _run(redrive, request, versions[name])
        remaining += sum(counts[outcome] for outcome in _REMAINING)
        note(f"{name}{' (dry run)' if dry_run else ''}: {_summary(counts)}")
    raise typer.Exit(1 if remaining else 0)


def _check_rule_names(cluster: Cluster, pipelines: list[PipelineSettings], wanted: RedriveFilter) -> None:
    """A rule that the fix has removed is still named by the records that it quarantined."""
    if not wanted.rules:
        return
    if not any(each.quarantine and each.results != "none" for each in pipelines):
        raise SetupError("--rule selects quarantined records by their results, and no pipeline here has such records")
    names = {rule.name for each in pipelines for path in each.ruleset_files for rule in load_ruleset(path).rules}
    for pattern in wanted.rules:
        if not any(matches_name(name, [pattern]) for name in names) and not any(
            _has_waiting(cluster, each, pattern) for each in pipelines
        ):
            raise SetupError(f"no rule set and no waiting record has the rule {pattern}{did_you_mean(pattern, names)}")


def _has_waiting(cluster: Cluster, pipeline: PipelineSettings, rule: str) -> bool:
    with WaitingRecords(cluster, pipeline) as waiting:
        return any(waiting.copies(RedriveFilter(rules=(rule,))))


def _preview(redrive: Redrive, request: RedriveRequest) -> Counter[RedriveOutcome]:
    counts = Counter[RedriveOutcome]()
    for verdict in redrive.preview(request):
        counts[verdict.outcome] += 1
        _report(verdict)
    return counts


def _run(redrive: Redrive, request: RedriveRequest, versions: list[str]) -> Counter[RedriveOutcome]:
    name, due, problems = request.pipeline, time.monotonic() + _PROGRESS_SECONDS, set[str | None]([None])

    def show_progress(state: RedriveState) -> None:
        nonlocal due
        if state.is_open and state.problem not in problems:
            problems.add(state.problem)
            note(f"{name}: waiting: {state.problem}")
        if state.is_open and time.monotonic() > due:
            due = time.monotonic() + _PROGRESS_SECONDS
            note(f"{name}: {state.counts.total():,} of {counted(state.total, 'record')} so far")

    with interrupted_by_sigterm():
        state = redrive.run(request, _report, show_progress)
    if others := [version for version in state.versions if version not in versions]:
        note(f"warning: the workers of {name} used {', '.join(others)}, and the files here have {', '.join(versions)}")
    if state.phase != "done":
        why = f"has failed: {state.problem}" if state.problem else f"has been {state.phase}"
        raise SetupError(f"the redrive of {name} {why}\nbefore that: {_summary(state.counts, 'nothing was written')}")
    return state.counts


def _summary(counts: Counter[RedriveOutcome], empty: str = "nothing to redrive") -> str:
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in RedriveOutcome if counts[outcome]) or empty


def _report(verdict: RedriveVerdict) -> None:
    if verdict.outcome is not RedriveOutcome.WRITTEN:
        skipped = "skipped, " if verdict.outcome in (RedriveOutcome.SUPERSEDED, RedriveOutcome.GONE) else ""
        note(f"{verdict.source}: {skipped}{verdict.outcome}: {verdict.reason}")
