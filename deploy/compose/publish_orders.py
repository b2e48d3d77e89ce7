"""Publishes ten made-up orders a second for rulesets/orders.yaml, a few of them faulty. Takes the broker's address."""

import json
import random
import sys
import time

from confluent_kafka import Producer

CENTS = {"PEN-01": 110, "PAD-A4": 245, "INK-BK": 1800}


def order(number: int) -> dict[str, object]:
    customer = random.randint(1, 1000)
    quantities = {sku: random.randint(1, 12) for sku in random.sample(list(CENTS), random.randint(1, 2))}
    cents = sum(CENTS[sku] * quantity for sku, quantity in quantities.items())
    return {
        "id": number,
        "status": random.choices(["PAID", "OPEN", "CANCELLED", " paid", "on hold"], [60, 25, 8, 5, 2])[0],
        "channel": random.randrange(4),
        "customer": {"id": customer, "email": f"c{customer}{' at ' if customer % 70 == 0 else '@'}example.com"},
        "items": [{"sku": sku, "qty": quantity, "price": CENTS[sku] / 100} for sku, quantity in quantities.items()],
        "total": (cents + 90 * (random.random() < 0.02)) / 100,
    }


def main() -> None:
    producer = Producer({"bootstrap.servers": sys.argv[1], "partitioner": "murmur2_random"})
    while True:
        number = int(time.time() * 10)
        producer.produce("orders.raw", json.dumps(order(number)), str(number))
        producer.flush()
        time.sleep(0.1)


if __name__ == "__main__":
    main()
