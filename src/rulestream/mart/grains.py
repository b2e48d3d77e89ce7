"""Counts are kept by the minute, the hour and the day, so that any period sums only a few rows."""

from datetime import UTC, datetime, timedelta

from rulestream.expr.times import EPOCH

MINUTE, HOUR, DAY = 60, 3600, 86_400
MINUTES_KEPT = timedelta(days=2)


def floor(moment: datetime, grain: int) -> datetime:
    return (moment - (moment - EPOCH) % timedelta(seconds=grain)).astimezone(UTC)


def ceiling(moment: datetime, grain: int) -> datetime:
    return (moment + (EPOCH - moment) % timedelta(seconds=grain)).astimezone(UTC)


def ago(length: timedelta, now: datetime) -> datetime:
    """Stops at the epoch, before which there are no records, so that no length overflows."""
    return now - min(length, now - EPOCH)
