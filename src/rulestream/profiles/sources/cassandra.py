"""The tables of a Cassandra keyspace."""

import logging
import socket
import ssl
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from cassandra import AuthenticationFailed, DriverException, OperationTimedOut, RequestExecutionException
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.metadata import escape_name
from cassandra.policies import WhiteListRoundRobinPolicy
from cassandra.protocol import ErrorMessage
from cassandra.query import tuple_factory

from rulestream.databases.catalogue import resolve_name
from rulestream.databases.database import Database
from rulestream.errors import OutageError, SetupError
from rulestream.expr.paths import format_field
from rulestream.expr.values import Row
from rulestream.profiles.model import Origin, Profile
from rulestream.profiles.sources.base import RecordSource, SourceTable
from rulestream.profiles.sources.cassandra_values import ExactProtocolHandler, value_of

_PORT = 9042
_PAGE_ROWS = 1000
_TO_CONNECT = timedelta(seconds=10)
_KEY_KINDS = ("partition_key", "clustering")


class CassandraSource(RecordSource):
    """Connects only to the node that the URL names, which fetches what it lacks from the others."""

    def __init__(self, database: Database) -> None:
        url = database.url
        if not (url.host and url.database) or "@" in url.host + url.database:
            raise SetupError("write cassandra://USER:PASSWORD@HOST:PORT/KEYSPACE, with %40 for an @ in the password")
        for option in url.query.keys() - {"sslrootcert"}:
            raise SetupError(f"a Cassandra URL has no option {option}, only sslrootcert")
        self.origin = Origin(name=database.name, kind="database")
        self._database, self._host, self._keyspace = database, url.host, url.database
        logging.getLogger("cassandra").setLevel(logging.CRITICAL)  # what matters is also raised

    def tables(self, names: Sequence[str]) -> list[SourceTable]:
        with self._session() as session:
            keyspaces = [name for (name,) in session.execute("SELECT keyspace_name FROM system_schema.keyspaces")]
            self._keyspace = resolve_name(keyspaces, self._keyspace, f"Cassandra at {self._host} has no keyspace")
            listing = "SELECT table_name, column_name, kind, position FROM system_schema.columns"
            columns: dict[str, list[Any]] = {}
            for table, *column in session.execute(f"{listing} WHERE keyspace_name = %s", [self._keyspace]):
                columns.setdefault(table, []).append(column)
        if not columns:
            raise SetupError(f"the keyspace {self._keyspace} has no tables")
        lacking = f"the keyspace {self._keyspace} has no table"
        chosen = [resolve_name(columns, name.removeprefix(f"{self._keyspace}."), lacking) for name in names]
        return [_table(name, columns[name]) for name in chosen or columns]

    def rows(self, table: SourceTable, reference: Profile | None = None) -> Generator[Row, None, None]:
        """Reads a page at a time, in token order, which is the same each time."""
        with self._session() as session:
            session.client_protocol_handler, session.default_fetch_size = ExactProtocolHandler, _PAGE_ROWS
            rows = session.execute(f"SELECT * FROM {escape_name(self._keyspace)}.{escape_name(table.name)}")
            names, types = rows.column_names, rows.column_types
            for row in rows:
                yield dict(zip(names, map(value_of, row, types), strict=True))

    @contextmanager
    def _session(self) -> Iterator[Any]:
        where = f"Cassandra ({self._database.shown_url})"
        try:
            with self._cluster() as cluster:
                yield cluster.connect()
        except NoHostAvailable as error:
            cause = next(iter(error.errors.values()), error)
            if isinstance(cause, AuthenticationFailed):
                problem = "rejects the user or the password" if self._database.url.username else "needs a login"
                raise SetupError(f"{where} {problem}; write cassandra://USER:PASSWORD@HOST/KEYSPACE") from None
            raise OutageError(f"cannot reach {where}: {cause}") from None
        except socket.gaierror as error:
            raise OutageError(f"cannot reach {where}: {error}") from None
        except (OperationTimedOut, RequestExecutionException) as error:
            raise OutageError(f"{where} did not answer: {error}") from None
        except (DriverException, ErrorMessage) as error:
            raise SetupError(f"{where} cannot be read: {error}") from None

    def _cluster(self) -> Any:
        url, timeout = self._database.url, self._database.timeout
        node = WhiteListRoundRobinPolicy([self._host])
        profile = ExecutionProfile(node, request_timeout=timeout.total_seconds(), row_factory=tuple_factory)
        return Cluster(
            [self._host],
            url.port or _PORT,
            auth_provider=PlainTextAuthProvider(url.username, url.password or "") if url.username else None,
            execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            connect_timeout=min(timeout, _TO_CONNECT).total_seconds(),
            protocol_version=4,
            schema_metadata_enabled=False,
            token_metadata_enabled=False,
            **self._tls(),
        )

    def _tls(self) -> dict[str, Any]:
        if not (roots := self._database.url.query.get("sslrootcert")):
            return {}
        try:
            context = ssl.create_default_context(cafile=None if roots == "system" else str(roots))
        except OSError as error:
            raise SetupError(f"sslrootcert: {roots} is not a file of certificates: {error.strerror}") from None
        return {"ssl_context": context, "ssl_options": {"server_hostname": self._host}}


def _table(name: str, columns: list[Any]) -> SourceTable:
    """Each column is its name, its kind and its position in that part of the key."""
    parts = sorted((_KEY_KINDS.index(kind), at, column) for column, kind, at in columns if kind in _KEY_KINDS)
    key = [format_field([column]) for *_, column in parts]
    return SourceTable(name, list(dict.fromkeys(key + [format_field([column]) for column, *_ in columns])), key)
