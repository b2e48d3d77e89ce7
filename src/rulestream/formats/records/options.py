"""How to read a file of records. Whatever is left out is found from the file."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from rulestream.files.numerals import Mark
from rulestream.formats.records.cells import Columns

FileFormat: TypeAlias = Literal["jsonl", "json", "csv", "avro"]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    format: FileFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal_mark: Mark | None = None
    header_line: int | None = None
    columns: Columns = field(default_factory=Columns)
