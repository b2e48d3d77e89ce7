"""The way in, for commands and the console alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rulestream.checks.check import Check
from rulestream.checks.execution import run_check
from rulestream.checks.folder import Folder
from rulestream.checks.library import Library, load_library, parameter_names
from rulestream.checks.model import ChecksSettings
from rulestream.checks.results import Call, Run
from rulestream.databases.settings import Databases
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.mart.database import Mart
from rulestream.settings.file import SettingsFile


@dataclass(frozen=True)
class Checks:
    """Any thread may use it. Runs leave their findings in the mart: call the outbox's `send` afterwards."""

    folder: Folder
    databases: Databases
    mart: Mart

    @classmethod
    def of(cls, file: SettingsFile, mart: Mart) -> "Checks":
        settings = file.section("checks", ChecksSettings) if file.has("checks") else ChecksSettings()
        return cls(Folder(file.folder / settings.folder), Databases.of(file), mart)

    def library(self, drafts: Mapping[str, str] | None = None) -> Library:
        """The files as they are now, or would be with the drafts in place. Raises FaultyFileError."""
        return load_library(self.folder.path, self.folder.texts() | dict(drafts or {}), self.databases)

    def select(self, names: Sequence[str] = ()) -> list[Check]:
        """As `Library.select`, but a folder without checks is refused: that must not look like success."""
        if not (library := self.library()).groups:
            raise SetupError(f"there are no checks in {self.folder.path}; add a .yaml file there, or set checks.folder")
        return library.select(names)

    def run(self, checks: Sequence[Check], call: Call) -> Iterator[Run]:
        """Each run as soon as it is recorded. Raises only what the mart raises."""
        for check in checks:
            yield from run_check(self.mart, check, call)


def vet_parameters(checks: Sequence[Check], call: Call) -> None:
    """For a call by a person, whose slip should be refused, not recorded. Raises SetupError."""
    known = parameter_names(checks)
    for name in call.parameters.keys() - known:
        raise SetupError(f"none of these checks has the parameter {name}{did_you_mean(name, known)}")
    for check in checks:
        check.arguments(call)
        check.day(call)
