"""Imports are inside the commands, because checks are an extra and `--help` loads every command."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rulestream.cli.services import Config, UntilIdle
from rulestream.errors import SetupError

if TYPE_CHECKING:
    from rulestream.checks.project import CheckProject
    from rulestream.settings.file import SettingsFile

command = typer.Typer(help="SQL checks that look across rows and over time.")

Names = Annotated[list[str] | None, typer.Argument(help="Checks or groups, or patterns with *. All unless given.")]
Parameters = Annotated[list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="A run parameter.")]
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON Lines.")]


@command.command()
def run(
    config: Config,
    names: Names = None,
    parameters: Parameters = None,
    as_json: AsJson = False,
    allow_warnings: Annotated[bool, typer.Option("--allow-warnings", help="Exit with 0 in place of 3.")] = False,
) -> None:
    """Run checks now. Exit status: 1 for a FAIL, else 2 if a check could not run, else 3 for a WARN, else 0."""
    from rulestream.checks import report
    from rulestream.checks.project import validate_parameters
    from rulestream.checks.results import Invocation
    from rulestream.findings.outbox import Outbox

    with _open_project(config) as (file, checks):
        chosen, invocation = checks.select(names or ()), Invocation(parameters=_parse_parameters(parameters))
        validate_parameters(chosen, invocation)
        outbox, statuses = Outbox.of(file, checks.mart), set()
        for each in checks.run(chosen, invocation):
            _print([report.json_line(report.run_as_data(each))] if as_json else report.run_lines(each))
            statuses.add(report.exit_status(each))
        if (delivery := outbox.send()).error:
            _print_note(f"findings that wait for the next run: {delivery.unsent}; {delivery.error}")
    raise typer.Exit(min(statuses - {0, report.EXIT_WARN if allow_warnings else 0}, default=0))


@command.command("list")
def list_checks(
    config: Config,
    names: Names = None,
    verify: Annotated[bool, typer.Option("--verify", help="Have the databases check each, reading no rows.")] = False,
    templates: Annotated[bool, typer.Option("--templates", help="List the templates instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the checks with their schedules and last results."""
    from rulestream.checks import execution, report
    from rulestream.checks.store import latest_runs
    from rulestream.expr.times import clock

    with _open_project(config) as (_, checks):
        library = checks.library()
        if templates:
            for template in library.templates.values():
                data = {"format": 1, "name": template.name, **template.model.model_dump()}
                _print([report.json_line(data)] if as_json else report.template_lines(template))
            return
        chosen = checks.select(names or ())
        if verify:
            execution.verify(chosen)
        with checks.mart.reading() as connection:
            latest = latest_runs(connection)
    for group in library.groups.values():
        members = [check for check in chosen if check.group == group.name]
        if as_json:
            _print(report.json_line(report.check_as_data(check, group, latest.get(check.name))) for check in members)
        elif members:
            _print(report.group_lines(group, members, latest, clock()))


@command.command()
def history(
    config: Config,
    names: Names = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many of the latest runs.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show past runs, oldest first. Checks that have since been removed are found too."""
    from rulestream.checks import report
    from rulestream.checks.store import RunFilter, find_run, find_runs, names_with_runs

    with _open_project(config) as (_, checks), checks.mart.reading() as connection:
        found = find_runs(connection, RunFilter(checks=names_with_runs(connection, names or ()), limit=limit))
        for each in filter(None, (find_run(connection, each.id or 0) for each in reversed(found))):
            _print([report.json_line(report.run_as_data(each))] if as_json else report.run_lines(each, with_time=True))
    if not found:
        _print_note("no check has run yet")


@command.command()
def fit(
    config: Config,
    names: Names = None,
    since: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A daily check's first day.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A daily check's last day.")] = None,
    order: Annotated[str | None, typer.Option(metavar="P,D,Q", help="A forecast's ARIMA order.")] = None,
    parameters: Parameters = None,
) -> None:
    """Estimate models from the data, and keep them in the mart. Without names, only those that are missing."""
    from rulestream.checks import report
    from rulestream.checks.methods.base import FitOptions
    from rulestream.checks.results import CheckError, Invocation

    options = FitOptions(since.date() if since else None, until.date() if until else None, _parse_order(order))
    invocation, failures = Invocation(parameters=_parse_parameters(parameters)), []
    with _open_project(config) as (_, checks):
        if not (chosen := checks.select_to_fit(names or (), options, invocation)):
            _print_note("no check lacks a model; name one to refit it")
        for check in chosen:
            try:
                model = checks.fit(check, options, invocation)
                _print([report.json_line({"format": 1, "check": check.name, "fitted": model})])
            except CheckError as error:
                failures.append(f"cannot fit {check.name}: {error}")
    if failures:
        raise SetupError("\n".join(failures))


@command.command()
def schedule(
    config: Config,
    until_idle: UntilIdle = None,
) -> None:
    """Keep running: each group when its schedule is due, or when its event comes."""
    from rulestream.checks.scheduler import run_scheduler
    from rulestream.runtime.service import Service
    from rulestream.settings.file import SettingsFile

    file = SettingsFile(config)
    with Service("check").as_process(file.settings.http if file.has("http") else None) as service:
        run_scheduler(file, service, until_idle)


@command.command()
def export(
    config: Config,
    names: Names = None,
    with_models: Annotated[bool, typer.Option("--with-models", help="Take fitted models along.")] = False,
) -> None:
    """Write the files of these checks, and of their templates, as one JSON document. It holds no settings."""
    from rulestream.checks import editing

    with _open_project(config) as (_, checks):
        bundle = editing.export_bundle(checks, names or (), with_models=with_models)
    sys.stdout.buffer.write(bundle.encode())
    _print_note(f"exported {', '.join(bundle.files)}")


@command.command("import")
def import_checks(
    config: Config,
    exported: Annotated[Path, typer.Argument(help="What `check export` wrote.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite files that differ.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
) -> None:
    """Put exported checks in place, if all of them fit the databases here."""
    from rulestream.checks import editing

    bundle = editing.Bundle.read(exported)
    with _open_project(config) as (_, checks):
        plan = editing.plan_import(checks, bundle)
        if not (replace or dry_run) and (differing := [name for name, change in plan.items() if change == "changed"]):
            raise SetupError(f"nothing was imported, as these differ here: {', '.join(differing)}; add --replace")
        if not dry_run:
            editing.apply_import(checks, bundle, plan)
    _print([*(f"{change:9} {name}" for name, change in plan.items()), *(f"model     {name}" for name in bundle.models)])


@contextmanager
def _open_project(config: Path) -> Iterator[tuple["SettingsFile", "CheckProject"]]:
    from rulestream.checks.project import CheckProject
    from rulestream.mart.database import Mart
    from rulestream.settings.file import SettingsFile

    file = SettingsFile(config)
    file.raise_if_invalid()
    with Mart.of(file) as mart:
        yield file, CheckProject.of(file, mart)


def _parse_parameters(parameters: list[str] | None) -> dict[str, str]:
    pairs = {}
    for name, sign, value in (text.partition("=") for text in parameters or ()):
        if not sign or name in pairs:
            raise SetupError(f"give each parameter once, as --param {name}=VALUE")
        pairs[name] = value
    return pairs


def _parse_order(text: str | None) -> tuple[int, int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([0-7]), ?([0-2]), ?([0-7])", text)):
        raise SetupError("--order takes three numbers such as 0,1,2: the second up to 2, the others up to 7")
    return int(found[1]), int(found[2]), int(found[3])


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


def _print_note(text: str) -> None:
    print(text, file=sys.stderr)
