"""What reading a file of records takes and yields."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from rulestream.expr.values import Row, Value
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
    sheet: str | None = None
