"""The demo's data: generated orders, their trip through Kafka, and the database that they are loaded into."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from pathlib import Path
from random import Random

from rulestream.expr.values import Row, from_json, to_json
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import TopicReader
from rulestream.settings.model import Settings

_PRICES = {"PEN-01": "1.10", "PAD-A4": "2.45", "INK-BK": "12.00", "LAMP-3": "34.90"}
_DIRTY_SHARE = 0.12
_PHONE = 1
_RESENT, _BURST = 8, range(12, 16)
"""Of every 500 orders, this one repeats the payment before it, and these share a card."""

IN_CENTS = range(300, 400)
"""These orders have their prices in cents. Each adds up, so only a profile notices."""
_FIRST_LOAD = 200
_LOAD = 3000


def _untidy_status(order: Row) -> None:
    order["status"] = f" {order['status'].lower()}"


def _no_quantity(order: Row) -> None:
    item = order["items"][0]
    order["total"] -= item["qty"] * item["price"]
    item["qty"] = None


def _wrong_total(order: Row) -> None:
    order["total"] += 10


def _bad_email(order: Row) -> None:
    order["email"] = order["email"].replace("@", " at ")


def _unknown_status(order: Row) -> None:
    order["status"] = "LOST"


_DEFECTS: list[Callable[[Row], None]] = [_untidy_status, _no_quantity, _wrong_total, _bad_email, _unknown_status]


def orders() -> Iterator[Row]:
    """Yields orders forever. The first few have one defect each, so that even a short demo shows them all."""
    random = Random(1)
    for number in count():
        skus = random.sample(list(_PRICES), random.randint(1, 2))
        unit = 100 if number in IN_CENTS else 1
        items: list[Row] = [{"sku": s, "qty": random.randint(1, 5), "price": Decimal(_PRICES[s]) * unit} for s in skus]
        order = {
            "id": 1001 + number,
            "status": random.choice(["OPEN", "PAID", "PAID", "CANCELLED"]),
            "channel": random.randrange(3),
            "email": f"customer{random.randrange(500)}@example.com",
            "payment": f"PAY-{number - 1 if number % 500 == _RESENT else number:06}",
            "card": f"CARD-{number // 500 * 500 + _BURST.start if number % 500 in _BURST else number:06}",
            "items": items,
            "total": sum(item["qty"] * item["price"] for item in items),
        }
        if number < len(_DEFECTS):
            _DEFECTS[number](order)
        elif random.random() < _DIRTY_SHARE:
            random.choice(_DEFECTS)(order)
        elif order["channel"] == _PHONE and random.random() < 0.4:
            order["email"] = None  # fine in any one order, and a matter for a check across them
        yield order


@dataclass(frozen=True)
class ProcessedOrder:
    before: Row
    after: Row
    quality: Row


class Traffic:
    """Publishes orders, and reads what the pipeline made of them."""

    def __init__(self, settings: Settings) -> None:
        [pipeline] = settings.pipelines
        cluster = Cluster(settings)
        self._input = pipeline.input[0]
        self._producer = cluster.clients.producer()
        self._reader = TopicReader(cluster, pipeline.output)
        self._orders = orders()
        self._published = 0
        self._in_flight: dict[int, Row] = {}

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    @property
    def has_drifted(self) -> bool:
        return self._published >= IN_CENTS.stop

    def announce_load(self) -> None:
        self._producer.produce("warehouse.loaded", "{}")

    def publish(self, count: int) -> None:
        self._published += count
        for _ in range(count):
            order = next(self._orders)
            self._in_flight[order["id"]] = order
            self._producer.produce(self._input, to_json(order), str(order["id"]))
        self._producer.poll(0)

    def processed(self) -> Iterator[ProcessedOrder]:
        for message in self._reader.poll():
            after = from_json(message.value())
            quality = after.pop("_quality")
            if before := self._in_flight.pop(after["id"], None):  # at least once, one may come again
                yield ProcessedOrder(before, after, quality)

    def close(self) -> None:
        self._producer.flush(5)
        self._reader.close()


class Warehouse:
    """The downstream database that the demo's SQL checks query."""

    def __init__(self, file: Path) -> None:
        self._database = sqlite3.connect(file, timeout=30)
        self._database.execute("CREATE TABLE orders (id integer, status text, channel text, email text, total real)")
        self._waiting: list[Row] = []
        self._load_size = _FIRST_LOAD

    def add(self, order: Row) -> bool:
        """Says whether this order completed a load."""
        self._waiting.append(order)
        if len(self._waiting) < self._load_size:
            return False
        rows = [(o["id"], o["status"], o.get("channel_name"), o["email"], float(o["total"])) for o in self._waiting]
        with self._database:
            self._database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", rows)
        self._waiting, self._load_size = [], _LOAD
        return True

    def close(self) -> None:
        self._database.close()
