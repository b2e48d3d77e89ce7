"""Watches in the mart: their offsets, the versions of their references, and their past windows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeAlias

from sqlalchemy import Connection, Select, func, insert, select

from rulestream.config.diagnostics import SourceFile
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import did_you_mean, figure
from rulestream.kafka.partitions import Partition, Position, Positions
from rulestream.mart.database import Mart, lock, upsert
from rulestream.mart.definitions import store_definition
from rulestream.mart.tables import definitions, profile_references, profile_watches
from rulestream.mart.tables import profile_references as references
from rulestream.mart.tables import profile_statistics as statistics
from rulestream.mart.tables import profile_windows as windows
from rulestream.profiles.catalogue import CatalogueEntry
from rulestream.profiles.drift.report import DriftCheck
from rulestream.profiles.model import FieldProfile, Profile, masked, sensitive_in
from rulestream.profiles.storage import parse_profiles
from rulestream.profiles.watch.window import readability
from rulestream.results.definition import content_hash

_FIGURES = ("size", "nulls", "distinct_values", "minimum", "maximum", "mean", "median", "stddev", "mad")
_MOST_BARS = 20


@dataclass
class WatchProgress:
    """A watch's offsets. They are stored with each window, so that every record counts in exactly one."""

    name: str
    topic: str
    windows: int = 0
    offsets: dict[int, int] = field(default_factory=dict)
    reported: list[str] = field(default_factory=list)
    topic_id: str | None = None

    @classmethod
    def load(cls, connection: Connection, name: str, topic: str) -> "WatchProgress":
        """A watch that has been given another topic starts at that one's beginning."""
        row = connection.execute(select(profile_watches).filter_by(name=name)).first()
        if row is None or row.topic != topic:
            return cls(name, topic, row.windows if row else 0)
        offsets = {int(number): at for number, at in row.offsets.items()}
        return cls(name, topic, row.windows, offsets, row.reported, row.topic_id)

    def claim_next_window(self, connection: Connection) -> None:
        """Raises OutageError if another process has stored it."""
        lock(connection, f"windows of {self.name}")
        if (connection.scalar(select(profile_watches.c.windows).filter_by(name=self.name)) or 0) != self.windows:
            raise OutageError("another process is watching under the same name, and is ahead")
        self.windows += 1

    def store(self, connection: Connection) -> None:
        upsert(connection, profile_watches, [vars(self)])


class WatchPositions:
    """A `PositionStore`."""

    def __init__(self, mart: Mart, name: str) -> None:
        self._mart, self._name = mart, name

    def load(self, partitions: Collection[Partition]) -> Positions:
        topic, _ = next(iter(partitions))
        with self._mart.reading() as connection:
            progress = WatchProgress.load(connection, self._name, topic)
        return {(topic, number): Position(offset, progress.topic_id) for number, offset in progress.offsets.items()}

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        with self._mart.writing() as connection:
            progress = WatchProgress.load(connection, self._name, topic)
            progress.offsets = {number: position.offset for number, position in positions.items()}
            progress.topic_id = next(iter(positions.values())).topic_id
            progress.store(connection)


ReferenceOrigin: TypeAlias = Literal["learned", "file", "refined", "relearn"]


@dataclass(frozen=True)
class ReferenceVersion:
    name: str
    season: str
    """A weekday, an hour such as 09:00, or empty."""
    number: int
    definition_id: int | None
    """None while the watcher has yet to relearn."""
    origin: ReferenceOrigin
    author: str | None
    time: datetime


