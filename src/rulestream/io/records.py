"""Reads a file of records, or standard input, in constant memory, whatever its format."""

import os
import re
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from rulestream.errors import SetupError
from rulestream.expr.values import Kind, Number, Row, UnreadableValue
from rulestream.io.cells import (
    UNAMBIGUOUS_NUMBER,
    AmbiguousNumberError,
    DecimalSeparator,
    ExpectedColumns,
    NumberCell,
    evident_mark,
    read_number,
)
from rulestream.io.csv_files import CsvRecords, SheetRecords, text_lines
from rulestream.io.items import DamagedFileError, FileFormat, Item, ReadOptions, Unreadable
from rulestream.io.json_files import is_json_lines, json_documents, json_lines
from rulestream.io.tables import CsvRow, Table, TableReader, matching_name
from rulestream.io.text import Note, as_utf8, cannot_open, read_text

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
_CHUNK = 1 << 16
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
                while chunk := file.read(_CHUNK):
                    yield chunk
                    before_reading(len(chunk))
        except BrokenPipeError:
            raise
        except OSError as error:
            raise cannot_open(self.name, error) from None

    def _items(self, chunks: Iterator[bytes], before_reading: Callable[[int], None]) -> Iterator[Item]:
        head, chunks = _peek(chunks, lambda head: b"\n" in head)
        named = self._options.format or _SUFFIXES.get(Path(self.path.name.lower().removesuffix(".gz")).suffix)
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
        head, chunks = _peek(as_utf8(chunks, self._options.encoding, self._note), lambda head: b"\n" in head.lstrip())
        self.format = self._options.format or self._text_format(head, named)
        if self.format == "csv":
            table = TableReader(self.name, text_lines(chunks), self._options)
            self.csv = CsvRecords(self.name, table, self._options, self._note)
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
        with self._seekable(chunks) as file:
            sheet = _sheet(self.name, file, self._options, self._note)
            self.csv = SheetRecords(self.name, sheet, self._options, self._note)
            yield from self.csv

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
        return bool(re.search(rb"[,;\t|]", head) or matching_name(first, self._options.columns.kinds))


class CsvTable:
    """A CSV file or a sheet that a rule set names, as a lookup or a decision table. Every row has to be readable."""

    def __init__(self, path: Path, kinds: Mapping[str, Kind] | None = None, sheet: str | None = None) -> None:
        """`kinds` has the columns that should be there. All others are text."""
        self.path = path.absolute() if path == STANDARD_INPUT else path
        self._kinds = kinds or {}
        self._text_options = ReadOptions(
            "csv", columns=ExpectedColumns(dict.fromkeys(self._kinds, Kind.TEXT)), has_flags=False, sheet=sheet
        )
        file = read_records(self.path, self._text_options)
        next(iter(file), None)
        if file.csv is None:
            raise SetupError(f"{path}: this is not a CSV file or an xlsx workbook")
        self._is_sheet = file.format == "xlsx"
        if sheet is not None and not self._is_sheet:
            raise SetupError(f"{path}: this is not an xlsx workbook, so leave out `sheet`")
        self.columns, self._delimiter = file.csv.columns, file.csv.delimiter

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each row with its line. Text is trimmed, and an empty cell is None. Raises SetupError after the last row."""
        mark = self._decimal_mark if Kind.NUMBER in self._kinds.values() else None
        options = replace(self._text_options, decimal_mark=mark, columns=ExpectedColumns(self._kinds))
        errors = []
        for line, row in read_records(self.path, options):
            if isinstance(row, Unreadable):
                errors.append(f"{self.path}:{line}: {row.reason}")
            elif isinstance(row, dict):
                if self._is_sheet and (bad := [name for name, cell in row.items() if type(cell) is UnreadableValue]):
                    errors.append(f"{self.path}:{line}: column {bad[0]}: {row[bad[0]].error()}")
                    continue
                yield line, {name: cell.strip() or None if type(cell) is str else cell for name, cell in row.items()}
        if errors:
            raise SetupError("\n".join(errors))

    def text(self) -> str:
        """For diagnostics to quote: the file, or a line for each row of the sheet."""
        if not self._is_sheet:
            return read_text(self.path)
        texts = {row.line: row.text for row in self._sheet_rows}
        return "\n".join(texts.get(line, "") for line in range(1, max(texts, default=0) + 1))

    def number(self, text: str) -> Number | None:
        """Parses a number within a cell; None if it is not one. Raises SetupError if it is ambiguous."""
        try:
            if text in self._stored_numbers:
                return read_number(text, ".")
            return read_number(text, None if text.isdigit() else self._decimal_mark)
        except AmbiguousNumberError as error:
            raise SetupError(f"{self.path}: {text} could be {error}; {UNAMBIGUOUS_NUMBER}") from None

    @cached_property
    def _sheet_rows(self) -> list[CsvRow]:
        with self.path.open("rb") as file:
            return list(_sheet(str(self.path), file, self._text_options))

    @cached_property
    def _stored_numbers(self) -> set[str]:
        rows = self._sheet_rows if self._is_sheet else []
        return {cell for row in rows for cell in row.cells if type(cell) is NumberCell}

    @cached_property
    def _decimal_mark(self) -> DecimalSeparator | None:
        """From all of the file and not only its first rows, since no flag can correct a wrong guess."""
        if self._is_sheet:
            return evident_mark(cell for row in self._sheet_rows for cell in row.cells)
        rows = (row for _, row in read_records(self.path, self._text_options) if isinstance(row, dict))
        mark = evident_mark(cell for row in rows for cell in row.values() if cell)
        return mark or ("." if self._delimiter == "," else None)


def _sheet(name: str, file: BinaryIO, options: ReadOptions, note: Note = lambda _: None) -> Table:
    with _needing_extra(name, "xlsx"):
        from rulestream.io.workbooks import Sheet
    return Sheet(name, file, options, note)


@contextmanager
def _needing_extra(name: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"install rulestream with its extra [{extra}]"
        raise SetupError(f"{name}: reading this needs the package {error.name}; {remedy}") from None


def _peek(chunks: Iterator[bytes], is_enough: Callable[[bytes], object]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the chunks again. Waits for no more than it needs, since a pipe may be slow."""
    head = b""
    while len(head) < _CHUNK and not is_enough(head) and (more := next(chunks, None)) is not None:
        head += more
    return head, chain([head], chunks)


def _decompressed(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head, chunks = _peek(chunks, lambda head: len(head) >= len(_GZIP))
    return _gunzipped(chunks) if head.startswith(_GZIP) else chunks


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(_GZIP_WINDOW)
    try:
        for packed in chunks:
            while packed := packed.lstrip(b"\0") if member.eof else packed:
                if member.eof:
                    member = zlib.decompressobj(_GZIP_WINDOW)
                yield member.decompress(packed, _CHUNK)
                packed = member.unused_data if member.eof else member.unconsumed_tail
    except zlib.error:
        raise DamagedFileError("the gzip data is damaged") from None
    if not member.eof:
        yield member.flush()
        raise DamagedFileError("the gzip data is cut short")
