"""Reads what came out and holds it against what went in. Uses the Kafka client and fastavro, none of the product."""

import io
import json
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

import fastavro
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from tests.chaos import numbered


@dataclass
class Verdict:
    """Each list holds record numbers."""

    lost: list = field(default_factory=list)
    doubled: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    """First seen after a later record of its key and partition, or in another partition than it had in the input."""
    altered: list = field(default_factory=list)
    """Not what the rules make of it, or in the wrong topic."""
    invented: list = field(default_factory=list)
    """Never committed to the input."""
    misremembered: list = field(default_factory=list)
    """With other results of `history` or `unique` than the model's."""

    def faults(self):
        return {name: len(numbers) for name, numbers in vars(self).items() if numbers}


class Judge:
    def __init__(self, published, schema_of, model=None):
        self._model = model
        self.editions = Counter()
        """How many records each edition of the rules has marked."""
        self._seen = bytearray(published)
        self._schema = cache(lambda schema_id: fastavro.parse_schema(schema_of(schema_id)))
        self._latest = {}
        self._versions = {}
        self._verdict = Verdict()

    def hear(self, key, value, headers, partition, is_dead_letter=False):
        """Takes each partition's records in their order."""
        number, verdict = int(headers["n"]), self._verdict
        if not 0 <= number < len(self._seen):
            verdict.invented.append(number)
            return
        is_right = self._is_right_dead_letter if is_dead_letter else self._is_right_output
        if key != numbered.key(number) or not is_right(number, value, headers):
            verdict.altered.append(number)
        if self._seen[number]:
            verdict.doubled.append(number)
            return
        self._seen[number] = True
        latest = self._latest.get((key, partition, is_dead_letter), -1)
        if number < latest or partition != int(headers["partition"]):
            verdict.out_of_order.append(number)
        self._latest[key, partition, is_dead_letter] = max(number, latest)

    def verdict(self):
        self._verdict.lost = [number for number, seen in enumerate(self._seen) if not seen]
        self._verdict.misremembered = self._model.wrong() if self._model else []
        return self._verdict

    def _is_right_dead_letter(self, number, value, _):
        return numbered.kind(number) == "unreadable" and value == numbered.unreadable(number)

    def _is_right_output(self, number, value, headers):
        kind = numbered.kind(number)
        if kind in ("tombstone", "unreadable") or value is None:
            return kind == "tombstone" and value is None
        row, version = self._decoded(value, kind), headers["rulestream.version"].decode()
        expected, status = numbered.row(number) | {"status": "OPEN"}, "PASS" if number % 10 else "FAIL"
        self.editions[row["edition"]] += 1
        if self._model:
            self._model.hear(row)
            has_warning = any(entry["status"] == "WARN" for entry in row["_quality"]["results"])
            status = "WARN" if status == "PASS" and has_warning else status
        return (
            expected.items() <= row.items()
            and row["_quality"]["status"] == headers["rulestream.status"].decode() == status
            and row["_quality"]["version"] == version
            and self._versions.setdefault(version, row["edition"]) == row["edition"]
        )

    def _decoded(self, value, kind):
        if kind == "json":
            return json.loads(value)
        return fastavro.schemaless_reader(io.BytesIO(value[5:]), self._schema(int.from_bytes(value[1:5])))


def read(kafka, topic, isolation="read_committed", seconds=600):
    """Every record to the topic's very end, which means waiting for open transactions to be settled."""
    consumer = kafka.consumer(isolation_level=isolation, enable_partition_eof=True)
    probe = kafka.consumer(isolation_level="read_uncommitted")
    try:
        places = [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in kafka.partitions(topic)]
        ends = {place.partition: probe.get_watermark_offsets(place, 30)[1] for place in places}
        consumer.assign(places)
        deadline = time.monotonic() + seconds
        while ends:
            assert time.monotonic() < deadline, f"partitions {list(ends)} of {topic} were not read to their end"
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    yield message
                elif message.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(message.error())
                elif message.offset() >= ends.get(message.partition(), 0):
                    ends.pop(message.partition(), None)
    finally:
        consumer.close()
        probe.close()
