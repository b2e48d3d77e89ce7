"""What watches have seen, for whoever shows it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, select

from rulestream.mart.tables import profile_references
from rulestream.mart.tables import profile_statistics as statistics
from rulestream.mart.tables import profile_windows as windows
from rulestream.profiles.catalogue import Entry
from rulestream.profiles.judging.check import Check
from rulestream.profiles.watch.references import References, stored_profile
from rulestream.profiles.wording import figure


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
    checks: dict[str, Check]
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
_FIGURES = ("size", "nulls", "distinct_values", "minimum", "maximum", "mean", "median", "stddev", "mad")
_MOST_BARS = 20


class History:
    """Of one watch, within the caller's transaction. Lists are of the latest windows, oldest first."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name

    def windows(self, limit: int = 200) -> list[StoredWindow]:
        return [StoredWindow(*row) for row in self._latest(select(*_OF_A_WINDOW), limit)]

    def of_field(self, field: str, limit: int = 200) -> list[FieldWindow]:
        query = select(*_OF_A_WINDOW, statistics).join_from(windows, statistics).where(statistics.c.field == field)
        return [
            FieldWindow(
                window=StoredWindow(*row[: len(_OF_A_WINDOW)]),
                conformance=row._mapping[statistics.c.conformance],
                figures={name: getattr(row, name) for name in _FIGURES},
                checks={check["statistic"]: Check(**check) for check in row.checks},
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

    def entry(self) -> Entry | None:
        """For the catalogue: the latest window's scores, with its reference or else the newest."""
        if latest := self.windows(1):
            scores = select(statistics.c.field, statistics.c.conformance).join_from(windows, statistics)
            scores = scores.where(windows.c.name == self._name, windows.c.number == latest[0].number)
            profile = stored_profile(self._connection, latest[0].definition_id)
            return Entry(profile, {row.field: row.conformance for row in self._connection.execute(scores)}, self._name)
        known = [
            each.definition_id for each in References(self._connection, self._name).versions() if each.definition_id
        ]
        return Entry(stored_profile(self._connection, known[0]), watch=self._name) if known else None

    def _latest(self, query: Select[Any], limit: int) -> list[Any]:
        newest = query.where(windows.c.name == self._name).order_by(windows.c.number.desc()).limit(limit)
        return list(self._connection.execute(newest))[::-1]


def watched(connection: Connection) -> list[Entry]:
    """Every watch that has a reference."""
    names = connection.scalars(select(profile_references.c.name).distinct().order_by(profile_references.c.name)).all()
    return [entry for name in names if (entry := History(connection, name).entry())]
