"""What rules can know about a record besides its fields."""

from dataclasses import dataclass
from datetime import datetime

from rulestream.language.values import Value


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
    now: datetime | None = None
    """What `now()` gives; None for the clock's time."""
    opaque: bool = False
    """Must be true if the row or `before` is, or holds, an `Opaque`. Only then does compiled code look for one."""


NO_CONTEXT = Context()
