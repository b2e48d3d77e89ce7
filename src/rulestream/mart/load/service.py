"""`rulestream mart load`: a thread for each output, quarantine and the findings, and one for upkeep."""

import gc

from rulestream.mart.database import Mart
from rulestream.mart.load.follower import Follower, Intake
from rulestream.mart.load.intakes import FindingsIntake, OutputIntake
from rulestream.mart.load.metrics import Metrics
from rulestream.mart.load.upkeep import Upkeep
from rulestream.mart.settings import mart_settings
from rulestream.settings.file import SettingsFile
from rulestream.settings.topics import TopicChoice
from rulestream.stream.cluster import Cluster
from rulestream.stream.role import Loop, Role
from rulestream.stream.subscription import Subscription


def load_mart(file: SettingsFile, role: Role, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. Raises SetupError."""
    file.require("kafka")
    shared, settings = file.settings, mart_settings(file)
    cluster, metrics = Cluster(shared), Metrics(role.metrics)

    def follower(part: str, topics: TopicChoice, intake: Intake) -> tuple[str, Loop]:
        group = shared.group("mart", part)
        return group, Follower(
            mart, Subscription(cluster, group, topics, role.signals), intake, metrics.lag.labels(group)
        )

    with Mart(settings.url, file.folder) as mart:
        if not (role.patiently("mart", mart.migrate) and role.patiently("start-up", cluster.check_reachable)):
            return
        upkeep = Upkeep(cluster, mart, settings, metrics, role.signals)
        loops = [
            ("upkeep", upkeep),
            follower("_findings", TopicChoice((shared.findings_topic,)), FindingsIntake(metrics)),
        ]
        for each in shared.pipelines:
            for part, template in ((each.name, each.output), (f"{each.name}._quarantine", each.quarantine)):
                if template:
                    intake = OutputIntake(cluster, each, mart, settings, metrics)
                    loops.append(follower(part, shared.topics(each, template), intake))
        # A batch makes many short-lived objects and no cycles; looking for cycles among them is wasted time.
        gc.set_threshold(100_000)
        role.run(dict(loops), until_idle)
        if until_idle is not None:
            upkeep.note_indicators()
