"""Declares Prometheus metrics, and merges those of several workers."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.metrics_core import Metric

_BUCKET_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 60, 600, 3600)

_COMBINED_BY: dict[str, Callable[[float, float], float]] = {
    "rulestream_ready": min,
    "rulestream_paused": max,
    "rulestream_paused_topics": max,
    "rulestream_reload_refused": max,
    "rulestream_ruleset_info": max,
    "rulestream_state_keys": max,
    "process_start_time_seconds": min,
}


@dataclass(frozen=True)
class MetricFactory:
    """Registers metrics named `rulestream_<subsystem>_<name>`. Each has the shared `labels`, followed by its own."""

    registry: CollectorRegistry
    subsystem: str = ""
    labels: tuple[str, ...] = ()

    def counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(self._full_name(name), description, self.labels + labels, registry=self.registry)

    def gauge(self, name: str, description: str, *labels: str) -> Gauge:
        return Gauge(self._full_name(name), description, self.labels + labels, registry=self.registry)

    def histogram(self, name: str, description: str) -> Histogram:
        """For durations in seconds."""
        return Histogram(
            self._full_name(name), description, self.labels, registry=self.registry, buckets=_BUCKET_SECONDS
        )

    def _full_name(self, name: str) -> str:
        return f"rulestream_{self.subsystem}_{name}" if self.subsystem else f"rulestream_{name}"


def merge_metrics(running: Iterable[list[Metric]], ended: Iterable[list[Metric]]) -> list[Metric]:
    """Sums the workers' metrics. An ended worker's counters are kept so that none decreases; its gauges are dropped."""
    every = [metric for metrics in running for metric in metrics]
    every += [metric for metrics in ended for metric in metrics if metric.type != "gauge"]
    families: dict[str, Metric] = {}
    values: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}
    for metric in every:
        families.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
        combine = _COMBINED_BY.get(metric.name, operator.add)
        for sample in metric.samples:
            series = metric.name, sample.name, tuple(sample.labels.items())
            values[series] = combine(values[series], sample.value) if series in values else sample.value
    for (family, name, labels), value in values.items():
        families[family].add_sample(name, dict(labels), value)
    return list(families.values())
