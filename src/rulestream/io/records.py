"""Reads a file of records, or standard input, in constant memory, whatever its format."""

import os
import re
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from rulestream.errors import SetupError
from rulestream.expr.values import Kind, Row, UnreadableValue
from rulestream.io.csv_files import CsvRecords, SheetRecords
from rulestream.io.items import DamagedFileError, ExpectedColumns, FileFormat, Item, ReadOptions, Unreadable
from rulestream.io.json_files import is_json_lines, json_documents, json_lines
from rulestream.io.tables import TableReader, matching_name
from rulestream.io.text import CHUNK, Note, as_utf8, cannot_open, peek, warn

STANDARD_INPUT = Path("-")
_STDIN = 0
_AVRO = b"Obj\x01"
_SUFFIXES: dict[str, FileFormat] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".avro": "avro",
    ".parquet": "parquet",
}
_ZIP = b"PK\x03\x04"
_PARQUET = b"PAR1\x15"
_ENCRYPTED_PARQUET = re.compile(rb"PARE...\0", re.DOTALL)
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or an encrypted one; save it as .xlsx, without a password",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it through zstdcat",
    b"\xfd7zXZ": "compressed with xz; pipe it through xzcat",
    b"BZh91AY": "compressed with bzip2; pipe it through bzcat",
}
_STARTS: dict[FileFormat, str] = {
    "avro": "an Avro container file, which starts with 'Obj'",
    "parquet": "a Parquet file, which starts with 'PAR1'",
    "xlsx": "an xlsx workbook, which starts with 'PK'",
}
_GZIP = b"\x1f\x8b"
_GZIP_WINDOW = zlib.MAX_WBITS | 16


def read_records(path: Path, options: ReadOptions | None = None, note: Note = lambda _: None) -> "RecordFile":
    """Iterate over the result for its items. `-` is standard input, and `note` is told what had to be guessed.

    A file that cannot be read at all raises SetupError, here or while iterating. A record that cannot be read is an
    `Unreadable` item.
    """
    name = "<stdin>" if path == STANDARD_INPUT else str(path)
    try:
        status = os.fstat(_STDIN) if path == STANDARD_INPUT else path.stat()
    except OSError as error:
        raise cannot_open(name, error) from None
    if stat.S_ISDIR(status.st_mode):
        raise SetupError(f"{name}: this is a folder; name the files in it, as in {path / '*'}")
    return RecordFile(path, name, status, options or ReadOptions(), lambda text: note(f"{name}: {text}"))


