"""What differs between databases: read-only sessions, time zones, cancelling a query, and SQL's lexical syntax."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from rulestream.errors import SetupError
from rulestream.expr.patterns import Pattern
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import as_timestamp

MYSQL_DIALECTS = ("mysql", "mariadb")
"""The first may name a server of either kind."""

_SESSION_ID = "rulestream_session_id"
_LONGEST_LIMIT_SECONDS = 4_000_000
_IN_A_FILE = ("sqlite", "duckdb")
_CONNECT_SECONDS = 10
_pattern = lru_cache(maxsize=64)(Pattern)


def resolve_url(url: sa.URL, folder: Path) -> sa.URL:
    """Resolves a database file's path against the folder, and picks the installed driver if none is named."""
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername in MYSQL_DIALECTS:
        return _mysql_with_driver(url)
    if url.get_backend_name() in _IN_A_FILE and url.database and ":" not in url.database:
        return url.set(database=str((folder / url.database).absolute()))
    return url


def read_only_engine(url: sa.URL, timeout: timedelta) -> sa.Engine:
    """The engine has no pool, so a file is not locked between queries and an outage leaves no stale connection."""
    return _ENGINE_FACTORIES.get(url.get_backend_name(), _other)(url, timeout)


def set_zone(connection: sa.Connection, zone: ZoneInfo) -> None:
    """Sets the session's time zone, which decides where days begin and how naive timestamps are read."""
    if scope := {"postgresql": "LOCAL", "duckdb": "SESSION"}.get(connection.dialect.name):
        connection.exec_driver_sql("SET {} TimeZone = '{}'".format(scope, zone.key.replace("'", "''")))
    elif connection.dialect.name in MYSQL_DIALECTS:
        _mysql_set_zone(connection, zone)
    elif isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        driver.create_function("instant", 1, partial(_instant, zone), deterministic=True)
        driver.create_function("local_date", 1, partial(_local_date, zone), deterministic=True)


def without_rows(dialect: sa.Dialect) -> str:
    """Returns SQL that wraps a query, at `{}`, to fetch only its columns. The dialect must have connected."""
    # MySQL would run a subquery that returns a single row, and MariaDB takes no WITH in bare brackets.
    if dialect.name == "mysql" and not getattr(dialect, "is_mariadb", False):
        return "(\n{}\n) LIMIT 0"
    return "SELECT * FROM (\n{}\n) checked WHERE 1 = 0"


def interrupt(connection: sa.Connection) -> None:
    """Called from another thread, to stop the statement that is running."""
    if connection.dialect.name in MYSQL_DIALECTS:
        _mysql_kill_query(connection)
        return
    for name in ("interrupt", "cancel_safe", "cancel"):
        if method := getattr(connection.connection.driver_connection, name, None):
            method()
            return


def bindable(dialect: str, value: object, zone: ZoneInfo) -> object:
    """MySQL's timestamps have no zone. SQLite has no decimals, and keeps times as text, as its functions write them."""
    if isinstance(value, datetime) and dialect in ("sqlite", *MYSQL_DIALECTS):
        local = as_timestamp(value).astimezone(zone).replace(tzinfo=None)
        return local.isoformat(" ") if dialect == "sqlite" else local
    if dialect != "sqlite":
        return value
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


def _postgresql(url: sa.URL, timeout: timedelta) -> sa.Engine:
    connect_args = {} if "connect_timeout" in url.query else {"connect_timeout": _CONNECT_SECONDS}
    # The server's own limit ends a statement whose client has died. It is a little later than ours.
    limit = f"SET LOCAL statement_timeout = {min(int(timeout.total_seconds() * 1000) + 2000, 2**31 - 1)}"
    opening = ("SET TRANSACTION READ ONLY", limit, "SET LOCAL cursor_tuple_fraction = 1")
    return _on_connect(opening, sa.create_engine(url, poolclass=sa.NullPool, connect_args=connect_args))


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


def _instant(zone: ZoneInfo, value: Any) -> Any:
    """ISO 8601 text in one form, which sorts as time does. Anything else stays as it is."""
    moment = parse_timestamp(value, zone=zone) if isinstance(value, str) else None
    return moment.isoformat(timespec="microseconds") if moment else value


def _local_date(zone: ZoneInfo, value: Any) -> Any:
    moment = parse_timestamp(value, zone=zone) if isinstance(value, str) else None
    return moment.astimezone(zone).date().isoformat() if moment else value


def _duckdb(url: sa.URL, _: timedelta) -> sa.Engine:
    # Options in the URL win over these, so views on Parquet files can be let in.
    options = {"read_only": True, "config": {"enable_external_access": False}}
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)


def _other(url: sa.URL, _: timedelta) -> sa.Engine:
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    knows_read_only = url.get_backend_name() == "oracle"
    return _on_connect(("SET TRANSACTION READ ONLY",) if knows_read_only else (), engine)


def _on_connect(statements: tuple[str, ...], engine: sa.Engine) -> sa.Engine:
    def begin(connection: sa.Connection) -> None:
        for statement in statements:
            connection.exec_driver_sql(statement)

    sa.event.listen(engine, "engine_connect", begin)
    return engine


