"""`rulestream alert`: a loop for each pair of route and channel, each in a thread."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import msgspec

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels import open_channels
from rulestream.alerts.channels.base import RefusedError
from rulestream.alerts.choice import Choice
from rulestream.alerts.composer import Composer
from rulestream.alerts.courier import Courier, Destination
from rulestream.alerts.dispatch import Dispatch
from rulestream.alerts.incidents import INCIDENTS_PLAN, note_incident, open_incidents
from rulestream.alerts.links import Links
from rulestream.alerts.metrics import AlertMetrics
from rulestream.alerts.pacing import paces_of
from rulestream.alerts.settings import RouteSettings, read_alerts
from rulestream.alerts.sifter import Sifter
from rulestream.alerts.spelling import unknown_names
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.offset_log import offset_log
from rulestream.kafka.resources import reserve_descriptors
from rulestream.kafka.ruleset_store import RULESETS_PLAN, RulesetArchive
from rulestream.kafka.subscription import Subscription
from rulestream.kafka.topic_plans import TopicPlan
from rulestream.runtime.role import Role
from rulestream.settings.file import SettingsFile
from rulestream.settings.topics import TopicChoice

log = logging.getLogger(__name__)

UNDELIVERED_PLAN = TopicPlan(
    1, config={"cleanup.policy": "delete", "retention.ms": "-1", "max.message.bytes": str(8 << 20)}
)


def run_alerts(file: SettingsFile, role: Role, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. A wrong setting, login or topic is found before any record."""
    alerts = read_alerts(file)
    if not alerts.routes:
        file.fault(("alerts",), "there is nothing to do without routes; add one such as {name: failures, to: CHANNEL}")
        file.refuse_if_faulty()
    for warning in unknown_names(alerts.routes, file.settings):
        log.warning("%s", warning)
    sidecar = _Sidecar(Cluster(file.settings), role, Links(alerts.console))
    with open_channels(alerts.channels, file.folder) as channels:
        destinations = {name: Destination(name, channel) for name, channel in channels.items()}
        if role.patiently("start-up", partial(sidecar.prepare, alerts.routes)):
            pairs = [(route, destinations[name]) for route in alerts.routes for name in route.to]
            role.run({f"{route.name}.{to.name}": sidecar.dispatch(route, to) for route, to in pairs}, until_idle)


class _Sidecar:
    """What the loops share."""

    def __init__(self, cluster: Cluster, role: Role, links: Links) -> None:
        self._cluster = cluster
        self._settings = cluster.settings
        self._signals = role.signals
        self._links = links
        self._metrics = AlertMetrics.register(role.metrics)
        self._publisher = cluster.publisher
        self._plans = {self._settings.undelivered_topic: UNDELIVERED_PLAN}
        self._open_incidents: dict[str, set[str]] = {}

    def prepare(self, routes: list[RouteSettings]) -> None:
        self._cluster.check_reachable()
        reserve_descriptors(sum(len(route.to) for route in routes), self._cluster.brokers)
        offset_log(self._cluster).prepare()
        plans = self._plans
        if self._settings.pipelines:
            plans[self._settings.rulesets_topic] = RULESETS_PLAN
        if has_incidents := any(route.threshold or route.quiet for route in routes):
            plans[self._settings.incidents_topic] = INCIDENTS_PLAN
        self._cluster.ensure_internal(plans)
        if has_incidents:
            self._open_incidents = open_incidents(self._cluster)

    def dispatch(self, route: RouteSettings, to: Destination) -> Dispatch:
        metrics = self._metrics.of(route.name, to.name)
        courier = Courier(to, partial(self._settle, to.name), metrics)
        choice = Choice(route, metrics.doubts.inc)
        composer = Composer(self._settings.name, route.name, self._links)
        paces = paces_of(route, self._settings, composer, courier.parcels.append)
        for pace in paces:
            pace.take_up(self._open_incidents.get(to.name, ()), time.monotonic())
        group = self._settings.group("alert", f"{route.name}.{to.name}")
        subscription = Subscription(self._cluster, group, self._topics(route), self._signals)
        sifter = Sifter(self._settings, route, choice, RulesetArchive(self._cluster), self._links)
        return Dispatch(subscription, sifter, paces, courier, metrics)

    def _topics(self, route: RouteSettings) -> TopicChoice:
        settings = self._settings
        parts = [settings.topics(each, to) for each in route.pipelines(settings) for to in each.destinations.values()]
        parts += [TopicChoice((settings.findings_topic,))] * route.takes_findings
        names = tuple(name for part in parts for name in part.names)
        return _AnyOf(names, tuple(pattern for part in parts for pattern in part.patterns), parts=tuple(parts))

    def _settle(self, channel: str, alert: Alert, refusal: RefusedError | None) -> None:
        with self._cluster.restoring(self._plans):
            if refusal:
                letter = msgspec.json.encode({"format": 1, "channel": channel, "error": str(refusal), "alert": alert})
                self._publisher.publish(self._settings.undelivered_topic, alert.id.encode(), letter)
            note_incident(self._publisher, self._settings.incidents_topic, channel, alert)


@dataclass(frozen=True)
class _AnyOf(TopicChoice):
    parts: tuple[TopicChoice, ...] = ()

    def among(self, existing: Iterable[str]) -> list[str]:
        known = list(existing)
        return sorted({topic for part in self.parts for topic in part.among(known)})
