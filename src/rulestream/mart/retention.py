"""Removes history that is past its retention. Definitions, scores and the current status of keys always stay."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, delete, exists, select, tuple_

from rulestream.mart import tables
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.grains import DAY, MINUTE, MINUTES_KEPT, floor
from rulestream.mart.tables import current_violations, findings, outcomes, records

_STEP_ROWS = 20_000


def expire(mart: Mart, retention: timedelta | None, now: datetime) -> Iterator[tuple[str, int]]:
    """Deletes in short transactions, and after each yields the table's name and the number of rows removed."""
    for table, is_expired in _expired(retention, now):
        some = select(*table.primary_key).where(is_expired).limit(_STEP_ROWS)
        removed = _STEP_ROWS
        while removed == _STEP_ROWS:
            with write_lock(mart) as connection:
                removed = connection.execute(delete(table).where(tuple_(*table.primary_key).in_(some))).rowcount
            if removed:
                yield table.name, removed


def _expired(retention: timedelta | None, now: datetime) -> Iterator[tuple[Table, ColumnElement[bool]]]:
    for table in (tables.record_counts, tables.rule_counts, tables.key_counts):
        yield table, (table.c.grain == MINUTE) & (table.c.time < now - MINUTES_KEPT)
    if retention is None:
        return
    # Whole days are removed, so that daily and hourly counts and the violations themselves still agree.
    cutoff = floor(now - retention, DAY)
    for table in tables.metadata.sorted_tables:
        if column := table.info.get("expires_by"):
            yield table, table.c[column] < cutoff
    yield findings, (findings.c.time < cutoff) & findings.c.send_after.is_(None)
    # A record stays as long as its key is invalid because of it.
    is_old = records.c.time < cutoff
    yield records, is_old & ~exists().where(current_violations.c.record_id == records.c.id)
    yield outcomes, (outcomes.c.time < cutoff) & ~exists().where(is_old, records.c.outcome_id == outcomes.c.id)
