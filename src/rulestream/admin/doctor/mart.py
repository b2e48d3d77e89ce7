"""Whether the mart can be reached and written, without creating or migrating it. Needs the extra `mart`."""

import os
import sqlite3
from collections.abc import Generator
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from rulestream.admin.doctor.diagnosis import Diagnosis, ok, problem, warning
from rulestream.errors import SetupError
from rulestream.mart.database import VERSION_TABLE, Mart, is_schema_current
from rulestream.mart.tables import metadata

_UNWRITABLE = text("""
    SELECT DISTINCT name FROM unnest(CAST(:tables AS text[])) name,
        unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
    WHERE NOT has_table_privilege(to_regclass(name), privilege) ORDER BY name
""")
_UNUSABLE_SEQUENCES = text("""
    SELECT sequence FROM (
        SELECT pg_get_serial_sequence(name, attname) AS sequence
        FROM unnest(CAST(:tables AS text[])) name JOIN pg_attribute ON attrelid = to_regclass(name)
        WHERE attnum > 0 AND NOT attisdropped AND attidentity = ''
    ) serials WHERE NOT has_sequence_privilege(sequence, 'USAGE, UPDATE') ORDER BY sequence
""")
_OF_OTHER_OWNERS = text("""
    SELECT name FROM unnest(CAST(:tables AS text[])) name JOIN pg_class ON oid = to_regclass(name)
    WHERE NOT pg_has_role(relowner, 'USAGE') ORDER BY name
""")


def check_mart(mart: Mart) -> Generator[Diagnosis, None, bool]:
    """Returns whether it is current and in order, so that opening it as a service does will change nothing."""
    if mart.engine.dialect.name == "sqlite":
        is_current, state, problems = _inspect_sqlite(mart)
    else:
        with mart.inspecting() as connection:
            is_current, state = _state(connection, mart)
            problems = _missing_privileges(connection, is_current)
    yield from (problem("mart", f"{mart.place}: {message}") for message in problems)
    if not problems:
        yield state
    return is_current and not problems


def _state(connection: Connection, mart: Mart) -> tuple[bool, Diagnosis]:
    if is_schema_current(connection, mart.place):
        return True, ok("mart", f"{mart.place} is up to date, and can be written")
    existing = inspect(connection).get_table_names()
    if VERSION_TABLE in existing:
        hint = "earlier releases cannot use it then, so back it up and upgrade all services together"
        return False, warning("mart", f"{mart.place} will be migrated by the first service that starts; {hint}")
    if taken := sorted(metadata.tables.keys() & existing):
        return False, problem("mart", f"{mart.place} already has a table {taken[0]}; give it a database of its own")
    return False, _new(mart)


def _new(mart: Mart) -> Diagnosis:
    return ok("mart", f"{mart.place} will be set up by the first service that starts")


def _inspect_sqlite(mart: Mart) -> tuple[bool, Diagnosis, list[str]]:
    path = Path(mart.engine.url.database or "").absolute()
    # The folder too, since SQLite keeps its log beside the file.
    locked = [each for each in (path, path.parent) if each.exists() and not os.access(each, os.R_OK | os.W_OK)]
    problems = [f"this user may not write to {each}; change its owner or mode, or mart.url" for each in locked]
    if problems or not path.exists():
        return False, _new(mart), problems
    # The mart's own engine would switch the file to WAL mode, and `mode=ro` would leave that mode's files behind.
    uri = f"{path.as_uri()}?mode=rw"
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=NullPool)
    try:
        with engine.connect() as connection:
            return *_state(connection, mart), []
    except DBAPIError as error:
        raise SetupError(f"cannot use the mart at {mart.place}: {error.orig}; check mart.url") from None


def _missing_privileges(connection: Connection, is_current: bool) -> list[str]:
    if connection.scalar(text("SHOW transaction_read_only")) == "on":
        return ["it is read-only; name the primary server in mart.url, and turn default_transaction_read_only off"]
    tables, problems = {"tables": list(metadata.tables)}, []
    hints = {
        _UNWRITABLE: "grant this user SELECT, INSERT, UPDATE and DELETE on",
        _UNUSABLE_SEQUENCES: "grant this user USAGE on",
    }
    if not is_current:
        hints = {_OF_OTHER_OWNERS: "to migrate it, start a service once as the owner of"}
        if not connection.scalar(text("SELECT has_schema_privilege(current_schema(), 'CREATE')")):
            problems.append("this user may not create tables; grant it USAGE and CREATE on its schema")
    for query, hint in hints.items():
        if names := list(connection.scalars(query, tables)):
            problems.append(f"a privilege is missing; {hint} {', '.join(names)}")
    return problems
