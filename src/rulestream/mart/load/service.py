"""`rulestream mart load`: a thread for each output, quarantine and the findings, and one for maintenance."""

import gc
import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from time import monotonic

from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.resources import reserve_descriptors
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.definitions import store_ruleset
from rulestream.mart.indicators import record_indicators
from rulestream.mart.load.keys import store_key_counts
from rulestream.mart.load.loader import FindingsHandler, LoaderMetrics, MartLoader, OutputHandler, loaded_topics
from rulestream.mart.retention import expire
from rulestream.mart.settings import MartSettings, mart_settings
from rulestream.runtime.service import Service, ServiceLoop, Signals
from rulestream.settings.file import SettingsFile

_ROUND_SECONDS = 15
_RETENTION_SECONDS = 3600


def load_mart(
    file: SettingsFile,
    service: Service,
    until_idle: float | None = None,
    monitors: Callable[[Cluster, Mart], ServiceLoop] | None = None,
) -> None:
    """Returns when the service is stopped or idle. `monitors` makes their loop, if they are on. Raises SetupError."""
    file.require("kafka")
    shared, settings = file.settings, mart_settings(file)
    cluster, metrics = Cluster(shared), LoaderMetrics(service.metrics)

    with Mart(settings.url, file.folder) as mart:
        if not (service.retry("mart", mart.migrate) and service.retry("start-up", cluster.check_reachable)):
            return
        loaders, pipelines = loaded_topics(shared), {each.name: each for each in shared.pipelines}
        reserve_descriptors(len(loaders), cluster.brokers)
        maintenance = Maintenance(cluster, mart, settings, metrics, service.signals)
        loops: dict[str, ServiceLoop] = {"maintenance": maintenance}
        if monitors:
            loops["monitors"] = monitors(cluster, mart)
        for part, (name, topics) in loaders.items():
            handler = (
                OutputHandler(cluster, pipelines[name], mart, settings, metrics) if name else FindingsHandler(metrics)
            )
            group = shared.group("mart", part)
            consumer = GroupConsumer(cluster, group, topics, service.signals)
            loops[group] = MartLoader(mart, consumer, handler, metrics.lag.labels(group))
        # A batch makes many short-lived objects and no cycles; garbage collection among them is wasted time.
        gc.set_threshold(100_000)
        service.run(loops, until_idle)
        if until_idle is not None:
            maintenance.update_history()


class Maintenance:
    """The service loop for periodic work: rule sets that no record has named yet, history, and retention."""

    def __init__(
        self, cluster: Cluster, mart: Mart, settings: MartSettings, metrics: LoaderMetrics, signals: Signals
    ) -> None:
        self._store = RuleSetStore(cluster)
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
            self.update_history()
            self._round_due = monotonic() + _ROUND_SECONDS
        if monotonic() > self._retention_due:
            self._expire_some()
        # Also between the steps of retention, so that the loaders can take the write lock.
        self._signals.sleep(0.05)
        return True

    def wait(self, seconds: float) -> None:
        self._signals.sleep(seconds)

    def is_idle(self, seconds: float) -> bool:
        return monotonic() < self._retention_due

    def close(self) -> None:
        self._store.close()

    def update_history(self) -> None:
        """Stores the counts of keys, and the indicators, as they are now."""
        with write_lock(self._mart) as connection:
            store_key_counts(connection, datetime.now(UTC))
        for root in record_indicators(self._mart, self._settings.indicators):
            for each in root.walk():
                self._metrics.indicators.labels(each.path).set(math.nan if each.value is None else each.value)

    def _store_rulesets(self) -> None:
        for version, definition in self._store.read_all().items():
            if version not in self._stored and definition.is_known:
                with write_lock(self._mart) as connection:
                    store_ruleset(connection, definition.name, version, definition)
                self._stored.add(version)

    def _expire_some(self) -> None:
        steps, self._expiry = self._expiry or expire(self._mart, self._settings.retention, datetime.now(UTC)), None
        if next(steps, None):
            self._expiry = steps
        else:
            self._retention_due = monotonic() + _RETENTION_SECONDS
