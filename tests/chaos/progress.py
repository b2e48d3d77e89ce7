"""How far the pipeline has got, as the broker tells it."""

import json

from confluent_kafka import KafkaException, TopicPartition


class Progress:
    def __init__(self, kafka, group, source, output):
        self._source = source
        self._output = output
        self.partitions = kafka.partitions(source)
        self._kafka, self._group = kafka, group
        self._consumer = self._new_consumer()

    def start_over(self, more_partitions=0):
        """After the input has been recreated, or has grown."""
        self.close()
        self.partitions, self._consumer = range(len(self.partitions) + more_partitions), self._new_consumer()

    def _new_consumer(self):
        # It sees open transactions, and does not wait for them. It never joins the group.
        return self._kafka.consumer(
            group_id=self._group,
            isolation_level="read_uncommitted",
            enable_partition_eof=True,
            reconnect_backoff_max_ms=500,
        )

    def committed(self):
        """By partition. -1 where there is no offset, or no answer."""
        places = [TopicPartition(self._source, partition) for partition in self.partitions]
        try:
            return {place.partition: max(place.offset, -1) for place in self._consumer.committed(places, 5)}
        except KafkaException:
            return dict.fromkeys(self.partitions, -1)

    def is_complete(self):
        return all(offset == self._end(self._source, partition) for partition, offset in self.committed().items())

    def is_replicated(self):
        topics = self._kafka.admin.list_topics(timeout=30).topics.values()
        return all(len(each.isrs) == len(each.replicas) for topic in topics for each in topic.partitions.values())

    def is_mid_batch(self, partition):
        """Whether the output ends in a record whose offset in the input has not been committed."""
        offset = self._last_source(partition)
        return offset is not None and 0 <= self.committed()[partition] <= offset

    def is_mid_redrive(self, partition, held):
        """Whether the output ends in one of the input's first `held` records, with no transaction marker after it."""
        last = self._last_output(partition)
        return last is not None and json.loads(last.value())["n"] < held

    def _last_source(self, partition):
        last = self._last_output(partition)
        return None if last is None else int(dict(last.headers())["rulestream.source"].rpartition(b"/")[2])

    def _last_output(self, partition):
        if not (end := self._end(self._output, partition)):
            return None
        self._consumer.assign([TopicPartition(self._output, partition, end - 1)])
        last = self._consumer.poll(1)
        self._consumer.unassign()
        return None if last is None or last.error() or last.offset() != end - 1 else last

    def close(self):
        self._consumer.close()

    def _end(self, topic, partition):
        try:
            return self._consumer.get_watermark_offsets(TopicPartition(topic, partition), 5)[1]
        except KafkaException:
            return None
