"""One seeded workload for every benchmark: orders, their rules, and their forms on the wire."""

from pathlib import Path

from benchmarks.workload.orders import orders
from benchmarks.workload.wire import SCHEMA, as_avro, as_json

RULESET = Path(__file__).with_name("orders.yaml")

__all__ = ["RULESET", "SCHEMA", "as_avro", "as_json", "orders"]
