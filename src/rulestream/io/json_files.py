"""JSON Lines, and JSON in any other arrangement: an array, one object, or objects one after another."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from rulestream.errors import SetupError
from rulestream.io.items import DamagedFileError, Item, Unreadable
from rulestream.io.text import split_lines

_MAX_DOCUMENT_SIZE = 1 << 26
_MAX_BRACKETS = 4_000_000
# Possessive repeats keep nothing to backtrack to, which on a long document would take gigabytes.
_STRING = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_BETWEEN = re.compile(rb"[\s,\x1e]*(?:\xef\xbb\xbf\s*)?")
_UP_TO_BRACKET = re.compile(rb'[^"{}\[\]]*+(?:%b[^"{}\[\]]*+)*+' % _STRING)
_STRAY = re.compile(rb'(?:%b|[^",\n{\]]++)*+(?:"[^\n]*)?' % _STRING)
_OPEN_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY, _QUOTE = b'{[]"'
_BOM = b"\xef\xbb\xbf"


def is_json_lines(head: bytes, *, named_so: bool) -> bool:
    """Whether each line is a record. A file's name often misleads, and its first line may be the broken one."""
    lines = [line.rstrip() for line in head.splitlines() if line.strip()]
    if not lines:
        return True
    first = lines[0].lstrip()
    whole = [line for line in lines if line.startswith(b"{") and _is_json(line)]
    if first.startswith(b"["):
        return bool(whole and first.endswith(b"]")) or (named_so and not re.match(rb"\[\s*(\{|\]|$)", first))
    if b"{" in lines:
        return len(whole) > lines.count(b"{") and b"}" not in lines
    return bool(whole) or _is_json(first) or (named_so and len(lines) > 1 and not lines[1][:1].isspace())


def json_lines(chunks: Iterator[bytes]) -> Iterator[Item]:
    for number, line in enumerate(split_lines(chunks, _MAX_DOCUMENT_SIZE), 1):
        if len(line) > _MAX_DOCUMENT_SIZE:
            yield number, Unreadable(f"the line is longer than {_MAX_DOCUMENT_SIZE >> 20} MiB")
        elif document := line.removeprefix(_BOM).strip():  # files joined with `cat` keep their byte-order marks
            yield number, document


def json_documents(chunks: Iterator[bytes]) -> Iterator[Item]:
    """Finds where each document ends by its brackets alone, so that an array of any size streams."""
    data, start, line = b"", 0, 1
    in_array = ended = False
    while True:
        between = _BETWEEN.match(data, start)
        assert between
        line += data.count(b"\n", start, between.end())
        start = between.end()
        if start < len(data) and data[start] == (_CLOSE_ARRAY if in_array else _OPEN_ARRAY):
            in_array = not in_array
            start += 1
        elif start < len(data) and (end := _end_of_value(data, start) or (ended and len(data))):
            yield line, _on_one_line(data[start:end])
            line += data.count(b"\n", start, end)
            start = end
        elif ended:
            break
        elif len(data) - start > _MAX_DOCUMENT_SIZE:
            raise DamagedFileError(f"the JSON from line {line} has no end within {_MAX_DOCUMENT_SIZE >> 20} MiB")
        else:
            kept = max(0, start - 80)  # the indentation
            more = _at_least(chunks, min(size := len(data) - start, _MAX_DOCUMENT_SIZE - size))
            data, start, ended = data[kept:] + more, start - kept, not more
    if in_array:
        raise DamagedFileError("the array has no closing ], so the file may be cut short")


def unique_members(file: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for files that people edit, where a repeated key would silently replace a value."""
    if len(members := dict(pairs)) < len(pairs):
        raise repeated_key(file, Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members


def repeated_key(file: Path, key: str) -> SetupError:
    return SetupError(f"{file}: the key {key} is repeated; keep one")


def _at_least(chunks: Iterator[bytes], size: int) -> bytes:
    """Doubling keeps the search for the end of a long document linear."""
    more = bytearray()
    for chunk in chunks:
        more += chunk
        if more and (size < 4096 or len(more) >= size):
            break
    return bytes(more)


def _end_of_value(data: bytes, start: int) -> int | None:
    """None if more data is needed to find the end."""
    if data[start] not in b"{[":
        stray = _STRAY.match(data, start)
        assert stray
        return max(stray.end(), start + 1) if stray.end() < len(data) else None
    opened = [data[start]]
    position = start + 1
    for _ in range(_MAX_BRACKETS):
        skipped = _UP_TO_BRACKET.match(data, position)
        assert skipped
        position = skipped.end()
        if position == len(data):
            return None
        mark = data[position]
        if mark == _QUOTE:  # a string that its line does not close
            if (position := data.find(b"\n", position)) < 0:
                return None
            continue
        if mark not in b"{[":
            if mark == _CLOSE_ARRAY and _OPEN_ARRAY not in opened:
                return position
            opened.pop()
        elif mark == _OPEN_OBJECT and opened[-1] == _OPEN_OBJECT and _starts_next_document(data, start, skipped):
            return position
        else:
            opened.append(mark)
        position += 1
        if not opened:
            return position
    raise DamagedFileError(f"a JSON document has no end within {_MAX_BRACKETS:,} brackets")


def _starts_next_document(data: bytes, start: int, skipped: re.Match[bytes]) -> bool:
    """Whether the `{` after what was skipped starts the next document, the one from `start` having lost a `}`."""
    above, line_end, indentation = skipped[0].rpartition(b"\n")
    if not line_end or indentation.strip() or above.rstrip().endswith(b":"):
        return False
    return len(indentation) <= start - (data.rfind(b"\n", 0, start) + 1)


def _on_one_line(document: bytes) -> bytes:
    try:
        return msgspec.json.format(document, indent=-1)
    except (msgspec.DecodeError, RecursionError):
        return document.rstrip(b", \t\r\n") or document


def _is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
