"""Protobuf without its library: which message a record is, whether bytes can be one, and the encoding of results."""

import base64
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rulestream.codecs.avro.binary import DECODE_ERRORS, read_size, write_long
from rulestream.errors import BadRecordError

if TYPE_CHECKING:
    from google.protobuf.descriptor_pb2 import FileDescriptorProto

_COMMENTS_AND_STRINGS = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL)
_PACKAGE = re.compile(r"\bpackage\s+([\w.]+)\s*;")
_BRACES = re.compile(r"(?:\bmessage\s+(\w+)\s*)?\{|\}")
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
_DEEPEST_MESSAGE = 100
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 3: 0, 4: 0, 5: 4}
_ONE_BYTE = [bytes([number]) for number in range(128)]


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


def write_indexes(indexes: Sequence[int]) -> bytes:
    return b"".join(map(write_long, (len(indexes), *indexes))) if any(indexes) or indexes[1:] else b"\0"


def write_varint(number: int) -> bytes:
    return _ONE_BYTE[number] if number < 128 else bytes([number & 127 | 128]) + write_varint(number >> 7)


def sized_tag(field_number: int) -> bytes:
    """What starts a field that holds text or a message."""
    return write_varint(field_number << 3 | _SIZED)


def write_field(number: int, value: str | bytes | int) -> bytes:
    if isinstance(value, int):
        return write_varint(number << 3 | _VARINT) + write_varint(value)
    data = value.encode(errors="backslashreplace") if isinstance(value, str) else value
    return sized_tag(number) + write_varint(len(data)) + data


def is_descriptor(schema: str) -> bool:
    """Confluent's clients outside Java register a file's descriptor in base64, which some registries return so."""
    return bool(_BASE64.fullmatch(schema))


def message_name(schema: str, indexes: Sequence[int]) -> str | None:
    """The full name, if the schema has such a message."""
    return _name_in_descriptor(schema, indexes) if is_descriptor(schema) else _name_in_text(schema, indexes)


def _name_in_descriptor(schema: str, indexes: Sequence[int]) -> str | None:
    from google.protobuf.descriptor_pb2 import FileDescriptorProto
    from google.protobuf.message import DecodeError

    try:
        return name_in_file(FileDescriptorProto.FromString(base64.b64decode(schema)), indexes)
    except (ValueError, DecodeError):
        return None


def name_in_file(file: "FileDescriptorProto", indexes: Sequence[int]) -> str | None:
    names, messages = [file.package] if file.package else [], file.message_type
    for index in indexes:
        if index >= len(messages):
            return None
        names.append(messages[index].name)
        messages = messages[index].nested_type
    return ".".join(names)


def _name_in_text(schema: str, indexes: Sequence[int]) -> str | None:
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
