"""What reading a file of records takes and yields."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind, Row, Value


@dataclass(frozen=True, slots=True)
class Unreadable:
    """One record, or `count` of them, that could not be read."""

    reason: str
    """Holds no record values."""
    data: bytes = b""
    count: int = 1


@dataclass(frozen=True, slots=True)
class AvroBlock:
    schema: Any
    """The file's schema as parsed JSON: the same object for all its blocks."""
    data: bytes
    count: int


class ParquetRow(dict[str, Value]):
    def __init__(self, values: Row, written: Row) -> None:
        super().__init__(values)
        self.written = written
        """The same, but that a time finer than rules can see is its whole text."""


Item: TypeAlias = tuple[int, bytes | Row | AvroBlock | Unreadable]
"""A line number (in Avro and Parquet, a record number) and what starts there. Bytes are JSON, not yet validated."""


class DamagedFileError(Exception):
    """The rest of the file cannot be read."""


FileFormat: TypeAlias = Literal["jsonl", "json", "csv", "avro", "parquet", "xlsx"]
TABLE_FORMATS = ("csv", "xlsx")
"""Their cells are text, unless the caller expects another kind."""


@dataclass(frozen=True, slots=True)
class ExpectedColumns:
    """What the reader's caller expects of a table."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """A header that differs from one of these names only in case or spaces takes that name."""
    errors: Mapping[str, str] = field(default_factory=dict)
    """Columns that the file must not have, each with the error message."""
    compared: frozenset[str] = frozenset()
    """Columns that are text only because nothing shows their kind, and are compared with another."""
    types: Mapping[str, DeclaredType] = field(default_factory=dict)
    guesses: bool = False
    """Whether a column that is not among `kinds` has the kind of its first cells, rather than text."""
    keeps_number_cells: bool = False


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Whatever is None is detected from the file."""

    input_format: FileFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    escape: str | None = None
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    nulls: Sequence[str] = ()
    header_line: int | None = None
    no_header: bool = False
    columns: Sequence[str] = ()
    """The names, for a file that has no header."""
    sheet: str | None = None
    expected: ExpectedColumns = field(default_factory=ExpectedColumns)
    has_flags: bool = True
    """Whether users give these as flags. For a file that a rule set names, they are keys."""

    def remedy(self, option: str, *values: str) -> str:
        if self.has_flags:
            flag = "--null" if option == "nulls" else f"--{option.replace('_', '-')}"
            return "give " + (" or ".join(f"{flag} {value}" for value in values) or flag)
        form = f"`{option}: [{{}}]`" if option == "nulls" else f"`{option}: {{}}`"
        return f"add {' or '.join(map(form.format, values)) or f'`{option}`'} next to `file`"


def checked_encoding(name: str) -> str:
    try:
        b"\n\0\0\0".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is no encoding; try utf-8, utf-16, cp1252, cp1251 or shift_jis") from None
    return codecs.lookup(name).name


def checked_character(text: str) -> str:
    character = "\t" if text.lower() in ("tab", "\\t") else text
    if len(character) != 1 or character in '"\r\n':
        raise ValueError("give one character other than a quote, or the word tab")
    return character
