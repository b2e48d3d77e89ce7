"""Publishes orders, and reads what the pipeline made of them."""

from collections.abc import Iterator
from dataclasses import dataclass

from rulestream.demo.orders import IN_CENTS, orders
from rulestream.expr.values import Row, from_json, to_json
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import TopicReader
from rulestream.settings.model import Settings


@dataclass(frozen=True)
class Passage:
    before: Row
    after: Row
    quality: Row


class Traffic:
    def __init__(self, settings: Settings) -> None:
        [pipeline] = settings.pipelines
        cluster = Cluster(settings)
        self._input = pipeline.input[0]
        self._producer = cluster.clients.producer()
        self._reader = TopicReader(cluster, pipeline.output)
        self._orders = orders()
        self._published = 0
        self._under_way: dict[int, Row] = {}

    @property
    def under_way(self) -> int:
        return len(self._under_way)

    @property
    def has_drifted(self) -> bool:
        return self._published >= IN_CENTS.stop

    def announce_load(self) -> None:
        self._producer.produce("warehouse.loaded", "{}")

    def publish(self, count: int) -> None:
        self._published += count
        for _ in range(count):
            order = next(self._orders)
            self._under_way[order["id"]] = order
            self._producer.produce(self._input, to_json(order), str(order["id"]))
        self._producer.poll(0)

    def arrivals(self) -> Iterator[Passage]:
        for message in self._reader.news():
            after = from_json(message.value())
            quality = after.pop("_quality")
            if before := self._under_way.pop(after["id"], None):  # at least once, one may come again
                yield Passage(before, after, quality)

    def close(self) -> None:
        self._producer.flush(5)
        self._reader.close()
