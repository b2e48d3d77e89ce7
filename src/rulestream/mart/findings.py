"""The mart's table of findings."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, select, tuple_

from rulestream.findings.finding import Finding
from rulestream.mart.database import insert_into
from rulestream.mart.tables import findings
from rulestream.results.result import Status


def store_finding(connection: Connection, finding: Finding, *, is_sent: bool = False) -> bool:
    """Returns whether the finding is new; a duplicate id changes nothing. An unsent one waits for the outbox."""
    values = asdict(finding) | {"send_after": None if is_sent else datetime.now(UTC)}
    del values["format"]
    insert = insert_into(connection, findings).values(values).on_conflict_do_nothing()
    return connection.scalar(insert.returning(findings.c.id)) is not None


def finding_from_row(row: Row[Any]) -> Finding:
    values: dict[str, Any] = {**row._asdict(), "status": Status(row.status)}
    del values["send_after"], values["delivered"]
    return Finding(**values)


def recent_findings(
    connection: Connection,
    *,
    after: str | None = None,
    limit: int = 50,
    name_part: str | None = None,
    **equal: str | None,
) -> list[Finding]:
    """Returns the newest first, filtered by `kind`, `name` or `status`. `after` is the previous page's last id."""
    order = findings.c.time, findings.c.id
    query = select(findings).filter_by(**{name: value for name, value in equal.items() if value is not None})
    if name_part:
        # The databases differ in which letters they fold.
        names = connection.scalars(select(findings.c.name).distinct())
        query = query.where(findings.c.name.in_([name for name in names if name_part.casefold() in name.casefold()]))
    if after:
        query = query.where(tuple_(*order) < select(*order).filter_by(id=after).correlate(None).scalar_subquery())
    query = query.order_by(*(column.desc() for column in order)).limit(limit)
    return [finding_from_row(row) for row in connection.execute(query)]


def find_finding(connection: Connection, finding_id: str) -> Finding | None:
    row = connection.execute(select(findings).filter_by(id=finding_id)).first()
    return finding_from_row(row) if row else None
