"""Where findings go."""

from collections.abc import Callable
from functools import cached_property

from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Settings
from rulestream.stream.cluster import Cluster, TopicPlan
from rulestream.stream.findings import Finding
from rulestream.stream.publisher import Publisher

FINDINGS_PLAN = TopicPlan(1)


def sender_for(file: SettingsFile) -> Callable[[list[Finding]], object]:
    if file.has("kafka") and file.settings.kafka:
        return _TopicSender(file.settings)
    return lambda _: None


class _TopicSender:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __call__(self, findings: list[Finding]) -> None:
        for finding in findings:
            self._publisher.publish(self._settings.findings_topic, finding.id.encode(), finding.encode())

    @cached_property
    def _publisher(self) -> Publisher:
        cluster = Cluster(self._settings)
        cluster.ensure({self._settings.findings_topic: FINDINGS_PLAN})
        return Publisher(cluster)
