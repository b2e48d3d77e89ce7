"""Where findings go."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from rulestream.alerts.direct import DirectSender
from rulestream.errors import SetupError
from rulestream.findings.finding import FINDINGS_PLAN, Finding
from rulestream.kafka.cluster import Cluster
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Settings


class Sender(Protocol):
    has_one_way: bool
    """If so, after one outage there is no use in trying the remaining findings."""

    def send(self, findings: Sequence[Finding], receipts: set[str]) -> None:
        """Raises OutageError or SetupError unless all went out.

        Adds to `receipts` a finding's id once it has gone, or `<id>/<where>` for each of several ways that it goes.
        Repeats no delivery that is in there.
        """


def sender_for(file: SettingsFile) -> Sender:
    return TopicSender(file.settings) if file.has("kafka") and file.settings.kafka else RouteSender(file)


class TopicSender:
    has_one_way = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def send(self, findings: Sequence[Finding], receipts: set[str]) -> None:
        cluster, topic, refusal = self._cluster, self._settings.findings_topic, None
        for finding in findings:
            try:
                with cluster.restoring({topic: FINDINGS_PLAN}):
                    cluster.publisher.publish(topic, finding.id.encode(), finding.encode())
                receipts.add(finding.id)
            except SetupError as too_large:
                refusal = too_large
        if refusal:
            raise refusal

    @cached_property
    def _cluster(self) -> Cluster:
        cluster = Cluster(self._settings)
        cluster.ensure_internal({self._settings.findings_topic: FINDINGS_PLAN})
        return cluster


class RouteSender:
    has_one_way = False

    def __init__(self, file: SettingsFile) -> None:
        self._file = file
        # A faulty `alerts` section should stop a command before it runs anything.
        DirectSender(file)

    def send(self, findings: Sequence[Finding], receipts: set[str]) -> None:
        DirectSender(self._file, receipts)(findings)
