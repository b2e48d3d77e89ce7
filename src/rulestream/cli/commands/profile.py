import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from rulestream.cli import common
from rulestream.cli.file_options import with_file_options
from rulestream.cli.services import Config, UntilIdle
from rulestream.errors import SetupError
from rulestream.io.items import ReadOptions

command = typer.Typer(help="Learn what data usually looks like, and say when it stops looking so.")

ProfileFile = Annotated[Path, typer.Argument(metavar="PROFILE", help="A profile's JSON file.")]
SourceName = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE", help="A file of records, - for standard input, a database's URL, topic:NAME or database:NAME."
    ),
]
Tables = Annotated[list[str] | None, typer.Option("--table", metavar="NAME", help="Only this table; may be repeated.")]
SourceConfig = Annotated[
    Path | None, typer.Option("--config", metavar="CONFIG", help="The settings, for topic:NAME and database:NAME.")
]
SourceRuleSet = Annotated[Path | None, typer.Option(metavar="FILE", help="Take its sensitive paths and its types.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of standard output.")]
Threshold = Annotated[float, typer.Option(min=0, max=1, help="The least change that counts.")]
AsJson = Annotated[bool, typer.Option("--json", help="Write the report as JSON.")]


@command.command()
@with_file_options
def learn(
    source: SourceName,
    output: Output = None,
    size: Annotated[int, typer.Option(min=0, help="How many records of each table to learn from; 0 is all.")] = 1000,
    tables: Tables = None,
    config: SourceConfig = None,
    sensitive: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Mask this field; may be repeated.")
    ] = None,
    ruleset: SourceRuleSet = None,
    plugins: common.Plugins = None,
    *,
    how: ReadOptions,
) -> None:
    """Learn a reference profile from a source's first records."""
    from rulestream.profiles import description, learning, storage
    from rulestream.profiles.model import paths_of, reject_unused_paths
    from rulestream.profiles.sources.opening import SourceOptions, open_source

    _reject_overwrite(output, Path(source), config, ruleset)
    common.use_plugins(plugins, config)
    records, paths = open_source(source, SourceOptions(common.note, config, ruleset, how)), paths_of(sensitive or ())
    profiles = learning.learn(records, tables or (), size or None, paths)
    reject_unused_paths(paths, profiles)
    _write(output, storage.serialize_profiles(profiles))
    for each in profiles:
        common.note(description.headline(each))
        for caution in description.cautions(each):
            common.note(f"note: {caution}")
    _exit(records.unreadable, deviates=False)


@command.command()
def show(profile: ProfileFile, tables: Tables = None) -> None:
    """Explain a profile in words and small charts."""
    from rulestream.profiles import description, storage

    profiles = storage.select_tables(storage.read_profiles(profile), tables or (), str(profile))
    _write(None, "\n".join(_text(description.describe(each)) for each in profiles))


@command.command()
@with_file_options
def compare(
    profile: ProfileFile,
    source: SourceName,
    batch: Annotated[int, typer.Option(min=1, help="How many records are compared together; 1 compares each.")] = 1000,
    threshold: Threshold = 0.1,
    method: Annotated[
        Literal["sampling", "published"], typer.Option(help="Allow for sampling error, or do as DQ-MeeRKat does.")
    ] = "sampling",
    as_json: AsJson = False,
    tables: Tables = None,
    config: SourceConfig = None,
    ruleset: SourceRuleSet = None,
    plugins: common.Plugins = None,
    *,
    how: ReadOptions,
) -> None:
    """Report how far a source conforms to a profile. Exits 1 on a deviation."""
    from rulestream.profiles import learning, storage
    from rulestream.profiles.drift.detector import DriftOptions
    from rulestream.profiles.sources.opening import SourceOptions, open_source

    references = storage.read_profiles(profile)
    if len(references) == 1 == len(tables or ()):
        references = [references[0].model_copy(update={"table": name}) for name in tables or ()]
    common.use_plugins(plugins, config)
    chosen = storage.select_tables(references, tables or (), str(profile))
    report = learning.compare(
        chosen,
        open_source(source, SourceOptions(common.note, config, ruleset, how)),
        DriftOptions(method, threshold, batch),
    )
    _write(None, _text([json.dumps(report.plain(), indent=2)] if as_json else report.lines()))
    _exit(report.unreadable, deviates=report.deviates)


