"""Functions that match text against a pattern."""

import re
from typing import Annotated, TypeAlias

from rulestream.expr.numbers import whole
from rulestream.expr.patterns import Pattern, compile_pattern, parse_replacement
from rulestream.expr.signatures import FromText, Section
from rulestream.expr.values import Number

PATTERNS = Section("Patterns")

_Pattern: TypeAlias = Annotated[Pattern, FromText(compile_pattern, is_pattern=True)]
_Replacement: TypeAlias = Annotated[tuple[str | int, ...], FromText(parse_replacement, is_pattern=True)]

# Possessive repeats never backtrack.
_MAILBOX_WORD = r"[\w!#$%&'*+/=?^`{|}~-]++"
_DOMAIN_LABEL = r"[^\W_]++(?:-++[^\W_]++)*+"
_EMAIL = re.compile(rf"{_MAILBOX_WORD}(?:\.{_MAILBOX_WORD})*+@{_DOMAIN_LABEL}(?:\.{_DOMAIN_LABEL})++")
_MAX_EMAIL_LENGTH = 254
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")


@PATTERNS.function(
    "matches('AB12', '[A-Z]{2}\\d+')",
    "not matches('xAB12', '[A-Z]{2}\\d+')",
    inline="({1}.fast_match({0}) is not None if len({0}) <= {1}.longest_fast_match else {1}.matches({0}))",
)
def matches(s: str, pattern: _Pattern) -> bool:
    """Whether the whole text matches the RE2 pattern."""
    return pattern.matches(s)


@PATTERNS.function("regex_replace('31.12.', '(\\d+)\\.(\\d+)\\.', r'\\2-\\1') == '12-31'")
def regex_replace(s: str, pattern: _Pattern, new: _Replacement) -> str:
    r"""The text with every match replaced by `new`. In `new`, `\1` is the first group and `\0` the whole match."""
    return pattern.replace(s, new)


@PATTERNS.function("regex_extract('SO-0042', '-0*([0-9]+)', 1) == '42'", "regex_extract('SO', '[0-9]+') is null")
def regex_extract(s: str, pattern: _Pattern, group: Number = 0) -> str | None:
    """The first match, or the group of that number in it. Null if nothing matches, or the group took no part."""
    return pattern.extract(s, whole(group))


@PATTERNS.function("is_email('jo+shop@example.com')", "not is_email('jo@localhost')")
def is_email(s: str) -> bool:
    """Whether it has the form of an everyday email address: no quotes or comments, and a domain with a dot."""
    return len(s) <= _MAX_EMAIL_LENGTH and _EMAIL.fullmatch(s) is not None


@PATTERNS.function("is_uuid('123e4567-e89b-12d3-a456-426614174000')")
def is_uuid(s: str) -> bool:
    """Whether it is a UUID of any version, with its hyphens."""
    return _UUID.fullmatch(s) is not None


@PATTERNS.function("is_iban('DE89 3704 0044 0532 0130 00')", "not is_iban('DE88 3704 0044 0532 0130 00')")
def is_iban(s: str) -> bool:
    """Whether it has an IBAN's form, in upper case, and the right check digits. Spaces are ignored."""
    iban = s.replace(" ", "")
    if not _IBAN.fullmatch(iban):
        return False
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1
