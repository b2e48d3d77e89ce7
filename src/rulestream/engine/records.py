"""What goes into the engine beside a value's bytes, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome


class Message(Protocol):
    """The rest of a Kafka record. The client's own message is one; each part is asked for only when it is needed."""

    def key(self) -> Any: ...

    def headers(self) -> Any: ...

    def topic(self) -> str | None: ...

    def timestamp(self) -> tuple[int, int]: ...


@dataclass(frozen=True, slots=True)
class PlainMessage:
    """A `Message` that did not come from a Kafka client."""

    key_bytes: bytes | None = None
    header_pairs: Sequence[tuple[str, bytes | None]] | None = None
    topic_name: str | None = None
    milliseconds: int | None = None

    def key(self) -> bytes | None:
        return self.key_bytes

    def headers(self) -> Sequence[tuple[str, bytes | None]] | None:
        return self.header_pairs

    def topic(self) -> str | None:
        return self.topic_name

    def timestamp(self) -> tuple[int, int]:
        return (0, -1) if self.milliseconds is None else (1, self.milliseconds)


NO_MESSAGE = PlainMessage()


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """What headers and metrics say of a record. A processor reuses a few of these, which compare by identity."""

    status: Status
    """SKIP where no rules ran."""
    ruleset: str | None = None
    version: str | None = None
    """Both None where no rule set applies."""
    op: str | None = None
    """Of a change record: `insert`, `update`, `snapshot`, `delete`, `truncate`, `message` or `unknown`."""
    keeps_schema_header: bool = False
    """Whether the value went through as it came, and so still needs the header that names its schema."""


Processed: TypeAlias = tuple[bytes | None, Outcome | None, Labels]
"""The output (None if the options say to drop the record), the outcome (None where no rules ran) and the labels."""
