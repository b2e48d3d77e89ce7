"""Avro container files, a block at a time.

fastavro's reader refuses a whole file for one odd logical type, and stops at the first damaged block.
"""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import cramjam
import fastavro

from rulestream.errors import SetupError
from rulestream.formats.records.items import AvroBlock, DamagedFileError, Item, Unreadable

_LARGEST_BLOCK = 1 << 29
_SYNC_SIZE = 16
_METADATA = {"type": "map", "values": "bytes"}
_DAMAGE = (zlib.error, lzma.LZMAError, cramjam.DecompressionError, OSError, ValueError, EOFError, IndexError)


def _snappy(block: bytes) -> bytes:
    data = bytes(cramjam.snappy.decompress_raw(block[:-4]))
    if zlib.crc32(data) != int.from_bytes(block[-4:]):
        raise ValueError("the checksum is wrong")
    return data


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda block: zlib.decompress(block, -zlib.MAX_WBITS),
    "snappy": _snappy,
    "zstandard": lambda block: bytes(cramjam.zstd.decompress(block)),
    "bzip2": bz2.decompress,
    "xz": lzma.decompress,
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
    """What lies between sync markers. Going by them, not by the stated sizes, confines damage to one block."""
    data, searched = bytearray(first), 0
    while True:
        while (end := data.find(sync, searched)) >= 0:
            yield bytes(data[:end])
            del data[: end + len(sync)]
            searched = 0
        if len(data) > _LARGEST_BLOCK:
            raise DamagedFileError(f"an Avro block has no end within {_LARGEST_BLOCK >> 20} MiB")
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
        if 0 <= stated[0] <= _LARGEST_BLOCK:
            count = stated[0]
            if len(data := stream.read()) == stated[1]:
                return AvroBlock(schema, decompress(data), count)
    except _DAMAGE:
        pass
    return Unreadable(f"a block of {count:,} records is damaged or cut short", piece, max(count, 1))
