"""Opens the source that a command's SOURCE argument names."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.io.items import ReadOptions
from rulestream.io.text import Note
from rulestream.profiles.sources.base import RecordSource
from rulestream.profiles.sources.files import FileSource
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet

_URL = re.compile(r"[A-Za-z][\w+]+://")


@dataclass(frozen=True)
class SourceOptions:
    note: Note
    config: Path | None = None
    ruleset: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)


def open_source(text: str, how: SourceOptions) -> RecordSource:
    """Accepts a file, -, a database URL, or with a settings file topic:NAME or database:NAME.

    The Kafka and database libraries are imported only when needed, so that commands on files start quickly.
    """
    ruleset = load_ruleset(how.ruleset) if how.ruleset else None
    source = _open(text, how, ruleset)
    source.sensitive |= ruleset.sensitive if ruleset else frozenset()
    return source


def _open(text: str, how: SourceOptions, ruleset: RuleSet | None) -> RecordSource:
    kind, _, name = text.partition(":")
    if _URL.match(text):
        from rulestream.profiles.sources.tables import database_at, source_for

        return source_for(database_at(text))
    if kind in ("topic", "database") and name:
        if not how.config:
            raise SetupError(f"{text} is found through a settings file; give it with --config")
        return _from_settings(how.config, kind, name)
    if how.config and text != "-" and not Path(text).exists():
        raise SetupError(f"{text}: there is no such file; for a topic write topic:{text}, or else database:{text}")
    return FileSource(Path(text), how.reading, ruleset.types if ruleset else {}, how.note)


def _from_settings(config: Path, kind: str, name: str) -> RecordSource:
    from rulestream.databases.database import Databases
    from rulestream.profiles.sources.tables import source_for
    from rulestream.profiles.sources.topics import TopicSource
    from rulestream.settings.file import SettingsFile

    file = SettingsFile(config)
    return TopicSource(file.settings, name) if kind == "topic" else source_for(Databases.of(file).named(name))
