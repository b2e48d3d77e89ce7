"""Avro container files, a block at a time.

fastavro's reader rejects a whole file for one odd logical type, and stops at the first damaged block.
"""

import bz2
import io
import json
import lzma
import mmap
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cramjam
import fastavro

from rulestream.errors import SetupError
from rulestream.expr.limits import EMPTY_VALUES
from rulestream.io.items import AvroBlock, DamagedFileError, Item, Unreadable

_MAX_BLOCK_SIZE = 1 << 26
_MAX_HEADER_SIZE = 1 << 22
_MAX_RECORDS = 1 << 22
_SYNC_SIZE = 16
_METADATA = {"type": "map", "values": "bytes"}
_DAMAGE = (zlib.error, lzma.LZMAError, cramjam.DecompressionError, OSError, ValueError, EOFError, IndexError)


class _TooLargeError(Exception):
    """A block expands to more than is allowed."""


def _deflate(block: bytes) -> bytes:
    stream = zlib.decompressobj(-zlib.MAX_WBITS)
    data = _within_limit(stream.decompress(block, _MAX_BLOCK_SIZE + 1))
    if not stream.eof:
        raise EOFError
    return data


def _zstandard(block: bytes) -> bytes:
    # A frame need not state its size. Mapped pages take memory only once they are written to.
    with mmap.mmap(-1, _MAX_BLOCK_SIZE) as buffer:
        try:
            return buffer[: cramjam.zstd.decompress_into(block, buffer)]
        except cramjam.DecompressionError as error:
            if "whole buffer" in str(error):
                raise _TooLargeError from None
            raise


def _decompress_with(opener: Callable[[io.BytesIO], io.BufferedIOBase], block: bytes) -> bytes:
    with opener(io.BytesIO(block)) as file:
        return _within_limit(file.read(_MAX_BLOCK_SIZE + 1))


def _within_limit(data: bytes) -> bytes:
    if len(data) > _MAX_BLOCK_SIZE:
        raise _TooLargeError
    return data


def _snappy(block: bytes) -> bytes:
    if cramjam.snappy.decompress_raw_len(block[:-4]) > _MAX_BLOCK_SIZE:
        raise _TooLargeError
    data = bytes(cramjam.snappy.decompress_raw(block[:-4]))
    if zlib.crc32(data) != int.from_bytes(block[-4:]):
        raise ValueError("the checksum is wrong")
    return data


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": _deflate,
    "snappy": _snappy,
    "zstandard": _zstandard,
    "bzip2": partial(_decompress_with, bz2.BZ2File),
    "xz": partial(_decompress_with, lzma.LZMAFile),
}


def avro_blocks(name: str, chunks: Iterator[bytes]) -> Iterator[Item]:
    metadata, sync, rest = _header(name, chunks)
    codec = metadata.get("avro.codec", b"null").decode(errors="replace")
    if codec not in _CODECS:
        raise SetupError(f"{name}: the Avro codec {codec!r} is not supported; write the file with {', '.join(_CODECS)}")
    try:
        schema = json.loads(metadata["avro.schema"])
    except (KeyError, ValueError, RecursionError):
        raise SetupError(f"{name}: the Avro header holds no readable schema") from None
    number = 1
    for piece in _pieces(rest, chunks, sync):
        block = _block(piece, schema, _CODECS[codec])
        yield number, block
        number += block.count


def _header(name: str, chunks: Iterator[bytes]) -> tuple[dict[str, bytes], bytes, bytes]:
    head = b""
    for chunk in chunks:
        if len(head) > _MAX_HEADER_SIZE:
            raise SetupError(f"{name}: the Avro header has no end within {_MAX_HEADER_SIZE >> 20} MiB")
        head += chunk
        stream = io.BytesIO(head[4:])
        try:
            metadata: Any = fastavro.schemaless_reader(stream, _METADATA)
        except (EOFError, IndexError):
            continue
        except (ValueError, OverflowError, MemoryError):
            break
        if len(sync := stream.read(_SYNC_SIZE)) == _SYNC_SIZE:
            return metadata, sync, stream.read()
    raise SetupError(f"{name}: the Avro header is damaged or cut short")


def _pieces(first: bytes, chunks: Iterator[bytes], sync: bytes) -> Iterator[bytes]:
    """What lies between sync markers. Relying on them, and not on the stated sizes, confines damage to one block."""
    data, searched = bytearray(first), 0
    while True:
        while (end := data.find(sync, searched)) >= 0:
            yield bytes(data[:end])
            del data[: end + len(sync)]
            searched = 0
        if len(data) > _MAX_BLOCK_SIZE:
            raise DamagedFileError(f"an Avro block has no end within {_MAX_BLOCK_SIZE >> 20} MiB")
        if (chunk := next(chunks, None)) is None:
            break
        searched = max(0, len(data) - len(sync))
        data += chunk
    if data:
        yield bytes(data)


def _block(piece: bytes, schema: Any, decompress: Callable[[bytes], bytes]) -> AvroBlock | Unreadable:
    stream, count = io.BytesIO(piece), 1
    try:
        stated: Any = [fastavro.schemaless_reader(stream, "long") for _ in ("count", "size")]
        count = stated[0] if 0 <= stated[0] <= _MAX_RECORDS else 1
        if stated[0] >= 0 and len(data := stream.read()) == stated[1]:
            data = decompress(data)
            if stated[0] > min(len(data) + EMPTY_VALUES, _MAX_RECORDS):
                return Unreadable(f"a block of {len(data):,} bytes claims to hold {stated[0]:,} records", piece)
            return AvroBlock(schema, data, count)
    except (_TooLargeError, MemoryError):
        problem = f"a block of {count:,} records expands to over {_MAX_BLOCK_SIZE >> 20} MiB; write smaller blocks"
        return Unreadable(problem, piece, max(count, 1))
    except _DAMAGE:
        pass
    return Unreadable(f"a block of {count:,} records is damaged or cut short", piece, max(count, 1))
