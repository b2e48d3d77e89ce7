import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rulestream.cli import common
from rulestream.cli.common import RuleSetFile
from rulestream.cli.file_options import with_file_options
from rulestream.codecs.messages import records_in
from rulestream.codecs.registry import Registry
from rulestream.errors import SetupError
from rulestream.expr.paths import parse_field
from rulestream.formatting import counted
from rulestream.io.items import ReadOptions
from rulestream.rules.lint import LintContext, lint
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.columns import columns_for
from rulestream.tools.lint import context_from_file, context_from_sample, context_from_subject


@with_file_options
def command(
    ruleset: RuleSetFile,
    schema: Annotated[
        str | None,
        typer.Option(metavar="FILE_OR_SUBJECT", help="A schema; a subject needs --config."),
    ] = None,
    sample: Annotated[Path | None, typer.Option(metavar="FILE", help="Records, as validate reads them.")] = None,
    key: Annotated[list[str] | None, typer.Option(metavar="FIELD", help="A column of the Kafka key.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings: registry and pipelines.")] = None,
    plugins: common.Plugins = None,
    *,
    how: ReadOptions,
) -> None:
    """Find mistakes in a rule set: unknown fields, wrong types, idle rules, and gaps and overlaps in decisions.

    Exits 1 if it finds any, and 2 if the rule set does not load.
    """
    common.use_plugins(plugins, config)
    rules = load_ruleset(ruleset)
    context = LintContext() if schema is None else _of_schema(rules, schema, config)
    if sample:
        how = replace(how, expected=columns_for(rules))
        seen = context_from_sample(rules, records_in(common.sources([sample], how)))
        context = replace(context, has_changes=context.has_changes or seen.has_changes) if schema else seen
    try:
        context = replace(context, keys=context.keys.union(map(parse_field, key or ())))
    except ValueError as error:
        raise SetupError(f"--key: {error}") from None
    if config and any(lookup.topic for lookup in rules.lookups.values()):
        context = replace(context, own_topics=_own_topics(rules, config))
    findings = lint(rules, context)
    for finding in findings:
        print(finding, flush=True)
    advice = "" if context.shape else "; --schema or --sample would have the fields' names and types checked too"
    common.note(f"{ruleset}: {counted(len(findings), 'finding', zero='no')}{advice}")
    raise typer.Exit(int(bool(findings)))


def _own_topics(rules: RuleSet, config: Path) -> dict[str, str]:
    # These load the Kafka client, which files do not need.
    from rulestream.settings.file import SettingsFile
    from rulestream.tools.pipelines import own_topics, pipelines_of

    settings = SettingsFile(config).settings
    if not pipelines_of(rules, settings):
        common.note(f"no pipeline of {config} uses this file, so its lookups' topics are not compared with theirs")
    return own_topics(rules, settings)


def _of_schema(rules: RuleSet, schema: str, config: Path | None) -> LintContext:
    if os.path.lexists(schema):
        return context_from_file(rules, Path(schema))
    if config is None:
        raise SetupError(f"{schema}: there is no such file; for a registry's subject, add --config CONFIG")
    from rulestream.settings.file import SettingsFile  # loads the Kafka client, which files do not need

    file = SettingsFile(config)
    if (registry := file.settings.registry) is None:
        raise SetupError(f"{config}: to read the subject {schema}, add registry: {{url: ...}}")
    return context_from_subject(rules, Registry(registry), schema)
