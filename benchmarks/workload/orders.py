"""Seeded orders, no two alike, some of them dirty."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

_OPENING = datetime(2025, 3, 1, tzinfo=UTC)
_CENT = Decimal("0.01")
_STATUSES = ("OPEN", "PAID", "PAID", "SHIPPED", "SHIPPED", "CANCELLED")
_GIVEN_NAMES = ("Ada", "Bo", "Chen", "Dara", "Emil", "Farah", "Gus", "Hana", "Ivo", "June", "Kofi", "Lena")
_SURNAMES = ("Adler", "Brandt", "Costa", "Dubois", "Evans", "Fischer", "Garcia", "Holm", "Ito", "Jansen", "Khan")
_PLACES = (("Köln", "DE", "EUR"), ("Lyon", "FR", "EUR"), ("Leeds", "GB", "GBP"), ("Portland", "US", "USD"))
_RANGES = ("BIK", "TYR", "LMP", "BAG", "HLM", "LCK", "PMP", "SDL")
_SHIPPING = tuple(map(Decimal, ("0.00", "4.90", "6.50", "12.00")))
_NOTES = (None, None, None, "Leave it with a neighbour", "A gift: no invoice in the parcel")


def orders(count, *, items=(1, 5), dirty=0.1, faults=(1, 2), seed=1):
    """`items` and `faults` are the least and the most that an order, and a dirty one, has."""
    chance = random.Random(seed)
    for number in range(count):
        order = _clean_order(number, chance, chance.randint(*items))
        if chance.random() < dirty:
            for spoil in chance.sample(FAULTS, chance.randint(*faults)):
                spoil(order, chance)
        yield order


def _clean_order(number, chance, size):
    def pick(choices):
        return choices[int(chance.random() * len(choices))]  # three times as quick as `choice`

    def item():
        sku = f"{pick(_RANGES)}-{pick(range(10_000)):04}"
        return {"sku": sku, "qty": pick(range(1, 7)), "price": pick(range(99, 15_000)) * _CENT}

    given, surname, customer = pick(_GIVEN_NAMES), pick(_SURNAMES), pick(range(1, 5_000_000))
    (city, country, currency), shipping = pick(_PLACES), pick(_SHIPPING)
    items = [item() for _ in range(size)]
    return {
        "order_id": f"SO-{number:09}",
        "placed": _OPENING + timedelta(seconds=number),
        "status": pick(_STATUSES),
        "channel": pick(range(4)),
        "currency": currency,
        "customer": {
            "id": customer,
            "name": f"{given} {surname}",
            "email": f"{given}.{surname}{customer}@example.com".lower(),
            "city": city,
            "country": country,
        },
        "items": items,
        "shipping": shipping,
        "total": sum(item["qty"] * item["price"] for item in items) + shipping,
        "note": pick(_NOTES),
    }


def _fault(holder, field, spoilt):
    """Replaces a field of the order, its customer or one of its items with `spoilt(value, chance)`."""

    def spoil(order, chance):
        place = chance.choice(order["items"]) if holder == "item" else order.get(holder, order)
        place[field] = spoilt(place[field], chance)

    return spoil


FAULTS = (
    _fault("order", "order_id", lambda text, _: text.replace("-", "")),
    _fault("order", "status", lambda text, _: f" {text.lower()}"),
    _fault("order", "status", lambda _, chance: f"CODE {chance.randrange(1000)}"),
    _fault("order", "channel", lambda _, chance: chance.randrange(4, 100)),
    _fault("order", "currency", lambda _, chance: chance.choice(("€", "DEM", ""))),
    _fault("order", "shipping", lambda amount, chance: amount + chance.randrange(51, 500)),
    _fault("order", "total", lambda amount, chance: amount + chance.randrange(1, 500) * _CENT),
    _fault("customer", "name", lambda _, __: " "),
    _fault("customer", "email", lambda text, _: text and f"{text.title()} "),
    _fault("customer", "email", lambda text, _: text and text.replace("@", " at ")),
    _fault("customer", "email", lambda _, __: None),
    _fault("customer", "country", lambda text, _: text.lower()),
    _fault("item", "sku", lambda text, _: text[:-1]),
    _fault("item", "qty", lambda _, chance: -chance.randrange(3)),
    _fault("item", "qty", lambda _, chance: chance.randrange(1000, 100_000)),
    _fault("item", "qty", lambda _, __: None),
    _fault("item", "price", lambda amount, _: -amount),
)
