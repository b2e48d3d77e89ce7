"""Some successive records of a topic: to be judged, or to learn a reference from."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from rulestream.expr.values import Row
from rulestream.profiles.judging.check import Check, Checks
from rulestream.profiles.judging.comparison import Comparison
from rulestream.profiles.measuring.tally import Tally
from rulestream.profiles.watch.settings import WatchSettings
from rulestream.profiles.wording import percent

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MOST_UNREADABLE = 0.01
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NEVER = datetime.max.replace(tzinfo=UTC)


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
class Reference:
    definition_id: int
    version: str
    comparison: Comparison


class Window:
    def __init__(self, watch: WatchSettings, moment: datetime, season: Season, reference: Reference | None) -> None:
        """Opened by a record of that moment. Without a reference, it is one to learn from."""
        self.season, self.reference = season, reference
        self.tally = reference.comparison.tally() if reference else Tally()
        self.started = self.ended = moment
        self.unreadable = 0
        span = watch.window if reference else watch.learn
        self._size = span if isinstance(span, int) else None
        self.deadline = season.end
        """Records from this moment on belong to the next window."""
        if isinstance(span, timedelta):
            start = moment - (moment - _EPOCH) % span if reference else moment
            self.deadline = min(season.end, start + span)

    @property
    def is_full(self) -> bool:
        """A topic that has turned unreadable fills windows too, so that it does not go unnoticed."""
        return self._size in (self.tally.records, self.unreadable if self.reference else 0)

    @property
    def readability(self) -> Checks:
        """As a check of the record itself, where it fails."""
        share = self.unreadable / (self.tally.records + self.unreadable)
        check = Check.within(
            "readable", share, (0, _MOST_UNREADABLE), f"{percent(share)} of the records are unreadable"
        )
        return {} if check.passed else {"$": [check]}

    def add(self, row: Row, moment: datetime) -> None:
        self.tally.add(row)
        self.ended = max(self.ended, moment)
