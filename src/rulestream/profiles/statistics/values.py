"""Values of any type: records as columns, data types, text patterns and value counts."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any

from rulestream.expr.paths import EACH, Path
from rulestream.expr.times import parse_date, parse_time, parse_timestamp
from rulestream.expr.values import Value
from rulestream.profiles.model import BasicType, DataType

BASIC_TYPES: dict[DataType, BasicType] = {
    "integer": "number",
    "decimal": "number",
    "text": "text",
    "boolean": "boolean",
    "date": "time",
    "time": "time",
    "timestamp": "time",
    "list": "list",
    "object": "object",
    "other": "other",
}
_PLAIN_TYPES: dict[type, DataType] = {
    bool: "boolean",
    date: "date",
    time: "time",
    datetime: "timestamp",
    list: "list",
    dict: "object",
}
_LIKE_A_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}:[0-9]{2}")
_LARGEST = 10**100  # its square is still a double
_LONGEST_VALUE = 80
_LONGEST_PATTERN = 40
_WORD = re.compile("[Aa9]+")
_DISTINCT_BITS = 16  # a standard error of 0.4%
_FREQUENT_BITS = 12  # counts short by under 0.1% of all values
DISTINCT_ERROR = 0.015
"""How far off an estimated number of distinct values may be."""


def columns(
    values: Sequence[Value], wanted: Callable[[Path], bool], path: Path = ()
) -> Iterator[tuple[Path, list[Value]]]:
    """Yields a column for each path within the values, with None where a field or its parent is missing."""
    kinds = set(map(type, values))
    inner: dict[Path, Iterator[Value] | list[Value]] = {}
    if dict in kinds:
        objects = values if len(kinds) == 1 else [value if type(value) is dict else {} for value in values]
        names = [name for name in dict.fromkeys(chain.from_iterable(objects)) if wanted((*path, name))]
        inner = {(*path, name): [each.get(name) for each in objects] for name in names}
    if list in kinds and wanted((*path, EACH)):
        inner[*path, EACH] = chain.from_iterable(value for value in values if type(value) is list)
    for inner_path, members in inner.items():
        column = list(members)
        yield inner_path, column
        yield from columns(column, wanted, inner_path)


def values_at(record: Value, path: Path) -> list[Value]:
    """One record's part of a column."""
    values = [record]
    for step in path:
        if step is EACH:
            values = [member for value in values if type(value) is list for member in value]
        else:
            values = [value.get(step) if type(value) is dict else None for value in values]
    return values


def type_of(value: Value) -> DataType:
    """Classifies by meaning and not by encoding: 5.0 is an integer, and ISO 8601 text is a time."""
    kind = type(value)
    if kind is str:
        return _type_of_time(value) if _LIKE_A_TIME.match(value) else "text"
    if kind is int:
        return "integer" if abs(value) < _LARGEST else "other"
    if kind is Decimal:
        return "other" if value.adjusted() >= 100 else "integer" if value == value.to_integral_value() else "decimal"
    return _PLAIN_TYPES.get(kind, "other")


def _type_of_time(text: str) -> DataType:
    return (
        "date" if parse_date(text) else "timestamp" if parse_timestamp(text) else "time" if parse_time(text) else "text"
    )


class _Signs(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        self[code] = "9" if letter.isdigit() else "A" if letter.isupper() else "a" if letter.isalpha() else letter
        return self[code]


_SIGNS = _Signs()


def pattern_of(text: str) -> str:
    """AB-123 has the pattern AA-999."""
    pattern = text[:_LONGEST_PATTERN].translate(_SIGNS)
    return f"{pattern}…" if len(text) > _LONGEST_PATTERN else pattern


@lru_cache(maxsize=4096)
def shape_of(pattern: str) -> str:
    """AA-999 has the shape A-9, which stays when a serial number gains a digit."""
    return _WORD.sub(lambda word: _sign_of(word[0]), pattern)


def shortened(text: str) -> str:
    """Truncates a long text, with a checksum that keeps it distinct."""
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:_LONGEST_VALUE]}…{zlib.crc32(text.encode(errors='replace')):08x}{len(text)}"


def _sign_of(word: str) -> str:
    signs = set(word)
    return word[0] if len(signs) == 1 else "x" if "9" in signs else "a"


class ValueCounts:
    """Counts values exactly up to a capacity, and with sketches beyond it."""

    def __init__(self) -> None:
        self._exact: Counter[str] = Counter()
        self._distinct: Any = None
        self._frequent: Any = None

    @property
    def is_estimated(self) -> bool:
        return self._distinct is not None

    def add(self, values: Iterable[str], capacity: int) -> None:
        self._exact.update(values)
        if not self.is_estimated and len(self._exact) > capacity:
            import datasketches  # only large inputs pay for loading it

            self._distinct = datasketches.hll_sketch(_DISTINCT_BITS)
            self._frequent = datasketches.frequent_strings_sketch(_FREQUENT_BITS)
        if self.is_estimated:
            for value, count in self._exact.items():
                # The sketches ignore empty text.
                self._distinct.update(f"={value}")
                self._frequent.update(f"={value}", count)
            self._exact.clear()

    def distinct(self) -> int:
        return round(self._distinct.get_estimate()) if self.is_estimated else len(self._exact)

    def most_common(self, limit: int) -> dict[str, int]:
        if not self.is_estimated:
            return dict(self._exact.most_common(limit))
        import datasketches

        found = self._frequent.get_frequent_items(datasketches.frequent_items_error_type.NO_FALSE_POSITIVES)
        return {value[1:]: at_least for value, _, at_least, _ in found[:limit]}
