"""What rules can know about a record besides its fields."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from rulestream.expr.values import Kind, Row, Value, copy_of

ORIGIN = "origin"
"""The function whose name, among those that a rule set uses, asks for `Context.origin`."""
ORIGIN_KINDS = {
    "topic": Kind.TEXT,
    "partition": Kind.NUMBER,
    "offset": Kind.NUMBER,
    "database": Kind.TEXT,
    "schema": Kind.TEXT,
    "table": Kind.TEXT,
}


@dataclass(slots=True)
class Context:
    """Rules only read it, so one context can serve many records."""

    key: Value = None
    headers: dict[str, Value] | None = None
    topic: str | None = None
    timestamp: datetime | None = None
    op: str | None = None
    """`insert`, `update` or `snapshot`."""
    before: Value = None
    """The row before an update; UNAVAILABLE if the update came without it."""
    origin: Row | None = None
    """What `origin()` returns."""
    now: datetime | None = None
    """What `now()` returns; None for the current time."""
    has_unreadable: bool = False
    """Must be true if the row or `before` holds an `UnreadableValue`. Only then does compiled code check."""
    message: Any = None
    """The Kafka record, whose age tells a lookup whether to wait."""
    json_view: Any = None
    """For `conforms` rules: a `JsonView` of the record."""
    state: dict[str, Value] = field(default_factory=dict)
    """What the state store answered for this record, as far as its rules have got."""


NO_CONTEXT = Context()


class Recalled(NamedTuple):
    """A history's earlier entries, as one record sees them. Each part may be null or an `UnreadableValue`."""

    previous: Value = None
    recent: Value = None


class Change(NamedTuple):
    """A change record's rows as they arrived, before any write."""

    op: str | None
    before: Value
    after: Value


def as_arrived(row: Row, context: Context) -> Change:
    return Change(context.op, context.before, copy_of(row) if context.op == "update" else None)
