"""Paths into a record: `items[*].qty`, `Unit Price`, `['a.b']`, `prices.*`, `$..email`."""

import re
from collections.abc import Container, Iterable
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from rulestream.expr.values import Value


class Wildcard(Enum):
    EACH = "[*]"
    MEMBERS = ".*"
    DESCENT = ".."
    """Any number of steps, or none."""

    def __repr__(self) -> str:
        return self.name


EACH, MEMBERS, DESCENT = Wildcard.EACH, Wildcard.MEMBERS, Wildcard.DESCENT
Path: TypeAlias = tuple[str | Wildcard, ...]
"""Names and wildcards: every place that a rule may touch."""
Place: TypeAlias = tuple[str | int, ...]
"""Names and indexes: one place in one record."""
Index: TypeAlias = int | str | Place
"""What a wildcard stands for at one place: a position for `[*]`, a key for `.*`, and the steps of a `..`."""


class FilteredPath(NamedTuple):
    steps: Path
    filters: dict[int, str]
    """Conditions as expressions, by the number of steps to the element that each judges. A filter's step is `[*]`."""


_STEP = re.compile(
    r"""
      (?P<each> \[\*\] )
    | \.? \[ (?: '(?P<single> (?:[^'\\]|\\.)* )' | "(?P<double> (?:[^"\\]|\\.)* )" ) \]
    | (?: ^ | \. ) (?P<bare> [^.\[\]]+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED_OR_INDEX = re.compile(r"""\[(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(-?[0-9]{1,9}))\]""")


def is_absolute(text: str) -> bool:
    return text == "$" or text.startswith(("$.", "$["))


def parse_path(text: str) -> Path:
    """Raises ValueError, for anything but names and `[*]`. A leading `$` is ignored."""
    steps: list[str | Wildcard] = []
    position = int(is_absolute(text))
    while position < len(text):
        step = _STEP.match(text, position)
        if step is None or step["bare"] == "*":
            raise ValueError(f"a path holds only names and [*], not {text[position:]!r}; write an odd name as ['a.b']")
        if step["each"]:
            steps.append(EACH)
        else:
            steps.append(step["bare"] or re.sub(r"\\(.)", r"\1", step["single"] or step["double"] or ""))
        position = step.end()
    return tuple(steps)


def parse_filtered(text: str) -> FilteredPath:
    """Like `parse_path`, with JSONPath's `.*`, `..` and filters."""
    try:
        return FilteredPath(parse_path(text), {})
    except ValueError:
        if not re.search(r"\*(?!\])|\.\.|\[\s*\?", text):
            raise
    from rulestream.expr.jsonpath import parse_jsonpath  # most rule sets need not load jsonpath-ng

    return parse_jsonpath(text)


def parse_pattern(text: str) -> Path:
    """Like `parse_path`, with JSONPath's `.*` and `..`."""
    path, filters = parse_filtered(text)
    if filters:
        raise ValueError("only `each` takes a filter; write [*] here")
    return path


def reject_special_names(text: str) -> None:
    """In a rule, `_root.a` is nearly always a habit from expressions, and would silently name a field `_root`."""
    if name := re.match(r"_(?:root|item|parent)(?=[.\[])", text):
        raise ValueError(f"{name[0]} is for expressions; a path starts at the current element, or at the record with $")


def parse_field(text: str, *, within_each: bool = False) -> Path:
    """A path from the current element to one of its fields."""
    reject_special_names(text)
    path = parse_path(text)
    if EACH in path:
        raise ValueError("a field is one place; put the part up to the last [*] in `each`")
    if within_each and is_absolute(text):
        raise ValueError("under `each`, a field starts at the element; drop the $")
    return path


def parse_place(text: str) -> Place:
    """Raises ValueError. A wildcard stays, as in the path of a rule that found no element."""
    indexes = [int(step[1]) for step in _QUOTED_OR_INDEX.finditer(text) if step[1]]
    return with_indexes(parse_pattern(_QUOTED_OR_INDEX.sub(lambda step: "[*]" if step[1] else step[0], text)), indexes)


def format_path(steps: Iterable[str | int | Wildcard]) -> str:
    """The JSONPath, as results show it."""
    text = "$"
    for step in map(_format_step, steps):
        text += step.removeprefix(".") if text.endswith("..") else step
    return text


def format_field(steps: Iterable[str | int | Wildcard]) -> str:
    """The path as a rule author writes it, without `$`."""
    text = format_path(steps)[1:]
    return text if text.startswith("..") else text.removeprefix(".")


def is_open(path: Path) -> bool:
    """Whether it has a `.*` or a `..`, so that the names on the way are known only from a record."""
    return MEMBERS in path or DESCENT in path


def overlap(one: Path, other: Path) -> bool:
    """Whether one path is the other or lies within it."""
    return all(a == b for a, b in zip(one, other, strict=False))


def is_written(path: Path, writes: Container[Path]) -> bool:
    """Whether one of the writes replaces the value at this path."""
    return any(path[:length] in writes for length in range(1, len(path) + 1))


def with_indexes(path: Path, indexes: Iterable[Index]) -> tuple[Any, ...]:
    """Fills in each wildcard from the left, as far as the indexes go. With enough of them it returns a `Place`."""
    remaining, steps = iter(indexes), list[Any]()
    for step in path:
        filled = step if type(step) is str else next(remaining, step)
        steps += filled if type(filled) is tuple else (filled,)
    return tuple(steps)


def path_of(place: Iterable[str | int]) -> Path:
    return tuple(EACH if isinstance(step, int) else step for step in place)


def parent_of(element: Path) -> Path:
    """The object that holds an element's array. After `..`, it is the object or list in which the search found it."""
    while element and element[-1] in (EACH, MEMBERS):
        element = element[:-1]
    return element if element[-1:] == (DESCENT,) else element[:-1]


def value_at(value: Value, place: Place) -> Value:
    """The value there, or None if there is no such place."""
    for step in place:
        try:
            value = value[step] if type(value) in (dict, list) else None
        except (LookupError, TypeError):
            return None
    return value


def _format_step(step: str | int | Wildcard) -> str:
    if not isinstance(step, str):
        return step.value if isinstance(step, Wildcard) else f"[{step}]"
    if step.isidentifier():
        return f".{step}"
    return "['" + step.replace("\\", "\\\\").replace("'", "\\'") + "']"
