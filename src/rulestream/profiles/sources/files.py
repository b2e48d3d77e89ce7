"""A file of records, or standard input."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path as FilePath

from rulestream.codecs.messages import count_of, location_of, records_in
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Path, parse_path
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind, Row
from rulestream.io.items import ExpectedColumns, ReadOptions
from rulestream.io.records import STANDARD_INPUT, read_records
from rulestream.io.text import Note
from rulestream.profiles.model import Origin, Profile
from rulestream.profiles.sources.base import RecordSource, SourceTable

_KINDS = {
    "integer": Kind.NUMBER,
    "decimal": Kind.NUMBER,
    "boolean": Kind.BOOLEAN,
    "date": Kind.DATE,
    "timestamp": Kind.TIMESTAMP,
}
_MOST_NOTED = 5


class FileSource(RecordSource):
    def __init__(self, path: FilePath, options: ReadOptions, types: Mapping[Path, DeclaredType], note: Note) -> None:
        self.origin = Origin(name="stdin" if path == STANDARD_INPUT else path.name, kind="file")
        self._path, self._options, self._types, self._note = path, options, types, note
        self._reader = RecordReader(types=types)

    def tables(self, names: Sequence[str]) -> list[SourceTable]:
        return [SourceTable(names[0] if names else FilePath(self.origin.name.removesuffix(".gz")).stem)]

    def rows(self, table: SourceTable, reference: Profile | None = None) -> Generator[Row, None, None]:
        source = read_records(self._path, replace(self._options, expected=self._columns(reference)), self._note)
        for record in records_in([source]):
            try:
                row = self._reader.read(record).row
            except BadRecordError as error:
                if self.unreadable < _MOST_NOTED:
                    self._note(f"{location_of(record)}: {error}")
                self.unreadable += count_of(record)
            else:
                if row is not None:
                    yield row

    def _columns(self, reference: Profile | None) -> ExpectedColumns:
        """For a CSV file: what is declared, or else what the reference has, or else what the cells look like."""
        fields = reference.fields if reference else {}
        kinds = {
            parse_path(name): _KINDS.get(each.data_type, Kind.TEXT) for name, each in fields.items() if each.data_type
        }
        kinds |= {path: declared.kind for path, declared in self._types.items()}
        return ExpectedColumns({str(path[0]): kind for path, kind in kinds.items() if len(path) == 1}, guesses=True)
