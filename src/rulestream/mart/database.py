"""Opening the mart, and its transactions."""

import logging
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, func, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from rulestream.errors import OutageError, SetupError
from rulestream.mart import schema
from rulestream.mart.engines import WRITES, checked_url, engine_for
from rulestream.mart.settings import mart_settings
from rulestream.settings.file import SettingsFile

# The classes of SQLSTATE that pass: connection, idle time-out, rollback, resources, locks, shut-down and I/O.
_PASSING_STATES = ("08", "25P03", "40", "53", "55P03", "57", "58")
_PASSING_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_WRONG_STATES = ("25006", "3F000", "42501")
_WRONG_CODES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CORRUPT)
_WRONG_LOGINS = ("authentication failed", "does not exist", "no password supplied", "pg_hba.conf", "invalid ")


class Mart:
    """Any thread may use it. A transaction raises OutageError if the database is away, SetupError if it refuses."""

    def __init__(self, url: str, folder: Path = Path()) -> None:
        """Connects only when first used. A relative SQLite path starts at `folder`."""
        address = checked_url(url, folder)
        self.engine = engine_for(address)
        self.place = address.set(drivername=address.get_backend_name(), query={}).render_as_string()
        """The URL without its password."""
        self._is_migrated = False

    @classmethod
    def of(cls, file: SettingsFile) -> "Mart":
        return cls(mart_settings(file).url, file.folder)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Keep it short: in SQLite it holds up every other writer."""
        self.migrate()
        with self._transaction(**{WRITES: True}) as connection:
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        self.migrate()
        with self._transaction() as connection:
            yield connection

    @contextmanager
    def inspecting(self) -> Iterator[Connection]:
        """As `reading`, but the tables are neither created nor migrated."""
        with self._transaction() as connection:
            yield connection

    def migrate(self) -> None:
        """Creates or upgrades the tables, once. Any number of processes may do so at the same time."""
        if self._is_migrated:
            return
        with self._transaction() as connection:
            is_current = schema.is_current(connection, self.place)
        if not is_current:
            with self._transaction(**{WRITES: True}) as connection:
                lock(connection, "migrations")
                if not schema.is_current(connection, self.place):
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
            schema.migrate(connection)
        except DBAPIError as error:
            if "already exists" not in (why := _reason(error.orig)):
                raise
            raise SetupError(f"cannot set up the mart at {self.place}: {why}; give it a database of its own") from None

    @contextmanager
    def _transaction(self, **options: Any) -> Iterator[Connection]:
        try:
            with self.engine.connect().execution_options(**options) as connection, connection.begin():
                yield connection
        except (DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if kind := self._kind_of(cause):
                mend = "; check mart.url and its rights" if kind is SetupError else ""
                raise kind(f"cannot use the mart at {self.place}: {_reason(cause)}{mend}") from None
            raise

    def _kind_of(self, cause: BaseException | None) -> type[Exception] | None:
        if isinstance(cause, sqlite3.Error):
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            return OutageError if code in _PASSING_CODES else SetupError if code in _WRONG_CODES else None
        if state := getattr(cause, "sqlstate", None):
            return OutageError if state.startswith(_PASSING_STATES) else SetupError if state in _WRONG_STATES else None
        # A failure to connect has no state. A login that has worked before may work again.
        if not self._is_migrated and any(words in str(cause) for words in _WRONG_LOGINS):
            return SetupError
        return OutageError if isinstance(cause, self.engine.dialect.loaded_dbapi.OperationalError) else None


def lock(connection: Connection, name: str) -> None:
    """Waits for others who hold the name, until their transactions end. In SQLite, `writing` alone does that."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(lock_number(name))))


def lock_number(name: str) -> int:
    return zlib.crc32(f"rulestream {name}".encode())


def insert_into(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Inserts the rows, each in place of any with the same primary key."""
    if rows:
        insert = insert_into(connection, table)
        changes = {name: insert.excluded[name] for name in rows[0]}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes), rows)


def _reason(cause: BaseException | None) -> str:
    return str(cause).partition("\n")[0]


log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10.0
_TRIES, _WAIT = 10, 0.2
"""How often a loader asks for its turn, and what share of its patience it waits each time."""
_TURN = "load"
_LOCK_NOT_AVAILABLE = "55P03"
# A time-out on the holder's side would miss one that froze in the middle of a statement.
_EVICT = text("""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid::bigint = :number AND objsubid = 1
      AND datname = current_database() AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
""")


@contextmanager
def write_lock(mart: Mart, patience: float = PATIENCE_SECONDS) -> Iterator[Connection]:
    """A transaction that has the turn. In PostgreSQL a loader that freezes in its turn loses it, and its batch."""
    for _ in range(_TRIES):
        with mart.writing() as connection:
            if connection.dialect.name == "sqlite" or _has_turn(connection, _WAIT * patience):
                yield connection
                return
        with mart.writing() as connection:
            if any(connection.scalars(_EVICT, {"number": lock_number(_TURN), "seconds": patience})):
                log.warning("ended the transaction of a loader that had not been heard from for %g s", patience)
    raise OutageError(f"other loaders have been writing to the mart for {_TRIES * _WAIT * patience:g} s on end")


def _has_turn(connection: Connection, seconds: float) -> bool:
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {int(seconds * 1000)}")
    try:
        lock(connection, _TURN)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        return False
    connection.exec_driver_sql("SET LOCAL lock_timeout TO DEFAULT")
    return True
