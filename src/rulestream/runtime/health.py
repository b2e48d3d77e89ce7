"""Whether each part of a role is turning, and whether it is getting its work done."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

STUCK_AFTER_SECONDS = 300


@dataclass(frozen=True)
class Troubles:
    """What is wrong, by part. Empty is well."""

    stuck: dict[str, str] = field(default_factory=dict)
    """What a restart may mend: /healthz."""
    unready: dict[str, str] = field(default_factory=dict)
    """All that keeps work from being done: /readyz."""


class Health:
    """Any thread may call it. It is also a collector, of the gauge `rulestream_ready`."""

    def __init__(self) -> None:
        self._troubles: dict[str, str | None] = {}
        self._beats: dict[str, float] = {}

    def report(self, part: str, trouble: str | None) -> None:
        self._troubles[part] = trouble

    def forget(self, part: str) -> None:
        self._troubles.pop(part, None)

    def beat(self, part: str) -> None:
        self._beats[part] = time.monotonic()

    def retire(self, part: str) -> None:
        """No more beats are expected."""
        self._beats.pop(part, None)

    def troubles(self) -> Troubles:
        silences = {part: time.monotonic() - beat for part, beat in self._beats.copy().items()}
        stuck = {part: f"stuck for {long:.0f} s" for part, long in silences.items() if long > STUCK_AFTER_SECONDS}
        reported = self._troubles.copy() or {"role": "starting"}
        return Troubles(stuck, {part: trouble for part, trouble in reported.items() if trouble} | stuck)

    def collect(self) -> Iterator[Metric]:
        unready = self.troubles().unready
        gauge = GaugeMetricFamily("rulestream_ready", "1 while this part is getting its work done.", labels=["part"])
        for part in self._troubles.copy():
            gauge.add_metric([part], part not in unready)
        yield gauge
