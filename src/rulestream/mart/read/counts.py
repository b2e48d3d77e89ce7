"""How many records there were, over time, and how many keys are invalid now."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, literal, select

from rulestream.mart.grains import DAY, HOUR, MINUTE, MINUTES_KEPT, floor
from rulestream.mart.read.selection import Selection, total
from rulestream.mart.tables.records import NO_ATTRIBUTE, NO_RULE, current_counts, record_counts, rule_counts

_FIELDS = {"PASS": "passed", "WARN": "warned", "FAIL": "failed", "SKIP": "skipped", "UNREADABLE": "unreadable"}
_LONGEST_TREND_DAYS = 4000


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    warned: int = 0
    failed: int = 0
    skipped: int = 0
    """Of records: those on which no rules ran, such as deletes."""
    unreadable: int = 0
    partial: int = 0
    """How many records had entries left out of their results. If any, a rule's passes and skips are too few."""

    @property
    def checked(self) -> int:
        return self.passed + self.warned + self.failed

    @classmethod
    def of(cls, by_status: dict[str, int], partial: int = 0) -> "Tally":
        return cls(**{_FIELDS[status]: count for status, count in by_status.items()}, partial=partial)


@dataclass(frozen=True)
class Trend:
    step: timedelta
    points: dict[datetime, Tally]
    """By each step's start, in order and without gaps."""


def records_in(connection: Connection, selection: Selection) -> Tally:
    """A pipeline's records within a period, or with `current` its keys by their latest status."""
    selection = replace(selection, ruleset=None, rule=None)
    if selection.current:
        counts = current_counts.c
        query = select(counts.status, total(counts.records), literal(0)).where(selection.where(current_counts))
        query = query.where(counts.attribute == NO_ATTRIBUTE, counts.rule_id == NO_RULE)
    else:
        counts = record_counts.c
        query = select(counts.status, total(counts.records), total(counts.partial_records))
        query = query.where(selection.where(record_counts))
    rows = connection.execute(query.group_by(counts.status)).all()
    return Tally.of({status: records for status, records, _ in rows}, sum(row[2] for row in rows))


def trend(connection: Connection, selection: Selection) -> Trend:
    """Records by status or, given a rule, its results. The step suits the period, which is the last day if open."""
    now = datetime.now(UTC)
    until = selection.until or now
    since = max(selection.since or until - timedelta(days=1), until - timedelta(days=_LONGEST_TREND_DAYS))
    is_short = until - since <= timedelta(hours=6) and since > now - MINUTES_KEPT
    grain = MINUTE if is_short else HOUR if until - since <= timedelta(days=14) else DAY
    selection = replace(selection, since=since, until=until, current=False)
    table, amount = (rule_counts, "results") if selection.rule else (record_counts, "records")
    counts: dict[datetime, dict[str, int]] = defaultdict(dict)
    query = select(table.c.time, table.c.status, total(table.c[amount])).where(selection.where(table, grain))
    for time, status, count in connection.execute(query.group_by(table.c.time, table.c.status)):
        counts[time][status] = count
    lacking = select(record_counts.c.time, total(record_counts.c.partial_records)).group_by(record_counts.c.time)
    partial = dict(connection.execute(lacking.where(selection.where(record_counts, grain))).all())
    first, step = floor(since, grain), timedelta(seconds=grain)
    starts = [first + number * step for number in range(-((first - until) // step))]
    return Trend(step, {start: Tally.of(counts[start], partial.get(start, 0)) for start in starts})
