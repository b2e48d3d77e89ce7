"""`rulestream mart load`: a thread for each output, quarantine and the findings, and one for upkeep."""

import gc

from rulestream.kafka.cluster import Cluster
from rulestream.kafka.resources import reserve_descriptors
from rulestream.kafka.subscription import Subscription
from rulestream.mart.database import Mart
from rulestream.mart.load.follower import Follower
from rulestream.mart.load.intakes import FindingsIntake, OutputIntake
from rulestream.mart.load.metrics import Metrics
from rulestream.mart.load.positions import loaded_topics
from rulestream.mart.load.upkeep import Upkeep
from rulestream.mart.settings import mart_settings
from rulestream.runtime.role import Loop, Role
from rulestream.settings.file import SettingsFile


def load_mart(file: SettingsFile, role: Role, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. Raises SetupError."""
    file.require("kafka")
    shared, settings = file.settings, mart_settings(file)
    cluster, metrics = Cluster(shared), Metrics(role.metrics)

    with Mart(settings.url, file.folder) as mart:
        if not (role.patiently("mart", mart.migrate) and role.patiently("start-up", cluster.check_reachable)):
            return
        loaders, pipelines = loaded_topics(shared), {each.name: each for each in shared.pipelines}
        reserve_descriptors(len(loaders), cluster.brokers)
        upkeep = Upkeep(cluster, mart, settings, metrics, role.signals)
        loops: dict[str, Loop] = {"upkeep": upkeep}
        for part, (name, topics) in loaders.items():
            intake = (
                OutputIntake(cluster, pipelines[name], mart, settings, metrics) if name else FindingsIntake(metrics)
            )
            group = shared.group("mart", part)
            subscription = Subscription(cluster, group, topics, role.signals)
            loops[group] = Follower(mart, subscription, intake, metrics.lag.labels(group))
        # A batch makes many short-lived objects and no cycles; looking for cycles among them is wasted time.
        gc.set_threshold(100_000)
        role.run(loops, until_idle)
        if until_idle is not None:
            upkeep.note_indicators()
