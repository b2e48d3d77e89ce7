"""How to read a file of records. Whatever is left out is found from the file."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from rulestream.io.cells import Columns
from rulestream.io.numerals import Mark

FileFormat: TypeAlias = Literal["jsonl", "json", "csv", "avro"]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    format: FileFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal_mark: Mark | None = None
    header_line: int | None = None
    columns: Columns = field(default_factory=Columns)
