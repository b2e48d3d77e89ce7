"""The workload's rules as Python, for a team that will deploy the application again to change one."""

import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import msgspec

_CHANNELS = {0: "Web", 1: "App", 2: "Phone", 3: "Shop"}
_STATUSES = frozenset({"OPEN", "PAID", "SHIPPED", "CANCELLED"})
_CURRENCIES = frozenset({"EUR", "GBP", "USD"})
_ZERO, _DEAREST_SHIPPING, _MEDIUM, _HIGH = map(Decimal, (0, 50, 500, 1500))
_is_order_id = re.compile(r"SO-[0-9]{9}").fullmatch
_is_email = re.compile(r"[a-z0-9._]+@[a-z0-9-]+\.[a-z]{2,6}").fullmatch
_is_sku = re.compile(r"[A-Z]{3}-[0-9]{4}").fullmatch


class Rule:
    """A rule at one path. Its usual entries are encoded once."""

    def __init__(self, encode, name, path, severity="FAIL", **more):
        self._encode, self._fields = encode, {"rule": name, "path": f"$.{path}", **more}
        self.severity = severity
        self.passed, self.broken, self.skipped = map(self.entry, ("PASS", severity, "SKIP"))
        self.null = self.entry("SKIP", reason="null")

    def entry(self, status, **details):
        return self._encode({**self._fields, "status": status, **details})


class ItemRules(NamedTuple):
    line_total: Rule
    sku_format: Rule
    positive: Rule
    plausible: Rule
    price_positive: Rule


class Rules:
    """`encode` turns an entry's fields into its bytes. For one thread."""

    def __init__(self, encode):
        self._encode = encode
        self._status_case = Rule(encode, "status-case", "status")
        self._email_case = Rule(encode, "email-case", "customer.email")
        self._country_case = Rule(encode, "country-case", "customer.country")
        self._channel_name = Rule(encode, "channel-name", "channel_name")
        self._id_format = Rule(encode, "id-format", "order_id")
        self._status_known = Rule(encode, "status-known", "status", "WARN")
        self._currency_known = Rule(encode, "currency-known", "currency")
        self._email_format = Rule(encode, "email-format", "customer.email", "WARN")
        self._name_given = Rule(encode, "name-given", "customer.name")
        self._shipping_range = Rule(encode, "shipping-range", "shipping", "WARN")
        self._total_adds_up = Rule(encode, "total-adds-up", "total")
        high, medium, low = (
            Rule(encode, f"priority/{name}", "priority", counted=False) for name in ("high", "medium", "low")
        )
        decided = Rule(encode, "priority", "priority").passed
        self._priorities = {
            "HIGH": (high.passed, medium.skipped, low.skipped, decided),
            "MEDIUM": (high.broken, medium.passed, low.skipped, decided),
            "LOW": (high.broken, medium.broken, low.passed, decided),
        }
        self._for_items = cache(self._item_rules)
        self._status = "PASS"

    def run(self, order):
        """Changes the order in place, and gives its status and its encoded entries."""
        self._status = "PASS"
        entries = self._standardise(order)
        self._validate(order, entries, *self._check_items(order, entries))
        total = order["total"]
        priority = "HIGH" if total >= _HIGH and order["status"] == "PAID" else "MEDIUM" if total >= _MEDIUM else "LOW"
        order["priority"] = priority
        entries += self._priorities[priority]
        return self._status, entries

    def _standardise(self, order):
        """Names the channel too."""
        customer = order["customer"]
        email = customer["email"]
        if channel_name := _CHANNELS.get(order["channel"]):
            order["channel_name"] = channel_name
        return [
            _write(self._status_case, order, "status", order["status"].strip().upper()),
            self._email_case.null
            if email is None
            else _write(self._email_case, customer, "email", email.strip().lower()),
            _write(self._country_case, customer, "country", customer["country"].upper()),
            self._channel_name.passed if channel_name else self._channel_name.null,
        ]

    def _check_items(self, order, entries):
        """One pass for all the items' rules. Gives the entries of their tests, and their sum if it is known."""
        items, skus, quantities, prices, amount = order["items"], [], [], [], _ZERO
        for item, rules in zip(items, self._for_items(len(items)), strict=True):
            line_total, sku_format, positive, plausible, price_positive = rules
            qty, price = item["qty"], item["price"]
            if qty is None:
                entries.append(line_total.null)
                amount = None
            else:
                item["line_total"] = line = qty * price
                entries.append(line_total.passed)
                if amount is not None:
                    amount += line
            skus.append(sku_format.passed if _is_sku(item["sku"]) else self._broke(sku_format))
            if qty is None or qty <= 0:
                quantities += self._broke(positive), plausible.skipped
            elif qty < 1000:
                quantities += positive.passed, plausible.passed
            else:
                quantities += positive.passed, self._broke(plausible, message=f"{qty} is a lot")
            prices.append(price_positive.passed if price > _ZERO else self._broke(price_positive))
        return skus + quantities + prices, amount

    def _validate(self, order, entries, of_items, amount):
        customer, shipping, total, broke = order["customer"], order["shipping"], order["total"], self._broke
        email, email_format, shipping_range = customer["email"], self._email_format, self._shipping_range
        entries += (
            self._id_format.passed if _is_order_id(order["order_id"]) else broke(self._id_format),
            self._status_known.passed if order["status"] in _STATUSES else self._fix_status(order),
            self._currency_known.passed if order["currency"] in _CURRENCIES else broke(self._currency_known),
            email_format.null if email is None else email_format.passed if _is_email(email) else broke(email_format),
            self._name_given.passed if customer["name"].strip() else broke(self._name_given),
            shipping_range.passed if _ZERO <= shipping <= _DEAREST_SHIPPING else broke(shipping_range),
        )
        entries += of_items
        if amount is None:
            entries.append(self._total_adds_up.null)
        elif total == amount + shipping:
            entries.append(self._total_adds_up.passed)
        else:
            entries.append(broke(self._total_adds_up, message=f"{total} is not the sum of the items and shipping"))

    def _fix_status(self, order):
        status, order["status"] = order["status"], "UNKNOWN"
        return self._broke(self._status_known, message=f"{status} is no status that we know", was=_spelt(status))

    def _broke(self, rule, **details):
        if self._status != "FAIL":
            self._status = rule.severity
        return rule.entry(rule.severity, **details) if details else rule.broken

    def _item_rules(self, count):
        return [
            ItemRules(
                Rule(self._encode, "line-total", f"items[{index}].line_total"),
                Rule(self._encode, "sku-format", f"items[{index}].sku"),
                Rule(self._encode, "quantity/positive", f"items[{index}].qty"),
                Rule(self._encode, "quantity/plausible", f"items[{index}].qty", "WARN"),
                Rule(self._encode, "price-positive", f"items[{index}].price"),
            )
            for index in range(count)
        ]


def _write(rule, holder, field, value):
    old = holder[field]
    if value == old:
        return rule.passed
    holder[field] = value
    return rule.entry("PASS", was=_spelt(old))


def _spelt(value):
    return msgspec.json.encode(value).decode()
