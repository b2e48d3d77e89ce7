"""Writes the odd record, such as a rule set's definition or a finding, and waits until the brokers have it."""

import time
from collections.abc import Sequence

from confluent_kafka import KafkaError

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.clients import Clients, as_outage

LARGEST_RECORD = 32 << 20
_PATIENCE_SECONDS = 10


class Publisher:
    """Any thread may use it. After an OutageError a record may or may not be there. One too large is a SetupError."""

    def __init__(self, clients: Clients) -> None:
        fixed = {"message.max.bytes": LARGEST_RECORD, "message.timeout.ms": _PATIENCE_SECONDS * 1000, "linger.ms": 0}
        self._producer = clients.producer(fixed)
        self._topics: set[str] = set()

    def publish(self, topic: str, key: bytes | None, value: bytes) -> None:
        self.publish_all(topic, [(key, value)])

    def publish_all(self, topic: str, records: Sequence[tuple[bytes | None, bytes | None]]) -> None:
        """Takes keys and values."""
        answers: list[KafkaError | None] = []
        size = max((len(value or b"") for _, value in records), default=0)
        too_large = SetupError(f"{topic} cannot take a record of {size} bytes; raise its max.message.bytes")
        if size >= LARGEST_RECORD:
            raise too_large
        with as_outage(f"write to {topic}"):
            if topic not in self._topics:
                # Left to itself, a new producer takes a second to find its way.
                self._producer.list_topics(topic, _PATIENCE_SECONDS)
                self._topics.add(topic)
            for key, value in records:
                self._producer.produce(topic, value, key, on_delivery=lambda error, _: answers.append(error))
            # A flush would also wait for what other threads are writing.
            deadline = time.monotonic() + _PATIENCE_SECONDS + 2
            while len(answers) < len(records) and time.monotonic() < deadline:
                self._producer.poll(0.005)
        if error := next(filter(None, answers), None):
            self._topics.discard(topic)
            is_too_large = error.code() == KafkaError.MSG_SIZE_TOO_LARGE
            raise too_large if is_too_large else OutageError(f"cannot write to {topic}: {error.str()}")
        if len(answers) < len(records):
            raise OutageError(f"cannot write to {topic}: no answer in {_PATIENCE_SECONDS} s")
