"""`rulestream mart load`: a thread for each output, quarantine and the findings, and one for upkeep."""

import gc
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from time import monotonic

from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.resources import reserve_descriptors
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.indicators import record_indicators
from rulestream.mart.load.loader import FindingsHandler, LoaderMetrics, MartLoader, OutputHandler, loaded_topics
from rulestream.mart.load.parser import store_ruleset
from rulestream.mart.retention import expire
from rulestream.mart.settings import MartSettings, mart_settings
from rulestream.runtime.service import Service, ServiceLoop, Signals
from rulestream.settings.file import SettingsFile


def load_mart(file: SettingsFile, role: Service, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. Raises SetupError."""
    file.require("kafka")
    shared, settings = file.settings, mart_settings(file)
    cluster, metrics = Cluster(shared), LoaderMetrics(role.metrics)

    with Mart(settings.url, file.folder) as mart:
        if not (role.retry("mart", mart.migrate) and role.retry("start-up", cluster.check_reachable)):
            return
        loaders, pipelines = loaded_topics(shared), {each.name: each for each in shared.pipelines}
        reserve_descriptors(len(loaders), cluster.brokers)
        upkeep = Maintenance(cluster, mart, settings, metrics, role.signals)
        loops: dict[str, ServiceLoop] = {"upkeep": upkeep}
        for part, (name, topics) in loaders.items():
            intake = (
                OutputHandler(cluster, pipelines[name], mart, settings, metrics) if name else FindingsHandler(metrics)
            )
            group = shared.group("mart", part)
            subscription = GroupConsumer(cluster, group, topics, role.signals)
            loops[group] = MartLoader(mart, subscription, intake, metrics.lag.labels(group))
        # A batch makes many short-lived objects and no cycles; looking for cycles among them is wasted time.
        gc.set_threshold(100_000)
        role.run(loops, until_idle)
        if until_idle is not None:
            upkeep.note_indicators()


_ROUND_SECONDS = 15
_RETENTION_SECONDS = 3600


class Maintenance:
    """A `Loop`."""

    def __init__(
        self, cluster: Cluster, mart: Mart, settings: MartSettings, metrics: LoaderMetrics, signals: Signals
    ) -> None:
        self._archive = RuleSetStore(cluster)
        self._mart = mart
        self._settings = settings
        self._metrics = metrics
        self._signals = signals
        self._stored: set[str] = set()
        self._expiry: Iterator[object] | None = None
        self._round_due = self._retention_due = 0.0

    def run_once(self) -> bool:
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
                with write_lock(self._mart) as connection:
                    store_ruleset(connection, content["ruleset"], version, content)
                self._stored.add(version)

    def _expire_some(self) -> None:
        steps, self._expiry = self._expiry or expire(self._mart, self._settings.retention, datetime.now(UTC)), None
        if next(steps, None):
            self._expiry = steps
        else:
            self._retention_due = monotonic() + _RETENTION_SECONDS
