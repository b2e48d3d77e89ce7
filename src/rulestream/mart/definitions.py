"""Every version of every rule set, check and profile. None is ever removed."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select

from rulestream.mart.database import insert_into
from rulestream.mart.tables import definitions

RULESET = "ruleset"


@dataclass(frozen=True)
class StoredDefinition:
    id: int
    kind: str
    name: str
    version: str
    first_seen: datetime
    content: dict[str, Any]


def store_definition(connection: Connection, kind: str, name: str, version: str, content: dict[str, Any]) -> int:
    """Gives the id for results to point to, whether or not the version is new."""
    key = {"kind": kind, "name": name, "version": version}
    find = select(definitions.c.id).filter_by(**key)
    if connection.scalar(find) is None:
        insert = insert_into(connection, definitions).values(**key, first_seen=datetime.now(UTC), content=content)
        connection.execute(insert.on_conflict_do_nothing())
    return int(connection.execute(find).scalar_one())


def versions_of(connection: Connection, kind: str, name: str) -> list[StoredDefinition]:
    """Newest first."""
    query = select(definitions).filter_by(kind=kind, name=name).order_by(definitions.c.id.desc())
    return [StoredDefinition(*row) for row in connection.execute(query)]
