"""What reading a file gives."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from rulestream.expr.values import Row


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
