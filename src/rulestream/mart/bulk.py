"""Bulk writes: thousands of rows in one statement. A row is a tuple in the order of the table's columns."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Table,
    Text,
    cast,
    func,
    literal,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from rulestream.mart.columns import SafeText, storable
from rulestream.mart.database import insert_into

Rows = Collection[Sequence[Any]]
Sums = defaultdict[tuple[Any, ...], list[int]]
"""Amounts to add to a table of counts, by primary key."""


def sums(columns: int) -> Sums:
    return defaultdict(lambda: [0] * columns)


def append(connection: Connection, table: Table, rows: Rows) -> None:
    """For rows that are known to be new, which PostgreSQL takes several times as fast."""
    if rows and connection.dialect.name == "postgresql":
        _copy(connection, table, rows)
    else:
        _execute(connection, insert_into(connection, table), rows)


def add_missing(connection: Connection, table: Table, rows: Rows) -> None:
    _execute(connection, insert_into(connection, table).on_conflict_do_nothing(), rows)


def overwrite(connection: Connection, table: Table, rows: Rows) -> None:
    insert = insert_into(connection, table)
    changes = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    _execute(connection, insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes), rows)


def increment(connection: Connection, table: Table, amounts: Sums) -> None:
    """Adds to the counts of the row with each primary key, inserting the row if it is new."""
    insert = insert_into(connection, table)
    totals = {column.name: column + insert.excluded[column.name] for column in table.c if not column.primary_key}
    rows = [(*key, *counts) for key, counts in amounts.items() if any(counts)]
    _execute(connection, insert.on_conflict_do_update(index_elements=table.primary_key, set_=totals), rows)


def is_in(connection: Connection, column: ColumnElement[int], ids: Collection[int]) -> ColumnElement[bool]:
    """Returns an IN condition with one parameter however many ids there are."""
    listed = ",".join(map(str, ids))
    if connection.dialect.name == "postgresql":
        return column.in_(select(func.unnest(cast(literal(f"{{{listed}}}", Text), ARRAY(BigInteger)))))
    return column.in_(select(func.json_each(f"[{listed}]").table_valued("value")))


def _copy(connection: Connection, table: Table, rows: Rows) -> None:
    columns = [
        _storable_texts(cells) if isinstance(column.type, SafeText) else cells
        for column, cells in zip(table.c, zip(*rows, strict=True), strict=True)
    ]
    names = ", ".join(f'"{column.name}"' for column in table.c)
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({names}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types([column.type.compile(connection.dialect).lower() for column in table.c])
        for row in zip(*columns, strict=True):
            copy.write_row(row)


def _storable_texts(texts: Sequence[str | None]) -> Sequence[str | None]:
    together = "".join(filter(None, texts))
    return texts if storable(together) == together else [text and storable(text) for text in texts]


def _execute(connection: Connection, insert: postgresql.Insert | sqlite.Insert, rows: Rows) -> None:
    if not rows:
        return
    columns = insert.table.c
    if isinstance(insert, sqlite.Insert):
        connection.execute(insert, [dict(zip(columns.keys(), row, strict=True)) for row in rows])
        return
    # One JSON parameter costs Python almost nothing, and unlike COPY it allows ON CONFLICT.
    row = func.jsonb_array_elements(cast(literal(_as_json(rows), Text), postgresql.JSONB)).column_valued("row")
    cells = [cast(row.op("->>")(literal_column(str(number))), column.type) for number, column in enumerate(columns)]
    connection.execute(insert.from_select(columns.keys(), select(*cells)))


def _as_json(rows: Rows) -> str:
    try:
        if b"\\u0000" not in (encoded := msgspec.json.encode(list(rows))):
            return encoded.decode()
    except UnicodeEncodeError:
        pass
    return msgspec.json.encode(
        [[storable(cell) if type(cell) is str else cell for cell in row] for row in rows]
    ).decode()
