"""Fills a lookup from a CSV, xlsx or JSON file."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NoReturn

from rulestream.errors import SetupError
from rulestream.expr.lookups import Lookup, RowPacker, key_text
from rulestream.expr.operators import same
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import EvaluationError, Kind, Value
from rulestream.formatting import did_you_mean
from rulestream.io.items import ExpectedColumns
from rulestream.io.json_files import repeated_key, unique_members
from rulestream.io.records import CsvTable
from rulestream.io.text import read_text, warn
from rulestream.rules.model import LookupModel

Types = Mapping[str, DeclaredType]
_Rows = Iterator[tuple[int, Value, Value]]

_UNPACKED_ROWS = 50_000
_EXPORTED_NUMBER = re.compile(r"-?\d+[.,]0+|\d[.,]\d+E\+\d+")
_SEPARATOR = re.compile(r"[ \t\n\r]*([,:\[\]{}])[ \t\n\r]*")


def fill_lookup(lookup: Lookup, file: Path, model: LookupModel, types: Types, used: Iterable[str]) -> None:
    """A header that differs from one of the `used` columns only in case or spaces takes its name. Raises SetupError."""
    is_json = ".json" in file.name.lower() and model.sheet is None
    rows = _json_rows(lookup, file, types, model.encoding) if is_json else _csv_rows(lookup, file, types, model, used)
    place = f"{file}: entry " if is_json else f"{file}:"
    for count, (number, key, row) in enumerate(rows):
        if key is None or type(key) in (list, dict):
            lacking = " or no ".join(lookup.key_fields)
            raise SetupError(f"{place}{number}: this row has no {lacking}; give it one, or remove it")
        if lookup.packer is None and count == _UNPACKED_ROWS:
            lookup.packer = RowPacker()
        if lookup.many:
            lookup.append(key, row)
            continue
        text = key_text(key)
        is_repeated, earlier = text in lookup.entries, lookup.entries.get(text)
        lookup.put(text, row)
        if is_repeated and not same(lookup.unpacked(earlier), lookup.unpacked(lookup.entries[text])):
            raise SetupError(f"{place}{number}: an earlier row has the key {text} too; keep one, or set `many: true`")


def _csv_rows(lookup: Lookup, file: Path, types: Types, model: LookupModel, used: Iterable[str]) -> _Rows:
    kinds = {name: Kind.TEXT for name in (*lookup.key_fields, lookup.value) if name}
    kinds |= {name: declared.kind for name, declared in types.items()}
    table = CsvTable(file, model.read_options(ExpectedColumns(dict.fromkeys(used, Kind.TEXT) | kinds)))
    text_keys = [name for name in lookup.key_fields if name not in types]
    if lookup.key is None:
        raise SetupError(f"say which column of {file.name} is the key, as in `key: {table.columns[0]}`")
    for name in kinds:
        if name not in table.columns:
            hint = did_you_mean(name, table.columns) or f"; it has {', '.join(table.columns)}"
            raise SetupError(f"{file} has no column {name}{hint}")
    for line, row in table.rows():
        for name, declared in types.items():
            try:
                row[name] = declared.fit(row[name])
            except EvaluationError as error:
                raise SetupError(f"{file}:{line}: column {name}: {error}") from None
        for name in text_keys:
            if _EXPORTED_NUMBER.fullmatch(row[name] or ""):
                warn(f"{file}: {name} has keys like 3.0, which 3 does not find; make it long or string under `types`")
        yield line, lookup.key_of(row), row


def _json_rows(lookup: Lookup, file: Path, types: Types, encoding: str | None) -> _Rows:
    """Not through `read_records`: the file may be one large object of entries, and a repeated key is an error."""
    for number, (key, member) in enumerate(_json_members(file, encoding), 1):
        if key is None:
            if not isinstance(member, dict):
                raise _not_a_lookup(file)
            if lookup.key is None:
                raise SetupError(f"{file.name} holds an array of rows; say which field is the key, as in `key: code`")
        elif isinstance(lookup.key, tuple):
            raise SetupError(f"{file.name} should hold an array of rows, since the lookup's key is a list")
        elif key in lookup.entries:
            raise repeated_key(file, key)
        elif lookup.many and not isinstance(member, list):
            raise SetupError(f"{file}: entry {number}: with `many`, a key has a list of rows; put this in [ ]")
        own_key = lookup.key_of(member) if key is None else key
        for row in member if lookup.many and key is not None else [member]:
            for name in types.keys() & row.keys() if types and isinstance(row, dict) else ():
                try:
                    row[name] = types[name].fit(row[name])
                except EvaluationError as error:
                    raise SetupError(f"{file}: entry {number}, field {name}: {error}") from None
            yield number, own_key, row


def _json_members(file: Path, encoding: str | None) -> Iterator[tuple[str | None, Value]]:
    """An object's members, or an array's with no key. One at a time, since all at once take too much memory."""

    def reject_constant(word: str) -> NoReturn:
        raise SetupError(f"{file}: {word} is not JSON; write null or a number")

    hook = partial(unique_members, file)
    decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=reject_constant, object_pairs_hook=hook)
    read = partial(read_text, file, encoding, "add `encoding` next to `file`")
    try:
        yield from _members_of(read(), decoder)
    except (json.JSONDecodeError, _LayoutError):
        raise _syntax_error(file, read()) from None
    except RecursionError:
        raise SetupError(f"{file}: this is nested too deeply") from None


class _LayoutError(Exception):
    """The text is not one object or array."""


def _members_of(text: str, decoder: json.JSONDecoder) -> Iterator[tuple[str | None, Value]]:
    mark, position = _separator(text, 0, "[{")
    closing, key = "]" if mark == "[" else "}", None
    if text.startswith(closing, position):
        mark, position = _separator(text, position, closing)
    while mark != closing:
        if closing == "}":
            key, position = decoder.raw_decode(text, position)
            _, position = _separator(text, position, ":" if type(key) is str else "")
        value, position = decoder.raw_decode(text, position)
        mark, position = _separator(text, position, "," + closing)
        yield key, value
        if position > len(text) // 2:  # the entries need the memory
            text, position = text[position:], 0
    if position < len(text):
        raise _LayoutError


def _separator(text: str, position: int, allowed: str) -> tuple[str, int]:
    found = _SEPARATOR.match(text, position)
    if not found or found[1] not in allowed:
        raise _LayoutError
    return found[1], found.end()


def _syntax_error(file: Path, text: str) -> SetupError:
    try:
        json.loads(text, object_pairs_hook=lambda _: None)
    except json.JSONDecodeError as error:
        return SetupError(f"{file}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}")
    return _not_a_lookup(file)


def _not_a_lookup(file: Path) -> SetupError:
    return SetupError(f"{file} should hold an object of keys and values, or an array of rows")
