"""The filters of a query on the mart, and their SQL conditions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Select, Table, and_, cast, exists, func, or_, select, true

from rulestream.mart.grains import DAY, HOUR, ceiling, floor
from rulestream.mart.segments import shortened
from rulestream.mart.tables import current_violations, records, rules, segments, streams, violations

SqlCondition = ColumnElement[bool]

_MOST_LISTED_TIMES = 400


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A field that is None does not filter."""

    pipeline: str | None = None
    ruleset: str | None = None
    rule: str | None = None
    """A group's name includes its members."""
    status: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """These two are widened to whole hours, so that lists and counts agree."""
    current: bool = False
    """Selects only the open violations, however old: `since` and `until` then do not apply."""
    attributes: Mapping[str, str | None] = field(default_factory=dict)
    """For violations. None selects the records without a value."""
    key: str | None = None
    """For violations."""
    newest_from: datetime | None = None
    """For violations: only those at or after this exact time."""
    last_record: int | None = None
    """For violations: only those that were loaded up to the record with this id."""

    @property
    def hours(self) -> tuple[datetime | None, datetime | None]:
        if self.current:
            return None, None
        return self.since and floor(self.since, HOUR), self.until and ceiling(self.until, HOUR)

    def where(self, table: Table, grain: int | None = None) -> SqlCondition:
        """Returns the filters that are not only for violations, as far as the table has their columns.

        Without `grain`, a table of counts is read at the coarsest grains that cover the period.
        """
        return and_(true(), *self._conditions(table.c, grain))

    def _conditions(self, column: Any, grain: int | None) -> Iterator[SqlCondition]:
        if self.pipeline is not None:
            yield column.stream_id.in_(select(streams.c.id).filter_by(pipeline=self.pipeline))
        if "rule_id" in column and (self.ruleset, self.rule) != (None, None):
            yield column.rule_id.in_(self.rule_ids())
        if self.status is not None:
            yield column.status == self.status
        if grain:
            yield (column.grain == grain) & _between(column.time, *self.hours)
        elif "grain" in column:
            yield _covering(column, *self.hours)
        elif "time" in column:
            yield _between(column.time, *self.hours)

    def rule_ids(self) -> Select[int]:
        query = select(rules.c.id) if self.ruleset is None else select(rules.c.id).filter_by(ruleset=self.ruleset)
        if self.rule is None:
            return query
        is_member = func.substr(rules.c.name, 1, len(self.rule) + 1) == f"{self.rule}/"
        return query.where((rules.c.name == self.rule) | is_member)


def total(amount: ColumnElement[Any], only: SqlCondition | None = None) -> ColumnElement[int]:
    """Returns a sum that is 0 over no rows."""
    summed = func.sum(amount) if only is None else func.sum(amount).filter(only)
    return cast(func.coalesce(summed, 0), BigInteger)


def _between(time: ColumnElement[datetime], since: datetime | None, until: datetime | None) -> SqlCondition:
    return and_(time >= since if since else true(), time < until if until else true())


def _covering(column: Any, since: datetime | None, until: datetime | None) -> SqlCondition:
    """Selects whole days from the daily counts, and what is left at either end from the hourly ones."""
    first, last = since and ceiling(since, DAY), until and floor(until, DAY)
    if first and last and first >= last:
        return and_(column.grain == HOUR, _between(column.time, since, until))
    parts = [(DAY, first, last), *((HOUR, *edge) for edge in ((since, first), (last, until)) if edge[0] != edge[1])]
    return or_(*(and_(column.grain == part[0], times) for part in parts for times in _times(column, *part)))


def _times(column: Any, grain: int, since: datetime | None, until: datetime | None) -> list[SqlCondition]:
    """Counts by value are many. Given a list of times, not a range, their index goes straight to one rule's."""
    step, end = timedelta(seconds=grain), until or ceiling(datetime.now(UTC), grain)
    if "value" not in column or since is None or not 0 < (count := (end - since) // step) <= _MOST_LISTED_TIMES:
        return [_between(column.time, since, until)]
    listed = column.time.in_([since + number * step for number in range(count)])
    return [listed] if until else [listed, column.time >= end]


def table_of(selection: Selection) -> Table:
    return current_violations if selection.current else violations


def indexed_where(connection: Connection, selection: Selection, table: Table) -> SqlCondition:
    """Like `Selection.where`, but with the rule ids as literals, so that the planner can use its index statistics."""
    if (selection.ruleset, selection.rule) == (None, None):
        return selection.where(table)
    rule_ids = connection.scalars(selection.rule_ids()).all()
    return replace(selection, ruleset=None, rule=None).where(table) & table.c.rule_id.in_(rule_ids)


def of_key(selection: Selection) -> SqlCondition:
    """Returns the condition for the rows of `records` that have the selection's key and lie in its period."""
    since, until = selection.hours
    has_key = records.c.record_key == shortened(selection.key or "")
    return has_key & _between(records.c.time, selection.newest_from or since, until)


def matching(connection: Connection, selection: Selection) -> SqlCondition:
    """Returns the condition for every filter of the selection, on its table of violations."""
    table = table_of(selection)
    conditions = [indexed_where(connection, selection, table)]
    if selection.newest_from:
        conditions.append(table.c.time >= selection.newest_from)
    if selection.last_record is not None:
        conditions.append(table.c.record_id <= selection.last_record)
    if selection.key is not None:
        conditions.append(table.c.record_id.in_(select(records.c.id).where(of_key(selection))))
    for attribute, value in selection.attributes.items():
        if value is None:
            conditions.append(
                ~exists().where(segments.c.attribute == attribute, segments.c.id == table.c.segment_id).correlate(table)
            )
        else:
            conditions.append(table.c.segment_id.in_(select(segments.c.id).filter_by(attribute=attribute, value=value)))
    return and_(*conditions)