class ReferenceStore:
    """The versions of one watch's references, within the caller's transaction. The latest is in use; none changes."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name

    def versions(self) -> list[ReferenceVersion]:
        """Returns the versions of every season, newest first."""
        query = select(references).filter_by(name=self._name)
        ordered = query.order_by(references.c.time.desc(), references.c.number.desc())
        return [ReferenceVersion(*row) for row in self._connection.execute(ordered)]

    def latest(self, season: str = "") -> ReferenceVersion | None:
        query = select(references).filter_by(name=self._name, season=season).order_by(references.c.number.desc())
        row = self._connection.execute(query.limit(1)).first()
        return ReferenceVersion(*row) if row else None

    def add(
        self, season: str, profile: Profile | None, origin: ReferenceOrigin, author: str | None = None
    ) -> ReferenceVersion:
        lock(self._connection, f"references of {self._name}")
        last = select(func.max(references.c.number)).filter_by(name=self._name, season=season)
        number = (self._connection.scalar(last) or 0) + 1
        definition_id = self._definition_id(profile) if profile else None
        version = ReferenceVersion(self._name, season, number, definition_id, origin, author, datetime.now(UTC))
        self._connection.execute(insert(references).values(vars(version)))
        return version

    def add_learned(self, season: str, profile: Profile) -> ReferenceVersion | None:
        """Keeps what a person set in the version before. Adds nothing if someone saved a version during learning."""
        lock(self._connection, f"references of {self._name}")
        if (latest := self.latest(season)) and latest.definition_id:
            return None
        known = [each.definition_id for each in self.versions() if each.season == season and each.definition_id]
        if known:
            before = stored_profile(self._connection, known[0])
            fields = {name: _with_refinements(each, before.fields.get(name)) for name, each in profile.fields.items()}
            profile = masked(profile.model_copy(update={"fields": fields}), sensitive_in(before))
        return self.add(season, profile, "learned")

    def adopt_file(self, profile: Profile) -> None:
        """Adds a version only if the file has changed, so that a restart does not undo a refinement."""
        from_files = [version.definition_id for version in self.versions() if version.origin == "file"]
        if from_files[:1] != [self._definition_id(profile)]:
            self.add("", profile, "file")

    def refine(self, edited: ReferenceVersion, text: str, author: str) -> ReferenceVersion:
        """Saves a person's edit of a version's JSON. Raises SetupError if it is invalid or someone else saved first."""
        profile, *others = parse_profiles(SourceFile(Path(f"{self._name}.profile.json"), text))
        if others:
            raise SetupError("a watch's reference is the profile of one table")
        lock(self._connection, f"references of {self._name}")
        if (latest := self.latest(edited.season)) and latest.number != edited.number:
            raise SetupError(f"version {latest.number} has been saved in the meantime; make the change in that one")
        return self.add(edited.season, profile, "refined", author)

    def relearn(self, author: str | None, season: str | None = None) -> list[ReferenceVersion]:
        """The watcher learns from the records that follow its open window. None stands for every season."""
        seasons = sorted({each.season for each in self.versions() if season in (None, each.season)})
        if not seasons:
            known = list(self._connection.scalars(select(references.c.name).distinct()))
            raise SetupError(f"the mart has no reference of {self._name}{did_you_mean(self._name, known)}")
        return [self.add(each, None, "relearn", author) for each in seasons]

    def _definition_id(self, profile: Profile) -> int:
        return store_definition(self._connection, "profile", self._name, version_of(profile), profile.plain())


def _with_refinements(learned: FieldProfile, before: FieldProfile | None) -> FieldProfile:
    if before is None:
        return learned
    role = before.role if before.role == "ignored" else learned.role
    return learned.model_copy(update={"limits": before.limits, "ignore": before.ignore, "role": role})


def version_of(profile: Profile) -> str:
    return content_hash(profile.plain())


def stored_profile(connection: Connection, definition_id: int) -> Profile:
    return Profile.model_validate(connection.scalar(select(definitions.c.content).filter_by(id=definition_id)))


@dataclass(frozen=True)
class StoredWindow:
    number: int
    season: str
    definition_id: int
    """Its reference, for `stored_profile`."""
    started: datetime
    ended: datetime
    records: int
    unreadable: int
    conformance: float
    deviates: bool


@dataclass(frozen=True)
class FieldWindow:
    window: StoredWindow
    conformance: float
    figures: dict[str, float | None]
    """size, nulls, distinct_values, minimum, maximum, mean, median, stddev and mad; None if masked or not numbers."""
    checks: dict[str, DriftCheck]
    """By statistic: its value, and the reference's band for that window."""
    histogram: list[int] | None
    frequent: dict[str, int]


@dataclass(frozen=True)
class Bar:
    label: str
    usual: float
    now: float
    """Shares of the reference's values, and of the window's."""


