"""A broker inside this process, for the demo and quick tests: librdkafka's mock cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives its address on loopback, which other processes can use too.

    It needs `guarantee: at_least_once` and `create_topics: false`. A topic appears on first use, with 4 partitions
    that keep only their last 5 MiB.
    """
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        [broker] = host.list_topics(timeout=30).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        del host
