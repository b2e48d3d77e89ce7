"""Where JSON documents go: JSON Lines, or CSV that a spreadsheet can open safely."""

import csv
import io
import re
import tempfile
from typing import BinaryIO, Protocol

import msgspec

from rulestream.io.chunks import CHUNK

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw] | None)


class Writer(Protocol):
    def write(self, document: bytes, from_table: bool, /) -> None:
        """`from_table` tells that a text may be a number which no rule asked for."""

    def flush(self) -> None:
        """Passes on what can be, before the reader waits."""

    def close(self) -> None: ...


class JsonLinesWriter:
    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._waiting = bytearray()

    def write(self, document: bytes, _: bool, /) -> None:
        self._waiting += document
        self._waiting += b"\n"
        if len(self._waiting) > CHUNK:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, bytearray()
        self._output.write(waiting)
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
                    table.writerow({name: _harmless(name) for name in columns})
                table.writerows(map(msgspec.json.decode, self._rows))
        finally:
            text.detach()


def _cell(value: bytes, from_table: bool) -> str:
    if not value.startswith(b'"'):
        return "" if value == b"null" else value.decode()
    text = msgspec.json.decode(value, type=str)
    return text if from_table and _NEGATIVE_NUMBER.fullmatch(text) else _harmless(text)


def _harmless(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text
