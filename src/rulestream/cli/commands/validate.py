import os
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import typer

from rulestream.cli import common
from rulestream.cli.file_options import with_file_options
from rulestream.codecs.options import EngineChoice, Layout, RecordOptions
from rulestream.errors import SetupError
from rulestream.io.items import ReadOptions
from rulestream.io.records import RecordFile
from rulestream.io.text import cannot_open
from rulestream.io.writers import CsvWriter, DocumentWriter, JsonLinesWriter
from rulestream.rules.loader import load_ruleset
from rulestream.rules.outcome import Results
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.columns import columns_for
from rulestream.tools.validate import Rejects, Validation


@with_file_options
def command(
    ruleset: Annotated[Path, typer.Argument(metavar="RULESET", help="The rule set's YAML file.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="JSON, CSV, TSV, xlsx, Avro or Parquet, also as .gz; - is standard input."),
    ] = None,
    results: Annotated[Results, typer.Option(help="Which entries each result lists.")] = "all",
    layout: Annotated[
        Layout | None, typer.Option(help="The result as one field, or as four of text (the default for CSV).")
    ] = None,
    output_format: Annotated[Literal["jsonl", "csv"], typer.Option(help="What goes to standard output.")] = "jsonl",
    rejects: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep unreadable records here.")] = None,
    now: common.Now = None,
    envelope: Annotated[
        Literal["auto", "debezium", "none"], typer.Option(help="Whether records are change records.")
    ] = "auto",
    plugins: common.Plugins = None,
    engine: Annotated[EngineChoice, typer.Option(help="auto is the native engine if it is installed.")] = "auto",
    *,
    how: ReadOptions,
) -> None:
    """Run a rule set over files or standard input.

    Records go to standard output, and a summary to standard error. Exits 1 if a record fails or cannot be read.
    """
    common.use_plugins(plugins)
    rules = load_ruleset(ruleset)
    how = replace(how, expected=columns_for(rules))
    sources = common.sources(files, how)
    as_csv = output_format == "csv"
    layout = layout or ("flat" if as_csv else "nested")
    options = RecordOptions(results=results, layout=layout, envelope=envelope, engine=engine)
    validation = Validation(rules, options, now)
    for source in sources:
        if source.is_file(os.fstat(sys.stdout.fileno())):
            raise SetupError(f"{source.name}: the output goes to this file too; send it to another")
    writer: DocumentWriter = (
        CsvWriter(sys.stdout.buffer, options.result_field) if as_csv else JsonLinesWriter(sys.stdout.buffer)
    )
    try:
        with ExitStack() as stack:
            file = stack.enter_context(_create(rejects, sources, rules)) if rejects else None
            kept = Rejects(file, common.note, keeps_records=not rules.protections)
            stack.enter_context(closing(writer))
            advance = stack.enter_context(common.progress_bar(sources, shown=not sys.stdout.isatty()))
            for source in sources:
                validation.run(source, writer, kept, advance)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_open("cannot write the output", error) from None
    for line in validation.summary.table():
        common.note(line)
    for warning in validation.warnings():
        common.note(f"warning: {warning}")
    common.note(validation.summary.totals())
    if validation.errors:
        raise SetupError("\n".join(validation.errors))
    raise typer.Exit(int(validation.summary.failed))


def _create(path: Path, sources: list[RecordFile], rules: RuleSet) -> BinaryIO:
    try:
        if path.is_file() and (
            any(each.is_file(path.stat()) for each in sources) or any(map(path.samefile, rules.files))
        ):
            raise SetupError(f"{path}: --rejects would overwrite a file that is being read; name another")
        return path.open("wb")
    except OSError as error:
        raise cannot_open(path, error) from None
