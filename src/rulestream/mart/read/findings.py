"""Lists of findings."""

from sqlalchemy import Connection, select, tuple_

from rulestream.findings.finding import Finding
from rulestream.mart.findings import finding_of
from rulestream.mart.tables.shared import findings


def recent_findings(
    connection: Connection, *, after: str | None = None, limit: int = 50, **equal: str | None
) -> list[Finding]:
    """Newest first, narrowed by `kind`, `name` or `status`. `after` is the id of the previous page's last."""
    order = findings.c.time, findings.c.id
    query = select(findings).filter_by(**{name: value for name, value in equal.items() if value is not None})
    if after:
        query = query.where(tuple_(*order) < select(*order).filter_by(id=after).correlate(None).scalar_subquery())
    query = query.order_by(*(column.desc() for column in order)).limit(limit)
    return [finding_of(row) for row in connection.execute(query)]


def find_finding(connection: Connection, finding_id: str) -> Finding | None:
    row = connection.execute(select(findings).filter_by(id=finding_id)).first()
    return finding_of(row) if row else None
