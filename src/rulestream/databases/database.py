"""The databases that the settings name: read-only queries with a timeout, and their catalogues."""

import contextlib
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future, wait
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import AfterValidator, BeforeValidator, Field, RootModel

from rulestream.config.durations import Duration
from rulestream.config.yaml import StrictModel
from rulestream.databases import catalogue, dialects
from rulestream.databases.catalogue import DatabaseTable, TableName
from rulestream.databases.dialects import QueryError, for_sqlalchemy, parameters_in, resolve_url
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import did_you_mean
from rulestream.settings.file import SettingsFile

Returned = TypeVar("Returned")

_UTC = ZoneInfo("UTC")
_BATCH = 2000
_SECONDS_TO_STOP = 5
_HARMLESS_OPTIONS = ("host", "port", "sslmode", "driver", "charset", "connect_timeout", "application_name")


class Database:
    """Thread-safe. Methods raise OutageError if the database cannot be reached, and otherwise SetupError."""

    def __init__(self, name: str, url: sa.URL, timeout: timedelta) -> None:
        self.name = name
        self.dialect = url.get_backend_name()
        self.timeout = timeout
        self.url = url

    @property
    def shown_url(self) -> str:
        """The URL without its password and without the values of options, any of which may be a token."""
        options = [f"{key}={value if key in _HARMLESS_OPTIONS else '***'}" for key, value in self.url.query.items()]
        return self.url.set(query={}).render_as_string() + ("?" + "&".join(options) if options else "")

    def rows(
        self, query: str | sa.Executable, parameters: Mapping[str, object] | None = None, zone: ZoneInfo = _UTC
    ) -> Generator[dict[str, Any], None, None]:
        """Streams the rows of one query. `:name` is bound to a parameter. Only waiting counts towards the time-out."""
        statement, values = self._bound(query, parameters or {}, zone)
        with self._session() as session:
            session.call(lambda connection: dialects.set_zone(connection, zone))
            result = session.call(lambda to: to.execute(statement, values, execution_options={"yield_per": _BATCH}))
            names = list(result.keys())
            session.unread = result
            if repeated := [name for name in names if names.count(name) > 1]:
                raise QueryError(f"the query has two columns named {repeated[0]}; give each a name with AS")
            while batch := session.call(lambda _: result.fetchmany(_BATCH)):
                yield from (dict(zip(names, row, strict=True)) for row in batch)
            session.unread = None

    def columns_of(self, query: str, parameters: Mapping[str, object]) -> list[str]:
        """The names of a query's columns. The database checks the query, and reads no rows."""
        with self._session() as session:
            statement, values = self._bound(query, parameters, _UTC, dialects.without_rows(self._engine.dialect))
            session.call(lambda connection: dialects.set_zone(connection, _UTC))
            return session.call(lambda connection: list(connection.execute(statement, values).keys()))

    def tables(self) -> list[TableName]:
        """Views too, in every schema."""
        with self._session() as session:
            return session.call(catalogue.table_names)

    def table(self, name: str | TableName) -> DatabaseTable:
        """Describes the table `name` or `schema.name`."""
        with self._session() as session:
            if isinstance(name, str):
                default = self._engine.dialect.default_schema_name or "main"
                known = {str(table): table for table in session.call(catalogue.table_names)}
                name = name if name in known else name.removeprefix(f"{default}.")
                name = known[catalogue.resolve_name(known, name, f"the database {self.name} has no table")]
            return session.call(lambda connection: catalogue.describe(connection, name))

    def quoted(self, name: str | TableName) -> str:
        """A column's or a table's name, as SQL."""
        if isinstance(name, TableName):
            return ".".join(self.quoted(part) for part in (name.schema, name.name) if part)
        marks = self._engine.dialect.identifier_preparer
        name = self._engine.dialect.denormalize_name(name) if self._engine.dialect.requires_name_normalize else name
        return marks.initial_quote + name.replace(marks.final_quote, marks.final_quote * 2) + marks.final_quote

    @cached_property
    def _engine(self) -> sa.Engine:
        if self.dialect == "cassandra":
            raise SetupError(f"the database {self.name} is Cassandra, which has no SQL; only `profile` reads it")
        try:
            return dialects.read_only_engine(self.url, self.timeout)
        except (ImportError, sa.exc.ArgumentError) as error:
            raise SetupError(f"the database {self.name} needs a driver for {self.url.drivername}: {error}") from None

    def _bound(
        self, query: str | sa.Executable, parameters: Mapping[str, object], zone: ZoneInfo, frame: str = "{}"
    ) -> tuple[sa.Executable, dict[str, object]]:
        if not isinstance(query, str):
            return query, dict(parameters)
        names = parameters_in(query, self.dialect)
        if missing := [name for name in names if name not in parameters]:
            raise QueryError(f"the parameter :{missing[0]} has no value")
        values = {name: dialects.bindable(self.dialect, parameters[name], zone) for name in names}
        return sa.text(frame.format(for_sqlalchemy(query, self.dialect))), values

    @contextlib.contextmanager
    def _session(self) -> Iterator["_Session"]:
        try:
            session = _Session(self._engine.connect(), self.timeout)
        except sa.exc.SQLAlchemyError as error:
            raise OutageError(
                f"cannot reach the database {self.name} ({self.shown_url}): {self._describe_error(error)}"
            ) from None
        try:
            yield session
        except sa.exc.SQLAlchemyError as error:
            if getattr(error, "connection_invalidated", False):
                raise OutageError(f"lost the database {self.name}: {self._describe_error(error)}") from None
            raise QueryError(self._describe_error(error)) from None
        except (ValueError, ArithmeticError) as error:  # from a driver, for a value that it cannot convert
            raise QueryError(self._describe_error(error)) from None
        finally:
            session.end()

    def _describe_error(self, error: Exception) -> str:
        cause = getattr(error, "orig", None) or error
        # PostgreSQL's full text quotes the cursor declaration that the query was wrapped in.
        text = getattr(getattr(cause, "diag", None), "message_primary", None) or str(cause).strip()
        if self.dialect in dialects.MYSQL_DIALECTS and [type(part) for part in cause.args] == [int, str]:
            text = f"{cause.args[1]} (error {cause.args[0]})"
        hidden = [self.url.password, *(v for k, v in self.url.query.items() if k not in _HARMLESS_OPTIONS)]
        for secret in filter(None, hidden):
            text = text.replace(str(secret), "***")
        return text


