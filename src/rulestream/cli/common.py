"""The options, notes and progress bar that the commands on rule sets and record files share."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rulestream.errors import SetupError
from rulestream.expr.times import parse_date, parse_timestamp
from rulestream.io.items import ReadOptions
from rulestream.io.records import STANDARD_INPUT, RecordFile, read_records
from rulestream.plugins import load_plugins
from rulestream.rules.ruleset import RuleSet


def parse_moment(text: str) -> datetime:
    if day := parse_date(text):
        return datetime.combine(day, time(), UTC)
    if moment := parse_timestamp(text):
        return moment
    raise typer.BadParameter(f"{text!r} is not like 2024-01-31 or 2024-01-31T17:30:00Z")


Now = Annotated[
    datetime | None,
    typer.Option(parser=parse_moment, metavar="TIME", help="What now() returns, to make a run repeatable."),
]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A Python file of functions that rules call.")
]


def use_plugins(files: Sequence[Path] | None, config: Path | None = None) -> None:
    """Loads those of `--plugin`, and those that the settings name."""
    load_plugins(files or ())
    if config:
        from rulestream.settings.file import SettingsFile  # loads the Kafka client, which files do not need

        SettingsFile(config).load_plugins()


def note(text: str) -> None:
    print(text, file=sys.stderr)


def sources(paths: Sequence[Path] | None, options: ReadOptions) -> list[RecordFile]:
    """Standard input if no file is named. A missing file stops the command before any is read."""
    if not paths and os.isatty(0):
        raise SetupError("name the files to read, or pipe records in; - reads what you type")
    return [read_records(path, options, note) for path in paths or [STANDARD_INPUT]]


@contextmanager
def progress_bar(files: Sequence[RecordFile], *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Returns a function to call with each number of bytes done. Draws only on a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    sizes = [file.size for file in files if file.size is not None]
    columns = (progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=sum(sizes) if len(sizes) == len(files) else None)
        yield lambda size: bar.advance(task, size)


if TYPE_CHECKING:
    from rulestream.tools.topics import Topics

RuleSetFile = Annotated[Path, typer.Argument(metavar="RULESET", help="The rule set's YAML file.")]


def topics_of(config: Path) -> "Topics":
    # Imported here, so that work on files does not wait for the Kafka client to load.
    from rulestream.settings.file import SettingsFile
    from rulestream.tools.topics import Topics

    file = SettingsFile(config)
    file.require("kafka")
    return Topics(file.settings)


def warn_of_empty_lookups(*rulesets: RuleSet) -> None:
    for name in sorted({lookup.name for ruleset in rulesets for lookup in ruleset.lookups.values() if lookup.topic}):
        note(f"warning: a topic fills the lookup {name}, so without --config it is empty")
