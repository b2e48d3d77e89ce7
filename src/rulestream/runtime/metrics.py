"""One set of metrics out of several workers'."""

import operator
from collections.abc import Callable, Iterable

from prometheus_client.metrics_core import Metric

_COMBINED_BY: dict[str, Callable[[float, float], float]] = {
    "rulestream_ready": min,
    "rulestream_paused": max,
    "rulestream_paused_topics": max,
    "rulestream_reload_refused": max,
    "rulestream_ruleset_info": max,
    "process_start_time_seconds": min,
}


def merge_metrics(living: Iterable[list[Metric]], ended: Iterable[list[Metric]]) -> list[Metric]:
    """Adds them up. What an ended worker counted stays counted, so that no counter falls; its gauges go."""
    every = [metric for metrics in living for metric in metrics]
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
