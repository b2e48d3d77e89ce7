"""As much of Protobuf as passing a record through takes: which message it is, and whether it can be one."""

import re
from collections.abc import Sequence

from rulestream.codecs.avro.binary import DECODE_ERRORS, read_size
from rulestream.errors import BadRecordError

_COMMENTS_AND_STRINGS = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL)
_PACKAGE = re.compile(r"\bpackage\s+([\w.]+)\s*;")
_BRACES = re.compile(r"(?:\bmessage\s+(\w+)\s*)?\{|\}")
_DEEPEST_MESSAGE = 100
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 3: 0, 4: 0, 5: 4}


def message_indexes(data: bytes, position: int) -> tuple[tuple[int, ...], int]:
    """What follows the schema id: the path to a message in the schema's file. Also returns where it ends."""
    try:
        count, position = read_size(data, position)
        indexes = []
        for _ in range(min(count, _DEEPEST_MESSAGE)):
            index, position = read_size(data, position)
            indexes.append(index)
    except DECODE_ERRORS:
        raise BadRecordError("its schema is Protobuf, but no message indexes follow the schema id") from None
    return tuple(indexes) or (0,), position


def message_name(schema: str, indexes: Sequence[int]) -> str | None:
    """The full name, if the schema's text has such a message."""
    text = _COMMENTS_AND_STRINGS.sub(" ", schema)
    names, depth, seen = _PACKAGE.findall(text)[:1], 0, 0
    found = 0
    for brace in _BRACES.finditer(text):
        if brace[1] and depth == found:
            if seen == indexes[found]:
                names.append(brace[1])
                found, seen = found + 1, 0
                if found == len(indexes):
                    return ".".join(names)
            else:
                seen += 1
        depth += -1 if brace[0] == "}" else 1
        if depth < found:
            break
    return None


def is_message(data: bytes, position: int) -> bool:
    """Whether the bytes are a series of well-formed fields."""
    try:
        while position < len(data):
            tag, position = _varint(data, position)
            if tag < 8:
                return False
            if (kind := tag & 7) in (_VARINT, _SIZED):
                number, position = _varint(data, position)
                position += number if kind == _SIZED else 0
            else:
                position += _FIXED_SIZES[kind]
    except LookupError:
        return False
    return position == len(data)


def _varint(data: bytes, position: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        number |= (data[position] & 127) << shift
        position += 1
        if data[position - 1] < 128:
            return number, position
    raise IndexError
