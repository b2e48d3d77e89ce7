"""What reading a file of records takes and yields."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from rulestream.expr.values import Row
from rulestream.io.cells import DecimalSeparator, ExpectedColumns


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


Item: TypeAlias = tuple[int, bytes | Row | AvroBlock | Unreadable]
"""A line number (in Avro, a record number) and what starts there. Bytes are a JSON document, not yet validated."""


class DamagedFileError(Exception):
    """The rest of the file cannot be read."""


FileFormat: TypeAlias = Literal["jsonl", "json", "csv", "avro"]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Whatever is None is detected from the file."""

    format: FileFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal_mark: DecimalSeparator | None = None
    header_line: int | None = None
    columns: ExpectedColumns = field(default_factory=ExpectedColumns)
    has_flags: bool = True
    """Whether errors may suggest flags such as --encoding. There are none for a file that a rule set names."""
