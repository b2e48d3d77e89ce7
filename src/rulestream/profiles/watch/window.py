"""A window of a topic's records, and the result of comparing it with its reference."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, insert

from rulestream.expr.paths import parse_path
from rulestream.expr.times import EPOCH
from rulestream.expr.values import Row
from rulestream.findings.finding import Finding, stable_id
from rulestream.formatting import counted, percent
from rulestream.mart.indicators import QualityScore, store_score
from rulestream.mart.tables import profile_statistics, profile_windows
from rulestream.profiles.drift.detector import DriftDetector
from rulestream.profiles.drift.report import DriftCheck, DriftChecks, conformance, deviations, mean_score
from rulestream.profiles.model import Profile
from rulestream.profiles.statistics.profiler import Profiler
from rulestream.profiles.watch.settings import WatchSettings
from rulestream.results.result import Status

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MOST_UNREADABLE = 0.01
_NEVER = datetime.max.replace(tzinfo=UTC)
_FIELDS_IN_MESSAGE = 5
_FIELDS_IN_DETAILS = 100
_IN_DETAILS = ("statistic", "value", "low", "high", "message")
_MOST_FREQUENT = 20
_COLUMNS = {"minimum": "min", "maximum": "max", "mean": "mean", "median": "median", "stddev": "stddev", "mad": "mad"}


@dataclass(frozen=True)
class Season:
    name: str
    end: datetime

    @classmethod
    def at(cls, moment: datetime, watch: WatchSettings) -> "Season":
        local = moment.astimezone(ZoneInfo(watch.timezone)).replace(minute=0, second=0, microsecond=0)
        if watch.by == "hour":
            return cls(f"{local.hour:02}:00", local.astimezone(UTC) + timedelta(hours=1))
        if watch.by == "weekday":
            return cls(_WEEKDAYS[local.weekday()], (local.replace(hour=0) + timedelta(days=1)).astimezone(UTC))
        return cls("", _NEVER)


@dataclass(frozen=True)
class ActiveReference:
    definition_id: int
    version: str
    detector: DriftDetector


def readability(records: int, unreadable: int) -> DriftCheck:
    share = unreadable / (records + unreadable)
    message = f"{percent(share)} of the records are unreadable"
    return DriftCheck.within("readable", share, (0, _MOST_UNREADABLE), message)


class Window:
    def __init__(
        self, watch: WatchSettings, moment: datetime, season: Season, reference: ActiveReference | None
    ) -> None:
        """`moment` is the first record's timestamp. A window without a reference is used to learn one."""
        self.season, self.reference = season, reference
        self.profiler = reference.detector.profiler() if reference else Profiler()
        self.started = self.ended = moment
        self.unreadable = 0
        span = watch.window if reference else watch.learn
        self._size = span if isinstance(span, int) else None
        self.deadline = season.end
        """Records from this moment on belong to the next window."""
        if isinstance(span, timedelta):
            start = moment - (moment - EPOCH) % span if reference else moment
            self.deadline = min(season.end, start + span)

    @property
    def is_full(self) -> bool:
        """A topic that has turned unreadable fills windows too, so that it does not go unnoticed."""
        return self._size in (self.profiler.records, self.unreadable if self.reference else 0)

    @property
    def readability(self) -> DriftChecks:
        """A failed check on the path `$` if too many records were unreadable, and otherwise nothing."""
        check = readability(self.profiler.records, self.unreadable)
        return {} if check.passed else {"$": [check]}

    def add(self, row: Row, moment: datetime) -> None:
        self.profiler.add(row)
        self.ended = max(self.ended, moment)


@dataclass(frozen=True)
class WindowResult:
    watch: WatchSettings
    number: int
    window: Window
    reference: ActiveReference
    profile: Profile
    checks: DriftChecks

    @property
    def conformance(self) -> float:
        return mean_score(map(conformance, self.checks.values()))

    @property
    def deviation_keys(self) -> list[str]:
        """Identifies what deviates. A field's values count as one deviation, however many statistics they move."""
        return sorted(
            {
                f"{check.statistic if check.statistic in ('nulls', 'type') else 'values'} {field}"
                for field, failed in deviations(self.checks).items()
                for check in failed
            }
        )

    def finding(self, offsets: dict[int, int], reported: list[str]) -> Finding | None:
        """Returns a finding if something deviates that did not in the previous window. New deviations come first."""
        if not (new := {key.partition(" ")[2] for key in self.deviation_keys if key not in reported}):
            return None
        window, failed = self.window, sorted(deviations(self.checks).items(), key=lambda each: each[0] not in new)
        parts = [f"{field}: {checks[0].message}" for field, checks in failed[:_FIELDS_IN_MESSAGE]]
        if len(failed) > len(parts):
            parts.append(f"and {counted(len(failed) - len(parts), 'more field')}")
        return Finding(
            id=stable_id("profile", self.watch.name, self.reference.version, sorted(offsets.items()), window.ended),
            kind="profile",
            name=self.watch.name,
            version=self.reference.version,
            status=Status(self.watch.severity),
            time=datetime.now(UTC),
            message=f"{self.watch.topic} no longer looks as it did. {'; '.join(parts)}.",
            details={
                "topic": self.watch.topic,
                "window": self.number,
                "season": window.season.name or None,
                "started": window.started.isoformat(),
                "ended": window.ended.isoformat(),
                "records": window.profiler.records,
                "conformance": self.conformance,
                "deviations": [
                    {"field": field, **{key: getattr(check, key) for key in _IN_DETAILS}}
                    for field, checks in failed[:_FIELDS_IN_DETAILS]
                    for check in checks
                ],
            },
        )

    def store(self, connection: Connection) -> None:
        window, now = self.window, datetime.now(UTC)
        row = insert(profile_windows).values(
            name=self.watch.name,
            number=self.number,
            season=window.season.name,
            definition_id=self.reference.definition_id,
            started=window.started,
            ended=window.ended,
            stored=now,
            records=window.profiler.records,
            unreadable=window.unreadable,
            conformance=self.conformance,
            deviates=bool(self.deviation_keys),
        )
        window_id = connection.execute(row.returning(profile_windows.c.id)).scalar_one()
        fields = [name for name in self.checks if name in self.profile.fields]
        if statistics := [self._statistics(name) | {"window_id": window_id} for name in fields]:
            connection.execute(insert(profile_statistics), statistics)
        name, version = self.watch.name, self.reference.version
        score = QualityScore(kind="profile", name=name, version=version, time=now, good=self.conformance, total=1)
        store_score(connection, score)

    def _statistics(self, name: str) -> dict[str, Any]:
        field, usual = self.profile.fields[name], self.reference.detector.reference.fields.get(name)
        classes = usual and field.summary and usual.histogram
        is_listed = usual and usual.role in ("category", "text")
        return {
            "field": name,
            "conformance": conformance(self.checks[name]),
            "size": field.count,
            "nulls": field.nulls,
            "distinct_values": field.distinct,
            **{column: field.summary and float(getattr(field, key)) for column, key in _COLUMNS.items()},
            "histogram": self.window.profiler.counts_like(parse_path(name), classes) if classes else None,
            "frequent": dict(list(field.frequent.items())[:_MOST_FREQUENT]) if is_listed else {},
            "checks": [asdict(check) for check in self.checks[name]],
        }