class _Session:
    """A connection that is never committed. Its calls run in a thread, so that any driver can be timed out."""

    def __init__(self, connection: sa.Connection, timeout: timedelta) -> None:
        self._connection = connection
        self._timeout = self._seconds_left = timeout.total_seconds()
        self._work: Future[Any] | None = None
        self.unread: sa.Result[Any] | None = None
        """A result whose rows have not all been fetched."""

    def call(self, operation: Callable[[sa.Connection], Returned]) -> Returned:
        work: Future[Returned] = Future()

        def run() -> None:
            try:
                work.set_result(operation(self._connection))
            except BaseException as error:
                work.set_exception(error)

        self._work, started = work, time.monotonic()
        threading.Thread(target=run, daemon=True).start()
        wait([work], max(self._seconds_left, 0))
        self._seconds_left -= time.monotonic() - started
        if self._seconds_left <= 0:
            raise QueryError(f"no answer within the time-out of {self._timeout:g} s")
        return work.result()

    def end(self) -> None:
        give_up_at = time.monotonic() + _SECONDS_TO_STOP
        # An interruption that comes just before the statement starts is lost, so it is repeated.
        while self._work and not self._work.done():
            if time.monotonic() > give_up_at:
                return
            with contextlib.suppress(Exception):
                dialects.interrupt(self._connection)
            wait([self._work], 0.2)
        if self.unread and self._connection.dialect.name in dialects.MYSQL_DIALECTS:
            # Its drivers read all the remaining rows before they close.
            with contextlib.suppress(Exception):
                dialects.interrupt(self._connection)
                self.unread.close()
        with contextlib.suppress(sa.exc.SQLAlchemyError):
            self._connection.close()


def _checked_url(text: str) -> str:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError("write a URL such as sqlite:///shop.db or postgresql://USER:PASSWORD@HOST/DATABASE") from None
    if "@" in (url.host or "") + (url.database or "") and url.password:
        raise ValueError("the password holds a character that URLs reserve; give it under the key password instead")
    return text


class DatabaseSettings(StrictModel):
    url: Annotated[str, AfterValidator(_checked_url)] = Field(repr=False)
    """A SQLAlchemy URL. A file's path starts at the settings file's folder."""
    password: str | None = Field(default=None, repr=False)
    """In place of the URL's, so that it needs no escaping."""
    timeout: Duration = timedelta(minutes=5)
    """For each query."""


def _url_alone(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


_Entry = Annotated[DatabaseSettings, BeforeValidator(_url_alone, json_schema_input_type=str | DatabaseSettings)]


class DatabasesSettings(RootModel[dict[str, _Entry]]):
    pass


class Databases:
    """Connects to a database only when it is queried."""

    def __init__(self, databases: Mapping[str, Database]) -> None:
        self._databases = databases

    @classmethod
    def of(cls, file: SettingsFile) -> "Databases":
        section = file.section("databases", DatabasesSettings).root if file.has("databases") else {}
        databases = {}
        for name, settings in section.items():
            url = resolve_url(sa.make_url(settings.url).set(password=settings.password), file.folder)
            databases[name] = Database(name, url, settings.timeout)
        return cls(databases)

    def __iter__(self) -> Iterator[Database]:
        return iter(self._databases.values())

    def named(self, name: str | None) -> Database:
        """With None, returns the only database. Raises SetupError."""
        names = list(self._databases)
        if not names:
            raise SetupError("the settings name no database; add one, as in databases: {shop: sqlite:///shop.db}")
        if name is None and len(names) > 1:
            raise SetupError(f"say which database: {', '.join(names)}")
        if name is not None and name not in names:
            hint = did_you_mean(name, names) or f"; they name {', '.join(names)}"
            raise SetupError(f"the settings name no database {name}{hint}")
        return self._databases[name or names[0]]
