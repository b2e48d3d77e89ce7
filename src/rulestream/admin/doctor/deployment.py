"""The settings file, read part by part, so that a part which cannot be loaded hides no other."""

import importlib
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rulestream.admin.doctor.diagnosis import Diagnosis, problem, problems_of, warning
from rulestream.alerts.settings import RouteSettings, alert_settings
from rulestream.codecs.registry import Registry
from rulestream.config.diagnostics import InvalidFileError
from rulestream.monitors.settings import monitors_settings
from rulestream.pipeline.rulesets import LoadedRuleSets
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Settings

if TYPE_CHECKING:
    from rulestream.checks.loader import CheckLibrary
    from rulestream.databases.database import Databases
    from rulestream.mart.database import Mart
    from rulestream.profiles.watch.settings import WatchSettings

Part = TypeVar("Part")

_NEED_SHARED_SECTIONS = ("kafka", "registry", "pipelines", "alerts", "profiles")
_NEED_MART = ("mart", "checks", "profiles", "monitors", "console")


class Deployment:
    """The loaded parts of a settings file. It makes no network request.

    A part is None if the file does not have it, or if `errors` says why it cannot be loaded.
    """

    def __init__(self, path: Path) -> None:
        """Raises SetupError for a file that every service would reject, whatever its environment."""
        self.path = path
        self.errors: list[Diagnosis] = []
        self.unexpanded: list[str] = []
        """The shared sections that are left out because a variable or a secret's file is missing."""
        file = self.file()
        file.raise_if_invalid()
        self.settings = self._shared_sections() if any(map(file.has, _NEED_SHARED_SECTIONS)) else None
        self.registry = self._load("registry", self._registry)
        if "plugins" not in self.unexpanded:
            self._load("plugins", self.file().load_plugins)
        self.loaded_rulesets = self._load_rulesets()
        """By pipeline."""
        has_alerts = file.has("alerts") and self.settings
        self.alerts = self._load("alerts", lambda: alert_settings(self.file())) if has_alerts else None
        self.databases = self._load("databases", self._databases, "checks") if file.has("databases") else None
        # Checks need no section of their own.
        has_checks = file.has("checks") or (file.has("databases") and (file.folder / "checks").is_dir())
        self.checks = self._load("checks", self._checks, "checks") if has_checks else None
        self.mart = self._load("mart", self._mart, "mart") if has_checks or any(map(file.has, _NEED_MART)) else None
        self.watches = self._load("profiles", self._watches, "profiles") if file.has("profiles") else None
        self.monitors = self._load("monitors", lambda: monitors_settings(self.file()))
        self.has_console = file.has("console") and bool(self._load("console", self._console, "console"))

    def file(self, without: Collection[str] = ()) -> SettingsFile:
        """Returns a new instance, since a `SettingsFile` that has met an error repeats it for every section."""
        return _PartialFile(self.path, [*self.unexpanded, *without])

    @property
    def routes(self) -> list[RouteSettings]:
        return self.alerts.routes if self.alerts else []

    @property
    def has_loader(self) -> bool:
        """Whether `mart load` is meant to run. Checks alone use a mart too, without this section."""
        return bool(self.mart) and (self.file().has("mart") or bool(self.monitors))

    @property
    def event_topics(self) -> dict[str, str]:
        """The event topic of each group of checks that has one."""
        groups = self.checks.groups.values() if self.checks else ()
        return {group.name: group.event.topic for group in groups if group.event}

    def _load(self, subject: str, load: Callable[[], Part], extra: str = "all") -> Part | None:
        try:
            return load()
        except ModuleNotFoundError as error:
            hint = f"install rulestream with its extra [{extra}]"
            self.errors.append(problem(subject, f"this needs the package {error.name}; {hint}"))
        except Exception as error:
            self.errors += problems_of(subject, error)
        return None

    def _shared_sections(self) -> Settings | None:
        for section in Settings.model_fields:
            try:
                _PartialFile(self.path).expand(section)
            except InvalidFileError as error:
                self.errors += problems_of(section, error)
                self.unexpanded.append(section)
        if essential := [section for section in self.unexpanded if section not in ("kafka", "registry", "http")]:
            skipped = "rule sets, Kafka, the registry and alerts are not checked"
            self.errors.append(warning("settings", f"{skipped}; fix {' and '.join(essential)} first"))
            return None
        return self.file().settings

    def _registry(self) -> Registry | None:
        return self.settings.registry_client() if self.settings and "registry" not in self.unexpanded else None

    def _load_rulesets(self) -> dict[str, LoadedRuleSets]:
        if not self.settings:
            return {}
        loaded_rulesets = {}
        for pipeline in self.settings.pipelines:
            if not self.registry:
                # `format: avro` would fail for want of the registry, whose own error is reported already.
                pipeline = pipeline.model_copy(update={"format": "auto"})
            load = partial(LoadedRuleSets, self.settings, pipeline, self.registry)
            if loaded := self._load(f"pipeline {pipeline.name}", load):
                loaded_rulesets[pipeline.name] = loaded
        return loaded_rulesets

    def _databases(self) -> "Databases":
        from rulestream.databases.database import Databases

        return Databases.of(self.file())

    def _checks(self) -> "CheckLibrary":
        from rulestream.checks.project import CheckProject
        from rulestream.mart.database import Mart
        from rulestream.mart.settings import MartSettings

        # Loading does not open the mart, and an error in the real one's settings should not hide the checks.
        checks = CheckProject.of(self.file(), Mart(MartSettings().url))
        checks.select()
        return checks.library()

    def _mart(self) -> "Mart":
        from rulestream.mart.database import Mart

        importlib.import_module("alembic")
        return Mart.of(self.file())

    def _watches(self) -> "list[WatchSettings]":
        from rulestream.profiles.storage import read_profile
        from rulestream.profiles.watch.settings import watch_settings

        importlib.import_module("rulestream.profiles.watch.watcher")
        watches = watch_settings(self.file())
        for watch in watches:
            if watch.reference:
                self._load(f"watch {watch.name}", partial(read_profile, watch.reference))
        return watches

    def _console(self) -> object:
        from rulestream.console.settings import ConsoleSettings

        importlib.import_module("rulestream.console.server")
        return self.file().section("console", ConsoleSettings)


class _PartialFile(SettingsFile):
    """Reads as if some sections were not there."""

    def __init__(self, path: Path, without: Collection[str] = ()) -> None:
        super().__init__(path)
        registry = self._sections.get("registry")
        self._sections = {name: node for name, node in self._sections.items() if name not in without}
        if registry and "registry" in without:
            # A pipeline with `format: avro` insists on the section. No client is made for this one.
            self._sections["registry"] = replace(registry, value={"url": replace(registry, value="http://")})

    def expand(self, section: str) -> None:
        """Raises InvalidFileError if a variable or a secret's file is missing."""
        self._expanded_document([section]).raise_if_invalid()
