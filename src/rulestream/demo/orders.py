"""Made-up orders, some of them dirty."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import count
from random import Random

from rulestream.expr.values import Row

_PRICES = {"PEN-01": "1.10", "PAD-A4": "2.45", "INK-BK": "12.00", "LAMP-3": "34.90"}
_DIRTY_SHARE = 0.12
_PHONE = 1

IN_CENTS = range(300, 400)
"""These orders have their prices in cents. Each adds up, so only a profile notices."""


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


_SPOILERS: list[Callable[[Row], None]] = [_untidy_status, _no_quantity, _wrong_total, _bad_email, _unknown_status]


def orders() -> Iterator[Row]:
    """Without end. The first few show one fault each, so that even a short demo meets them all."""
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
            "items": items,
            "total": sum(item["qty"] * item["price"] for item in items),
        }
        if number < len(_SPOILERS):
            _SPOILERS[number](order)
        elif random.random() < _DIRTY_SHARE:
            random.choice(_SPOILERS)(order)
        elif order["channel"] == _PHONE and random.random() < 0.4:
            order["email"] = None  # fine in any one order, and a matter for a check across them
        yield order
