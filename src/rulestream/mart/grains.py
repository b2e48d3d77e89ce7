"""Counts are kept by the minute, the hour and the day, so that any period is a few rows."""

from datetime import UTC, datetime, timedelta

MINUTE, HOUR, DAY = 60, 3600, 86_400
MINUTES_KEPT = timedelta(days=2)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def floor(moment: datetime, grain: int) -> datetime:
    return (moment - (moment - _EPOCH) % timedelta(seconds=grain)).astimezone(UTC)


def ceiling(moment: datetime, grain: int) -> datetime:
    return (moment + (_EPOCH - moment) % timedelta(seconds=grain)).astimezone(UTC)


def ago(length: timedelta, now: datetime) -> datetime:
    """No earlier than any record can be."""
    return now - min(length, now - _EPOCH)
