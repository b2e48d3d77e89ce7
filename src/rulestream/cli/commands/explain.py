import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rulestream.cli import common
from rulestream.cli.common import RuleSetFile, topics_of, warn_of_empty_lookups
from rulestream.cli.file_options import with_file_options
from rulestream.codecs.messages import FileRecord, count_of, location_of, records_in
from rulestream.engine.engine import Engine, Processed
from rulestream.errors import SetupError
from rulestream.io.items import ReadOptions
from rulestream.rules.loader import load_ruleset
from rulestream.rules.program import Program
from rulestream.tools.columns import columns_for
from rulestream.tools.explain import explain

_ADDRESS = re.compile(r"([\w.-]+)/([0-9]{1,9})/([0-9]{1,18})")
_FILE_AND_LINE = re.compile(r"(.+):([0-9]{1,18})")


@with_file_options
def command(
    ruleset: RuleSetFile,
    record: Annotated[
        str | None,
        typer.Argument(
            metavar="RECORD", help="FILE, FILE:LINE, a JSON object, - for standard input, or TOPIC/PARTITION/OFFSET."
        ),
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings that name Kafka.")] = None,
    source: Annotated[bool, typer.Option("--source", help="Print the generated Python instead.")] = False,
    now: common.Now = None,
    plugins: common.Plugins = None,
    *,
    how: ReadOptions,
) -> None:
    """Show what each rule made of one record: the values that it saw, why it was skipped, and what it wrote."""
    common.use_plugins(plugins, config)
    rules = load_ruleset(ruleset)
    if record is None:
        if not source:
            raise SetupError("name a record to explain: a file, FILE:LINE, a JSON object or TOPIC/PARTITION/OFFSET")
        print(Program(rules).source, end="")
        return
    topics = topics_of(config) if config else None
    address = None if os.path.lexists(record) else _ADDRESS.fullmatch(record)
    if topics is None:
        if address:
            raise SetupError(f"{record}: there is no such file; for a record in Kafka, add --config CONFIG")
        warn_of_empty_lookups(rules)
    engine = (
        topics.engine(rules, address[1] if address else None, now) if topics else Engine(rules, now=now, trace=True)
    )
    if topics and address:
        message = topics.record(address[1], int(address[2]), int(address[3]))
        [processed] = topics.process_as_stored(engine, address[1], [message])
    elif record.lstrip().startswith("{"):
        [processed] = engine.process([FileRecord(os.fsencode(record), "the record")])
    else:
        how = replace(how, expected=columns_for(rules))
        processed = _in_file(record, engine, how)
    if source:
        print((processed.trace.program if processed.trace else Program(rules)).source, end="")
    else:
        explanation = topics.explain(processed) if topics and address else explain(processed)
        print(*explanation.lines(), sep="\n")


def _in_file(text: str, engine: Engine, how: ReadOptions) -> Processed:
    with_line = None if os.path.lexists(text) else _FILE_AND_LINE.fullmatch(text)
    [file] = common.sources([Path(with_line[1] if with_line else text)], how)
    records = records_in([file])
    for record in records:
        if not with_line or 0 <= int(with_line[2]) - (record.line or 0) < count_of(record):
            if not with_line and (second := next(records, None)):
                common.note(f"this is the first record of several; name another as {location_of(second)}")
            return next(engine.process([record]))
        if engine.trackers:
            next(engine.process([record]))  # so that the rules remember it
    raise SetupError(f"{text}: no record starts there" if with_line else f"{file.name}: there is no record in it")
