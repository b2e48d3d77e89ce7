"""Every version of every rule set, check and profile. None is ever removed."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Connection, select, update

from rulestream.mart import bulk
from rulestream.mart.database import insert_into
from rulestream.mart.tables import definitions, id_of, rule_versions, rules
from rulestream.results.definition import RuleSetDefinition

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
    """Returns the id that results refer to, whether or not the version is new."""
    key = {"kind": kind, "name": name, "version": version}
    find = select(definitions.c.id).filter_by(**key)
    if connection.scalar(find) is None:
        insert = insert_into(connection, definitions).values(**key, first_seen=datetime.now(UTC), content=content)
        connection.execute(insert.on_conflict_do_nothing())
    return int(connection.execute(find).scalar_one())


def versions_of(connection: Connection, kind: str, name: str) -> list[StoredDefinition]:
    """Returns the newest first."""
    query = select(definitions).filter_by(kind=kind, name=name).order_by(definitions.c.id.desc())
    return [StoredDefinition(*row) for row in connection.execute(query)]


def store_ruleset(connection: Connection, name: str, version: str, definition: RuleSetDefinition) -> int:
    """Also stores its rules. An unknown definition is stored as a placeholder, and is filled in if it turns up."""
    definition_id = store_definition(connection, RULESET, name, version, definition.content)
    connection.execute(update(definitions).filter_by(id=definition_id, content={}).values(content=definition.content))
    names, versions = [], []
    for rule_name, rule in definition.rules.items():
        rule_id, tags = id_of(name, rule_name), msgspec.json.encode(rule.tags).decode()
        names.append((rule_id, name, rule_name))
        versions.append((definition_id, rule_id, rule.stage, rule.severity, rule.description, tags))
    bulk.add_missing(connection, rules, names)
    bulk.add_missing(connection, rule_versions, versions)
    return definition_id


def find_ruleset(connection: Connection, version: str) -> RuleSetDefinition:
    """Returns an unknown definition if the mart does not have the version."""
    content = connection.scalar(select(definitions.c.content).filter_by(kind=RULESET, version=version))
    return RuleSetDefinition.from_content(content)
