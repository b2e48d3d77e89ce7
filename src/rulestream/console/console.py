"""All that the pages draw on."""

from dataclasses import dataclass
from pathlib import Path

from rulestream.checks.checks import Checks
from rulestream.console.settings import ConsoleSettings
from rulestream.findings.outbox import Outbox
from rulestream.mart.database import Mart
from rulestream.mart.settings import MartSettings, mart_settings
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Settings


@dataclass(frozen=True, kw_only=True)
class Console:
    folder: Path
    settings: ConsoleSettings
    stream: Settings | None
    """None where there are no pipelines."""
    mart: Mart
    mart_settings: MartSettings
    checks: Checks
    outbox: Outbox

    @classmethod
    def of(cls, file: SettingsFile, mart: Mart) -> "Console":
        """Connects to nothing. Raises SetupError."""
        return cls(
            folder=file.folder,
            settings=file.section("console", ConsoleSettings) if file.has("console") else ConsoleSettings(),
            stream=file.settings if file.has("pipelines") else None,
            mart=mart,
            mart_settings=mart_settings(file),
            checks=Checks.of(file, mart),
            outbox=Outbox.of(file, mart),
        )
