"""Every metric of `mart load`."""

from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge

Metric = TypeVar("Metric", Counter, Gauge)


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def named(kind: type[Metric], name: str, meaning: str, *labels: str) -> Metric:
            return kind(name, meaning, labels, "rulestream", "mart", registry=registry)

        self.records = named(Counter, "records", "Records committed to the mart.", "pipeline", "status")
        self.findings = named(Counter, "findings", "Records of the findings topic, stored or unreadable.", "result")
        self.lag = named(Gauge, "lag", "Offsets not yet loaded, over the partitions held.", "group")
        self.indicators = named(Gauge, "indicator", "Each indicator's value; NaN without data.", "indicator")
