"""Confluent's wire format: a schema's id or GUID, in a header or before the payload."""

import uuid
from collections.abc import Iterable

from rulestream.errors import BadRecordError

VALUE_HEADER = "__value_schema_id"
KEY_HEADER = "__key_schema_id"
PREFIX_SIZE = 5
NUMBER_SIZES = (8, 16)
"""Of a binary long, double or UUID, which can start as a prefix does."""

_SIZES = {b"\0": PREFIX_SIZE, b"\1": 17}


def frame_of(data: bytes, headers: Iterable[tuple[str, bytes | None]] | None, header: str) -> tuple[bytes, int]:
    """The bytes that name the schema (none if nothing does), and where the payload starts. A header comes first."""
    if headers and (named := whole_header(headers, header)) is not None:
        size = _SIZES.get(named[:1])
        if size is None or len(named) < size:
            raise BadRecordError(f"the header {header} holds neither a schema id nor a GUID")
        return named[:size], 0
    size = _SIZES.get(data[:1], 0)
    if len(data) < size:
        raise BadRecordError("it starts as if with a schema id, but is too short to hold one")
    return data[:size], size


def whole_header(headers: Iterable[tuple[str, bytes | None]] | None, header: str) -> bytes | None:
    """The last one's value. For Protobuf, message indexes follow the id."""
    found = None
    for name, value in headers or ():
        if name == header and value is not None:
            found = value
    return found


def schema_id_of(frame: bytes) -> int | uuid.UUID:
    return uuid.UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:], signed=True)


def prefix_of(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(4)
