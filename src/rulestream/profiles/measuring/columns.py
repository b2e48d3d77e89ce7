"""Records as columns, one for each path."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain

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


def columns(
    values: Sequence[Value], wanted: Callable[[Path], bool], path: Path = ()
) -> Iterator[tuple[Path, list[Value]]]:
    """What lies within the values. A field that is missing, or whose parent is, has None in its place."""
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
    """By what it means, not how it travelled: 5.0 is an integer, and ISO 8601 text is a time."""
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
