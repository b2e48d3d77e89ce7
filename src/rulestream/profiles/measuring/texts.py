"""What texts look like, apart from what they say."""

import re
import zlib
from functools import lru_cache

_LONGEST_VALUE = 80
_LONGEST_PATTERN = 40
_WORD = re.compile("[Aa9]+")


class _Signs(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        self[code] = "9" if letter.isdigit() else "A" if letter.isupper() else "a" if letter.isalpha() else letter
        return self[code]


_SIGNS = _Signs()


def pattern_of(text: str) -> str:
    """AB-123 has the pattern AA-999."""
    return text[:_LONGEST_PATTERN].translate(_SIGNS) + "…" * (len(text) > _LONGEST_PATTERN)


@lru_cache(maxsize=4096)
def shape_of(pattern: str) -> str:
    """AA-999 has the shape A-9, which stays when a serial number gains a digit."""
    return _WORD.sub(lambda word: _sign_of(word[0]), pattern)


def shortened(text: str) -> str:
    """Long texts stay distinct, and take little room."""
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:_LONGEST_VALUE]}…{zlib.crc32(text.encode(errors='replace')):08x}{len(text)}"


def _sign_of(word: str) -> str:
    signs = set(word)
    return word[0] if len(signs) == 1 else "x" if "9" in signs else "a"
