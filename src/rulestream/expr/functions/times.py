"""Functions on dates, timestamps and durations."""

from calendar import monthrange
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo

from rulestream.expr.calendars import Calendar, calendar_of, weekdays_between
from rulestream.expr.limits import spend
from rulestream.expr.numbers import whole
from rulestream.expr.signatures import FromText, Section
from rulestream.expr.times import EPOCH, scaled, split_format
from rulestream.expr.values import EvaluationError, Number

TIME = Section("Time")

_EPOCH_UNITS = {"s": timedelta(seconds=1), "ms": timedelta(milliseconds=1), "us": timedelta(microseconds=1)}
_DIRECTIVES_OF_A_TIME = frozenset("%fHIMpSTX")
_DIRECTIVE_STEPS = 20


def _zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise EvaluationError("{} names no time zone; write it like 'Europe/Berlin'", name) from None


def _unit_named(name: str) -> timedelta:
    if name not in _EPOCH_UNITS:
        raise EvaluationError("the unit is 's', 'ms' or 'us', not {}", name)
    return _EPOCH_UNITS[name]


Zone: TypeAlias = Annotated[tzinfo, FromText(_zone_named)]


@TIME.function("now() > date('2024-01-01')")
def now(_now: datetime, zone: Zone = UTC) -> datetime:
    """The current instant, which is the same in every zone, and for all rules on one record."""
    return _now


@TIME.function("today() == date(now())", "today('Pacific/Kiritimati') >= today()")
def today(_now: datetime, zone: Zone = UTC) -> date:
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


@TIME.function("seconds(90) == minutes(1.5)")
def seconds(n: Number) -> timedelta:
    """A duration of that many seconds."""
    return scaled(timedelta(seconds=1), n)


@TIME.function("year(timestamp('2023-12-31T23:30Z'), 'Europe/Berlin') == 2024")
def year(t: date | datetime, zone: Zone = UTC) -> int:
    """The year, in UTC or in the named zone. A date is the same in every zone."""
    return _local(t, zone).year


@TIME.function("month(date('2024-02-29')) == 2")
def month(t: date | datetime, zone: Zone = UTC) -> int:
    """The month, from 1 to 12."""
    return _local(t, zone).month


@TIME.function("day(date('2024-02-29')) == 29")
def day(t: date | datetime, zone: Zone = UTC) -> int:
    """The day of the month."""
    return _local(t, zone).day


@TIME.function("weekday(date('2024-02-29')) == 4")
def weekday(t: date | datetime, zone: Zone = UTC) -> int:
    """The day of the week, from 1 for Monday to 7."""
    return _local(t, zone).isoweekday()


@TIME.function("hour(timestamp('2024-07-01T22:30Z'), 'Europe/Berlin') == 0", "hour(time('17:45')) == 17")
def hour(t: datetime | date | time, zone: Zone = UTC) -> int:
    """The hour, from 0 to 23, in UTC or in the named zone. A time of day is the same in every zone."""
    return _on_the_clock(t, zone).hour


@TIME.function("minute(timestamp('2024-07-01T22:30Z'), 'Asia/Kathmandu') == 15")
def minute(t: datetime | date | time, zone: Zone = UTC) -> int:
    """The minute, from 0 to 59."""
    return _on_the_clock(t, zone).minute


@TIME.function("add_months(date('2024-01-31'), 1) == date('2024-02-29')", "add_months(today(), -18 * 12) < today()")
def add_months(t: date | datetime, n: Number) -> date | datetime:
    """That many months later, on the same day or else the month's last. A timestamp keeps its time of day in UTC."""
    new_year, index = divmod(t.year * 12 + t.month - 1 + whole(n), 12)
    if not MINYEAR <= new_year <= MAXYEAR:
        raise OverflowError
    return t.replace(new_year, index + 1, min(t.day, monthrange(new_year, index + 1)[1]))


@TIME.function("from_epoch(86400000, 'ms') == date('1970-01-02')")
def from_epoch(n: Number, unit: Annotated[timedelta, FromText(_unit_named)]) -> datetime:
    """The instant that many `'s'`, `'ms'` or `'us'` after the start of 1970 in UTC."""
    return EPOCH + scaled(unit, n)


@TIME.function("format_time(timestamp('2024-07-01T22:30Z'), '%d.%m.%Y %H:%M', 'Europe/Berlin') == '02.07.2024 00:30'")
def format_time(
    t: datetime | date | time, format: Annotated[list[str], FromText(split_format)], zone: Zone = UTC
) -> str:
    """The text that a `strftime` format makes of it, in UTC or in the named zone."""
    letters, parts, local = format[1::2], format.copy(), _on_the_clock(t, zone)
    if isinstance(t, time) and not _DIRECTIVES_OF_A_TIME.issuperset(letters):
        raise EvaluationError("the format needs a date or a zone, which {} lacks", t)
    spend(_DIRECTIVE_STEPS * len(letters))
    # Some platforms do not pad a year before 1000.
    parts[1::2] = [local.strftime(f"%{letter}").zfill({"Y": 4, "G": 4, "F": 10}.get(letter, 0)) for letter in letters]
    return "".join(parts)


@TIME.function(
    "business_days(date('2024-07-05'), date('2024-07-08')) == 1",
    "business_days(date('2024-12-23'), date('2024-12-30'), 'DE') == 3",
)
def business_days(
    a: date | datetime, b: date | datetime, country: Annotated[Calendar | None, FromText(calendar_of)] = None
) -> int:
    """The working days from `a` up to but not including `b`; negative if `b` is earlier. They are Monday to Friday, or
    follow the weekends and public holidays of a country, such as `'DE'`, or a part of one, such as `'DE-BY'`. A
    timestamp counts as its date in UTC."""
    start, end = (each.date() if isinstance(each, datetime) else each for each in (a, b))
    between = country.working_days_between if country else weekdays_between
    return between(start, end) if start <= end else -between(end, start)


def _on_the_clock(value: date | time, zone: tzinfo) -> datetime | time:
    """A date counts as its midnight in the zone."""
    if isinstance(value, datetime):
        return value.astimezone(zone)
    return value if isinstance(value, time) else datetime.combine(value, time.min, zone)


def _local(moment: date, zone: tzinfo) -> date:
    return moment.astimezone(zone) if isinstance(moment, datetime) else moment
