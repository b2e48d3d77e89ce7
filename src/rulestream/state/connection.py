"""A connection to SQLite or PostgreSQL, with what the state store needs of each. A plain install has no SQLAlchemy."""

import re
import socket
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from rulestream.errors import OutageError, SetupError
from rulestream.state.settings import SQLITE_PREFIX

_WAIT_SECONDS = 10
_TABLES_LOCK = 0x72756C65

Entry = tuple[bytes, int | None, bytes]
"""A stored row's key, time and value."""


class Connection(ABC):
    """Statements have `?` for parameters, and `$` before a table's short name. Connects when first used."""

    name: str
    """For messages: without a password."""
    description: str
    """The same, for a message on another machine."""
    _words: ClassVar[dict[str, str]]
    _error: type[Exception]
    _open: Any = None

    @contextmanager
    def transaction(self, *, read_only: bool = False) -> Iterator[None]:
        """Raises OutageError, after which the transaction may or may not have been committed."""
        try:
            self._open = self._open or self._connect(read_only)
            self.execute("{begin_reading}" if read_only else "{begin_writing}")
            yield
            self.execute("COMMIT")
        except BaseException as error:
            self.close()
            if isinstance(error, self._error):
                raise OutageError(f"cannot use the state in {self.name}: {' '.join(str(error).split())}") from None
            raise

    def execute(self, statement: str, *parameters: object) -> Any:
        return self._open.execute(self._sql(statement), parameters)

    def close(self) -> None:
        if self._open:
            with suppress(self._error):
                self._open.close()
        self._open = None

    def _sql(self, statement: str) -> str:
        return statement.replace("$", "rulestream_state_").format_map(self._words)

    @abstractmethod
    def _connect(self, read_only: bool) -> Any: ...

    @abstractmethod
    def has_tables(self) -> bool: ...

    @abstractmethod
    def lock_tables(self) -> None:
        """Keeps other instances from creating the tables too, until the transaction ends."""

    @abstractmethod
    def read_entries(self, tracker_id: int, keys: Sequence[bytes]) -> list[tuple[bytes, bytes]]: ...

    @abstractmethod
    def write_entries(self, tracker_id: int, entries: Sequence[Entry], deleted: Sequence[bytes]) -> None: ...


_ON_CONFLICT = "ON CONFLICT (tracker, key) DO UPDATE SET time = excluded.time, value = excluded.value"


class SqliteConnection(Connection):
    _words: ClassVar = {
        "begin_reading": "BEGIN",
        "begin_writing": "BEGIN IMMEDIATE",
        "for_update": "",
        "greatest": "MAX",
        "bytes": "BLOB",
        "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "clustered": "WITHOUT ROWID",
    }
    _error = sqlite3.Error

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.description = path, str(path), f"{path.absolute()} on {socket.gethostname()}"

    def _connect(self, read_only: bool) -> Any:
        if read_only and not self.path.exists():
            return sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        try:
            self.path.touch(0o600)
        except OSError as error:
            raise SetupError(
                f"cannot keep state in {self.path}: {error.strerror}; set state.url to a writable place that lasts"
            ) from None
        connection = sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        # FULL, because Kafka's commit must not outlive the state that it relies on, even in a power cut.
        # Keys are hashes, so each write dirties a page of its own, and small pages cost less.
        for setting in (
            "page_size = 2048",
            "journal_mode = WAL",
            "synchronous = FULL",
            "cache_size = -48000",
            "wal_autocheckpoint = 40000",
        ):
            connection.execute(f"PRAGMA {setting}")
        return connection

    def has_tables(self) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = '$pipelines'").fetchone())

    def lock_tables(self) -> None:
        """A writing transaction has locked the whole file already."""

    def read_entries(self, tracker_id: int, keys: Sequence[bytes]) -> list[tuple[bytes, bytes]]:
        # Padded to a few lengths, since the driver keeps a large prepared statement for each.
        padded = [*keys, *[None] * ((1 << (len(keys) - 1).bit_length()) - len(keys))]
        statement = f"SELECT key, value FROM $entries WHERE tracker = ? AND key IN ({','.join('?' * len(padded))})"
        return list(self.execute(statement, tracker_id, *padded))

    def write_entries(self, tracker_id: int, entries: Sequence[Entry], deleted: Sequence[bytes]) -> None:
        self._open.executemany(
            self._sql(f"INSERT INTO $entries VALUES ({tracker_id}, ?, ?, ?) {_ON_CONFLICT}"), entries
        )
        self._open.executemany(
            self._sql(f"DELETE FROM $entries WHERE tracker = {tracker_id} AND key = ?"), zip(deleted)
        )


