"""Findings in the mart."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row

from rulestream.findings.finding import Finding
from rulestream.mart.database import insert_into
from rulestream.mart.tables.shared import findings
from rulestream.rules.outcome import Status


def store_finding(connection: Connection, finding: Finding, *, is_sent: bool = False) -> bool:
    """Says whether it is new: a repeated id changes nothing. One that is not sent waits for the outbox."""
    values = asdict(finding) | {"send_after": None if is_sent else datetime.now(UTC)}
    del values["format"]
    insert = insert_into(connection, findings).values(values).on_conflict_do_nothing()
    return connection.scalar(insert.returning(findings.c.id)) is not None


def finding_of(row: Row[Any]) -> Finding:
    values: dict[str, Any] = {**row._asdict(), "status": Status(row.status)}
    del values["send_after"], values["delivered"]
    return Finding(**values)