# MySQL and MariaDB


def _mysql_with_driver(url: sa.URL) -> sa.URL:
    """SQLAlchemy's default, mysqlclient, where it is installed, and otherwise PyMySQL."""
    return url if find_spec("MySQLdb") else url.set(drivername=f"{url.drivername}+pymysql")


def _mysql_read_only_engine(url: sa.URL, timeout: timedelta) -> sa.Engine:
    # The server's own limit ends a query whose client has died. It also counts the time that we spend on the rows.
    seconds = min(int(10 * timeout.total_seconds()) + 2, _LONGEST_LIMIT_SECONDS)

    def begin(connection: sa.Connection) -> None:
        connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        session_id, version = connection.exec_driver_sql("SELECT connection_id(), version()").one()
        connection.info[_SESSION_ID] = int(session_id)
        # By default, a recursive query ends after 1,000 steps: in MariaDB with only a warning.
        if "mariadb" in version.lower():
            limits = f"max_statement_time = {seconds}, max_recursive_iterations = {2**32 - 1}"
        else:
            limits = f"max_execution_time = {seconds * 1000}, cte_max_recursion_depth = {2**32 - 1}"
        # By default, a quotient gains only four places, and a small share is rounded to 0.
        connection.exec_driver_sql(f"SET SESSION {limits}, div_precision_increment = 16")

    engine = sa.create_engine(url, poolclass=sa.NullPool)
    sa.event.listen(engine, "engine_connect", begin)
    return engine


def _mysql_set_zone(connection: sa.Connection, zone: ZoneInfo) -> None:
    """A server knows zones by name only if their tables were loaded. Without them, today's offset stands in."""
    is_known = connection.scalar(sa.text("SELECT convert_tz(now(), '+00:00', :zone)"), {"zone": zone.key})
    offset = f"{datetime.now(zone):%z}"
    name = zone.key if is_known else f"{offset[:3]}:{offset[3:5]}"
    connection.execute(sa.text("SET SESSION time_zone = :zone"), {"zone": name})


def _mysql_kill_query(connection: sa.Connection) -> None:
    """From a second connection. Any login may stop its own queries."""
    with connection.engine.connect() as other:
        other.exec_driver_sql(f"KILL QUERY {connection.info[_SESSION_ID]}")


_ENGINE_FACTORIES: dict[str, Callable[[sa.URL, timedelta], sa.Engine]] = {
    "postgresql": _postgresql,
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    **dict.fromkeys(MYSQL_DIALECTS, _mysql_read_only_engine),
}

# SQL text, tokenized just far enough to tell code from quotes and comments

_STANDARD = r"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<quoted> [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*` | (?P<tag> \$[A-Za-z_]*\$ ) .*? (?P=tag) )
"""
# MySQL runs what stands in /*! */, and takes a backslash as an escape in any text.
_MYSQL = r"""
      (?P<comment> (?: --(?!\S) | \# ) [^\n]* | /\*(?!M?!).*?\*/ )
    | (?P<quoted> '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | `[^`]*` )
"""
_REST = r"""
    | (?P<parameter> (?<![\w\])]) :[A-Za-z_]\w* )
    | (?P<space> \s+ )
    | (?P<end> ; )
    | (?P<code> \w+ | :: | . )
"""
_QUERY_KEYWORDS = ("select", "with", "values", "from", "table", "(")


class QueryError(SetupError):
    """The statement is wrong, was rejected or took too long. The text holds no secret."""


def parameters_in(sql: str, dialect: str) -> list[str]:
    """The name of each `:parameter`, once."""
    return list({text[1:]: None for kind, text in _tokens(sql, dialect) if kind == "parameter"})


def for_sqlalchemy(sql: str, dialect: str) -> str:
    """Escapes every colon that is not a parameter. Raises QueryError unless the text is a single query."""
    tokens = list(_tokens(sql, dialect))
    while tokens and tokens[-1][0] in ("comment", "space", "end"):
        tokens.pop()
    if any(kind == "end" for kind, _ in tokens):
        raise QueryError("there is more than one statement here; write one query")
    if next((text.lower() for kind, text in tokens if kind not in ("comment", "space")), "") not in _QUERY_KEYWORDS:
        raise QueryError("only a query can be run here; start with SELECT or WITH")
    # A read-only transaction does not stop INTO OUTFILE.
    words = {text.lower().lstrip("0123456789") for kind, text in tokens if kind == "code"}
    if dialect in MYSQL_DIALECTS and "into" in words and words & {"outfile", "dumpfile"}:
        raise QueryError("a query cannot write a file here; remove INTO")
    # The space lets a cast follow a parameter, as in :day::date.
    return "".join(f"{text} " if kind == "parameter" else text.replace(":", r"\:") for kind, text in tokens)


def _tokens(sql: str, dialect: str) -> Iterator[tuple[str | None, str]]:
    pattern = (_MYSQL if dialect in MYSQL_DIALECTS else _STANDARD) + _REST
    return ((token.lastgroup, token[0]) for token in re.finditer(pattern, sql, re.VERBOSE | re.DOTALL))
