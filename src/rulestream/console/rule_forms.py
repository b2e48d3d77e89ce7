"""The forms that a rule has had, and the one in use: after a rollback, that is not the newest that the mart knows."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from rulestream.errors import SetupError
from rulestream.mart.definitions import StoredDefinition, find_ruleset
from rulestream.mart.read.records import pipeline_rules, rule_history
from rulestream.pipeline.status import PipelineStatus
from rulestream.results.definition import RuleSetDefinition
from rulestream.rules.loader import load_ruleset
from rulestream.settings.model import PipelineSettings


@dataclass(frozen=True)
class CurrentForm:
    version: str
    form: dict[str, Any] | None
    """None if this version does not have the rule, or is not known."""
    is_known: bool


@dataclass(frozen=True)
class RuleForms:
    """Of a rule in one rule set."""

    ruleset: str
    current: list[CurrentForm]
    """One for each version that workers use, or else for the saved file."""
    is_reported: bool
    """Whether `current` is from the workers."""
    others: list[tuple[StoredDefinition, dict[str, Any]]]
    """The newest first, each with the first version that had it."""

    @property
    def newest(self) -> dict[str, Any]:
        forms = [*(each.form for each in self.current), *(form for _, form in self.others)]
        return next(filter(None, forms), {})

    @property
    def tags(self) -> list[str]:
        return list(self.newest.get("tags", ()))


def rule_forms(
    connection: Connection, pipeline: str, rule: str, status: PipelineStatus | None, settings: PipelineSettings | None
) -> Iterator[RuleForms]:
    """Yields them for each of the pipeline's rule sets that has ever had the rule, as far as the mart knows."""
    for name in (ruleset for ruleset, each in pipeline_rules(connection, pipeline) if each == rule):
        reported = sorted(status.versions.get(name, ())) if status else []
        definitions = {version: find_ruleset(connection, version) for version in reported}
        if settings and not (reported and all(each.is_known for each in definitions.values())):
            definitions |= {
                version: each for version, each in _saved(settings, name) if version in reported or not reported
            }
        current = [
            CurrentForm(version, each.rules[rule].content if rule in each.rules else None, each.is_known)
            for version, each in definitions.items()
        ]
        forms = [each.form for each in current]
        others = [(version, form) for version, form in rule_history(connection, name, rule) if form not in forms]
        yield RuleForms(name, current, bool(reported), others)


def _saved(pipeline: PipelineSettings, name: str) -> Iterator[tuple[str, RuleSetDefinition]]:
    # The file is most likely named after its rule set, and a pipeline may have hundreds.
    for path in sorted(pipeline.ruleset_files, key=lambda path: path.stem != name):
        with suppress(SetupError):
            if (ruleset := load_ruleset(path)).name == name:
                yield ruleset.version, RuleSetDefinition.from_content(json.loads(json.dumps(ruleset.definition())))
                return
