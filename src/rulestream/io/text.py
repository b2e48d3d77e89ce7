"""Text files as people save them: byte-order marks, UTF-16, Windows encodings and any line ending."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from rulestream.errors import SetupError
from rulestream.io.items import DamagedFileError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Other code pages, read as Windows-1252, produce sequences that Western text does not have.
_FOREIGN = re.compile(
    r"""
      [^\x00-\x7f\u00a0]{4}                                     # a word in another script
    | [\ufffd\u0192\u02c6\u02dc\u00b8‡¤¦¨¬¯]                    # signs that nobody types
    | [^\W\d_] [\u201a\u201e\u2039\u203a†‰¡-¥±³¶¹¼-¿] [a-zß-ÿ]  # a sign inside a word
    | [a-z][ŽŸŠŒ]
    """,
    re.VERBOSE,
)
Note: TypeAlias = Callable[[str], None]
"""Tells the user about something that was assumed or skipped."""
UNKNOWN_ENCODING = "cannot tell this text's encoding; save the file as UTF-8"
NOT_UTF8 = "the text is not UTF-8; name the file's encoding with --encoding, such as cp1250, cp1251 or shift_jis"
_BEYOND_ASCII = bytes(range(0x80, 0x100))
_MAX_HELD = 1 << 16
_MAX_LINE_LENGTH = 1 << 28


def read_text(path: Path) -> str:
    """A whole small file, with every line end as "\\n"."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise cannot_open(path, error) from None
    encoding, mark = _detect_encoding(data)
    data = data[mark:]
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        western = None if encoding else _as_windows_1252(data)
        if western is None:
            line = data[: error.start].decode(encoding or "utf-8").count("\n") + 1
            raise SetupError(f"{path}:{line}: {UNKNOWN_ENCODING}") from None
        text = western
    if "\0" in text:
        raise SetupError(f"{path}: this is not a text file")
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _detect_encoding(head: bytes) -> tuple[str | None, int]:
    """The encoding that a file's first bytes prove, if they do, and the length of its byte-order mark."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding, len(mark)
    even, odd = head[0:512:2], head[1:512:2]
    for zeros, others, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 4 and others.count(0) <= len(others) / 16:
            return encoding, 0
    return None, 0


def _holds_utf8(data: bytes) -> bool:
    """Whether a whole line with more than ASCII in it is valid UTF-8, which hardly happens by chance."""
    return any(not line.isascii() and is_utf8(line) for line in data.splitlines())


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _as_windows_1252(data: bytes) -> str | None:
    """The text in Windows-1252, unless it looks like damaged UTF-8 or another code page."""
    text = data.decode("cp1252", "replace")
    return None if _holds_utf8(data) or _FOREIGN.search(text) else text


def cannot_open(path: Path | str, error: OSError) -> SetupError:
    return SetupError(f"{path}: {(error.strerror or str(error)).lower()}")


def as_utf8(chunks: Iterable[bytes], encoding: str | None, note: Note) -> Iterator[bytes]:
    """What cannot be decoded comes out as invalid UTF-8, so that only the record which holds it is unreadable."""
    chunks = iter(chunks)
    head = b""
    while len(head) < len(codecs.BOM_UTF32) and (more := next(chunks, b"")):
        head += more
    evident, mark = _detect_encoding(head)
    encoding = evident if mark else encoding or evident
    chunks = chain([head[mark:]], chunks)
    if encoding is None:
        return _utf8_or_windows_1252(chunks, note)
    return chunks if codecs.lookup(encoding).name == "utf-8" else _recoded(chunks, encoding)


def line_batches(chunks: Iterable[bytes], limit: int = _MAX_LINE_LENGTH) -> Iterator[list[bytes]]:
    """The lines that each chunk completes, without their ends. Raises DamagedFileError.

    A line is yielded as soon as it is longer than `limit`, and the rest of it is skipped.
    """
    unfinished: list[bytes] = []
    size, after_return = 0, False
    for chunk in filter(None, chunks):
        lines = (chunk.removeprefix(b"\n") if after_return else chunk).splitlines()
        after_return = chunk.endswith(b"\r")
        tail = b"" if after_return or chunk.endswith(b"\n") else lines.pop()
        if lines:
            lines[:1] = [] if size > limit else [b"".join([*unfinished, lines[0]])]
            unfinished, size = [], 0
        if size <= limit:
            unfinished.append(tail)
        size += len(tail)
        if size > limit and unfinished:
            lines.append(b"".join(unfinished))
            unfinished = []
        if lines:
            yield lines
        if size > _MAX_LINE_LENGTH:
            raise DamagedFileError(f"the last line has no end within {_MAX_LINE_LENGTH >> 20} MiB")
    if last := b"".join(unfinished).removesuffix(b"\x1a"):  # the end-of-file mark of old Windows programs
        yield [last]


def _utf8_or_windows_1252(chunks: Iterator[bytes], note: Note) -> Iterator[bytes]:
    noted = False
    whole = _whole_characters(chunks)
    for chunk in whole:
        if chunk.isascii():
            yield chunk
        elif not is_utf8(chunk) and (western := _as_windows_1252(chunk)) is not None:
            if not noted:
                note("read as Windows-1252, since it is not UTF-8; --encoding names another")
            noted = True
            yield western.encode()
        else:
            yield chunk
            yield from whole


def _whole_characters(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, with no chunk ending in the middle of a character."""
    held = b""
    for chunk in chunks:
        data = held + chunk
        end = len(data.rstrip(_BEYOND_ASCII)) if len(held) < _MAX_HELD else len(data)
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
