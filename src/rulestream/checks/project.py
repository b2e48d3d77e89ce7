"""The entry point for commands and the console: selects, runs and fits checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rulestream.checks.check import Check
from rulestream.checks.execution import CheckQuery, run_check, store_check_definition
from rulestream.checks.loader import CheckFolder, CheckLibrary, load_library, parameter_names
from rulestream.checks.methods import METHODS
from rulestream.checks.methods.base import FitOptions
from rulestream.checks.model import ChecksSettings
from rulestream.checks.results import CheckError, CheckRun, Invocation, unexpected_error
from rulestream.checks.store import fitted_for, store_fit
from rulestream.databases.database import Databases
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import did_you_mean
from rulestream.mart.database import Mart
from rulestream.settings.file import SettingsFile


@dataclass(frozen=True)
class CheckProject:
    """Thread-safe. Runs leave their findings in the mart, so call the outbox's `send` afterwards."""

    folder: CheckFolder
    databases: Databases
    mart: Mart

    @classmethod
    def of(cls, file: SettingsFile, mart: Mart) -> "CheckProject":
        file.load_plugins()
        settings = file.section("checks", ChecksSettings) if file.has("checks") else ChecksSettings()
        return cls(CheckFolder(file.folder / settings.folder), Databases.of(file), mart)

    def library(self, drafts: Mapping[str, str] | None = None) -> CheckLibrary:
        """Loads the files, with the drafts in place of those of the same name. Raises InvalidFileError."""
        return load_library(self.folder.path, self.folder.texts() | dict(drafts or {}), self.databases)

    def select(self, names: Sequence[str] = ()) -> list[Check]:
        """Like `CheckLibrary.select`, but rejects a folder without checks, which must not look like success."""
        if not (library := self.library()).groups:
            raise SetupError(f"there are no checks in {self.folder.path}; add a .yaml file there, or set checks.folder")
        return library.select(names)

    def run(self, checks: Sequence[Check], invocation: Invocation) -> Iterator[CheckRun]:
        """Yields each run as soon as it is stored. Raises only the mart's errors."""
        for check in checks:
            yield from run_check(self.mart, check, invocation)

    def select_to_fit(self, names: Sequence[str], options: FitOptions, invocation: Invocation) -> list[Check]:
        """An existing model is replaced only if its check is named, since refitting would hide any drift."""
        chosen = [check for check in self.select(names) if has_model(check)]
        if names and not chosen:
            raise SetupError("none of these checks has a model to fit")
        if not names:
            with self.mart.reading() as connection:
                chosen = [check for check in chosen if not fitted_for(connection, check)]
        if chosen:
            _validate_fit_options(chosen, options, invocation)
            validate_parameters(chosen, invocation)
        return chosen

    def fit(self, check: Check, options: FitOptions, invocation: Invocation) -> dict[str, Any]:
        """Stores the model, which makes a new version of the check. Raises CheckError."""
        if check.fitted:
            raise CheckError("its file has a model under fitted; remove that to fit one")
        try:
            method = CheckQuery(check, check.arguments(invocation), invocation.now).method()
            model = method.fit(options).model_dump(mode="json")
            with self.mart.writing() as connection:
                store_fit(connection, check, model)
                store_check_definition(connection, check, model)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            raise unexpected_error(check.name, error) from None
        return model


def validate_parameters(checks: Sequence[Check], invocation: Invocation) -> None:
    """Raises SetupError, so that a mistake in a manual invocation is reported and not stored as a run."""
    known = parameter_names(checks)
    for name in invocation.parameters.keys() - known:
        raise SetupError(f"none of these checks has the parameter {name}{did_you_mean(name, known)}")
    for check in checks:
        check.arguments(invocation)
        check.day(invocation)


def has_model(check: Check) -> bool:
    return METHODS[check.model.method].model_type is not None


def _validate_fit_options(chosen: list[Check], options: FitOptions, invocation: Invocation) -> None:
    if "day" in invocation.parameters:
        raise SetupError("choose the days to fit on with --since and --until")
    if (options.since or options.until) and not any(check.is_daily for check in chosen):
        raise SetupError("--since and --until are for daily checks, and none of these is")
    if options.until and any(options.until > check.today(invocation.now) for check in chosen):
        raise SetupError(f"--until {options.until} is in the future")
    if options.order and not any(check.model.method == "forecast" for check in chosen):
        raise SetupError("--order is for forecasts, and none of these checks is one")
