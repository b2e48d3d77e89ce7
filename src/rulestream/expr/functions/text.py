"""Functions on text."""

import hashlib
import hmac
import os
from typing import Annotated

from rulestream.expr.limits import MEMBER_SIZE, SHORT_LIST, SHORT_TEXT, reserve, spend
from rulestream.expr.numbers import whole
from rulestream.expr.resources import ExternalResource, denial, is_allowed
from rulestream.expr.signatures import FromText, Section
from rulestream.expr.values import EvaluationError, Number, Value, readable

TEXT = Section("Text")


def secret_named(variable: str) -> bytes:
    if not is_allowed(resource := ExternalResource("environment variable", variable)):
        raise EvaluationError(denial(resource))
    if not os.environ.get(variable):
        raise EvaluationError(f"the environment variable {variable} is not set; put the key for hmac() in it")
    return os.fsencode(os.environ[variable])


@TEXT.function("len('Köln') == 4", "len([1, null]) == 2", inline="len({0})", needs="text or a list or a bytes")
def len_(x: str | list[Value] | bytes | dict[str, Value]) -> int:
    """The number of characters, members, bytes or an object's keys."""
    return len(x)


@TEXT.function("upper('köln') == 'KÖLN'", inline="{0}.upper()")
def upper(s: str) -> str:
    """The text in upper case."""
    return s.upper()


@TEXT.function("lower('KÖLN') == 'köln'", inline="{0}.lower()")
def lower(s: str) -> str:
    """The text in lower case."""
    return s.lower()


@TEXT.function("trim('  a b ') == 'a b'", inline="{0}.strip()")
def trim(s: str) -> str:
    """The text without white space at either end."""
    return s.strip()


@TEXT.function("replace('a-b-c', '-', '') == 'abc'")
def replace(s: str, old: str, new: str) -> str:
    """The text with every `old` replaced by `new`. An empty `old` changes nothing."""
    if len(new) > len(old) > 0:
        reserve(len(s) + s.count(old) * (len(new) - len(old)))
    return s.replace(old, new) if old else s


@TEXT.function("substr('abcdef', 1, 3) == 'bcd'", "substr('abcdef', -2) == 'ef'")
def substr(s: str, start: Number, length: Number | None = None) -> str:
    """The part from `start`, counted from 0, or from the end if it is negative."""
    rest = s[whole(start) :]
    if length is not None and length < 0:
        raise EvaluationError("substr() needs a length of 0 or more, not {}", length)
    return rest if length is None else rest[: whole(length)]


@TEXT.function("pad_left('42', 5, '0') == '00042'", "pad_left('123', 2, '0') == '123'")
def pad_left(s: str, width: Number, fill: str) -> str:
    """The text, filled from the left with that character until it is `width` long. A longer text is not cut."""
    if len(fill) != 1:
        raise EvaluationError("pad_left() fills with one character, not {}", fill)
    reserve(length := max(whole(width), 0))
    return s.rjust(length, fill)


@TEXT.function("split('a,,b', ',') == ['a', '', 'b']")
def split(s: str, sep: str) -> list[str]:
    """The parts between the separators."""
    if not sep:
        raise EvaluationError("split() needs a separator that is not empty")
    if len(s) >= SHORT_TEXT:
        reserve(MEMBER_SIZE * (s.count(sep) + 1))
    return s.split(sep)


@TEXT.function("join(['a', 'b'], '-') == 'a-b'", "join(['a', null], '-') is null")
def join(list: list[Value], sep: str) -> str | None:
    """The texts with the separator between them; null if one is null."""
    size = len(sep) * (len(list) - 1)
    for member in list:
        if type(member) is str:
            size += len(member)
        elif member is not None:
            raise EvaluationError("join() needs texts, not {}", readable(member))
    if len(list) > SHORT_LIST:
        spend(len(list))
    if None in list:
        return None
    reserve(size)
    return sep.join(list)


@TEXT.function("starts_with('DE-123', 'DE')", inline="{0}.startswith({1})")
def starts_with(s: str, prefix: str) -> bool:
    """Whether the text starts with the prefix."""
    return s.startswith(prefix)


@TEXT.function("ends_with('report.pdf', '.pdf')", inline="{0}.endswith({1})")
def ends_with(s: str, suffix: str) -> bool:
    """Whether the text ends with the suffix."""
    return s.endswith(suffix)


@TEXT.function("starts_with(sha256('abc'), 'ba7816bf8f01cfea')")
def sha256(s: str | bytes) -> str:
    """The SHA-256 hash of the text's UTF-8, in hexadecimal."""
    return hashlib.sha256(s.encode() if isinstance(s, str) else s).hexdigest()


@TEXT.function("len(hmac('jo@example.com', 'PSEUDONYM_KEY')) == 64")
def hmac_(s: str, variable: Annotated[bytes, FromText(secret_named, must_be_constant=True)]) -> str:
    """HMAC-SHA-256 in hexadecimal, keyed by the named environment variable: a pseudonym that cannot be guessed."""
    return hmac.new(variable, s.encode(), "sha256").hexdigest()
