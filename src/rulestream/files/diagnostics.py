"""Faults in a user's file, each shown with its place and a caret."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rulestream.errors import SetupError

_CONTEXT = 80  # characters of a long line that are shown on each side of the caret


@dataclass(frozen=True, order=True)
class Fault:
    file: Path
    line: int
    column: int
    """From 1, like the line; 0 where the fault is the whole line's."""
    message: str
    excerpt: str = ""

    def __str__(self) -> str:
        if not self.column:
            return f"{self.file}:{self.line}: {self.message}"
        cut = max(0, self.column - 1 - _CONTEXT)
        excerpt = self.excerpt[cut : self.column + _CONTEXT].replace("\t", " ")
        return f"{self.file}:{self.line}:{self.column}: {self.message}\n  {excerpt}\n  {'^':>{self.column - cut}}"


@dataclass(frozen=True, eq=False)
class Source:
    file: Path
    text: str

    def fault(self, offset: int, message: str) -> Fault:
        start = self.text.rfind("\n", 0, offset) + 1
        excerpt = self.text[start:].partition("\n")[0]
        return Fault(self.file, self.text.count("\n", 0, start) + 1, offset - start + 1, message, excerpt)


class FaultyFileError(SetupError):
    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = sorted(set(faults))
        super().__init__("\n".join(map(str, self.faults)))
