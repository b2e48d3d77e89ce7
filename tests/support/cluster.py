"""A test's own hands on a Kafka cluster. Shares no code with the product, so that it can judge it."""

import json
import time
import uuid
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions, NewTopic

from tests.support.waiting import wait_until


def unique(prefix="test"):
    """A name for a topic or a service that no other test uses."""
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


@dataclass
class Record:
    """To publish, a value may be bytes, text, None, or a dict or list (sent as JSON). Read back, it is bytes."""

    value: object
    key: object = None
    headers: object = None
    partition: int = -1
    timestamp: int = 0
    offset: int = -1

    @property
    def json(self):
        return json.loads(self.value)

    def header(self, name):
        value = dict(self.headers or ()).get(name)
        return None if value is None else value.decode()


class Cluster:
    def __init__(self, bootstrap):
        self.bootstrap = bootstrap
        self.settings = {"bootstrap.servers": bootstrap, "log_level": 2}
        self.admin = AdminClient(self.settings)

    def create_topic(self, name=None, partitions=1, config=None, replication=-1):
        """Returns the topic's name, a unique one unless given."""
        name = name or unique()
        self.admin.create_topics([NewTopic(name, partitions, replication, config=config or {})])[name].result(60)
        wait_until(lambda: len(self.partitions(name)) == partitions, f"topic {name}")
        return name

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result(60)
        wait_until(lambda: not self.partitions(name), f"topic {name} to go")

    def recreate_topic(self, name, partitions=1, **options):
        self.delete_topic(name)
        self.create_topic(name, partitions, **options)

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result(60)
        wait_until(lambda: len(self.partitions(topic)) == total, f"the new partitions of {topic}")

    def configure(self, topic, config):
        entries = [ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in config.items()]
        change = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([change])[change].result(30)
        wait_until(lambda: config.items() <= self.topic_config(topic).items(), f"the new settings of {topic}")

    def delete_group(self, group):
        self.admin.delete_consumer_groups([group])[group].result(30)

    def replicas(self, topic):
        return min(len(each.replicas) for each in self.admin.list_topics(topic, 30).topics[topic].partitions.values())

    def partitions(self, topic):
        return sorted(self.admin.list_topics(topic, timeout=30).topics[topic].partitions)

    def topic_config(self, topic):
        [answer] = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in answer.result(30).items()}

    def producer(self, **settings):
        """Places keys as Java's producer does. In a setting's name, `_` stands for a dot."""
        ours = {"partitioner": "murmur2_random", "enable.idempotence": True, "message.max.bytes": 64 << 20}
        return Producer(self.settings | ours | _dotted(settings))

    def consumer(self, **settings):
        ours = {"group.id": unique("reader"), "enable.auto.commit": False, "isolation.level": "read_committed"}
        quick = {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
        return Consumer(self.settings | ours | quick | _dotted(settings))

    def publish(self, topic, records):
        """Publishes `Record`s, or bare values, and waits until the broker has them."""
        producer, errors = self.producer(delivery_report_only_error=True, queue_buffering_max_messages=0), []
        producer.list_topics(topic, 30)  # or it would take a second to find its way
        for record in records:
            record = record if isinstance(record, Record) else Record(record)
            producer.produce(
                topic,
                json.dumps(record.value) if isinstance(record.value, dict | list) else record.value,
                record.key,
                record.partition,
                on_delivery=lambda error, _: errors.append(error),
                timestamp=record.timestamp,
                headers=record.headers,
            )
        assert producer.flush(120) == 0
        assert not any(errors), errors[:3]

    def read(self, topic, at_least=0, seconds=60):
        """Every committed record, by partition and offset. Waits for the topic and for `at_least` records."""
        partitions = wait_until(lambda: self.partitions(topic), f"topic {topic}", seconds)
        consumer = self.consumer(enable_partition_eof=True)
        consumer.list_topics(topic, 30)
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions])
        records, unfinished, deadline = [], set(partitions), time.monotonic() + seconds
        try:
            while unfinished or len(records) < at_least:
                assert time.monotonic() < deadline, f"{topic} has {len(records)} records, not {at_least}"
                for message in consumer.consume(10_000, 0.05):
                    if not message.error():
                        unfinished.add(message.partition())
                        records.append(_record(message))
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
        finally:
            consumer.close()
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def lag(self, group, topic):
        """How far the group's committed offsets are behind the topic's end, as monitoring tools work it out."""
        consumer = self.consumer(group_id=group)
        try:
            places = consumer.committed([TopicPartition(topic, number) for number in self.partitions(topic)], 30)
            return sum(consumer.get_watermark_offsets(place, 30)[1] - max(place.offset, 0) for place in places)
        finally:
            consumer.close()


def _dotted(settings):
    return {name.replace("_", "."): value for name, value in settings.items()}


def _record(message):
    timestamp = message.timestamp()[1]
    return Record(message.value(), message.key(), message.headers(), message.partition(), timestamp, message.offset())
