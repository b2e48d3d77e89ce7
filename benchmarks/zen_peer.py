"""The workload's rules for ZEN, as one compiled expression: the quickest way to run them there.

It gives each rule's status and the values to write. It writes nothing, and builds no messages or `was`.
"""

import zen


def _status(test, otherwise="FAIL"):
    return f"(({test}) ? 'PASS' : '{otherwise}')"


def _unless_null(value, then):
    return f"({value} == null ? 'SKIP' : {then})"


def _object(members):
    return "{" + ", ".join(f"'{name}': {value}" for name, value in members.items()) + "}"


_STATUS, _EMAIL = "upper(trim(status))", "lower(trim(customer.email))"
_IS_KNOWN = f"{_STATUS} in ['OPEN', 'PAID', 'SHIPPED', 'CANCELLED']"
_ITEM = {
    "line_total": "#.qty == null ? null : #.qty * #.price",
    "sku-format": _status("matches(#.sku, '^[A-Z]{3}-[0-9]{4}$')"),
    "quantity/positive": _status("(#.qty ?? 0) > 0"),
    "quantity/plausible": f"(#.qty ?? 0) > 0 ? {_status('#.qty < 1000', 'WARN')} : 'SKIP'",
    "price-positive": _status("#.price > 0"),
}
_ADDS_UP = _status("total == sum(map(items, #.qty * #.price)) + shipping")
_ORDER = {
    "status": f"{_IS_KNOWN} ? {_STATUS} : 'UNKNOWN'",
    "email": f"customer.email == null ? null : {_EMAIL}",
    "country": "upper(customer.country)",
    "channel_name": "channel in [0..3] ? ['Web', 'App', 'Phone', 'Shop'][channel] : null",
    "priority": f"total >= 1500 and {_STATUS} == 'PAID' ? 'HIGH' : (total >= 500 ? 'MEDIUM' : 'LOW')",
    "id-format": _status("matches(order_id, '^SO-[0-9]{9}$')"),
    "status-known": _status(_IS_KNOWN, "WARN"),
    "currency-known": _status("currency in ['EUR', 'GBP', 'USD']"),
    "email-format": _unless_null(
        "customer.email", _status(f"matches({_EMAIL}, '^[a-z0-9._]+@[a-z0-9-]+[.][a-z]{{2,6}}$')", "WARN")
    ),
    "name-given": _status("len(trim(customer.name)) > 0"),
    "shipping-range": _status("shipping in [0..50]", "WARN"),
    "total-adds-up": f"some(items, #.qty == null) ? 'SKIP' : {_ADDS_UP}",
}


def evaluator(*, patterns=True):
    """It takes an order as JSON, or decoded with floats for its decimals."""
    item, order = (
        {name: code for name, code in rules.items() if patterns or "matches(" not in code} for rules in (_ITEM, _ORDER)
    )
    return zen.compile_expression(_object(order | {"items": f"map(items, {_object(item)})"})).evaluate