_OF_A_WINDOW = [windows.c[name] for name in StoredWindow.__dataclass_fields__]


class WatchHistory:
    """One watch's past windows, within the caller's transaction. Lists hold the latest windows, oldest first."""

    def __init__(self, connection: Connection, name: str, last: int | None = None) -> None:
        """With `last`, the history ends at the window with that number."""
        self._connection, self._name, self._last = connection, name, last

    def numbers(self) -> range:
        """Those of all the windows that are still stored."""
        ends = select(func.min(windows.c.number), func.max(windows.c.number)).where(windows.c.name == self._name)
        first, last = self._connection.execute(ends).one()
        return range(0) if first is None else range(first, last + 1)

    def windows(self, limit: int = 200) -> list[StoredWindow]:
        return [StoredWindow(*row) for row in self._latest(select(*_OF_A_WINDOW), limit)]

    def of_field(self, field: str, limit: int = 200) -> list[FieldWindow]:
        query = select(*_OF_A_WINDOW, statistics).join_from(windows, statistics).where(statistics.c.field == field)
        return [
            FieldWindow(
                window=StoredWindow(*row[: len(_OF_A_WINDOW)]),
                conformance=row._mapping[statistics.c.conformance],
                figures={name: getattr(row, name) for name in _FIGURES},
                checks={check["statistic"]: DriftCheck(**check) for check in row.checks},
                histogram=row.histogram,
                frequent=row.frequent,
            )
            for row in self._latest(query, limit)
        ]

    def side_by_side(self, field: str, seen: FieldWindow) -> list[Bar]:
        """The window's histogram, or its frequent values, beside its reference's. Empty for a sensitive field."""
        usual = stored_profile(self._connection, seen.window.definition_id).fields.get(field)
        if usual and usual.histogram and seen.histogram and usual.role != "category":
            classes, before, now = usual.histogram, [0, *usual.histogram.counts, 0], seen.histogram
            edges = [figure(classes.start + classes.width * step) for step in range(len(classes.counts) + 1)]
            labels = [f"below {edges[0]}", *map("{} to {}".format, edges, edges[1:]), f"above {edges[-1]}"]
            return [Bar(label, a / sum(before), b / sum(now)) for label, a, b in zip(labels, before, now, strict=True)]
        if not usual or not usual.present or not seen.frequent:
            return []
        present = (seen.figures["size"] or 0) - (seen.figures["nulls"] or 0)
        values = dict.fromkeys([*list(usual.frequent)[:_MOST_BARS], *seen.frequent])
        return [
            Bar(each, usual.frequent.get(each, 0) / usual.present, seen.frequent.get(each, 0) / present)
            for each in values
        ]

    def entry(self) -> CatalogueEntry | None:
        """Returns the catalogue entry: the latest window's scores with its reference, or else the newest reference."""
        if latest := self.windows(1):
            scores = select(statistics.c.field, statistics.c.conformance).join_from(windows, statistics)
            scores = scores.where(windows.c.name == self._name, windows.c.number == latest[0].number)
            profile = stored_profile(self._connection, latest[0].definition_id)
            by_field = {row.field: row.conformance for row in self._connection.execute(scores)}
            unreadable = readability(latest[0].records, latest[0].unreadable).message
            return CatalogueEntry(profile, by_field, self._name, unreadable)
        known = [
            each.definition_id for each in ReferenceStore(self._connection, self._name).versions() if each.definition_id
        ]
        return CatalogueEntry(stored_profile(self._connection, known[0]), watch=self._name) if known else None

    def _latest(self, query: Select[Any], limit: int) -> list[Any]:
        query = query if self._last is None else query.where(windows.c.number <= self._last)
        newest = query.where(windows.c.name == self._name).order_by(windows.c.number.desc()).limit(limit)
        return list(self._connection.execute(newest))[::-1]


def watched(connection: Connection) -> list[CatalogueEntry]:
    """Returns a catalogue entry for every watch that has a reference."""
    names = connection.scalars(select(profile_references.c.name).distinct().order_by(profile_references.c.name)).all()
    return [entry for name in names if (entry := WatchHistory(connection, name).entry())]
