"""Opens the mart in SQLite or PostgreSQL: connections, transactions, locks and migrations."""

import logging
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, column, create_engine, event, func, inspect, select, table, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from rulestream.errors import OutageError, SetupError
from rulestream.mart.settings import mart_settings, parse_mart_url
from rulestream.settings.file import SettingsFile

log = logging.getLogger(__name__)

_Args = ParamSpec("_Args")
_Answer = TypeVar("_Answer")

VERSION_TABLE = "mart_version"

_MIGRATIONS = Path(__file__).with_name("migrations")
# Alembic keeps the running migration in module globals.
_ALEMBIC_LOCK = threading.Lock()

_WRITES = "mart_writes"
"""The execution option that marks a transaction as one that will write."""

_BUSY_SECONDS = 30

# Transient SQLSTATE classes: connection, idle timeout, rollback, resources, locks, shutdown and I/O.
_TRANSIENT_STATES = ("08", "25P03", "40", "53", "55P03", "57", "58")
_TRANSIENT_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_SETUP_STATES = ("25006", "3F000", "42501")
_SETUP_CODES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CORRUPT)
_LOGIN_ERRORS = ("authentication failed", "does not exist", "no password supplied", "pg_hba.conf", "invalid ")

_LOCK_TIMEOUT_SECONDS = 10.0
_LOCK_TRIES, _LOCK_WAIT = 10, 0.2
"""How often a loader asks for the write lock, and what share of the timeout it waits each time."""
_WRITE_LOCK = "load"
_LOCK_NOT_AVAILABLE = "55P03"
# A timeout on the holder's side would miss one that froze in the middle of a statement.
_EVICT = text("""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid::bigint = :number AND objsubid = 1
      AND datname = current_database() AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
""")


