from contextlib import closing

from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import TimeOrderedReader
from rulestream.settings.model import Settings
from tests.support.cluster import Record, unique
from tests.support.waiting import wait_until


def test_a_backlog_comes_once_and_in_time_order_though_one_partition_is_far_ahead(kafka):
    topic, count = kafka.create_topic(partitions=3), 50_000
    # The first partition's records come last, so they have to wait; the third has none.
    kafka.publish(topic, [Record(b"x" * 60, partition=int(n < 20_000), timestamp=10**12 + n) for n in range(count)])
    cluster, times = Cluster(Settings(name=unique(), kafka={"bootstrap.servers": kafka.bootstrap})), []

    def read_on():
        reader.fetch(0.05)
        times.extend(message.timestamp()[1] - 10**12 for message in reader.ready())
        return reader.is_caught_up

    with closing(TimeOrderedReader(cluster, topic, unique(), {1: 10})) as reader:
        wait_until(read_on, "the topic's end")
    assert times == list(range(10, count))
