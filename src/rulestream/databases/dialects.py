"""How each kind of database is opened so that it only reads."""

import sqlite3
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from rulestream.databases import mysql
from rulestream.expr.patterns import Pattern
from rulestream.expr.times import as_timestamp

_IN_A_FILE = ("sqlite", "duckdb")
_CONNECT_SECONDS = 10
_pattern = lru_cache(maxsize=64)(Pattern)


def anchored(url: sa.URL, folder: Path) -> sa.URL:
    """With a database file's path taken from the folder, and the driver that we install where none is named."""
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername in mysql.DIALECTS:
        return mysql.with_driver(url)
    if url.get_backend_name() in _IN_A_FILE and url.database and ":" not in url.database:
        return url.set(database=str((folder / url.database).absolute()))
    return url


def read_only_engine(url: sa.URL, timeout: timedelta) -> sa.Engine:
    """It keeps no connection, so a file is not locked between queries and an outage leaves nothing stale."""
    return _OPENERS.get(url.get_backend_name(), _other)(url, timeout)


def set_zone(connection: sa.Connection, zone: ZoneInfo) -> None:
    """Where a day begins for timestamps with a zone, and where those without one are taken to be."""
    if scope := {"postgresql": "LOCAL", "duckdb": "SESSION"}.get(connection.dialect.name):
        connection.exec_driver_sql("SET {} TimeZone = '{}'".format(scope, zone.key.replace("'", "''")))
    elif connection.dialect.name in mysql.DIALECTS:
        mysql.set_zone(connection, zone)


def without_rows(dialect: sa.Dialect) -> str:
    """SQL around a query, at `{}`, that gives only its columns. The dialect must have been connected."""
    # MySQL would run a subquery that gives a single row, and MariaDB takes no WITH in bare brackets.
    if dialect.name == "mysql" and not getattr(dialect, "is_mariadb", False):
        return "(\n{}\n) LIMIT 0"
    return "SELECT * FROM (\n{}\n) checked WHERE 1 = 0"


def interrupt(connection: sa.Connection) -> None:
    """Called from another thread, to stop the statement that is running."""
    if connection.dialect.name in mysql.DIALECTS:
        mysql.kill_query(connection)
        return
    for name in ("interrupt", "cancel_safe", "cancel"):
        if method := getattr(connection.connection.driver_connection, name, None):
            method()
            return


def bindable(dialect: str, value: object, zone: ZoneInfo) -> object:
    """MySQL's timestamps have no zone. SQLite has no decimals, and keeps times as text, as its functions write them."""
    if isinstance(value, datetime) and dialect in ("sqlite", *mysql.DIALECTS):
        local = as_timestamp(value).astimezone(zone).replace(tzinfo=None)
        return local.isoformat(" ") if dialect == "sqlite" else local
    if dialect != "sqlite":
        return value
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


def _postgresql(url: sa.URL, timeout: timedelta) -> sa.Engine:
    patience = {} if "connect_timeout" in url.query else {"connect_timeout": _CONNECT_SECONDS}
    # The server's own limit ends a statement whose client has died. It is a little later than ours.
    limit = f"SET LOCAL statement_timeout = {min(int(timeout.total_seconds() * 1000) + 2000, 2**31 - 1)}"
    opening = ("SET TRANSACTION READ ONLY", limit, "SET LOCAL cursor_tuple_fraction = 1")
    return _beginning_with(opening, sa.create_engine(url, poolclass=sa.NullPool, connect_args=patience))


def _sqlite(url: sa.URL, timeout: timedelta) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        name = url.database or ""
        uri = f"{name if name.startswith('file:') else Path(name).absolute().as_uri()}?mode=ro"
        connection = sqlite3.connect(uri, uri=True, timeout=timeout.total_seconds(), check_same_thread=False)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.create_function("regexp_full_match", 2, _full_match, deterministic=True)
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def _full_match(value: object, pattern: str) -> bool | None:
    return None if value is None else _pattern(pattern).matches(str(value))


def _duckdb(url: sa.URL, _: timedelta) -> sa.Engine:
    # Options in the URL win over these, so views on Parquet files can be let in.
    options = {"read_only": True, "config": {"enable_external_access": False}}
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)


def _other(url: sa.URL, _: timedelta) -> sa.Engine:
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    knows_read_only = url.get_backend_name() == "oracle"
    return _beginning_with(("SET TRANSACTION READ ONLY",) if knows_read_only else (), engine)


def _beginning_with(statements: tuple[str, ...], engine: sa.Engine) -> sa.Engine:
    def begin(connection: sa.Connection) -> None:
        for statement in statements:
            connection.exec_driver_sql(statement)

    sa.event.listen(engine, "engine_connect", begin)
    return engine


_OPENERS: dict[str, Callable[[sa.URL, timedelta], sa.Engine]] = {
    "postgresql": _postgresql,
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    **dict.fromkeys(mysql.DIALECTS, mysql.read_only_engine),
}
