"""Writes the odd record, such as a rule set's definition or a finding, and waits until the brokers have it."""

from confluent_kafka import KafkaError

from rulestream.errors import OutageError, SetupError
from rulestream.stream.clients import as_outage
from rulestream.stream.cluster import Cluster
from rulestream.stream.headers import Headers

LARGEST_RECORD = 32 << 20
_PATIENCE_SECONDS = 10


class Publisher:
    def __init__(self, cluster: Cluster) -> None:
        fixed = {"message.max.bytes": LARGEST_RECORD, "message.timeout.ms": _PATIENCE_SECONDS * 1000}
        self._producer = cluster.clients.producer(fixed)
        self._topics: set[str] = set()

    def publish(self, topic: str, key: bytes | None, value: bytes, headers: Headers | None = None) -> None:
        """After an OutageError the record may or may not be there. One that is too large is a SetupError."""
        answers: list[KafkaError | None] = []
        too_large = SetupError(f"{topic} cannot take a record of {len(value)} bytes; raise its max.message.bytes")
        if len(value) >= LARGEST_RECORD:
            raise too_large
        with as_outage(f"write to {topic}"):
            if topic not in self._topics:
                # Left to itself, a new producer takes a second to find its way.
                self._producer.list_topics(topic, _PATIENCE_SECONDS)
                self._topics.add(topic)
            self._producer.produce(topic, value, key, headers=headers, on_delivery=lambda e, _: answers.append(e))
            self._producer.flush(_PATIENCE_SECONDS + 2)
        if not answers:
            raise OutageError(f"cannot write to {topic}: no answer in {_PATIENCE_SECONDS} s")
        if error := answers[0]:
            is_too_large = error.code() == KafkaError.MSG_SIZE_TOO_LARGE
            raise too_large if is_too_large else OutageError(f"cannot write to {topic}: {error.str()}")
