"""What the rule authors' commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rulestream.cli.reading import tell
from rulestream.rules.ruleset import RuleSet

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
        tell(f"warning: a topic fills the lookup {name}, so without --config it is empty")


def counted(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'s' * (number != 1)}"
