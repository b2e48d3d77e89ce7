"""`rulestream profile watch`: every watch of the settings, each in a thread."""

from rulestream.errors import SetupError
from rulestream.findings.outbox import Outbox
from rulestream.kafka.cluster import Cluster
from rulestream.mart.database import Mart
from rulestream.profiles.watch.metrics import WatchMetrics
from rulestream.profiles.watch.settings import WatchSettings, watch_settings
from rulestream.profiles.watch.watcher import Surroundings, Watcher
from rulestream.runtime.role import Role
from rulestream.settings.file import SettingsFile


def run_watches(file: SettingsFile, role: Role, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. Raises SetupError."""
    file.require("kafka", "mart", "profiles")
    watches, cluster, metrics = watch_settings(file), Cluster(file.settings), WatchMetrics(role.metrics)

    with Mart.of(file) as mart:
        watchers = {
            watch.name: Watcher(watch, Surroundings(cluster, mart, Outbox.of(file, mart), metrics, role.signals))
            for watch in watches
        }
        if role.patiently("start-up", lambda: _check_topics(cluster, watches, may_wait=until_idle is None)):
            role.run(watchers, until_idle)


def _check_topics(cluster: Cluster, watches: list[WatchSettings], *, may_wait: bool) -> None:
    """A service waits for a topic that another role has yet to create; a run that is to end cannot."""
    cluster.check_reachable()
    if not may_wait and (missing := cluster.missing(watch.topic for watch in watches)):
        raise SetupError(f"there is no topic {', '.join(missing)}; check `topic` under profiles.watch")