class RecordFile:
    def __init__(self, path: Path, name: str, status: os.stat_result, options: ReadOptions, note: Note) -> None:
        self.path = path
        self.name = name
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.format: FileFormat | None = None
        """Known once reading has begun."""
        self.csv: CsvRecords | None = None
        """Likewise, if the format is CSV or xlsx."""
        self._status = status
        self._options = options
        self._note = note

    def __iter__(self) -> Iterator[Item]:
        return self.items()

    def is_file(self, status: os.stat_result) -> bool:
        return self.size is not None and os.path.samestat(status, self._status)

    def items(self, before_reading: Callable[[int], None] = lambda _: None) -> Iterator[Item]:
        """`before_reading` is called before each read, which may block, with the size of the previous one."""
        item: Item = (0, b"")
        try:
            for item in self._items(_decompressed(self._chunks(before_reading)), before_reading):
                yield item
        except DamagedFileError as error:
            yield item[0] + 1, Unreadable(f"{error}; nothing more was read")

    def _chunks(self, before_reading: Callable[[int], None]) -> Iterator[bytes]:
        own = self.path != STANDARD_INPUT
        try:
            with open(self.path if own else _STDIN, "rb", buffering=0, closefd=own) as file:
                while chunk := file.read(CHUNK):
                    yield chunk
                    before_reading(len(chunk))
        except BrokenPipeError:
            raise
        except OSError as error:
            raise cannot_open(self.name, error) from None

    def _items(self, chunks: Iterator[bytes], before_reading: Callable[[int], None]) -> Iterator[Item]:
        head, chunks = peek(chunks, lambda head: b"\n" in head)
        named = self._options.input_format or _SUFFIXES.get(Path(self.path.name.lower().removesuffix(".gz")).suffix)
        if head.startswith(_AVRO):
            # Imported here, as its libraries would slow every start.
            from rulestream.io.avro_files import avro_blocks

            self.format = "avro"
            return avro_blocks(self.name, chunks)
        if head.startswith(_PARQUET):
            self.format = "parquet"
            return self._parquet_rows(chunks, before_reading)
        if head.startswith(_ZIP):
            self.format = "xlsx"
            return self._sheet_rows(chunks)
        self._reject_unless_text(head, named)
        chunks = as_utf8(chunks, self._options.encoding, self._note, self._options.remedy("encoding"))
        head, chunks = peek(chunks, lambda head: b"\n" in head.lstrip())
        self.format = self._options.input_format or self._text_format(head, named)
        if self.format == "csv":
            table = TableReader(self.name, chunks, self._options)
            self.csv = CsvRecords(self.name, table, self._options, self._note, self._rereading())
            return iter(self.csv)
        if b"\r" in head.rstrip() and b"\n" not in head:
            chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
        return json_lines(chunks) if self.format == "jsonl" else json_documents(chunks)

    def _reject_unless_text(self, head: bytes, named: FileFormat | None) -> None:
        for start, what in _OTHER_FORMATS.items():
            if head.startswith(start):
                raise SetupError(f"{self.name}: this is {what}")
        if _ENCRYPTED_PARQUET.match(head):
            raise SetupError(f"{self.name}: this Parquet file is encrypted; export it without encryption")
        if not head and self.path.suffix.lower() == ".xlsx":
            raise SetupError(f"{self.name}: the file is empty")
        if named in _STARTS:
            raise SetupError(f"{self.name}: this is not {_STARTS[named]}")

    def _parquet_rows(self, chunks: Iterator[bytes], advance: Callable[[int], None]) -> Iterator[Item]:
        with _needing_extra(self.name, "parquet"):
            from rulestream.io.parquet_files import parquet_rows
        with self._seekable(chunks) as file:
            # A copy's progress was reported while it was made.
            yield from parquet_rows(self.name, file, advance if file.name == str(self.path) else lambda _: advance(0))

    def _sheet_rows(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        with _needing_extra(self.name, "xlsx"):
            from rulestream.io.workbooks import Sheet
        with self._seekable(chunks) as file:
            sheet = Sheet(self.name, file, self._options, self._note)
            self.csv = SheetRecords(self.name, sheet, self._options, self._note, self._rereading())
            yield from self.csv

    def _rereading(self) -> Iterator[Row]:
        """The rows of a table as text; none from a pipe."""
        if self.size is not None and self.path != STANDARD_INPUT:
            expected = ExpectedColumns(dict.fromkeys(self._options.expected.kinds, Kind.TEXT), keeps_number_cells=True)
            rows = read_records(self.path, replace(self._options, expected=expected))
            yield from (row for _, row in rows if isinstance(row, dict))

    @contextmanager
    def _seekable(self, chunks: Iterator[bytes]) -> Iterator[BinaryIO]:
        """For formats whose index is at the end: the file itself, or a temporary copy of a pipe or of gzip data."""
        if self.size is not None and self.path != STANDARD_INPUT:
            with self.path.open("rb") as file:
                if file.read(len(_GZIP)) != _GZIP:
                    yield file
                    return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(chunks)
            yield copy

    def _text_format(self, head: bytes, named: FileFormat | None) -> FileFormat:
        if named == "csv" or (named is None and self._looks_like_a_table(head)):
            return "csv"
        return "jsonl" if is_json_lines(head, named_so=named == "jsonl") else "json"

    def _looks_like_a_table(self, head: bytes) -> bool:
        if re.match(rb"\s*[\[{]", head) or re.search(rb'^\{\s*"', head, re.MULTILINE):
            return False
        first = head.lstrip().partition(b"\n")[0].decode(errors="replace").strip('"\r')
        return bool(re.search(rb"[,;\t|]", head) or matching_name(first, self._options.expected.kinds))


class CsvTable:
    """A CSV file or a sheet that a rule set names, as a lookup or a decision table. Every row has to be readable."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path.absolute() if path == STANDARD_INPUT else path
        file = read_records(self.path, replace(options, input_format="csv"), warn)
        items = iter(file)
        self._items = chain(list(islice(items, 1)), items)
        if file.csv is None:
            raise SetupError(f"{path}: this is not a CSV file or an xlsx workbook")
        if options.sheet is not None and file.format != "xlsx":
            raise SetupError(f"{path}: this is not an xlsx workbook, so leave out `sheet`")
        self.columns, self.value = file.csv.columns, file.csv.value

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each row with its line, once. Text is trimmed, and an empty cell is None. Raises SetupError at the end."""
        errors = []
        for line, row in self._items:
            if not isinstance(row, dict):
                errors.append(f"{self.path}:{line}: {row.reason if isinstance(row, Unreadable) else ''}")
            elif bad := [name for name, cell in row.items() if type(cell) is UnreadableValue]:
                errors.append(f"{self.path}:{line}: column {bad[0]}: {row[bad[0]].error()}")
            else:
                yield line, {name: cell.strip() or None if type(cell) is str else cell for name, cell in row.items()}
        if errors:
            raise SetupError("\n".join(errors))


@contextmanager
def _needing_extra(name: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"install rulestream with its extra [{extra}]"
        raise SetupError(f"{name}: reading this needs the package {error.name}; {remedy}") from None


def _decompressed(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head, chunks = peek(chunks, lambda head: len(head) >= len(_GZIP))
    return _gunzipped(chunks) if head.startswith(_GZIP) else chunks


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(_GZIP_WINDOW)
    try:
        for packed in chunks:
            while packed := packed.lstrip(b"\0") if member.eof else packed:
                if member.eof:
                    member = zlib.decompressobj(_GZIP_WINDOW)
                yield member.decompress(packed, CHUNK)
                packed = member.unused_data if member.eof else member.unconsumed_tail
    except zlib.error:
        raise DamagedFileError("the gzip data is damaged") from None
    if not member.eof:
        yield member.flush()
        raise DamagedFileError("the gzip data is cut short")
