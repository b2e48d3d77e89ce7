"""What reading a file of records takes and yields."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from rulestream.expr.values import Row
from rulestream.io.cells import DecimalSeparator, ExpectedColumns


@dataclass(frozen=True, slots=True)
class Unreadable:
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
"""A line (in Avro, a record's number) and what starts there. Bytes are a JSON document on one line, not yet checked."""


class DamagedFileError(Exception):
    """The rest of the file cannot be read."""


FileFormat: TypeAlias = Literal["jsonl", "json", "csv", "avro"]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    format: FileFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal_mark: DecimalSeparator | None = None
    header_line: int | None = None
    columns: ExpectedColumns = field(default_factory=ExpectedColumns)
