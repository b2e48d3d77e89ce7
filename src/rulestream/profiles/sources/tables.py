"""The tables of a database."""

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path as FilePath

import sqlalchemy as sa

from rulestream.databases import catalogue, dialects
from rulestream.databases.database import Database, DatabaseSettings
from rulestream.errors import SetupError
from rulestream.expr.paths import format_field
from rulestream.expr.values import Row, from_python
from rulestream.profiles.model import Origin, Profile, ProfileForeignKey
from rulestream.profiles.sources.base import RecordSource, SourceTable


def database_at(address: str) -> Database:
    try:
        url = dialects.resolve_url(sa.make_url(address), FilePath())
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError("write a URL such as sqlite:///shop.db or postgresql://USER@HOST/DATABASE") from None
    name = FilePath(url.database or url.get_backend_name()).stem
    return Database(name, url, DatabaseSettings.model_fields["timeout"].default)


def source_for(database: Database) -> RecordSource:
    if database.dialect != "cassandra":
        return DatabaseSource(database)
    try:
        from rulestream.profiles.sources.cassandra import CassandraSource
    except ModuleNotFoundError:
        raise SetupError("reading Cassandra needs its driver; install rulestream with its extra [cassandra]") from None
    return CassandraSource(database)


class DatabaseSource(RecordSource):
    def __init__(self, database: Database) -> None:
        self.origin = Origin(name=database.name, kind="database")
        self._database = database
        self._described: dict[str, catalogue.DatabaseTable] = {}

    def tables(self, names: Sequence[str]) -> list[SourceTable]:
        described = [self._database.table(name) for name in names or self._database.tables()]
        if not described:
            raise SetupError(f"the database {self._database.name} has no tables")
        self._described |= {str(each.name): each for each in described}
        return list(map(_table, described))

    def rows(self, table: SourceTable, reference: Profile | None = None) -> Generator[Row, None, None]:
        """Reads in primary-key order, so that learning twice produces the same profile."""
        described = self._described[table.name]
        order: list[sa.ColumnClause[object]] = [
            sa.column(sa.quoted_name(name, quote=True)) for name in described.primary_key
        ]
        with closing(self._database.rows(described.select().order_by(*order))) as rows:
            yield from map(from_python, rows)


def _table(table: catalogue.DatabaseTable) -> SourceTable:
    def paths(names: Sequence[str]) -> list[str]:
        return [format_field([name]) for name in names]

    foreign_keys = [
        ProfileForeignKey(fields=paths(key.columns), table=str(key.parent), references=paths(key.parent_columns))
        for key in table.foreign_keys
    ]
    columns = paths([column.name for column in table.columns])
    return SourceTable(str(table.name), columns, paths(table.primary_key), foreign_keys)
