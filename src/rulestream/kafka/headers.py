"""The headers that let a consumer filter outputs and dead letters without decoding them."""

from typing import Any, NamedTuple, TypeAlias

from confluent_kafka import Message

Headers: TypeAlias = list[tuple[str, Any]]

PIPELINE = "rulestream.pipeline"
SOURCE = "rulestream.source"
SOURCE_ID = "rulestream.source.id"
"""On dead letters and quarantined records: the input topic's id, for `redrive`."""
STATUS = "rulestream.status"
VERSION = "rulestream.version"
OP = "rulestream.op"
ERROR = "rulestream.error"
POINTER = "rulestream.pointer"
"""On a dead letter that holds only the record's place."""

ON_DEAD_LETTERS = frozenset({PIPELINE, SOURCE, SOURCE_ID, ERROR, POINTER})
# An output names its schema in a prefix, which the input's header would override.
NOT_COPIED = ON_DEAD_LETTERS | {STATUS, VERSION, OP, "__value_schema_id"}

UNREADABLE: Headers = [(ERROR, b"")]
"""A sentinel, compared by identity, for headers that the client cannot decode."""
UNREADABLE_REASON = "a header's name is not UTF-8, so the headers cannot be copied"


class SourceOffset(NamedTuple):
    """Where a record is in Kafka. Its text form is `topic/partition/offset`."""

    topic: str
    partition: int
    offset: int

    @classmethod
    def of(cls, message: Any) -> "SourceOffset":
        return cls(message.topic(), message.partition(), message.offset())

    @classmethod
    def parse(cls, text: str) -> "SourceOffset":
        """Raises ValueError."""
        topic, partition, offset = text.split("/")
        return cls(topic, int(partition), int(offset))

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}/{self.offset}"


def headers_of(messages: list[Any]) -> list[Headers | None]:
    """Call it before a message's own `headers()`, which leaves the message unusable if a name is not UTF-8."""
    found: list[Any] = []
    while True:
        try:
            found.extend(map(Message.headers, messages[len(found) :]))
        except (SystemError, UnicodeDecodeError):
            messages[len(found)].set_headers([])
            found.append(UNREADABLE)
        else:
            return found


def texts(headers: Headers | None) -> dict[str, str]:
    """Returns the `rulestream.*` headers as text."""
    ours = [(name, value) for name, value in headers or () if name.startswith("rulestream.") and value is not None]
    return {name: value.decode(errors="replace") for name, value in ours}


def texts_of(message: Any) -> dict[str, str]:
    return texts(headers_of([message])[0])


def source_of(ours: dict[str, str], pipeline: str) -> SourceOffset | None:
    """Returns where a record came from, given its `texts`, if that pipeline wrote it."""
    try:
        return SourceOffset.parse(ours.get(SOURCE, "")) if ours.get(PIPELINE) == pipeline else None
    except ValueError:
        return None
