"""A database of any tested kind, for a test to fill and the product to read."""

import contextlib
import sqlite3

import psycopg

KINDS = ("sqlite", "postgresql", "duckdb")


class Warehouse:
    def __init__(self, kind, folder, request):
        self.kind = kind
        self._file = folder / f"shop.{kind}"
        if kind == "postgresql":
            self.url = request.getfixturevalue("postgres").create_database().url
        elif kind == "mariadb":
            self._mariadb = request.getfixturevalue("mariadb").create_database()
            self.url = self._mariadb.url
        else:
            self.url = f"{kind}:///{self._file}"
            self.execute("SELECT 1")

    def execute(self, *statements):
        with self._connection() as connection:
            for statement in statements:
                connection.execute(statement)

    def create(self, table, columns, rows=()):
        self.execute(f"CREATE TABLE {table} ({columns})")
        self.insert(table, rows)

    def insert(self, table, rows):
        if values := ", ".join(f"({', '.join(map(_literal, row))})" for row in rows):
            self.execute(f"INSERT INTO {table} VALUES {values}")

    def _connection(self):
        if self.kind == "postgresql":
            return psycopg.connect(self.url, autocommit=True)
        if self.kind == "mariadb":
            return contextlib.nullcontext(self._mariadb)
        if self.kind == "sqlite":
            return contextlib.closing(sqlite3.connect(self._file, isolation_level=None))
        import duckdb

        return duckdb.connect(self._file)


def _literal(value):
    if value is None:
        return "NULL"
    return repr(value) if isinstance(value, int | float) else "'" + str(value).replace("'", "''") + "'"
