"""Queries that count records, keys and violations.

The loader pre-aggregates counts by rule and by one attribute. A finer selection has to scan the violations themselves.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Subquery, Table, func, literal, select

from rulestream.mart.grains import DAY, HOUR, MINUTE, MINUTES_KEPT, floor
from rulestream.mart.read.selection import Selection, indexed_where, matching, of_key, table_of, total
from rulestream.mart.tables import (
    NO_ATTRIBUTE,
    NO_RULE,
    current_counts,
    key_counts,
    record_counts,
    records,
    rule_counts,
    rules,
    segments,
    streams,
    violation_counts,
)

_FIELDS = {"PASS": "passed", "WARN": "warned", "FAIL": "failed", "SKIP": "skipped", "UNREADABLE": "unreadable"}
_LONGEST_TREND_DAYS = 4000


@dataclass(frozen=True)
class StatusCounts:
    passed: int = 0
    warned: int = 0
    failed: int = 0
    skipped: int = 0
    """For records: those on which no rules ran, such as deletes."""
    unreadable: int = 0
    partial: int = 0
    """How many records had entries left out of their results. If any, a rule's passes and skips are too few."""

    @property
    def checked(self) -> int:
        return self.passed + self.warned + self.failed

    @classmethod
    def of(cls, by_status: dict[str, int], partial: int = 0) -> "StatusCounts":
        return cls(**{_FIELDS[status]: count for status, count in by_status.items()}, partial=partial)


@dataclass(frozen=True)
class Trend:
    step: timedelta
    points: dict[datetime, StatusCounts]
    """By each step's start, in order and without gaps."""


def records_in(connection: Connection, selection: Selection) -> StatusCounts:
    """Counts records in a period or, with `current`, keys by their latest status."""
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
    return StatusCounts.of({status: records for status, records, _ in rows}, sum(row[2] for row in rows))


def violators(connection: Connection, selection: Selection) -> int:
    """Counts the records or, with `current`, the keys that violate a rule. Each member of a group counts apart."""
    table = current_counts if selection.current else violation_counts
    query = select(total(table.c.records)).where(table.c.attribute == NO_ATTRIBUTE, selection.where(table))
    return connection.execute(query).scalar_one()


def trend(connection: Connection, selection: Selection) -> Trend:
    """Counts records by status or, given a rule, its results. Its points add up to the totals of the same period."""
    selection, grain, starts = _steps(selection)

    def sums(table: Table, amount: str) -> Iterator[tuple[datetime, str, int]]:
        # A first or last day that is partial comes from the hourly counts.
        is_within = selection.where(table, None if grain == DAY else grain)
        query = select(table.c.time, table.c.status, total(table.c[amount])).where(is_within)
        for time, status, count in connection.execute(query.group_by(table.c.time, table.c.status)):
            # A producer's clock may run ahead of ours.
            yield min(floor(time, grain), starts[-1]), status, count

    counts, partial = defaultdict[datetime, Counter[str]](Counter), Counter[datetime]()
    for start, status, count in sums(rule_counts, "results") if selection.rule else sums(record_counts, "records"):
        counts[start][status] += count
    for start, _, count in sums(record_counts, "partial_records"):
        partial[start] += count
    return Trend(timedelta(seconds=grain), {start: StatusCounts.of(counts[start], partial[start]) for start in starts})


def key_trend(connection: Connection, selection: Selection) -> Trend:
    """Counts the keys by the status that they had at the end of each step. It is empty where no loader ran."""
    selection, grain, starts = _steps(selection)
    whole_steps = Selection(pipeline=selection.pipeline, since=starts[0], until=selection.until)
    column, counts = key_counts.c, defaultdict[datetime, dict[str, int]](dict)
    query = select(column.time, column.status, total(column.records)).where(whole_steps.where(key_counts, grain))
    for time, status, keys in connection.execute(query.group_by(column.time, column.status)):
        counts[time][status] = keys
    return Trend(timedelta(seconds=grain), {start: StatusCounts.of(counts[start]) for start in starts})


