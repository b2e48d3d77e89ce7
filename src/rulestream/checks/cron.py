"""When a group's schedule is due."""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim, CronSimError

from rulestream.checks.check import Group

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def checked_schedule(schedule: str) -> None:
    """Raises ValueError."""
    try:
        next(_ticks(schedule, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        reason = str(error).lower() or "it is never due"
        raise ValueError(f'this is not a cron schedule ({reason}); "30 6 * * 1-5" is 06:30 on weekdays') from None


def in_words(group: Group) -> str | None:
    return group.schedule and f"{_ticks(group.schedule, datetime.now(UTC)).explain()} ({group.zone.key})"


def next_due(group: Group, after: datetime) -> datetime | None:
    due = next(_ticks(group.schedule, after.astimezone(group.zone)), None) if group.schedule else None
    return due and due.astimezone(UTC)


def latest_due(group: Group, after: datetime, until: datetime) -> datetime | None:
    """Times that were missed count as one: the last of them."""
    if not (first := next_due(group, after)) or first > until:
        return None
    assert group.schedule
    start = (until.replace(microsecond=0) + timedelta(seconds=1)).astimezone(group.zone)
    return max(first, next(_ticks(group.schedule, start, reverse=True), first).astimezone(UTC))


def _ticks(schedule: str, start: datetime, reverse: bool = False) -> CronSim:
    return CronSim(_NICKNAMES.get(schedule, schedule), start, reverse)
