import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import tee
from pathlib import Path
from typing import Annotated

import typer

from rulestream.cli import common
from rulestream.cli.common import topics_of, warn_of_empty_lookups
from rulestream.cli.file_options import with_file_options
from rulestream.codecs.messages import Message, records_in
from rulestream.engine.engine import Engine
from rulestream.errors import SetupError
from rulestream.expr.times import clock
from rulestream.formatting import counted
from rulestream.io.items import ExpectedColumns, ReadOptions
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.columns import columns_for
from rulestream.tools.diff import RuleSetDiff

_LAST = 1000


def _limit(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,18}|([0-9]+\.?[0-9]*|\.[0-9]+)%", text):
        raise typer.BadParameter("give a share such as 0.5%, or a number of records")
    return text


@with_file_options
def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The rule set as it is.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The rule set as it would be.")],
    data: Annotated[
        list[str] | None, typer.Argument(metavar="DATA...", help="Files as validate reads them; with --config, topics.")
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings that name Kafka.")] = None,
    last: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"How many of a topic's newest records; {_LAST} unless given."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    max_changed: Annotated[
        str | None, typer.Option(parser=_limit, metavar="LIMIT", help="Exit 1 if more records change: 1% or 20.")
    ] = None,
    now: common.Now = None,
    plugins: common.Plugins = None,
    *,
    how: ReadOptions,
) -> None:
    """Show how many statuses and values a new version of a rule set would change, by rule, with examples."""
    common.use_plugins(plugins, config)
    rulesets, now = (load_ruleset(old), load_ruleset(new)), now or clock()
    comparison = RuleSetDiff(*rulesets)
    if config:
        _compare_with_kafka(comparison, config, data or [], last or _LAST, how, now)
    elif last:
        raise SetupError("--last is for a topic; add --config CONFIG")
    else:
        warn_of_empty_lookups(*rulesets)
        engines = [Engine(ruleset, now=now, trace=True) for ruleset in rulesets]
        comparison.add(engines, _from_files(list(map(Path, data or ())), how, *rulesets))
    found = comparison.difference()
    print(json.dumps(found.as_dict(), indent=2) if as_json else "\n".join(found.lines()), flush=True)
    if found.unreadable:
        common.note(f"warning: {counted(found.unreadable, 'record')} could not be read, first {found.first_problem}")
    if max_changed:
        allowed = Decimal(max_changed[:-1]) * found.records / 100 if "%" in max_changed else int(max_changed)
        if found.changed > allowed:
            common.note(f"{found.changed} of {found.records} records change, which is over {max_changed}")
            raise typer.Exit(1)


def _compare_with_kafka(
    comparison: RuleSetDiff, config: Path, data: list[str], last: int, how: ReadOptions, now: datetime
) -> None:
    if not data:
        raise SetupError("name the topics to compare the rule sets on")
    topics = topics_of(config)
    for name in data:
        is_file = name == "-" or (os.path.lexists(name) and not Path(name).is_dir())
        engines = [topics.engine(ruleset, None if is_file else name, now) for ruleset in comparison.rulesets]
        batches = _from_files([Path(name)], how, *comparison.rulesets) if is_file else tee(topics.last(name, last))
        comparison.add(engines, batches)


def _from_files(paths: list[Path], how: ReadOptions, old: RuleSet, new: RuleSet) -> Iterable[Iterator[Message]]:
    """Read once, unless the rule sets take a column of a table for different kinds."""
    ours, theirs = columns_for(old), columns_for(new)
    both = ExpectedColumns({**ours.kinds, **theirs.kinds}, {**ours.errors, **theirs.errors})
    as_new = common.sources(paths, replace(how, expected=both))
    old_columns = replace(both, kinds={**theirs.kinds, **ours.kinds})
    if old_columns.kinds == both.kinds or any(source.size is None for source in as_new):
        return tee(records_in(as_new))
    return records_in(common.sources(paths, replace(how, expected=old_columns))), records_in(as_new)
