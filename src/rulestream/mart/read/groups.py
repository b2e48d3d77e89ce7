"""Violations counted: in all, by rule and by an attribute's value."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Subquery, func, select

from rulestream.mart.read.facts import matching, narrowed, table_of
from rulestream.mart.read.selection import Selection, total
from rulestream.mart.tables.records import (
    NO_ATTRIBUTE,
    NO_RULE,
    current_counts,
    rules,
    segments,
    streams,
    violation_counts,
)


@dataclass(frozen=True)
class Count:
    warned: int
    failed: int

    @property
    def total(self) -> int:
        return self.warned + self.failed


@dataclass(frozen=True)
class RuleCount(Count):
    pipeline: str
    ruleset: str
    rule: str


@dataclass(frozen=True)
class Group(Count):
    value: str | None
    """None for the records that have none."""


@dataclass(frozen=True)
class Grouping:
    groups: list[Group]
    """The largest, largest first."""
    others: int
    """How many violations the remaining groups have."""


def count_violations(connection: Connection, selection: Selection) -> Count:
    if list(selection.attributes.values()) != [None] or not _may_use_counts(selection):
        return _count(connection, _counted(connection, selection))
    [attribute] = selection.attributes
    whole, valued = (
        _count(connection, _kept(connection, selection, each).subquery()) for each in (NO_ATTRIBUTE, attribute)
    )
    return Count(whole.warned - valued.warned, whole.failed - valued.failed)


def is_summed(selection: Selection) -> bool:
    """Whether its counts by rule are kept ready. They are for one attribute's value at a time."""
    return _may_use_counts(selection) and len(selection.attributes) <= 1 and None not in selection.attributes.values()


def newest_part(connection: Connection, selection: Selection, most: int) -> Selection:
    """The selection, cut short where counting it would mean reading more than `most` violations."""
    table = table_of(selection)
    newest = select(table.c.time).where(narrowed(connection, selection, table)).order_by(table.c.time.desc())
    return replace(selection, newest_from=connection.scalar(newest.offset(most).limit(1)))


def worst_rules(connection: Connection, selection: Selection, limit: int = 10) -> list[RuleCount]:
    """Those with the most failures first, then by warnings."""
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
    is_kept = _may_use_counts(selection) and not selection.attributes and attribute != NO_ATTRIBUTE
    counted = _kept(connection, selection, attribute).subquery() if is_kept else _read(connection, selection, attribute)
    warned, failed = _by_status(counted)
    sums = func.sum(warned).over(), func.sum(failed).over()
    query = select(warned, failed, counted.c.value, *sums).group_by(counted.c.value)
    rows = connection.execute(query.order_by((warned + failed).desc(), counted.c.value).limit(limit)).all()
    groups, summed = [Group(*row[:3]) for row in rows], Count(*map(int, rows[0][3:])) if rows else Count(0, 0)
    # The kept counts have no row for the records without a value.
    whole = count_violations(connection, selection) if is_kept else summed
    if whole.total > summed.total:
        groups.append(Group(whole.warned - summed.warned, whole.failed - summed.failed, None))
    groups = sorted(groups, key=lambda group: -group.total)[:limit]
    return Grouping(groups, whole.total - sum(group.total for group in groups))


def _may_use_counts(selection: Selection) -> bool:
    return selection.key is None and selection.newest_from is None


def _count(connection: Connection, counted: Subquery) -> Count:
    return Count(*connection.execute(select(*_by_status(counted))).one())


def _by_status(counted: Subquery) -> tuple[ColumnElement[int], ColumnElement[int]]:
    return total(counted.c.violations, counted.c.status == "WARN"), total(
        counted.c.violations, counted.c.status == "FAIL"
    )


def _counted(connection: Connection, selection: Selection) -> Subquery:
    """Rows of rule_id, stream_id, status and violations."""
    attribute, value = next(iter(selection.attributes.items()), (NO_ATTRIBUTE, ""))
    if is_summed(selection):
        kept = _kept(connection, selection, attribute)
        return kept.where(kept.selected_columns.value == value).subquery()
    column = table_of(selection).c
    by = column.rule_id, column.stream_id, column.status
    return select(*by, func.count().label("violations")).where(matching(connection, selection)).group_by(*by).subquery()


def _read(connection: Connection, selection: Selection, attribute: str) -> Subquery:
    """Rows of value, status and violations, from the violations themselves."""
    column = table_of(selection).c
    by = column.segment_id, column.status
    counted = (
        select(*by, func.count().label("violations")).where(matching(connection, selection)).group_by(*by).subquery()
    )
    is_its_value = (segments.c.id == counted.c.segment_id) & (segments.c.attribute == attribute)
    return select(segments.c.value, counted).outerjoin_from(counted, segments, is_its_value).subquery()


def _kept(connection: Connection, selection: Selection, attribute: str) -> Select[Any]:
    table = current_counts if selection.current else violation_counts
    is_counted = (table.c.attribute == attribute) & (table.c.rule_id != NO_RULE) & (table.c.violations > 0)
    return select(table).where(is_counted, narrowed(connection, selection, table))
