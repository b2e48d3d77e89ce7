"""The options, notes and progress bar that the commands on rule sets and record files share."""

import codecs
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
from rulestream.io.cells import DecimalSeparator
from rulestream.io.items import FileFormat, ReadOptions
from rulestream.io.records import STANDARD_INPUT, RecordFile, read_records
from rulestream.plugins import load_plugins
from rulestream.rules.ruleset import RuleSet

_PANEL = "Reading files (found from each file unless given)"


def _encoding(name: str) -> str:
    try:
        b"\n\0\0\0".decode(name, "replace")
    except (LookupError, ValueError):
        raise typer.BadParameter(f"{name!r} is no encoding; try utf-8, utf-16, cp1252, cp1251 or shift_jis") from None
    return codecs.lookup(name).name


def _delimiter(text: str) -> str:
    delimiter = "\t" if text.lower() in ("tab", "\\t") else text
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise typer.BadParameter("give one character other than a quote, or the word tab")
    return delimiter


def parse_moment(text: str) -> datetime:
    if day := parse_date(text):
        return datetime.combine(day, time(), UTC)
    if moment := parse_timestamp(text):
        return moment
    raise typer.BadParameter(f"{text!r} is not like 2024-01-31 or 2024-01-31T17:30:00Z")


InputFormat = Annotated[FileFormat | None, typer.Option(help="csv covers TSV.", rich_help_panel=_PANEL)]
Encoding = Annotated[
    str | None, typer.Option(parser=_encoding, metavar="NAME", help="Such as cp1250.", rich_help_panel=_PANEL)
]
Delimiter = Annotated[
    str | None, typer.Option(parser=_delimiter, metavar="CHAR", help="Between cells, or tab.", rich_help_panel=_PANEL)
]
DecimalMark = Annotated[
    DecimalSeparator | None, typer.Option(help="Before a number's decimals.", rich_help_panel=_PANEL)
]
HeaderLine = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The line of the column names.", rich_help_panel=_PANEL)
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook with several.", rich_help_panel=_PANEL)]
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
