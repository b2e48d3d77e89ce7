"""Reads a file of records, or standard input, in constant memory, whatever its format."""

import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.expr.values import Kind, Number, Row
from rulestream.io.cells import (
    UNAMBIGUOUS_NUMBER,
    AmbiguousNumberError,
    DecimalSeparator,
    ExpectedColumns,
    evident_mark,
    read_number,
)
from rulestream.io.csv_files import CsvRecords
from rulestream.io.items import DamagedFileError, FileFormat, Item, ReadOptions, Unreadable
from rulestream.io.json_files import is_json_lines, json_documents, json_lines
from rulestream.io.tables import matching_name
from rulestream.io.text import Note, as_utf8, cannot_open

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
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"PAR1\x15": "Parquet, which is not supported; export it as JSON Lines, CSV or Avro",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it through zstdcat",
    b"\xfd7zXZ": "compressed with xz; pipe it through xzcat",
    b"BZh91AY": "compressed with bzip2; pipe it through bzcat",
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
        """Likewise, if the format is CSV."""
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
            for item in self._items(_decompressed(self._chunks(before_reading))):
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

    def _items(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        head, chunks = _peek(chunks, lambda head: b"\n" in head)
        named = self._options.format or _SUFFIXES.get(Path(self.path.name.lower().removesuffix(".gz")).suffix)
        if head.startswith(_AVRO):
            # Imported here, as its libraries would slow every start.
            from rulestream.io.avro_files import avro_blocks

            self.format = "avro"
            return avro_blocks(self.name, chunks)
        for start, what in _OTHER_FORMATS.items():
            if head.startswith(start):
                raise SetupError(f"{self.name}: this is {what}")
        if named == "avro":
            raise SetupError(f"{self.name}: this is not an Avro container file, which starts with 'Obj'")
        head, chunks = _peek(as_utf8(chunks, self._options.encoding, self._note), lambda head: b"\n" in head.lstrip())
        self.format = self._options.format or self._text_format(head, named)
        if self.format == "csv":
            self.csv = CsvRecords(self.name, chunks, self._options, self._note)
            return iter(self.csv)
        if b"\r" in head.rstrip() and b"\n" not in head:
            chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
        return json_lines(chunks) if self.format == "jsonl" else json_documents(chunks)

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
    """A CSV file that a rule set names, as a lookup or a decision table. Every row of it has to be readable."""

    def __init__(self, path: Path, kinds: Mapping[str, Kind] | None = None) -> None:
        """`kinds` has the columns that should be there. All others are text."""
        self.path = path.absolute() if path == STANDARD_INPUT else path
        self._kinds = kinds or {}
        self._text_options = ReadOptions(
            "csv", columns=ExpectedColumns(dict.fromkeys(self._kinds, Kind.TEXT)), has_flags=False
        )
        file = read_records(self.path, self._text_options)
        next(iter(file), None)
        if file.csv is None:
            raise SetupError(f"{path}: this is not a CSV file")
        self.columns, self._delimiter = file.csv.columns, file.csv.delimiter

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each row with its line. Text is trimmed, and an empty cell is None. Raises SetupError after the last row."""
        mark = self._decimal_mark if Kind.NUMBER in self._kinds.values() else None
        options = replace(self._text_options, decimal_mark=mark, columns=ExpectedColumns(self._kinds))
        errors = []
        for line, row in read_records(self.path, options):
            if isinstance(row, dict):
                yield line, {name: cell.strip() or None if type(cell) is str else cell for name, cell in row.items()}
            elif isinstance(row, Unreadable):
                errors.append(f"{self.path}:{line}: {row.reason}")
        if errors:
            raise SetupError("\n".join(errors))

    def number(self, text: str) -> Number | None:
        """Parses a number within a cell; None if it is not one. Raises SetupError if it is ambiguous."""
        try:
            return read_number(text, None if text.isdigit() else self._decimal_mark)
        except AmbiguousNumberError as error:
            raise SetupError(f"{self.path}: {text} could be {error}; {UNAMBIGUOUS_NUMBER}") from None

    @cached_property
    def _decimal_mark(self) -> DecimalSeparator | None:
        """From all of the file and not only its first rows, since no flag can correct a wrong guess."""
        rows = (row for _, row in read_records(self.path, self._text_options) if isinstance(row, dict))
        mark = evident_mark(cell for row in rows for cell in row.values() if cell)
        return mark or ("." if self._delimiter == "," else None)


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
