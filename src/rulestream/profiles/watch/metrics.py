"""The metrics of `profile watch`. Fields are those of the reference, so records cannot add series."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from rulestream.profiles.judging.check import conformance
from rulestream.profiles.watch.verdict import Verdict

_Sample = tuple[str, tuple[str, ...], float]
_GAUGES = {
    "conformance": ("The share of checks that the latest window passed, as the mean of its fields'.", ()),
    "field_conformance": ("The share of a field's checks that the latest window passed.", ("field",)),
    "statistic": ("A field's statistic in the latest window.", ("field", "statistic")),
    "bound": ("Where the band of a statistic ends.", ("field", "statistic", "side")),
}
_NOT_BY_NAME = ("type", "shares", "patterns")  # of whichever value is nearest to its bound, so no steady series


class WatchMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, ("profile", *labels), "rulestream", "profile", registry=registry)

        self.windows = counter("windows", "Windows stored: learned, conforms or deviates.", "result")
        self.records = counter("records", "Records in stored windows.")
        self.unreadable = counter("unreadable_records", "Records that could not be read, in stored windows.")
        self.findings = counter("findings", "Findings raised.")
        self._latest: dict[str, list[_Sample]] = {}
        registry.register(self)

    def start(self, name: str) -> None:
        """Series start at zero, so that the first increase shows."""
        for result in ("learned", "conforms", "deviates"):
            self.windows.labels(name, result)
        for each in (self.records, self.unreadable, self.findings):
            each.labels(name)

    def show(self, verdict: Verdict) -> None:
        self._latest[verdict.watch.name] = list(_samples(verdict))

    def collect(self) -> Iterator[Metric]:
        families = {
            name: GaugeMetricFamily(f"rulestream_profile_{name}", meaning, labels=("profile", *labels))
            for name, (meaning, labels) in _GAUGES.items()
        }
        for watch, samples in self._latest.copy().items():
            for name, labels, value in samples:
                families[name].add_metric((watch, *labels), value)
        return iter(families.values())


def _samples(verdict: Verdict) -> Iterator[_Sample]:
    yield "conformance", (), verdict.conformance
    for name in verdict.checks.keys() & verdict.reference.comparison.reference.fields.keys():
        field, checks = verdict.profile.fields[name], verdict.checks[name]
        yield "field_conformance", (name,), conformance(checks)
        steady = [check for check in checks if check.statistic not in _NOT_BY_NAME]
        values = {"distinct": field.distinct, **dict(field.summary or {})} | {
            each.statistic: each.value for each in steady
        }
        yield from (("statistic", (name, statistic), value) for statistic, value in values.items() if value is not None)
        for check in steady:
            bounds = {"low": check.low, "high": check.high}
            yield from (("bound", (name, check.statistic, side), at) for side, at in bounds.items() if at is not None)
