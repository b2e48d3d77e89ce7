"""Parses dates and times. A missing offset means UTC, and a missing time of day means midnight."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from rulestream.expr.numbers import EXACT, rounded, whole
from rulestream.expr.values import EvaluationError, Number, as_timestamp

# Python's parsers accept more than ISO 8601 does, such as any character between the date and the time.
_TIMESTAMP = re.compile(r"[0-9]{4}-?[0-9W-]{4,5}(?:[T ][0-9][0-9:.,]*(?:Z|[+-][0-9:]+)?)?")
_TIME = re.compile(r"[0-9]{2}:[0-9:.,]+Z?")
_MAX_FORMAT_LENGTH = 500
_DIRECTIVES = frozenset("aAbBcdfGHIjmMpSuUVwWxXyYzZ")
_DIRECTIVE = re.compile("%(.?)", re.DOTALL)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def clock() -> datetime:
    """In whole milliseconds, so that it fits the coarsest timestamp column."""
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


def checked_format(format: str) -> str:
    """To `strptime` a bad format, such as Java's `yyyy-MM-dd`, only looks like a text that does not match."""
    if len(format) > _MAX_FORMAT_LENGTH:
        raise EvaluationError(f"a strptime format has at most {_MAX_FORMAT_LENGTH} characters, unlike {{}}", format)
    used = [letter for letter in _DIRECTIVE.findall(format) if letter != "%"]
    if not used or len(_DIRECTIVES.intersection(used)) < len(used):
        raise EvaluationError("{} is not a strptime format; write it like '%d.%m.%Y %H:%M:%S'", format)
    return format


def split_format(format: str) -> list[str]:
    """A `strftime` format as plain text and directives, in turn. Only those that every platform has are allowed."""
    if len(format) > _MAX_FORMAT_LENGTH:
        raise EvaluationError(f"a strftime format has at most {_MAX_FORMAT_LENGTH} characters, unlike {{}}", format)
    parts = _DIRECTIVE.split(format)
    if not parts[1:] or not _DIRECTIVES.union("%FT").issuperset(parts[1::2]):
        raise EvaluationError("{} is not a strftime format; write it like '%d.%m.%Y %H:%M:%S'", format)
    return parts


def parse_timestamp(text: str, format: str | None = None, zone: tzinfo = UTC) -> datetime | None:
    """Parses ISO 8601, or the `strptime` format if one is given. A date alone is accepted.

    Text without an offset is local time in the zone.
    """
    try:
        if format is not None:
            found = datetime.strptime(text, format)  # noqa: DTZ007
        elif _TIMESTAMP.fullmatch(text):
            found = datetime.fromisoformat(text)
        else:
            return None
        return as_timestamp(found if zone is UTC or found.tzinfo else found.replace(tzinfo=zone))
    except (ValueError, OverflowError, re.error):
        return None


def parse_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def parse_time(text: str) -> time | None:
    try:
        return time.fromisoformat(text.removesuffix("Z")) if _TIME.fullmatch(text) else None
    except ValueError:
        return None


def microseconds(duration: timedelta) -> int:
    return duration // timedelta.resolution


def scaled(duration: timedelta, factor: Number) -> timedelta:
    return timedelta(microseconds=whole(rounded(EXACT.multiply(microseconds(duration), factor), 0)))
