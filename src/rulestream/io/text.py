"""Text as people save it: byte-order marks, UTF-16, Windows encodings, any line end."""

import codecs
import re
from pathlib import Path

from rulestream.errors import SetupError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Other code pages, read as Windows-1252, give what Western text does not have.
_FOREIGN = re.compile(
    r"""
      [^\x00-\x7f\u00a0]{4}                                     # a word in another script
    | [\ufffd\u0192\u02c6\u02dc\u00b8‡¤¦¨¬¯]                    # signs that nobody types
    | [^\W\d_] [\u201a\u201e\u2039\u203a†‰¡-¥±³¶¹¼-¿] [a-zß-ÿ]  # a sign inside a word
    | [a-z][ŽŸŠŒ]
    """,
    re.VERBOSE,
)


def read_text(path: Path) -> str:
    """A whole small file, with every line end as "\\n"."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise cannot_open(path, error) from None
    encoding, mark = evident_encoding(data)
    data = data[mark:]
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        western = None if encoding else as_western(data)
        if western is None:
            line = data[: error.start].decode(encoding or "utf-8").count("\n") + 1
            raise SetupError(f"{path}:{line}: cannot tell this text's encoding; save the file as UTF-8") from None
        text = western
    if "\0" in text:
        raise SetupError(f"{path}: this is not a text file")
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def evident_encoding(head: bytes) -> tuple[str | None, int]:
    """The encoding that a file's first bytes prove, if they do, and the length of its byte-order mark."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding, len(mark)
    even, odd = head[0:512:2], head[1:512:2]
    for zeros, others, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 4 and others.count(0) <= len(others) / 16:
            return encoding, 0
    return None, 0


def holds_utf8(data: bytes) -> bool:
    """Whether a whole line with more than ASCII in it is valid UTF-8, which hardly happens by chance."""
    return any(not line.isascii() and is_utf8(line) for line in data.splitlines())


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def as_western(data: bytes) -> str | None:
    """The text in Windows-1252, unless it looks like damaged UTF-8 or another code page."""
    text = data.decode("cp1252", "replace")
    return None if holds_utf8(data) or _FOREIGN.search(text) else text


def cannot_open(path: Path | str, error: OSError) -> SetupError:
    return SetupError(f"{path}: {(error.strerror or str(error)).lower()}")
