"""Orders as Debezium's JSON converter writes inserts, with and without the schema."""

import base64
from decimal import Decimal

from benchmarks.workload.wire import as_json

DECIMALS = ("items[*].price", "items[*].line_total", "shipping", "total")
"""What JSON without schemas has to be told are decimals."""


def _field(name, kind, /, **more):
    return {"type": kind, "optional": True, **more, "field": name}


def _texts(*names):
    return [_field(name, "string") for name in names]


def _money(name):
    parameters = {"scale": "2", "connect.decimal.precision": "12"}
    return _field(name, "bytes", name="org.apache.kafka.connect.data.Decimal", version=1, parameters=parameters)


_ITEM = {"type": "struct", "optional": False, "fields": [*_texts("sku"), _field("qty", "int32"), _money("price")]}
_ROW = [
    *_texts("order_id"),
    _field("placed", "string", name="io.debezium.time.ZonedTimestamp", version=1),
    *_texts("status"),
    _field("channel", "int32"),
    *_texts("currency"),
    _field("customer", "struct", fields=[_field("id", "int64"), *_texts("name", "email", "city", "country")]),
    _field("items", "array", items=_ITEM),
    _money("shipping"),
    _money("total"),
    *_texts("note"),
]
_SOURCE = {"version": "3.3.1.Final", "connector": "postgresql", "name": "shop", "db": "shop", "table": "orders"}
_ENVELOPE = {
    "type": "struct",
    "fields": [
        *(_field(name, "struct", fields=_ROW, name="shop.public.orders.Value") for name in ("before", "after")),
        _field("source", "struct", fields=[*_texts(*_SOURCE), _field("lsn", "int64")]),
        *_texts("op"),
        _field("ts_ms", "int64"),
    ],
    "optional": False,
    "name": "shop.public.orders.Envelope",
}


def as_insert(order, *, with_schema):
    moment = int(order["placed"].timestamp() * 1000)
    payload = {
        "before": None,
        "after": _carried(order),
        "source": _SOURCE | {"lsn": moment},
        "op": "c",
        "ts_ms": moment,
    }
    return as_json({"schema": _ENVELOPE, "payload": payload} if with_schema else payload)


def _carried(value):
    match value:
        case dict():
            return {name: _carried(member) for name, member in value.items()}
        case list():
            return [_carried(member) for member in value]
        case Decimal():
            cents = int(value * 100)
            return base64.b64encode(cents.to_bytes(cents.bit_length() // 8 + 1, signed=True)).decode()
    return value
