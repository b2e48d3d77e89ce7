"""What the loader does now and then: rule sets that no record has named yet, indicators, and retention."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from time import monotonic

from rulestream.kafka.cluster import Cluster
from rulestream.kafka.ruleset_store import RulesetArchive
from rulestream.mart.database import Mart
from rulestream.mart.indicators.history import record_indicators
from rulestream.mart.load.metrics import Metrics
from rulestream.mart.load.turns import loading
from rulestream.mart.load.versions import store_ruleset
from rulestream.mart.retention import expire
from rulestream.mart.settings import MartSettings
from rulestream.runtime.signals import Signals

_ROUND_SECONDS = 15
_RETENTION_SECONDS = 3600


class Upkeep:
    """A `Loop`."""

    def __init__(
        self, cluster: Cluster, mart: Mart, settings: MartSettings, metrics: Metrics, signals: Signals
    ) -> None:
        self._archive = RulesetArchive(cluster)
        self._mart = mart
        self._settings = settings
        self._metrics = metrics
        self._signals = signals
        self._stored: set[str] = set()
        self._expiry: Iterator[object] | None = None
        self._round_due = self._retention_due = 0.0

    def turn(self) -> bool:
        if monotonic() > self._round_due:
            self._store_rulesets()
            self.note_indicators()
            self._round_due = monotonic() + _ROUND_SECONDS
        if monotonic() > self._retention_due:
            self._expire_some()
        # Also between the steps of retention, so that the loaders get their turns.
        self._signals.sleep(0.05)
        return True

    def wait(self, seconds: float) -> None:
        self._signals.sleep(seconds)

    def is_idle(self, seconds: float) -> bool:
        return monotonic() < self._retention_due

    def close(self) -> None:
        self._archive.close()

    def note_indicators(self) -> None:
        for root in record_indicators(self._mart, self._settings.indicators):
            for each in root.walk():
                self._metrics.indicators.labels(each.path).set(math.nan if each.value is None else each.value)

    def _store_rulesets(self) -> None:
        for version, content in self._archive.read_all().items():
            if version not in self._stored and "ruleset" in content:
                with loading(self._mart) as connection:
                    store_ruleset(connection, content["ruleset"], version, content)
                self._stored.add(version)

    def _expire_some(self) -> None:
        steps, self._expiry = self._expiry or expire(self._mart, self._settings.retention, datetime.now(UTC)), None
        if next(steps, None):
            self._expiry = steps
        else:
            self._retention_due = monotonic() + _RETENTION_SECONDS
