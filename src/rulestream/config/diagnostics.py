"""Errors in a user's file, each shown with its line, its column and a caret."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rulestream.errors import SetupError

_EXCERPT_MARGIN = 80  # characters of a long line that are shown on each side of the caret


@dataclass(frozen=True, order=True)
class Diagnostic:
    file: Path
    line: int
    column: int
    message: str
    excerpt: str = ""

    def __str__(self) -> str:
        cut = max(0, self.column - 1 - _EXCERPT_MARGIN)
        excerpt = self.excerpt[cut : self.column + _EXCERPT_MARGIN].replace("\t", " ")
        return f"{self.file}:{self.line}:{self.column}: {self.message}\n  {excerpt}\n  {'^':>{self.column - cut}}"


@dataclass(frozen=True, eq=False)
class SourceFile:
    file: Path
    text: str

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def start_of(self, line: int) -> int:
        return self._line_starts[line - 1]

    def diagnostic(self, offset: int, message: str) -> Diagnostic:
        line = self.line_of(offset)
        start = self.start_of(line)
        end = self.text.find("\n", start)
        excerpt = self.text[start:] if end < 0 else self.text[start:end]
        return Diagnostic(self.file, line, offset - start + 1, message, excerpt)


class InvalidFileError(SetupError):
    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = sorted(set(diagnostics))
        super().__init__("\n".join(map(str, self.diagnostics)))
