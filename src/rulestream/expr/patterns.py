"""RE2 patterns, which take linear time on any text.

Python's own engine is many times faster to call, so it takes over where that is provably safe: the pattern is
in a subset that means the same to both, and the text is short enough that even its worst backtracking is cheap.
"""

import math
import re
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from rulestream.expr.limits import MAX_SIZE, SHORT_TEXT, reserve, spend, too_large
from rulestream.expr.values import EvaluationError

_BACKTRACKING_BUDGET = 50_000
_MAX_TRANSLATED_LENGTH = 2000
_MATCH_STEPS = 40
_FAILED_COMPILE_STEPS = 500_000
_MATCHES_BETWEEN_TIMINGS = 32
_NANOSECONDS_PER_STEP = 100
_MAX_REPEATS = 1000  # RE2 allows no more, nested counts multiplied
_REPEAT_COUNT = re.compile(r"[{,]([1-9][0-9]{0,3}),?\}")
_PUNCTUATION = r"\\[!-/:-@\[-`{-~]"
SHARED_TOKEN = re.compile(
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
            if "too large" in reason:
                spend(_FAILED_COMPILE_STEPS)
            raise EvaluationError(f"{{}} is not an RE2 pattern: {reason}", source) from None
        self.groups: int = self._linear.groups
        self.size: int = self._linear.programsize
        repeats = math.prod(map(int, _REPEAT_COUNT.findall(source)[:20]))
        self.max_states = min(self.size, len(source) * min(repeats, _MAX_REPEATS))
        self._translated: Any = None
        self.fast_match: Any = None
        self.longest_fast_match = self._longest_to_search = -1
        if len(source) <= _MAX_TRANSLATED_LENGTH and (translated := _translate_to_re(source)):
            self._translated, forks, repeats = translated
            self.fast_match = self._translated.fullmatch
            self.longest_fast_match = _longest_affordable(forks, repeats)
            if not self._translated.match(""):  # after an empty match the two engines go on differently
                self._longest_to_search = _longest_affordable(forks, repeats + 1)

    def matches(self, text: str) -> bool:
        spend(self._steps_for(text))
        match = self.fast_match if len(text) <= self.longest_fast_match else self._linear.fullmatch
        return match(text) is not None

    def replace(self, text: str, replacement: tuple[str | int, ...]) -> str:
        self.check_groups(replacement)
        pieces, copied, size = [], 0, 0
        for match in self._find_all(text, _MATCH_STEPS + len(replacement) + self.groups):
            start, end = match.span()
            pieces.append(text[copied:start])
            size, copied = size + start - copied, end
            for part in replacement:
                if piece := part if isinstance(part, str) else match.group(part):
                    if (size := size + len(piece)) > MAX_SIZE:
                        raise too_large()
                    pieces.append(piece)
        if not pieces:
            return text
        reserve(size + len(text) - copied)
        return "".join(pieces) + text[copied:]

    def extract(self, text: str, group: int) -> str | None:
        """The group's text in the first match."""
        self.check_group(group)
        spend(self._steps_for(text) + self.groups)
        match = (self._translated if len(text) <= self._longest_to_search else self._linear).search(text)
        return match.group(group) if match else None

    def check_group(self, group: int) -> None:
        if not 0 <= group <= self.groups:
            raise EvaluationError(f"the pattern's groups go from 0 to {self.groups}, not to {{}}", group)

    def check_groups(self, replacement: tuple[str | int, ...]) -> None:
        for part in replacement:
            if isinstance(part, int) and part > self.groups:
                raise EvaluationError(f"the replacement names group {part}, but the pattern has {self.groups}")

    def _steps_for(self, text: str) -> int:
        """For one pass. At worst, RE2 follows every state of the pattern at every character."""
        return _MATCH_STEPS + len(text) * (4 + min(self.max_states, len(text))) // 64

    def _find_all(self, text: str, steps_each: int) -> Iterator[Any]:
        """As RE2 replaces: an empty match right after another match does not count."""
        if len(text) <= self._longest_to_search:
            matches = [*self._translated.finditer(text)]
            spend(_MATCH_STEPS + len(text) + steps_each * len(matches) // 4)
            return iter(matches)
        return self._find_all_with_re2(text, steps_each)

    def _find_all_with_re2(self, text: str, steps_each: int) -> Iterator[Any]:
        """With a pattern like `a*b|a`, every search reads to the end of the text before it settles for a short match.

        RE2 does not report how far it read, so only here does CPU time count, where it far exceeds the steps.
        """
        spend(steps := self._steps_for(text))
        allowed = time.thread_time_ns() // _NANOSECONDS_PER_STEP + 10 * steps
        previous_end = -1
        for number, match in enumerate(self._linear.finditer(text), 1):
            spend(steps_each)
            allowed += 10 * steps_each
            if number % _MATCHES_BETWEEN_TIMINGS == 0:
                excess = max(0, time.thread_time_ns() // _NANOSECONDS_PER_STEP - allowed)
                spend(excess)
                allowed += excess
            if match.end() != previous_end:
                yield match
            previous_end = match.end()


_cached_pattern = lru_cache(maxsize=256)(Pattern)


def compile_pattern(source: str) -> Pattern:
    """Counts the same steps whether or not the pattern is cached, so that earlier records make no difference."""
    spend(10 * len(source))
    pattern = _cached_pattern(source)
    spend(pattern.size // 4)
    return pattern


def parse_replacement(text: str) -> tuple[str | int, ...]:
    """Text and group numbers, in order."""
    return (_cached_replacement if len(text) < SHORT_TEXT else _replacement)(text)


def _replacement(text: str) -> tuple[str | int, ...]:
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


_cached_replacement = lru_cache(maxsize=256)(_replacement)


def _translate_to_re(source: str) -> tuple[re.Pattern[str], int, int] | None:
    """The pattern for `re`, how many ways its bounded choices go, and how many unbounded repeats it has."""
    pieces, forks, repeats, position = [], 1, 0, 0
    while position < len(source):
        token = SHARED_TOKEN.match(source, position)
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