def _steps(selection: Selection) -> tuple[Selection, int, list[datetime]]:
    """Returns the selection with a period, by default the last day, a grain that suits it, and each step's start."""
    now = datetime.now(UTC)
    until = selection.until or now
    since = max(selection.since or until - timedelta(days=1), until - timedelta(days=_LONGEST_TREND_DAYS))
    # The period was set a moment before `now`.
    length = until - since - timedelta(minutes=1)
    is_short = length <= timedelta(hours=6) and floor(since, HOUR) > now - MINUTES_KEPT
    grain = MINUTE if is_short else HOUR if length <= timedelta(days=14) else DAY
    selection = replace(selection, since=since, current=False)
    first, step = floor(since, max(grain, HOUR)), timedelta(seconds=grain)
    count = -((first - (selection.hours[1] or now)) // step)
    return selection, grain, [first + number * step for number in range(max(count, 1))]


def pipelines(connection: Connection) -> list[str]:
    return list(connection.scalars(select(streams.c.pipeline).distinct().order_by(streams.c.pipeline)))


@dataclass(frozen=True)
class ViolationCount:
    warned: int
    failed: int

    @property
    def total(self) -> int:
        return self.warned + self.failed


@dataclass(frozen=True)
class RuleCount(ViolationCount):
    pipeline: str
    ruleset: str
    rule: str


@dataclass(frozen=True)
class ValueCount(ViolationCount):
    value: str | None
    """None for the records that have none."""


@dataclass(frozen=True)
class Grouping:
    groups: list[ValueCount]
    """The largest groups, in descending order."""
    others: int
    """How many violations the remaining groups have."""


def count_violations(connection: Connection, selection: Selection) -> ViolationCount:
    if list(selection.attributes.values()) != [None] or not _may_use_counts(selection):
        return _count(connection, _counted(connection, selection))
    [attribute] = selection.attributes
    whole, valued = (
        _count(connection, _aggregated(connection, selection, each).subquery()) for each in (NO_ATTRIBUTE, attribute)
    )
    return ViolationCount(whole.warned - valued.warned, whole.failed - valued.failed)


def is_aggregated(selection: Selection) -> bool:
    """Whether its counts by rule are pre-aggregated, which they are for one attribute value at a time."""
    return _may_use_counts(selection) and len(selection.attributes) <= 1 and None not in selection.attributes.values()


def newest_part(connection: Connection, selection: Selection, limit: int) -> Selection:
    """Returns the selection, limited to about its newest `limit` violations if it has more."""
    table = table_of(selection)
    newest = select(table.c.time).where(indexed_where(connection, selection, table)).order_by(table.c.time.desc())
    return replace(selection, newest_from=connection.scalar(newest.offset(limit).limit(1)))


def newest_of_key(connection: Connection, selection: Selection, limit: int) -> Selection:
    """Returns the selection, limited to about its key's newest `limit` records if the period has more."""
    newest = select(records.c.time).where(of_key(selection)).order_by(records.c.time.desc())
    return replace(selection, newest_from=connection.scalar(newest.offset(limit).limit(1)))


def worst_rules(connection: Connection, selection: Selection, limit: int = 10) -> list[RuleCount]:
    """Returns the rules with the most failures first, and then by warnings."""
    counted = _counted(connection, selection)
    warned, failed = _by_status(counted)
    names = streams.c.pipeline, rules.c.ruleset, rules.c.name
    query = (
        select(warned, failed, *names)
        .join_from(counted, rules, rules.c.id == counted.c.rule_id)
        .join(streams, streams.c.id == counted.c.stream_id)
        .group_by(*names)
        .order_by(failed.desc(), warned.desc(), *names)
    )
    return [RuleCount(*row) for row in connection.execute(query.limit(limit))]


def group_violations(connection: Connection, selection: Selection, attribute: str, limit: int = 20) -> Grouping:
    use_counts = _may_use_counts(selection) and not selection.attributes and attribute != NO_ATTRIBUTE
    counted = (
        _aggregated(connection, selection, attribute).subquery()
        if use_counts
        else _scanned(connection, selection, attribute)
    )
    warned, failed = _by_status(counted)
    sums = func.sum(warned).over(), func.sum(failed).over()
    query = select(warned, failed, counted.c.value, *sums).group_by(counted.c.value)
    rows = connection.execute(query.order_by((warned + failed).desc(), counted.c.value).limit(limit)).all()
    groups, summed = (
        [ValueCount(*row[:3]) for row in rows],
        ViolationCount(*map(int, rows[0][3:])) if rows else ViolationCount(0, 0),
    )
    # The pre-aggregated counts have no row for the records without a value.
    whole = count_violations(connection, selection) if use_counts else summed
    if whole.total > summed.total:
        groups.append(ValueCount(whole.warned - summed.warned, whole.failed - summed.failed, None))
    groups = sorted(groups, key=lambda group: -group.total)[:limit]
    return Grouping(groups, whole.total - sum(group.total for group in groups))


def _may_use_counts(selection: Selection) -> bool:
    return (selection.key, selection.newest_from, selection.last_record) == (None, None, None)


def _count(connection: Connection, counted: Subquery) -> ViolationCount:
    return ViolationCount(*connection.execute(select(*_by_status(counted))).one())


def _by_status(counted: Subquery) -> tuple[ColumnElement[int], ColumnElement[int]]:
    violations, status = counted.c.violations, counted.c.status
    return total(violations, status == "WARN"), total(violations, status == "FAIL")


def _counted(connection: Connection, selection: Selection) -> Subquery:
    """Returns rows of rule_id, stream_id, status and violations."""
    attribute, value = next(iter(selection.attributes.items()), (NO_ATTRIBUTE, ""))
    if is_aggregated(selection):
        aggregated = _aggregated(connection, selection, attribute)
        return aggregated.where(aggregated.selected_columns.value == value).subquery()
    column = table_of(selection).c
    by = column.rule_id, column.stream_id, column.status
    return select(*by, func.count().label("violations")).where(matching(connection, selection)).group_by(*by).subquery()


def _scanned(connection: Connection, selection: Selection, attribute: str) -> Subquery:
    """Returns rows of value, status and violations, by scanning the violations themselves."""
    column = table_of(selection).c
    by = column.segment_id, column.status
    counted = (
        select(*by, func.count().label("violations")).where(matching(connection, selection)).group_by(*by).subquery()
    )
    is_its_value = (segments.c.id == counted.c.segment_id) & (segments.c.attribute == attribute)
    return select(segments.c.value, counted).outerjoin_from(counted, segments, is_its_value).subquery()


def _aggregated(connection: Connection, selection: Selection, attribute: str) -> Select[Any]:
    table = current_counts if selection.current else violation_counts
    is_counted = (table.c.attribute == attribute) & (table.c.rule_id != NO_RULE) & (table.c.violations > 0)
    return select(table).where(is_counted, indexed_where(connection, selection, table))
