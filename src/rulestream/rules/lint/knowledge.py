"""What lint is told about the records that a rule set will meet."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

from rulestream.expr.paths import Path
from rulestream.expr.shapes import Column, Shape


@dataclass(frozen=True)
class Knowledge:
    shape: Shape | None = None
    source: Literal["schema", "JSON Schema", "sample"] = "schema"
    """Where the shape comes from. Only Avro's and Kafka Connect's schemas bind what rules write."""
    keys: frozenset[Path] = frozenset()
    """The columns that the Kafka key is made of."""
    has_changes: bool = False
    """Whether the records are change records."""

    @property
    def schema(self) -> Shape | None:
        return self.shape if self.source == "schema" else None

    def column(self, path: Path) -> Column | None:
        return self.shape.column(path) if self.shape else None


def is_written(path: Path, writes: Container[Path]) -> bool:
    """Whether one of the writes replaces the value at this path."""
    return any(path[:length] in writes for length in range(1, len(path) + 1))
