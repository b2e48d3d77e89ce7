"""Connections to SQLite and PostgreSQL, set up for several processes at once."""

import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from rulestream.errors import SetupError

WRITES = "mart_writes"
"""The execution option that marks a transaction as one that will write."""

_BUSY_SECONDS = 30
_EXAMPLES = "such as sqlite:///quality.db or postgresql://USER:PASSWORD@HOST/DATABASE"


def checked_url(text: str, folder: Path = Path()) -> URL:
    """Raises SetupError, without repeating a text that may hold a password."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise SetupError(f"the mart's url must be a database URL, {_EXAMPLES}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise SetupError(
            f"the mart can be in SQLite or PostgreSQL, not {url.get_backend_name()}; use a URL {_EXAMPLES}"
        )
    if not url.database or url.database == ":memory:":
        raise SetupError("a mart in SQLite needs a file, as in sqlite:///quality.db")
    return url.set(drivername="sqlite", database=str(folder / url.database))


def engine_for(url: URL) -> Engine:
    # Parameters are record values, which must not reach a log through an error's text.
    if url.get_backend_name() == "postgresql":
        usual = {"connect_timeout": 10, "application_name": "rulestream", "client_encoding": "utf8"}
        given = {key: value for key, value in usual.items() if key not in url.query}
        engine = create_engine(url, connect_args=given, pool_pre_ping=True, hide_parameters=True)
        event.listen(engine, "connect", _prepare_postgresql)
        return engine
    if not (folder := Path(url.database or "").parent).is_dir():
        raise SetupError(f"the mart's folder {folder} does not exist; create it, or change mart.url")
    engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, hide_parameters=True)
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _prepare_postgresql(connection: Any, _: object) -> None:
    # A plan that was kept from when a table was empty would be wrong once it is full.
    connection.prepare_threshold = None
    # Compiling a query takes longer than any of ours runs.
    connection.execute("SET TIME ZONE 'UTC'; SET jit = off")
    connection.commit()


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Left to itself, the driver would run DDL and reads outside the transaction.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # This statement does not wait for another process that is running it too.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads first and asks for the lock later fails at once, instead of waiting its turn.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get(WRITES) else "BEGIN")
