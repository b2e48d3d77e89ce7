"""Fills a lookup from a CSV or JSON file."""

import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

from rulestream.errors import SetupError
from rulestream.files.tables import Table, read_table
from rulestream.files.text import read_text
from rulestream.language.lookups import Lookup, key_text
from rulestream.language.operators import same
from rulestream.language.suggest import did_you_mean
from rulestream.language.types import DeclaredType
from rulestream.language.values import EvaluationError, Kind, Value

Types = Mapping[str, DeclaredType]


def fill_lookup(lookup: Lookup, file: Path, types: Types) -> None:
    """Raises SetupError."""
    rows = _json_rows if ".json" in file.name.lower() else _csv_rows
    for place, key, row in rows(lookup, file, types):
        if key is None or type(key) in (list, dict):
            raise SetupError(f"{place}: this row has no {lookup.key}; give it one, or remove it")
        text = key_text(key)
        is_repeated, earlier = text in lookup.entries, lookup.entries.get(text)
        lookup.put(key, row)
        if is_repeated and not same(earlier, lookup.entries[text]):
            raise SetupError(f"{place}: an earlier row has the key {text} too; keep one")


def _csv_rows(lookup: Lookup, file: Path, types: Types) -> Iterator[tuple[str, Value, Value]]:
    named = [name for name in (lookup.key, lookup.value, *types) if name]
    table = read_table(file, named)
    if lookup.key is None:
        raise SetupError(f"say which column of {file.name} is the key, as in `key: {table.columns[0]}`")
    names = {_column(table, name): name for name in named}
    for line, cells in table.rows:
        row = {names.get(column, column): cell for column, cell in cells.items()}
        for name, declared in types.items():
            row[name] = _fitted(_parsed(row[name], declared, table), declared, f"{file}:{line}: column {name}")
        yield f"{file}:{line}", row[lookup.key], row


def _column(table: Table, name: str) -> str:
    column = table.column(name)
    if column is None:
        mend = did_you_mean(name, table.columns) or f"; it has {', '.join(table.columns)}"
        raise SetupError(f"{table.path} has no column {name}{mend}")
    return column


def _parsed(cell: str | None, declared: DeclaredType, table: Table) -> Value:
    if cell is not None and declared.kind is Kind.NUMBER and (number := table.number(cell)) is not None:
        return number
    if cell is not None and declared.kind is Kind.BOOLEAN:
        return {"true": True, "false": False, "1": True, "0": False}.get(cell.lower(), cell)
    return cell


def _fitted(value: Value, declared: DeclaredType, place: str) -> Value:
    try:
        return declared.fit(value)
    except EvaluationError as error:
        raise SetupError(f"{place}: {error}") from None


def _json_rows(lookup: Lookup, file: Path, types: Types) -> Iterator[tuple[str, Value, Value]]:
    content = _read_json(file)
    if isinstance(content, dict):
        rows = list(content.items())
    elif not isinstance(content, list) or not all(isinstance(row, dict) for row in content):
        raise SetupError(f"{file} should hold an object of keys and values, or an array of rows")
    elif lookup.key is None:
        raise SetupError(f"{file.name} holds an array of rows; say which field is the key, as in `key: code`")
    else:
        rows = [(row.get(lookup.key), row) for row in content]
    for number, (key, row) in enumerate(rows, 1):
        for name in types.keys() & row.keys() if isinstance(row, dict) else ():
            row[name] = _fitted(row[name], types[name], f"{file}: entry {number}, field {name}")
        yield f"{file}: entry {number}", key, row


def _read_json(file: Path) -> Value:
    def refuse(problem: str) -> NoReturn:
        raise SetupError(f"{file}: {problem}")

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                refuse(f"the key {key} is repeated; keep one")
            members[key] = value
        return members

    try:
        return json.loads(
            read_text(file),
            parse_float=Decimal,
            parse_constant=lambda word: refuse(f"{word} is not JSON; write null or a number"),
            object_pairs_hook=without_repeats,
        )
    except json.JSONDecodeError as error:
        raise SetupError(f"{file}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}") from None
    except RecursionError:
        refuse("this is nested too deeply")