class PostgresConnection(Connection):
    _words: ClassVar = {
        "begin_reading": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        # A frozen instance must not keep the others from the pipeline's lock.
        "begin_writing": "BEGIN ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{_WAIT_SECONDS}s'; "
        f"SET LOCAL statement_timeout = '{3 * _WAIT_SECONDS}s'; SET LOCAL enable_seqscan = off",
        "for_update": "FOR UPDATE",
        "greatest": "GREATEST",
        "bytes": "BYTEA",
        "serial": "INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "clustered": "",
    }

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ModuleNotFoundError:
            raise SetupError("state in PostgreSQL needs psycopg; install rulestream with its extra [mart]") from None
        self._library, self._error = psycopg, psycopg.Error
        self._url = re.sub(r"^\w+(\+\w+)?:", "postgresql:", url)
        try:
            parts = psycopg.conninfo.conninfo_to_dict(self._url)
        except psycopg.Error:
            raise SetupError("state.url is not a valid URL; write postgresql://USER:PASSWORD@HOST/DATABASE") from None
        self._defaults = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 10} | parts
        self.name = self.description = (
            f"the PostgreSQL database {parts.get('dbname', '')} at {parts.get('host', 'localhost')}"
        )

    def _connect(self, read_only: bool) -> Any:
        # Without prepared statements, so that it works behind a transaction pooler.
        return self._library.connect(autocommit=True, prepare_threshold=None, **self._defaults)  # type: ignore[arg-type]

    def _sql(self, statement: str) -> str:
        return super()._sql(statement).replace("?", "%b")

    def execute(self, statement: str, *parameters: object) -> Any:
        return self._open.execute(self._sql(statement), parameters or None, binary=bool(parameters))

    def has_tables(self) -> bool:
        return bool(self.execute("SELECT to_regclass('$pipelines') IS NOT NULL").fetchone()[0])

    def lock_tables(self) -> None:
        self.execute(f"SELECT pg_advisory_xact_lock({_TABLES_LOCK})")

    def read_entries(self, tracker_id: int, keys: Sequence[bytes]) -> list[tuple[bytes, bytes]]:
        # A lateral join is a key lookup whatever the table's statistics say, and they lag far behind a new table.
        lookup = "SELECT value FROM $entries WHERE tracker = ? AND key = wanted LIMIT 1"
        statement = f"SELECT wanted, value FROM unnest(?::bytea[]) wanted, LATERAL ({lookup}) found"
        rows: list[tuple[bytes, bytes]] = self.execute(statement, list(keys), tracker_id).fetchall()
        return rows

    def write_entries(self, tracker_id: int, entries: Sequence[Entry], deleted: Sequence[bytes]) -> None:
        if entries:
            rows = "SELECT ?, * FROM unnest(?::bytea[], ?::bigint[], ?::bytea[])"
            columns = map(list, zip(*entries, strict=True))
            self.execute(f"INSERT INTO $entries {rows} {_ON_CONFLICT}", tracker_id, *columns)
        if deleted:
            self.execute("DELETE FROM $entries WHERE tracker = ? AND key = ANY(?::bytea[])", tracker_id, list(deleted))


def connection_to(url: str) -> Connection:
    return (
        SqliteConnection(Path(url.removeprefix(SQLITE_PREFIX))) if url.startswith("sqlite") else PostgresConnection(url)
    )
