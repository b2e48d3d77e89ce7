"""Text of any size, a piece at a time, as UTF-8."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from rulestream.io.text import as_western, evident_encoding, is_utf8

Note: TypeAlias = Callable[[str], None]
"""Tells the user of something that was assumed or passed over."""

NOT_UTF8 = "the text is not UTF-8; name the file's encoding with --encoding, such as cp1250, cp1251 or shift_jis"
_BEYOND_ASCII = bytes(range(0x80, 0x100))
_LONGEST_HELD = 1 << 16
_LONGEST_LINE = 1 << 28


class EndlessLineError(Exception):
    """A line is too long even to be passed over."""


def as_utf8(chunks: Iterable[bytes], encoding: str | None, note: Note) -> Iterator[bytes]:
    """What cannot be decoded comes out as invalid UTF-8, so that only the record which holds it is unreadable."""
    chunks = iter(chunks)
    head = b""
    while len(head) < len(codecs.BOM_UTF32) and (more := next(chunks, b"")):
        head += more
    evident, mark = evident_encoding(head)
    encoding = evident if mark else encoding or evident
    chunks = chain([head[mark:]], chunks)
    if encoding is None:
        return _utf8_or_western(chunks, note)
    return chunks if codecs.lookup(encoding).name == "utf-8" else _recoded(chunks, encoding)


def line_batches(chunks: Iterable[bytes], longest: int = _LONGEST_LINE) -> Iterator[list[bytes]]:
    """The lines that each chunk completes, without their ends. Raises EndlessLineError.

    A line is given as soon as it is longer than `longest`, and the rest of it is passed over.
    """
    unfinished: list[bytes] = []
    size, after_return = 0, False
    for chunk in filter(None, chunks):
        lines = (chunk.removeprefix(b"\n") if after_return else chunk).splitlines()
        after_return = chunk.endswith(b"\r")
        tail = b"" if after_return or chunk.endswith(b"\n") else lines.pop()
        if lines:
            lines[:1] = [] if size > longest else [b"".join([*unfinished, lines[0]])]
            unfinished, size = [], 0
        if size <= longest:
            unfinished.append(tail)
        size += len(tail)
        if size > longest and unfinished:
            lines.append(b"".join(unfinished))
            unfinished = []
        if lines:
            yield lines
        if size > _LONGEST_LINE:
            raise EndlessLineError(f"the last line has no end within {_LONGEST_LINE >> 20} MiB")
    if last := b"".join(unfinished).removesuffix(b"\x1a"):  # the end-of-file mark of old Windows programs
        yield [last]


def _utf8_or_western(chunks: Iterator[bytes], note: Note) -> Iterator[bytes]:
    noted = False
    whole = _uncut(chunks)
    for chunk in whole:
        if chunk.isascii():
            yield chunk
        elif not is_utf8(chunk) and (western := as_western(chunk)) is not None:
            if not noted:
                note("read as Windows-1252, since it is not UTF-8; --encoding names another")
            noted = True
            yield western.encode()
        else:
            yield chunk
            yield from whole


def _uncut(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, with no chunk ending in the middle of a character."""
    held = b""
    for chunk in chunks:
        data = held + chunk
        end = len(data.rstrip(_BEYOND_ASCII)) if len(held) < _LONGEST_HELD else len(data)
        held = data[end:]
        yield data[:end]
    yield held


def _recoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    codecs.register_error(__name__, _as_invalid_byte)
    decoder = codecs.getincrementaldecoder(encoding)(__name__)
    for chunk in chunks:
        yield decoder.decode(chunk).encode(errors="surrogateescape")
    yield decoder.decode(b"", final=True).encode(errors="surrogateescape")


def _as_invalid_byte(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "\udcff", error.end
