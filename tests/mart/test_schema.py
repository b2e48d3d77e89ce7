from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from rulestream.mart import tables
from rulestream.mart.database import VERSION_TABLE


def test_the_migrations_give_exactly_the_declared_tables(mart):
    assert_as_declared(mart)


def assert_as_declared(mart):
    with mart.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        for name, table in tables.metadata.tables.items():
            assert (
                inspect(connection).get_pk_constraint(name)["constrained_columns"] == table.primary_key.columns.keys()
            )
