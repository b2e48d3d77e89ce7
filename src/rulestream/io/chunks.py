"""A file's bytes a piece at a time, unpacked if need be."""

import zlib
from collections.abc import Callable, Iterator
from itertools import chain

from rulestream.io.items import DamagedFileError

CHUNK = 1 << 16
_GZIP = b"\x1f\x8b"
_GZIP_WINDOW = zlib.MAX_WBITS | 16


def peek(chunks: Iterator[bytes], is_enough: Callable[[bytes], object]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the chunks again. Waits for no more than it needs, since a pipe may be slow."""
    head = b""
    while len(head) < CHUNK and not is_enough(head) and (more := next(chunks, None)) is not None:
        head += more
    return head, chain([head], chunks)


def unpacked(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head, chunks = peek(chunks, lambda head: len(head) >= len(_GZIP))
    return _gunzipped(chunks) if head.startswith(_GZIP) else chunks


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(_GZIP_WINDOW)
    try:
        for packed in chunks:
            while packed := packed.lstrip(b"\0") if member.eof else packed:
                if member.eof:
                    member = zlib.decompressobj(_GZIP_WINDOW)
                yield member.decompress(packed, CHUNK)
                packed = member.unused_data if member.eof else member.unconsumed_tail
    except zlib.error:
        raise DamagedFileError("the gzip data is damaged") from None
    if not member.eof:
        yield member.flush()
        raise DamagedFileError("the gzip data is cut short")
