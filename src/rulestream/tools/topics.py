"""Records from Kafka, read outside any consumer group, so that nothing is committed."""

import heapq
from collections import deque
from contextlib import closing
from datetime import datetime
from typing import Any

from confluent_kafka import TopicPartition

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.reader import RecordReader
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.kafka.clients import as_outage
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.reader import TopicReader
from rulestream.pipeline.lookups import LookupLoader
from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import Settings
from rulestream.tools.records import Raw, Workbench


class Topics:
    """Methods raise SetupError or OutageError."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cluster = Cluster(settings)
        self._registry = Registry(settings.registry) if settings.registry else None

    def workbench(self, ruleset: RuleSet, topic: str | None, now: datetime | None = None) -> Workbench:
        """Reads records as the topic's pipeline does, and has the rule set's topic lookups filled."""
        for lookup in ruleset.lookups.values():
            if lookup.topic:
                reader = RecordReader(registry=self._registry)
                with closing(LookupLoader(self._cluster, lookup, reader, lambda _: None)) as feed:
                    feed.fill()
        return Workbench(ruleset, self._options(topic) if topic else None, self._registry, now)

    def record(self, topic: str, partition: int, offset: int) -> Raw:
        spans = self._spans(topic)
        if partition not in spans:
            raise SetupError(f"{topic} has no partition {partition}; it has 0 to {len(spans) - 1}")
        if offset in (span := spans[partition]):
            with TopicReader(self._cluster, topic, {partition: offset}) as reader:
                if (message := next(reader.read_to_end(), None)) is not None and message.offset() == offset:
                    return _raw(message)
            raise SetupError(
                f"{topic}/{partition}/{offset} is a transaction's marker, was aborted or was compacted away"
            )
        held = f"offsets {span[0]} to {span[-1]}" if span else "no records"
        raise SetupError(f"there is no record {topic}/{partition}/{offset}; that partition has {held}")

    def last(self, topic: str, count: int) -> list[Raw]:
        """The newest by their timestamps, oldest first."""
        newest: list[Any] = []
        for partition, span in self._spans(topic).items():
            newest = heapq.nlargest(count, [*newest, *self._tail(topic, partition, span, count)], key=_age)
        return [_raw(message) for message in reversed(newest)]

    def _tail(self, topic: str, partition: int, span: range, count: int) -> deque[Any]:
        """Markers, aborted records and compaction use up offsets, so it may have to start further back."""
        found, reach = deque[Any](), 0
        while len(found) < count and reach < len(span):
            reach = min(len(span), 4 * reach or 2 * count)
            with TopicReader(self._cluster, topic, {partition: span[-reach]}) as reader:
                found = deque(reader.read_to_end(), count)
        return found

    def _spans(self, topic: str) -> dict[int, range]:
        # Asking for one topic by name would create it on a broker that does so.
        if topic not in (names := self._cluster.topic_names()):
            raise SetupError(f"there is no topic {topic}{did_you_mean(topic, names)}")
        consumer = self._cluster.clients.consumer(self._settings.group("read", topic))
        with closing(consumer), as_outage(f"find the end of {topic}"):
            return {
                number: range(*consumer.get_watermark_offsets(TopicPartition(topic, number), REQUEST_SECONDS))
                for number in self._cluster.partitions(topic)
            }

    def _options(self, topic: str) -> RecordOptions | None:
        settings = self._settings
        reading = [each for each in settings.pipelines if settings.topics(each).among([topic])]
        writing = [
            each
            for each in settings.pipelines
            if any(settings.topics(each, template).among([topic]) for template in each.destinations.values())
        ]
        return next(iter(reading + writing), None)


def _age(message: Any) -> tuple[int, int]:
    return message.timestamp()[1], message.offset()


def _raw(message: Any) -> Raw:
    return Raw(f"{message.topic()}/{message.partition()}/{message.offset()}", message.value(), message)
