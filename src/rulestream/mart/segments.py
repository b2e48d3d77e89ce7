"""Business attributes, by which violations are grouped. A segment is one combination of attribute values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from sqlalchemy import Connection, select

from rulestream.expr.paths import parse_path
from rulestream.expr.values import MASK, UNAVAILABLE, Value, to_text
from rulestream.mart import bulk
from rulestream.mart.columns import storable
from rulestream.mart.tables import NO_ATTRIBUTE, id_of, segments

Pairs: TypeAlias = tuple[tuple[str, str], ...]

_MAX_LENGTH = 200


class Segment(NamedTuple):
    id: int
    values: Pairs
    """Sorted by name. An attribute without a value is left out."""

    @property
    def groups(self) -> Pairs:
        """The rows of a counts table that it adds to: the total, and one for each attribute."""
        return ((NO_ATTRIBUTE, ""), *self.values)


@lru_cache(maxsize=50_000)
def segment_of(values: Pairs) -> Segment:
    values = tuple(sorted((name, shortened(value)) for name, value in values))
    return Segment(id_of(*(text for pair in values for text in pair)), values)


def shortened(text: str) -> str:
    """Truncates the text to fit an index."""
    return storable(text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "…")


class Attributes:
    def __init__(self, fields: Mapping[str, Sequence[str]]) -> None:
        self._paths = [(name, [*map(parse_path, choices)]) for name, choices in fields.items()]
        self.paths = [path for _, paths in self._paths for path in paths]
        self.fields = frozenset(str(path[0]) for path in self.paths)
        """The top-level fields that they are read from."""

    def of(self, masked_row: Value) -> tuple[Segment, tuple[str, ...]]:
        """Returns the row's segment, and the names of the attributes whose value is unavailable."""
        values, unavailable = [], []
        for name, paths in self._paths:
            for path in paths:
                if (value := _value_at(masked_row, path)) is UNAVAILABLE:
                    unavailable.append(name)
                    break
                if value is not None:
                    values.append((name, value if type(value) is str else to_text(value)))
                    break
        return segment_of(tuple(values)), tuple(unavailable)


def _value_at(value: Value, path: Iterable[object]) -> Value:
    for step in path:
        if type(value) is not dict:
            return value if value is UNAVAILABLE or value is MASK else None
        value = value.get(step)
    return value


def store_segments(connection: Connection, used: Iterable[Segment]) -> None:
    distinct = {segment.id: segment for segment in used}.values()
    bulk.add_missing(connection, segments, [(segment.id, *pair) for segment in distinct for pair in segment.values])


def read_segments(connection: Connection, ids: Collection[int]) -> dict[int, Segment]:
    found: dict[int, list[tuple[str, str]]] = {segment_id: [] for segment_id in ids}
    for segment_id, attribute, value in connection.execute(
        select(segments).where(bulk.is_in(connection, segments.c.id, ids))
    ):
        found[segment_id].append((attribute, value))
    return {segment_id: Segment(segment_id, tuple(sorted(values))) for segment_id, values in found.items()}
