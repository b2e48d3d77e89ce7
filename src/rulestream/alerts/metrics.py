"""Every metric of `alert`. Each has the labels `route` and `channel`."""

from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge


@dataclass(frozen=True)
class AlertMetrics:
    sent: Counter
    reported: Counter
    retries: Counter
    refused: Counter
    doubts: Counter
    lag: Gauge

    @classmethod
    def register(cls, registry: CollectorRegistry) -> "AlertMetrics":
        def counter(name: str, meaning: str) -> Counter:
            return Counter(name, meaning, ("route", "channel"), "rulestream", "alert", registry=registry)

        lag = "Offsets between the committed position and the end. It includes what waits for a digest."
        return cls(
            sent=counter("messages", "Messages that the channel accepted."),
            reported=counter("reported", "Violations, records and findings that those messages counted."),
            retries=counter("retries", "Attempts that failed and will be made again."),
            refused=counter("undelivered", "Messages refused for good, and written to the undelivered topic."),
            doubts=counter("unjudged", "Times that a record could not be held against the route."),
            lag=Gauge("lag", lag, ("route", "channel"), "rulestream", "alert", registry=registry),
        )

    def of(self, route: str, channel: str) -> "AlertMetrics":
        return AlertMetrics(**{name: metric.labels(route, channel) for name, metric in vars(self).items()})
