"""Tells of records that cannot be read, and keeps them."""

import base64
from typing import BinaryIO

import msgspec

from rulestream.io.items import Unreadable
from rulestream.io.source import Source
from rulestream.io.streams import Note
from rulestream.io.text import is_utf8

_TOLD_WHEN_KEPT = 10


class Rejects:
    """Without a file, the message is all that is left of a record, so every one is told."""

    def __init__(self, file: BinaryIO | None, tell: Note) -> None:
        self._file, self._tell = file, tell
        self._count = 0

    def add(self, source: Source, line: int, record: Unreadable) -> None:
        self._count += 1
        is_avro = source.format == "avro"
        if self._file is None or self._count <= _TOLD_WHEN_KEPT:
            self._tell(f"{source.name}:{' record ' * is_avro}{line}: unreadable: {record.reason}")
        elif self._count == _TOLD_WHEN_KEPT + 1:
            self._tell(f"more are unreadable: see {self._file.name}")
        if self._file is not None:
            name = source.name.encode(errors="replace").decode()
            reject = {"format": 1, "file": name, "number" if is_avro else "line": line, "error": record.reason}
            if is_utf8(record.data) and not is_avro:
                reject["record"] = record.data.decode()
            else:
                reject["base64"] = base64.b64encode(record.data).decode()
            self._file.write(msgspec.json.encode(reject) + b"\n")
