"""The versions of a watch's references. None is ever changed; the latest is the one in use."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeAlias

from sqlalchemy import Connection, func, insert, select

from rulestream.config.diagnostics import SourceFile
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.mart.database import lock
from rulestream.mart.definitions import store_definition
from rulestream.mart.tables import definitions
from rulestream.mart.tables import profile_references as references
from rulestream.profiles.model import Profile
from rulestream.profiles.storage import parse_profiles
from rulestream.rules.definition import digest

Origin: TypeAlias = Literal["learned", "file", "refined", "relearn"]


@dataclass(frozen=True)
class Version:
    name: str
    season: str
    """A weekday, an hour such as 09:00, or empty."""
    number: int
    definition_id: int | None
    """None while the watcher has yet to learn anew."""
    origin: Origin
    author: str | None
    time: datetime


class References:
    """Of one watch, within the caller's transaction."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name

    def versions(self) -> list[Version]:
        """Of every season, newest first."""
        query = select(references).filter_by(name=self._name)
        ordered = query.order_by(references.c.time.desc(), references.c.number.desc())
        return [Version(*row) for row in self._connection.execute(ordered)]

    def latest(self, season: str = "") -> Version | None:
        query = select(references).filter_by(name=self._name, season=season).order_by(references.c.number.desc())
        row = self._connection.execute(query.limit(1)).first()
        return Version(*row) if row else None

    def add(self, season: str, profile: Profile | None, origin: Origin, author: str | None = None) -> Version:
        lock(self._connection, f"references of {self._name}")
        last = select(func.max(references.c.number)).filter_by(name=self._name, season=season)
        number = (self._connection.scalar(last) or 0) + 1
        definition_id = self._definition_id(profile) if profile else None
        version = Version(self._name, season, number, definition_id, origin, author, datetime.now(UTC))
        self._connection.execute(insert(references).values(vars(version)))
        return version

    def adopt_file(self, profile: Profile) -> None:
        """Only if the file has changed, so that a restart does not undo a refinement."""
        from_files = [version.definition_id for version in self.versions() if version.origin == "file"]
        if from_files[:1] != [self._definition_id(profile)]:
            self.add("", profile, "file")

    def refine(self, edited: Version, text: str, author: str) -> Version:
        """Saves a person's edit of a version's JSON. Raises SetupError if it is faulty or someone else was first."""
        profile, *others = parse_profiles(SourceFile(Path(f"{self._name}.profile.json"), text))
        if others:
            raise SetupError("a watch's reference is the profile of one table")
        lock(self._connection, f"references of {self._name}")
        if (latest := self.latest(edited.season)) and latest.number != edited.number:
            raise SetupError(f"version {latest.number} has been saved in the meantime; make the change in that one")
        return self.add(edited.season, profile, "refined", author)

    def relearn(self, author: str | None, season: str | None = None) -> list[Version]:
        """The watcher learns from the records that follow its open window. None stands for every season."""
        seasons = sorted({each.season for each in self.versions() if season in (None, each.season)})
        if not seasons:
            known = list(self._connection.scalars(select(references.c.name).distinct()))
            raise SetupError(f"the mart has no reference of {self._name}{did_you_mean(self._name, known)}")
        return [self.add(each, None, "relearn", author) for each in seasons]

    def _definition_id(self, profile: Profile) -> int:
        return store_definition(self._connection, "profile", self._name, version_of(profile), profile.plain())


def version_of(profile: Profile) -> str:
    return digest(profile.plain())


def stored_profile(connection: Connection, definition_id: int) -> Profile:
    return Profile.model_validate(connection.scalar(select(definitions.c.content).filter_by(id=definition_id)))
