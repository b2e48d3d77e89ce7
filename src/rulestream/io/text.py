"""Text files as people save them: in any encoding, and with any line ending."""

import codecs
import io
import json
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from rulestream.errors import SetupError
from rulestream.io.items import DamagedFileError

Note: TypeAlias = Callable[[str], None]
"""Tells the user about something that was assumed or skipped."""
warn: Note = lru_cache(1000)(logging.getLogger(__name__).warning)
"""For the files of a rule set or the settings, which are read again and again."""
NOT_UTF8 = "the text is not in the file's encoding"
CHUNK = 1 << 16
_MAX_LINE_LENGTH = 1 << 28
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# A few words fit several code pages. Unweighted, chardet misreads a third of short French, Spanish and Danish lists.
_WEIGHTS = {"cp1252": 2, "cp1254": 1.5, "cp1250": 1.3}
_NO_EVIDENCE = 0.003


def read_text(path: Path, encoding: str | None = None, remedy: str = "save the file as UTF-8") -> str:
    """A whole small file, with every line end as "\\n"."""
    try:
        data = b"".join(as_utf8([path.read_bytes()], encoding, lambda text: warn(f"{path}: {text}"), remedy))
        text = data.decode()
    except OSError as error:
        raise cannot_open(path, error) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}:{line}: {NOT_UTF8}; {remedy}") from None
    if "\0" in text:
        raise SetupError(f"{path}: this is not a text file")
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def cannot_open(path: Path | str, error: OSError) -> SetupError:
    return SetupError(f"{path}: {(error.strerror or str(error)).lower()}")


def as_utf8(chunks: Iterable[bytes], encoding: str | None, note: Note, remedy: str) -> Iterator[bytes]:
    """What cannot be decoded comes out as invalid UTF-8, so that only the record which holds it is unreadable."""
    chunks = iter(chunks)
    for chunk in chunks:
        if encoding or not chunk.isascii() or b"\0" in chunk:
            chunks = chain([chunk], chunks)
            break
        yield chunk
    head, chunks = peek(chunks, lambda head: head.rstrip(b"\0").endswith(b"\n"), 2 * CHUNK)
    if not encoding or head.startswith(_MARKS):
        encoding = _guess_encoding(head)
        if not encoding.startswith("utf"):
            letters = " ".join([each for each in dict.fromkeys(head.decode(encoding, "ignore")) if each > "\xa0"][:8])
            note(f"guessed the encoding {encoding}, which gives {letters}; if that is wrong, {remedy}")
    if codecs.lookup(encoding).name == "utf-8":
        yield from chain([next(chunks).removeprefix(codecs.BOM_UTF8)], chunks)
    else:
        codecs.register_error(__name__, lambda error: ("\udcff", error.end))
        yield from (text.encode(errors="surrogateescape") for text in codecs.iterdecode(chunks, encoding, __name__))


def _guess_encoding(data: bytes) -> str:
    lines = [line for line in data.splitlines() if not line.isascii()]
    # A damaged line must not garble the others, as it would if the whole were taken for a code page.
    if (unicode := json.detect_encoding(data)) != "utf-8" or 2 * sum(map(is_utf8, lines)) >= len(lines):
        return unicode
    import chardet

    sample, era = b"\n".join(dict.fromkeys([*data[:500].splitlines(), *lines, b""])), chardet.EncodingEra.MODERN_WEB
    found = chardet.detect_all(sample, True, encoding_era=era, prefer_superset=True, compat_names=False)
    best = max(found, key=lambda each: (each["confidence"] + _NO_EVIDENCE) * _WEIGHTS.get(each["encoding"] or "", 1))
    return best["encoding"] or "cp1252"


def peek(
    chunks: Iterator[bytes], enough: Callable[[bytes], object], most: int = CHUNK
) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the chunks again. Waits for no more than it needs, since a pipe may be slow."""
    head = b""
    while len(head) < most and not enough(head) and (more := next(chunks, None)) is not None:
        head += more
    return head, chain([head], chunks)


class _ChunkStream(io.BufferedIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)

    def readable(self) -> bool:
        return True

    def read1(self, _: int = -1, /) -> bytes:
        return next(self._chunks, b"")


def split_lines(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    """With their ends. Of a line that is longer than `limit`, only the start is yielded. Raises DamagedFileError."""
    file = io.TextIOWrapper(_ChunkStream(chunks), "latin-1", newline="")  # type: ignore[type-var]
    while line := file.readline(limit + 1):
        yield line.removesuffix("\x1a").encode("latin-1")  # the end-of-file mark of old Windows programs
        size = len(line)
        while len(line) > limit and line[-1] not in "\r\n":
            if (size := size + len(line := file.readline(limit + 1))) > _MAX_LINE_LENGTH:
                raise DamagedFileError(f"the last line has no end within {_MAX_LINE_LENGTH >> 20} MiB")
