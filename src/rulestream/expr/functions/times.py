"""Functions on dates, timestamps and durations."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo

from rulestream.expr.signatures import FromText, Section
from rulestream.expr.times import scaled
from rulestream.expr.values import EvaluationError, Number

TIME = Section("Time")


def _zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise EvaluationError("{} names no time zone; write it like 'Europe/Berlin'", name) from None


_Zone: TypeAlias = Annotated[tzinfo, FromText(_zone_named)]


@TIME.function("now() > date('2024-01-01')")
def now(_now: datetime, zone: _Zone = UTC) -> datetime:
    """The current instant, which is the same in every zone, and for all rules on one record."""
    return _now


@TIME.function("today() == date(now())", "today('Pacific/Kiritimati') >= today()")
def today(_now: datetime, zone: _Zone = UTC) -> date:
    """The current date, in UTC or in the named zone."""
    return _now.astimezone(zone).date()


@TIME.function("date('2024-02-28') + days(2) == date('2024-03-01')")
def days(n: Number) -> timedelta:
    """A duration of that many times 24 hours."""
    return scaled(timedelta(days=1), n)


@TIME.function("days(1) / hours(1.5) == 16")
def hours(n: Number) -> timedelta:
    """A duration of that many hours."""
    return scaled(timedelta(hours=1), n)


@TIME.function("minutes(90) == hours(1.5)")
def minutes(n: Number) -> timedelta:
    """A duration of that many minutes."""
    return scaled(timedelta(minutes=1), n)


@TIME.function("year(timestamp('2023-12-31T23:30Z'), 'Europe/Berlin') == 2024")
def year(t: date | datetime, zone: _Zone = UTC) -> int:
    """The year, in UTC or in the named zone. A date is the same in every zone."""
    return _local(t, zone).year


@TIME.function("month(date('2024-02-29')) == 2")
def month(t: date | datetime, zone: _Zone = UTC) -> int:
    """The month, from 1 to 12."""
    return _local(t, zone).month


@TIME.function("day(date('2024-02-29')) == 29")
def day(t: date | datetime, zone: _Zone = UTC) -> int:
    """The day of the month."""
    return _local(t, zone).day


@TIME.function("weekday(date('2024-02-29')) == 4")
def weekday(t: date | datetime, zone: _Zone = UTC) -> int:
    """The day of the week, from 1 for Monday to 7."""
    return _local(t, zone).isoweekday()


def _local(moment: date, zone: tzinfo) -> date:
    return moment.astimezone(zone) if isinstance(moment, datetime) else moment
