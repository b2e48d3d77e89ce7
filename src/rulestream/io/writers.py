"""Writes records as JSON Lines or CSV, and replaces files atomically."""

import contextlib
import csv
import io
import os
import re
import secrets
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO, Protocol

import msgspec

from rulestream.errors import SetupError

_BUFFER_SIZE = 1 << 16
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # full-width signs count too
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw] | None)


class DocumentWriter(Protocol):
    def write(self, document: bytes, from_table: bool, /) -> None:
        """`from_table` means that the record came from CSV, where a text may be a number that no rule uses."""

    def flush(self) -> None:
        """Writes out what it can. Called before the reader blocks."""

    def close(self) -> None: ...


class JsonLinesWriter:
    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._buffer = bytearray()

    def write(self, document: bytes, _: bool, /) -> None:
        self._buffer += document
        self._buffer += b"\n"
        if len(self._buffer) > _BUFFER_SIZE:
            self.flush()

    def flush(self) -> None:
        buffered, self._buffer = self._buffer, bytearray()
        self._output.write(buffered)
        self._output.flush()

    def close(self) -> None:
        self.flush()


class CsvWriter:
    """Any record may bring a new column, so rows wait in a temporary file until the header is known."""

    def __init__(self, output: BinaryIO, result_field: str) -> None:
        self._output = output
        self._result_field = result_field
        self._columns: dict[str, None] = {}
        self._rows = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, document: bytes, from_table: bool, /) -> None:
        if fields := _FIELDS.decode(document):
            self._columns.update(dict.fromkeys(fields))
            cells = {name: _cell(bytes(value), from_table) for name, value in fields.items()}
            self._rows.write(msgspec.json.encode(cells) + b"\n")

    def flush(self) -> None:
        pass

    def close(self) -> None:
        columns = sorted(self._columns, key=lambda name: name.startswith(self._result_field))
        text = io.TextIOWrapper(self._output, encoding="utf-8", newline="")
        try:
            with self._rows:
                self._rows.seek(0)
                table = csv.DictWriter(text, columns)
                if columns:
                    table.writerow({name: escape_formula(name) for name in columns})
                table.writerows(map(msgspec.json.decode, self._rows))
        finally:
            text.detach()


def escape_formula(text: str) -> str:
    """Guards against CSV injection: puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _cell(value: bytes, from_table: bool) -> str:
    if not value.startswith(b'"'):
        return "" if value == b"null" else value.decode()
    text = msgspec.json.decode(value, type=str)
    return text if from_table and _NEGATIVE_NUMBER.fullmatch(text) else escape_formula(text)


def write_atomically(path: Path, text: str, *, make_folders: bool = False) -> None:
    """A running service never sees half of the file. The file keeps its mode, and a symbolic link stays one."""
    target = path.resolve()
    temporary = target.with_name(f".{secrets.token_hex(8)}.new")
    try:
        if make_folders:
            target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("x", encoding="utf-8", newline="\n") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise SetupError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from None


def is_writable(path: Path) -> bool:
    """Whether `write_atomically` may write it, once missing folders are made. A read-only file is left alone."""
    target = path.resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        return False
    return os.access(folder, os.W_OK)
