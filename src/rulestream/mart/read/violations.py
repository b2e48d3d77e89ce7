"""Queries that list violations, with keyset pagination."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Connection, exists, func, literal, select, tuple_

from rulestream.expr.times import EPOCH
from rulestream.mart.database import Mart
from rulestream.mart.read.selection import Selection, matching, table_of
from rulestream.mart.segments import read_segments
from rulestream.mart.tables import current_violations, definitions, records, rules, streams

_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class StoredViolation:
    time: datetime
    pipeline: str
    topic: str
    partition: int
    offset: int
    """These four identify the record."""
    key: str | None
    ruleset: str
    version: str
    rule: str
    status: str
    path: str
    message: str | None
    """The rule's message, or else its error."""
    is_superseded: bool = False
    """Whether its key has since had another record, or been deleted, so that it is no longer open."""
    attributes: dict[str, str] = field(kw_only=True)


@dataclass(frozen=True)
class ViolationPage:
    violations: list[StoredViolation]
    """Newest first."""
    next: str | None
    """The cursor to pass as `after` for the next page."""


def violations(
    connection: Connection, selection: Selection, after: str | None = None, limit: int = 50
) -> ViolationPage:
    """Returns one page; any page is as cheap as the first. Raises ValueError if `after` is not a cursor."""
    table = table_of(selection)
    order = table.c.time, table.c.record_id, table.c.number
    newest_first = [column.desc() for column in order]
    chosen = select(*order).where(matching(connection, selection)).order_by(*newest_first).limit(limit + 1)
    if after:
        chosen = chosen.where(
            tuple_(*order) < tuple_(*map(literal, _parse_cursor(after), (each.type for each in order)))
        )
    page = chosen.subquery()
    source = streams.c.pipeline, streams.c.topic, records.c.source_partition, records.c.source_offset
    rule = definitions.c.name, definitions.c.version, rules.c.name
    still = current_violations.alias("still")
    is_open = exists().where(still.c.record_id == table.c.record_id, still.c.number == table.c.number)
    query = (
        select(table.c.time, *source, records.c.record_key, *rule, table.c.status, table.c.path, table.c.message)
        .add_columns(
            records.c.record_key.is_not(None) & ~is_open, table.c.segment_id, table.c.record_id, table.c.number
        )
        .join_from(page, table, (table.c.record_id == page.c.record_id) & (table.c.number == page.c.number))
        .join(records, records.c.id == table.c.record_id)
        .join(streams, streams.c.id == table.c.stream_id)
        .join(rules, rules.c.id == table.c.rule_id)
        .join(definitions, definitions.c.id == records.c.definition_id)
    )
    rows = connection.execute(query.order_by(*newest_first)).all()
    segments = read_segments(connection, {row.segment_id for row in rows})
    found = [StoredViolation(*row[:-3], attributes=dict(segments[row.segment_id].values)) for row in rows[:limit]]
    if len(rows) <= limit:
        return ViolationPage(found, None)
    last = rows[limit - 1]
    return ViolationPage(found, f"{(last.time - EPOCH) // _MICROSECOND}-{last.record_id}-{last.number}")


def last_record(connection: Connection) -> int:
    """Returns the `Selection.last_record` that leaves out whatever is loaded from now on."""
    return connection.scalar(select(func.max(records.c.id))) or 0


def every_violation(mart: Mart, selection: Selection) -> Iterator[StoredViolation]:
    """Yields them all, for an export. Each page has its own transaction, so a slow reader holds none open."""
    page = ViolationPage([], "")
    while page.next is not None:
        page = mart.read(violations, selection, page.next, 2000)
        yield from page.violations


def _parse_cursor(after: str) -> tuple[datetime, int, int]:
    try:
        microseconds, record_id, number = map(int, after.split("-"))
        if record_id < 2**63 and number < 2**31:
            return EPOCH + microseconds * _MICROSECOND, record_id, number
    except (ValueError, OverflowError):
        pass
    raise ValueError("this is not a cursor from a page of violations")