class Mart:
    """Thread-safe. A transaction raises OutageError if the database is unavailable, and SetupError if it denies us."""

    def __init__(self, url: str, folder: Path = Path()) -> None:
        """Connects only when first used. A relative SQLite path starts at `folder`."""
        address = parse_mart_url(url, folder)
        self.engine = _create_engine(address)
        self.place = address.set(drivername=address.get_backend_name(), query={}).render_as_string()
        """The URL without its password."""
        self._is_migrated = False

    @classmethod
    def of(cls, file: SettingsFile) -> "Mart":
        return cls(mart_settings(file).url, file.folder)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A write transaction. Keep it short: in SQLite it blocks every other writer."""
        self.migrate()
        with self._transaction(**{_WRITES: True}) as connection:
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Every query in it sees the same snapshot, so that a page's figures agree with each other."""
        self.migrate()
        options = {"isolation_level": "REPEATABLE READ"} if self.engine.dialect.name == "postgresql" else {}
        with self._transaction(**options) as connection:
            yield connection

    def read(
        self, query: Callable[Concatenate[Connection, _Args], _Answer], /, *args: _Args.args, **kwargs: _Args.kwargs
    ) -> _Answer:
        """Runs one query function in a transaction of its own."""
        with self.reading() as connection:
            return query(connection, *args, **kwargs)

    @contextmanager
    def inspecting(self) -> Iterator[Connection]:
        """Like `reading`, but the tables are neither created nor migrated."""
        with self._transaction() as connection:
            yield connection

    def migrate(self) -> None:
        """Creates or upgrades the tables, once. Any number of processes may do so at the same time."""
        if self._is_migrated:
            return
        with self._transaction() as connection:
            is_current = is_schema_current(connection, self.place)
        if not is_current:
            with self._transaction(**{_WRITES: True}) as connection:
                lock(connection, "migrations")
                if not is_schema_current(connection, self.place):
                    self._migrate(connection)
        self._is_migrated = True

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> "Mart":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _migrate(self, connection: Connection) -> None:
        try:
            _upgrade(connection)
        except DBAPIError as error:
            if "already exists" not in (reason := _reason(error.orig)):
                raise
            raise SetupError(
                f"cannot set up the mart at {self.place}: {reason}; give it a database of its own"
            ) from None

    @contextmanager
    def _transaction(self, **options: Any) -> Iterator[Connection]:
        try:
            with self.engine.connect().execution_options(**options) as connection, connection.begin():
                yield connection
        except (DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if error_type := self._error_type(cause):
                hint = "; check mart.url and its rights" if error_type is SetupError else ""
                raise error_type(f"cannot use the mart at {self.place}: {_reason(cause)}{hint}") from None
            raise

    def _error_type(self, cause: BaseException | None) -> type[Exception] | None:
        if isinstance(cause, sqlite3.Error):
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            return OutageError if code in _TRANSIENT_CODES else SetupError if code in _SETUP_CODES else None
        if state := getattr(cause, "sqlstate", None):
            is_transient = state.startswith(_TRANSIENT_STATES)
            return OutageError if is_transient else SetupError if state in _SETUP_STATES else None
        # A failure to connect has no state. A login that has worked before may work again.
        if not self._is_migrated and any(phrase in str(cause) for phrase in _LOGIN_ERRORS):
            return SetupError
        return OutageError if isinstance(cause, self.engine.dialect.loaded_dbapi.OperationalError) else None


def lock(connection: Connection, name: str) -> None:
    """Takes a named advisory lock until the transaction ends. In SQLite, `writing` alone excludes other writers."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_lock_id(name))))


def _lock_id(name: str) -> int:
    return zlib.crc32(f"rulestream {name}".encode())


@contextmanager
def write_lock(mart: Mart, timeout: float = _LOCK_TIMEOUT_SECONDS) -> Iterator[Connection]:
    """A transaction that holds the loaders' write lock. They share counts, and would otherwise deadlock.

    In PostgreSQL, a holder that is silent for `timeout` seconds is disconnected, and loses its batch.
    """
    for _ in range(_LOCK_TRIES):
        with mart.writing() as connection:
            if connection.dialect.name == "sqlite" or _try_write_lock(connection, _LOCK_WAIT * timeout):
                yield connection
                return
        with mart.writing() as connection:
            if any(connection.scalars(_EVICT, {"number": _lock_id(_WRITE_LOCK), "seconds": timeout})):
                log.warning("ended the transaction of a loader that had not been heard from for %g s", timeout)
    waited = _LOCK_TRIES * _LOCK_WAIT * timeout
    raise OutageError(f"other loaders have been writing to the mart for {waited:g} s without a break")


def _try_write_lock(connection: Connection, seconds: float) -> bool:
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {int(seconds * 1000)}")
    try:
        lock(connection, _WRITE_LOCK)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        return False
    connection.exec_driver_sql("SET LOCAL lock_timeout TO DEFAULT")
    return True


def insert_into(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """Returns an INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Inserts the rows, replacing any with the same primary key."""
    if rows:
        insert = insert_into(connection, table)
        changes = {name: insert.excluded[name] for name in rows[0]}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes), rows)


def _reason(cause: BaseException | None) -> str:
    return str(cause).partition("\n")[0]


def _create_engine(url: URL) -> Engine:
    # Parameters are record values, which must not reach a log through an error's text.
    if url.get_backend_name() == "postgresql":
        defaults = {"connect_timeout": 10, "application_name": "rulestream", "client_encoding": "utf8"}
        given = {key: value for key, value in defaults.items() if key not in url.query}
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
    # A cached plan from when a table was empty would be wrong once it is full.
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
    # A transaction that reads first and asks for the lock later fails at once, instead of waiting.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get(_WRITES) else "BEGIN")


def revisions() -> list[str]:
    return sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


def is_schema_current(connection: Connection, place: str) -> bool:
    """Raises SetupError for a mart that a later release has migrated."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    found, known = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE))), revisions()
    if found is not None and found not in known:
        raise SetupError(
            f"the mart at {place} is from a later release of rulestream: its tables are at revision {found}, "
            f"and this release knows up to {known[-1]}; upgrade rulestream"
        )
    return found == known[-1]


def _upgrade(connection: Connection) -> None:
    """Runs in the caller's transaction, so that a migration is atomic."""
    from alembic import command, config

    setup = config.Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    setup.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with _ALEMBIC_LOCK:
        command.upgrade(setup, "head")
