"""What a schema tells rules about a record's fields. Formats provide it and rules use it."""

from collections.abc import Sequence
from typing import Protocol

from rulestream.expr.paths import Path
from rulestream.expr.values import Kind, Value


class Column(Protocol):
    """The type of one field, at any depth."""

    @property
    def kind(self) -> Kind | None:
        """The kind of its values other than null; None if there are several."""

    @property
    def nullable(self) -> bool: ...

    def fit(self, value: Value) -> Value:
        """The value as the field would hold it. Raises EvaluationError unless it can be encoded without loss."""


class Shape(Protocol):
    def column(self, path: Path) -> Column | None:
        """None if the schema has no such field, so that a write there makes a new one."""

    def names(self, path: Path) -> Sequence[str]:
        """The fields of the object at this path; none if it is no object."""
