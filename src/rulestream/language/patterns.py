"""RE2 patterns, which take linear time on any text.

Python's own engine is many times quicker to call, so it takes over where that is provably safe: the pattern is
in a subset that means the same to both, and the text is short enough that even its worst backtracking is cheap.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from rulestream.language.values import EvaluationError

_BACKTRACKING_BUDGET = 50_000
_PUNCTUATION = r"\\[!-/:-@\[-`{-~]"
_SHARED_TOKEN = re.compile(
    rf"""
      (?P<atom> [^\\\[\](){{}}|^$*+?] | \\[dDwWs] | {_PUNCTUATION}
        | \[ \^? (?: (?!--|&&|~~|\|\|) [^\\\[\]] | (?<!-) \\[dws] (?!-[^\]]) | {_PUNCTUATION} )+ \] )
      (?: (?P<endless> [*+] | \{{ (?:0|[1-9][0-9]?) ,\}} ) | (?P<optional> \? )
        | \{{ (?P<least> 0|[1-9][0-9]? ) (?: , (?P<most> 0|[1-9][0-9]? ) )? \}} )?
    | (?P<fork> \| | \)\? )
    | \(\?: | [()^$]
    """,
    re.VERBOSE,
)
_REPLACEMENT_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_REPLACEMENT_CHARACTERS = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t"}


class Pattern:
    def __init__(self, source: str) -> None:
        options = re2.Options()
        options.log_errors = False
        try:
            self._linear = re2.compile(source, options)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").partition(":")[0]
            raise EvaluationError(f"{{}} is not an RE2 pattern: {reason}", source) from None
        self.groups: int = self._linear.groups
        self._quick: Any = None
        self.quick_match: Any = None
        self.longest_quick_match = self._longest_to_search = -1
        if twin := _python_twin(source):
            self._quick, forks, repeats = twin
            self.quick_match = self._quick.fullmatch
            self.longest_quick_match = _longest_affordable(forks, repeats)
            if not self._quick.match(""):  # after an empty match the two engines go on differently
                self._longest_to_search = _longest_affordable(forks, repeats + 1)

    def matches(self, text: str) -> bool:
        match = self.quick_match if len(text) <= self.longest_quick_match else self._linear.fullmatch
        return match(text) is not None

    def replace(self, text: str, replacement: tuple[str | int, ...]) -> str:
        self.check_groups(replacement)
        pieces, copied = [], 0
        for match in self._find_all(text):
            pieces.append(text[copied : match.start()])
            pieces += [part if isinstance(part, str) else match.group(part) or "" for part in replacement]
            copied = match.end()
        return "".join(pieces) + text[copied:]

    def check_groups(self, replacement: tuple[str | int, ...]) -> None:
        for part in replacement:
            if isinstance(part, int) and part > self.groups:
                raise EvaluationError(f"the replacement names group {part}, but the pattern has {self.groups}")

    def _find_all(self, text: str) -> Iterator[Any]:
        """As RE2 replaces: an empty match right after another match does not count."""
        quick = len(text) <= self._longest_to_search
        previous_end = -1
        for match in (self._quick if quick else self._linear).finditer(text):
            if match.end() != previous_end:
                yield match
            previous_end = match.end()


compile_pattern = lru_cache(maxsize=256)(Pattern)


@lru_cache(maxsize=256)
def parse_replacement(text: str) -> tuple[str | int, ...]:
    """Text and group numbers, in order."""
    parts: list[str | int] = []
    for position, piece in enumerate(_REPLACEMENT_ESCAPE.split(text)):
        if position % 2 == 0:
            parts.append(piece)
        elif piece.isascii() and piece.isdigit():
            parts.append(int(piece))
        elif piece in _REPLACEMENT_CHARACTERS:
            parts.append(_REPLACEMENT_CHARACTERS[piece])
        else:
            raise EvaluationError(
                r"in a replacement, \ comes before a group's number, n, r, t or \, unlike in {}", text
            )
    return tuple(parts)


def _python_twin(source: str) -> tuple[re.Pattern[str], int, int] | None:
    """The pattern for `re`, how many ways its bounded choices go, and how many unbounded repeats it has."""
    pieces, forks, repeats, position = [], 1, 0, 0
    while position < len(source):
        token = _SHARED_TOKEN.match(source, position)
        if token is None:
            return None
        position = token.end()
        repeats += bool(token["endless"])
        if token["optional"] or token["fork"]:
            forks *= 2
        elif token["most"]:
            forks *= int(token["most"]) - int(token["least"]) + 1
        pieces.append(_in_python_syntax(token[0]))
    try:
        return re.compile("".join(pieces), re.ASCII), forks, repeats
    except re.error:
        return None


def _in_python_syntax(token: str) -> str:
    """RE2's `$` does not match before a last newline, and its `\\s` has no vertical tab."""
    if token == "$":
        return r"\Z"
    spaces = r"\t\n\f\r " if token.startswith("[") else r"[\t\n\f\r ]"
    return re.sub(r"\\.", lambda escape: spaces if escape[0] == r"\s" else escape[0], token)


def _longest_affordable(forks: int, repeats: int) -> int:
    """The longest text that the repeats can share out, times the forks, within the budget; -1 if there is none."""
    length = _BACKTRACKING_BUDGET
    while length and forks * math.comb(length + repeats, repeats) > _BACKTRACKING_BUDGET:
        length = length * 3 // 4
    return length or -1
