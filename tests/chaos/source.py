"""Publishes the numbered records while faults happen, with aborted transactions in between."""

import threading
from contextlib import suppress

import fastavro
from confluent_kafka import KafkaException

from tests.chaos import numbered
from tests.support.waiting import wait_until

ABORTED = -1
"""The number on records of aborted transactions, which must never come out."""

_BURST_SECONDS = 0.03
_TRICKLE = 12
_BURSTS_BETWEEN_ABORTS = 20


class Source:
    """A thread sends `burst` records at a time up to `allowance`, and a trickle after that: the input never rests."""

    def __init__(self, kafka, registry, topic, burst, durability):
        self.allowance = 0
        self.published = 0
        self._kafka = kafka
        self._registry = registry
        self._topic = topic
        self._burst = burst
        self._errors = []
        self._durability = durability
        self._partitions = len(kafka.partitions(topic))
        self._turn = threading.Lock()
        self._connect()
        self._generation = 0
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._keep_publishing)
        self.change_schema()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()

    def change_schema(self):
        self._generation += 1
        schema = numbered.schema(self._generation)
        self._schema = self._registry.register(f"{self._topic}-value", schema), fastavro.parse_schema(schema)

    def add_partitions(self, more):
        with self._turn:
            self._flush()
            self._partitions += more
            self._kafka.add_partitions(self._topic, self._partitions)
            self._connect()

    def recreate(self, wait_until_read):
        """What is unread would go with the topic, so publishing rests until there is none."""
        with self._turn:
            self._flush()
            wait_until_read()
            self._kafka.recreate_topic(self._topic, self._partitions, **self._durability)
            self._connect()

    def finish(self, total):
        """Brings the count up to `total`, and returns once the broker has them all."""
        self.__exit__()
        self._publish(total - self.published)
        self._flush()

    def _connect(self):
        self._aborter = None
        self._producer = self._kafka.producer(
            delivery_report_only_error=True,
            message_timeout_ms=0,
            queue_buffering_max_messages=0,
            reconnect_backoff_max_ms=500,
        )
        # The broker that it asks may be the last to hear of a change.
        wait_until(self._sees_every_partition, "the producer to see every partition")

    def _sees_every_partition(self):
        return len(self._producer.list_topics(self._topic, 30).topics[self._topic].partitions) == self._partitions

    def _flush(self):
        assert self._producer.flush(120) == 0
        assert not self._errors, self._errors[:3]

    def _keep_publishing(self):
        bursts = 0
        while not self._ending.wait(_BURST_SECONDS):
            with self._turn:
                self._publish(max(_TRICKLE, min(self._burst, self.allowance - self.published)))
                if (bursts := bursts + 1) % _BURSTS_BETWEEN_ABORTS == 0:
                    self._abort_some()

    def _publish(self, count):
        for number in range(self.published, self.published + count):
            value = numbered.value(number, *self._schema)
            key, partition = numbered.key(number), numbered.partition(number, self._partitions)
            headers = {"n": str(number), "partition": str(partition)}
            self._producer.produce(self._topic, value, key, partition, headers=headers, on_delivery=self._note_error)
            self.published += 1
        self._producer.poll(0)

    def _note_error(self, error, _):
        self._errors.append(error)

    def _abort_some(self):
        """While the broker is away this fails, and the broker aborts the transaction in our place."""
        aborter, self._aborter = self._aborter, None
        with suppress(KafkaException):
            if aborter is None:
                aborter = self._kafka.producer(transactional_id=self._topic, transaction_timeout_ms=3000)
                aborter.list_topics(self._topic, 2)
                aborter.init_transactions(2)
            aborter.begin_transaction()
            for number in range(_TRICKLE):
                aborter.produce(self._topic, b"{}", numbered.key(number), headers={"n": str(ABORTED)})
            aborter.flush(2)
            aborter.abort_transaction(2)
            self._aborter = aborter
