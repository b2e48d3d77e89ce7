"""Merges two people's changes to one text, line by line. Where they collide, both are kept between markers."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from rulestream.config.diagnostics import InvalidFileError, SourceFile

_YOURS, _BETWEEN, _THEIRS = "<<<<<<< yours", "=======", ">>>>>>> theirs"
_MARKER = re.compile(f"^(?:{_YOURS}|{_THEIRS})$", re.MULTILINE)


def merge(original: str | None, yours: str, theirs: str) -> str:
    """Without the `original` that both started from, every difference is a collision."""
    ours, others = _lines(yours), _lines(theirs)
    base = [ours[index] for index in _matches(ours, others)] if original is None else _lines(original)
    in_ours, in_others = _matches(base, ours), _matches(base, others)
    kept = [(index, in_ours[index], in_others[index]) for index in in_ours if index in in_others]
    merged: list[str] = []
    base_start = our_start = other_start = 0
    for base_end, our_end, other_end in [*kept, (len(base), len(ours), len(others))]:
        was = None if original is None else base[base_start:base_end]
        merged += _choose(was, ours[our_start:our_end], others[other_start:other_end])
        merged += base[base_end : base_end + 1]
        base_start, our_start, other_start = base_end + 1, our_end + 1, other_end + 1
    return "".join(f"{line}\n" for line in merged)


def reject_markers(path: Path, text: str) -> None:
    if found := _MARKER.search(text):
        problem = "you both changed these lines; keep what is right, and remove the three marker lines"
        raise InvalidFileError([SourceFile(path, text).diagnostic(found.start(), problem)])


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _matches(old: list[str], new: list[str]) -> dict[int, int]:
    """The index in `new` of each line of `old` that it still has."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}


def _choose(was: list[str] | None, ours: list[str], others: list[str]) -> list[str]:
    if others in (was, ours):
        return ours
    return others if ours == was else [_YOURS, *ours, _BETWEEN, *others, _THEIRS]
