"""What a database holds: tables and views, their columns and their keys."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean

ColumnKind = Literal["number", "text", "time", "boolean", "other", "unknown"]

_KINDS: dict[ColumnKind, str] = {
    "other": r".*\]|(struct|map|union)\(.*",
    "time": r"(date|(small)?datetime|timestamp).*",
    "boolean": r"bool(ean)?",
    "number": r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?\b.*|(numeric|decimal|number|real|double|float).*",
    "text": r".*(char|text|clob|string|enum).*",
    "unknown": r"|null|any",
}
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "performance_schema", "mysql", "sys")


@dataclass(frozen=True)
class DatabaseColumn:
    name: str
    type: str
    """As the database calls it. Empty where it does not say, as for computed columns of SQLite's views."""

    @property
    def kind(self) -> ColumnKind:
        """`time` is a date or a timestamp."""
        return next((kind for kind, types in _KINDS.items() if re.fullmatch(types, self.type.lower())), "other")


@dataclass(frozen=True)
class TableName:
    name: str
    schema: str | None = None
    """None in the connection's default schema."""

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: TableName
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class DatabaseTable:
    name: TableName
    columns: tuple[DatabaseColumn, ...]
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()

    def column(self, name: str) -> DatabaseColumn:
        """Raises SetupError."""
        columns = {column.name: column for column in self.columns}
        return columns[resolve_name(columns, name, f"{self.name} has no column")]

    def select(self) -> sa.Select[tuple[object, ...]]:
        """Every column, as the driver returns it. Add `.limit()` or `.order_by()` as needed."""
        columns = [sa.ColumnClause[object](sa.quoted_name(column.name, quote=True)) for column in self.columns]
        return sa.select(sa.table(self.name.name, *columns, schema=self.name.schema))


def resolve_name(names: Collection[str], name: str, prefix: str) -> str:
    """Returns the name as the database has it. Letter case matters only where it tells two names apart."""
    alike = [name] if name in names else [known for known in names if known.casefold() == name.casefold()]
    if len(alike) != 1:
        raise SetupError(f"{prefix} {name}{did_you_mean(name, list(names))}")
    return alike[0]


def table_names(connection: sa.Connection) -> list[TableName]:
    inspector = sa.inspect(connection)
    if connection.dialect.name == "duckdb":
        listing = (
            "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = current_database()"
        )
        found = [(schema, name) for schema, name in connection.exec_driver_sql(listing)]
    else:
        listers = [inspector.get_table_names, inspector.get_view_names]
        listers += [inspector.get_materialized_view_names] if connection.dialect.name == "postgresql" else []
        schemas = [schema for schema in inspector.get_schema_names() if schema not in _SYSTEM_SCHEMAS]
        found = [(schema, name) for schema in schemas for lister in listers for name in lister(schema)]
    default = inspector.default_schema_name or "main"
    return sorted((TableName(name, None if schema == default else schema) for schema, name in found), key=str)


def describe(connection: sa.Connection, table: TableName) -> DatabaseTable:
    if connection.dialect.name == "duckdb":
        return _describe_duckdb(connection, table)
    inspector = sa.inspect(connection)
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # of types that it does not know
        columns = inspector.get_columns(table.name, table.schema)
    foreign_keys = [
        ForeignKey(
            tuple(key["constrained_columns"]),
            TableName(key["referred_table"], key["referred_schema"]),
            tuple(key["referred_columns"]),
        )
        for key in inspector.get_foreign_keys(table.name, table.schema)
    ]
    return DatabaseTable(
        table,
        tuple(DatabaseColumn(column["name"], _type_name(column["type"], connection.dialect)) for column in columns),
        tuple(inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]),
        tuple(foreign_keys),
    )


def _type_name(type_: sa.types.TypeEngine[object], dialect: sa.Dialect) -> str:
    if isinstance(type_, sa.Enum):
        return "ENUM"
    if isinstance(base := getattr(type_, "data_type", None), sa.types.TypeEngine):  # a domain
        return _type_name(base, dialect)
    return "" if isinstance(type_, sa.types.NullType) else type_.compile(dialect)


def _describe_duckdb(connection: sa.Connection, table: TableName) -> DatabaseTable:
    """Its SQLAlchemy dialect asks PostgreSQL's system tables, which DuckDB has only in part."""

    def rows(query: str) -> list[sa.Row[tuple[object, ...]]]:
        where = "database_name = current_database() AND schema_name = coalesce(:schema, current_schema())"
        statement = sa.text(f"{query} WHERE {where} AND table_name = :name")
        return list(connection.execute(statement, {"schema": table.schema, "name": table.name}))

    columns = sorted(rows("SELECT column_index, column_name, data_type FROM duckdb_columns()"))
    keys = rows("SELECT *, constraint_type AS kind, constraint_column_names AS names FROM duckdb_constraints()")
    foreign_keys = [
        ForeignKey(tuple(key.names), TableName(key.referenced_table, table.schema), tuple(key.referenced_column_names))
        for key in keys
        if key.kind == "FOREIGN KEY"
    ]
    return DatabaseTable(
        table,
        tuple(DatabaseColumn(column.column_name, column.data_type) for column in columns),
        next((tuple(key.names) for key in keys if key.kind == "PRIMARY KEY"), ()),
        tuple(foreign_keys),
    )
