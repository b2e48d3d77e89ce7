"""One seeded workload for every benchmark: orders, their rules, and their forms on the wire."""

from pathlib import Path

from benchmarks.workload.orders import orders
from benchmarks.workload.wire import PROTO, SCHEMA, as_avro, as_json, as_protobuf

RULESET = Path(__file__).with_name("orders.yaml")

__all__ = ["PROTO", "RULESET", "SCHEMA", "as_avro", "as_json", "as_protobuf", "orders"]
