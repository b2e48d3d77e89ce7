"""The records that codecs take: Kafka messages, and the records of files behind the same interface."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rulestream.expr.values import Row
from rulestream.io.items import AvroBlock, Unreadable
from rulestream.io.records import RecordFile


class Message(Protocol):
    """The part of the Kafka client's message that the engine uses. Each method is called only when needed."""

    def value(self) -> Any: ...

    def key(self) -> Any: ...

    def headers(self) -> Any: ...

    def topic(self) -> str | None: ...

    def partition(self) -> int | None: ...

    def offset(self) -> int | None: ...

    def timestamp(self) -> tuple[int, int]: ...


@dataclass(frozen=True, slots=True)
class PlainMessage:
    """A `Message` that did not come from a Kafka client."""

    value_bytes: bytes | None = None
    key_bytes: bytes | None = None
    header_pairs: Sequence[tuple[str, bytes | None]] | None = None
    topic_name: str | None = None
    milliseconds: int | None = None
    partition_number: int | None = None
    offset_number: int | None = None

    def value(self) -> bytes | None:
        return self.value_bytes

    def key(self) -> bytes | None:
        return self.key_bytes

    def headers(self) -> Sequence[tuple[str, bytes | None]] | None:
        return self.header_pairs

    def topic(self) -> str | None:
        return self.topic_name

    def partition(self) -> int | None:
        return self.partition_number

    def offset(self) -> int | None:
        return self.offset_number

    def timestamp(self) -> tuple[int, int]:
        return (0, -1) if self.milliseconds is None else (1, self.milliseconds)


@dataclass(slots=True)
class FileRecord:
    """A `Message` from a file or from Python. It has only a value, and its output is always JSON."""

    content: bytes | Row | AvroBlock | Unreadable
    """A JSON document, a row of logical values, or the block of an Avro file that holds the record."""
    origin: str = ""
    line: int | None = None
    """In an Avro file, the record's number."""
    index: int = 0
    """The record's position in its Avro block."""

    def value(self) -> bytes | Row | AvroBlock | Unreadable:
        return self.content

    def key(self) -> None:
        return None

    headers = topic = partition = offset = key

    def timestamp(self) -> tuple[int, int]:
        return 0, -1


def records_in(
    files: Iterable[RecordFile], on_progress: Callable[[int], None] = lambda _: None
) -> Iterator[FileRecord]:
    """`on_progress` is called ahead of each read, which may wait, with the size of the one before."""
    for file in files:
        for line, content in file.items(on_progress):
            if type(content) is AvroBlock:
                yield from (FileRecord(content, file.name, line + index, index) for index in range(content.count))
            else:
                yield FileRecord(content, file.name, line)


def count_of(message: Message) -> int:
    """How many records it stands for: a damaged part of a file may hold several."""
    value = message.value()
    return value.count if type(value) is Unreadable else 1


def location_of(message: Any) -> str:
    """`file:line`, or `topic/partition/offset` for a message of the Kafka client."""
    if type(message) is FileRecord:
        return message.origin if message.line is None else f"{message.origin}:{message.line}"
    if message.partition() is None:  # in a rule set's tests
        return f"record {(message.offset() or 0) + 1}"
    return f"{message.topic()}/{message.partition()}/{message.offset()}"