@command.command()
@with_file_options
def anomalies(
    source: SourceName,
    time: Annotated[str, typer.Option(metavar="FIELD", help="The field with each record's time.")],
    value: Annotated[str, typer.Option(metavar="FIELD", help="The field with its number.")],
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each anomaly.")] = False,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="Where a database has several tables.")] = None,
    config: SourceConfig = None,
    ruleset: SourceRuleSet = None,
    plugins: common.Plugins = None,
    *,
    how: ReadOptions,
) -> None:
    """Report where a series of numbers leaves its usual course. Exits 1 if it does."""
    from rulestream.profiles.series import SeriesScan
    from rulestream.profiles.sources.opening import SourceOptions, open_source

    common.use_plugins(plugins, config)
    records = open_source(source, SourceOptions(common.note, config, ruleset, how))
    found = list(SeriesScan(records, time, value, common.note).anomalies(table, how))
    lines = (json.dumps(vars(each)) if as_json else f"row {each.row}, {each.time}: {each.message}" for each in found)
    _write(None, _text(lines))
    _exit(records.unreadable, deviates=bool(found))


@command.command()
def diff(
    profile: ProfileFile,
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="The profile of another source.")],
    fields: Annotated[
        list[str] | None, typer.Option("--field", metavar="A[=B]", help="Only field A, called B in OTHER.")
    ] = None,
    table: Annotated[str | None, typer.Option(metavar="A[=B]", help="Where a file has several tables.")] = None,
    threshold: Threshold = 0.1,
    as_json: AsJson = False,
) -> None:
    """Compare the same fields across two sources, by their profiles. Exits 1 on a deviation."""
    from rulestream.profiles import catalogue, storage
    from rulestream.profiles.drift.report import DriftReport, TableReport

    one, two = map(storage.read_profile, (profile, other), _pair(table or ""))
    compared = TableReport(one.table)
    compared.add(catalogue.compare_profiles(one, two, dict(map(_pair, fields or ())), threshold), 1, two.records)
    report = DriftReport(one.source.name, two.source.name, "sampling", threshold, [compared])
    _write(None, _text([json.dumps(report.plain(), indent=2)] if as_json else report.lines()))
    _exit(0, deviates=report.deviates)


@command.command()
def suggest(
    profile: ProfileFile,
    output: Output = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="Where the file has several tables.")] = None,
) -> None:
    """Write a rule set that the profile's records pass."""
    from rulestream.profiles import storage
    from rulestream.tools.drafting import draft_from_profile

    _reject_overwrite(output, profile)
    _write(output, draft_from_profile(storage.read_profile(profile, table)))


@command.command()
def graph(
    profiles: Annotated[list[Path] | None, typer.Argument(metavar="[PROFILE...]", help="Profile files.")] = None,
    output: Output = None,
    reports: Annotated[
        list[Path] | None, typer.Option("--report", metavar="FILE", help="Scores, from compare --json.")
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Add the watches in its mart.")] = None,
) -> None:
    """Export the catalogue of sources, tables and fields as RDF (Turtle)."""
    from rulestream.profiles import catalogue, rdf, storage

    if not profiles and not config:
        raise SetupError("name profile files, or give --config for the references of its watches")
    _reject_overwrite(output, config, *profiles or (), *reports or ())
    entries = [catalogue.CatalogueEntry(each) for path in profiles or () for each in storage.read_profiles(path)]
    for report in reports or ():
        entries = catalogue.with_report(entries, report)
    if config:
        from rulestream.mart.database import Mart
        from rulestream.profiles.watch.store import watched
        from rulestream.settings.file import SettingsFile

        with Mart.of(SettingsFile(config)) as mart, mart.reading() as connection:
            entries += watched(connection)
    _write(output, rdf.turtle(catalogue.catalogue(entries)))


@command.command()
def watch(
    config: Config,
    until_idle: UntilIdle = None,
) -> None:
    """Compare windows of topics with their references, and raise findings."""
    from rulestream.profiles.watch.watcher import run_watches
    from rulestream.runtime.service import Service
    from rulestream.settings.file import SettingsFile

    file = SettingsFile(config)
    with Service("profile").as_process(file.settings.http) as service:
        run_watches(file, service, until_idle)


@command.command()
def relearn(config: Config, name: Annotated[str, typer.Argument(help="The watch.")]) -> None:
    """Have a watch relearn its references, as new versions."""
    from rulestream.mart.database import Mart
    from rulestream.profiles.watch.store import ReferenceStore
    from rulestream.settings.file import SettingsFile

    with Mart.of(SettingsFile(config)) as mart, mart.writing() as connection:
        ReferenceStore(connection, name).relearn(author=None)
    common.note(f"{name} will learn from the records that follow its open window")


def _pair(text: str) -> tuple[str, str]:
    one, _, other = text.partition("=")
    return one, other or one


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _reject_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output and output.is_file() and output.resolve() in [path.resolve() for path in inputs if path]:
        raise SetupError(f"{output}: the output would overwrite a file that is being read; name another")


def _write(output: Path | None, text: str) -> None:
    from rulestream.profiles.storage import write_text

    if output and output != Path("-"):
        write_text(output, text)
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def _exit(unreadable: int, *, deviates: bool) -> None:
    if unreadable:
        common.note(f"unreadable records, which were skipped: {unreadable:,}")
    raise typer.Exit(int(deviates or bool(unreadable)))
