"""Which breaches and silences are open, kept in a topic so that a restart neither repeats nor forgets them."""

import json
import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from rulestream.alerts.alert import Alert, ConsoleLinks
from rulestream.alerts.channels import open_channels
from rulestream.alerts.channels.base import AlertRejectedError
from rulestream.alerts.classifier import EventClassifier
from rulestream.alerts.composer import AlertComposer
from rulestream.alerts.events import earliest
from rulestream.alerts.matcher import RouteMatcher, is_named, place_of
from rulestream.alerts.policies import NotificationPolicy, route_policies
from rulestream.alerts.sender import AlertMetrics, AlertSender, SharedChannel
from rulestream.alerts.settings import RouteSettings, alert_settings
from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.formatting import did_you_mean
from rulestream.kafka.clients import Publisher
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.headers import Headers, headers_of
from rulestream.kafka.offsets import offset_log
from rulestream.kafka.partitions import Offsets, Partition, PartitionBatch
from rulestream.kafka.reader import TopicReader
from rulestream.kafka.resources import reserve_descriptors
from rulestream.kafka.ruleset_store import RULESETS_PLAN, RuleSetStore
from rulestream.rules.loader import load_ruleset
from rulestream.runtime.service import PausedError, Service
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Settings, TopicSelector

INCIDENTS_PLAN = TopicSpec(1, config={"cleanup.policy": "compact"})


def open_incidents(cluster: Cluster) -> dict[str, set[str]]:
    """By the channel that was told of them. May raise OutageError."""
    with TopicReader(cluster, cluster.settings.incidents_topic) as reader:
        latest = {message.key(): message.value() for message in reader.read_to_end()}
    found: dict[str, set[str]] = {}
    for key, value in latest.items():
        if key and value:
            channel, _, incident = key.decode(errors="replace").partition("/")
            found.setdefault(channel, set()).add(incident)
    return found


def note_incident(publisher: Publisher, topic: str, channel: str, alert: Alert) -> None:
    """For an alert that has been delivered. Does nothing unless it opens or closes one."""
    if alert.is_all_clear or alert.event in ("threshold", "quiet"):
        state = json.dumps({"format": 1, "title": alert.title, "since": alert.time.isoformat()}).encode()
        publisher.publish(topic, f"{channel}/{alert.incident}".encode(), b"" if alert.is_all_clear else state)


log = logging.getLogger(__name__)

_BATCH = 1000
_GATHER_SECONDS = 0.05
_SEND_SECONDS = 1.0
_COMMIT_SECONDS = 0.5
_REFETCH_SECONDS = 2.0
_GRACE_SECONDS = 10.0


class RouteLoop:
    """A `Loop`. It stops reading while messages wait to be sent, which bounds its memory."""

    def __init__(
        self,
        subscription: GroupConsumer,
        sifter: EventClassifier,
        paces: list[NotificationPolicy],
        courier: AlertSender,
        metrics: AlertMetrics,
    ) -> None:
        self._subscription = subscription
        self._sifter = sifter
        self._paces = paces
        self._courier = courier
        self._metrics = metrics
        self._committed: Offsets = {}
        self._is_paused = self._has_backlog = self._is_closing = False
        self._commit_due = self._trusted_from = 0.0
        subscription.on_revoke = self._hand_over

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        return self._subscription.problems

    def run_once(self) -> bool:
        # 1. Read a batch, and let the route count or post what it chooses.
        try:
            self._read()
        except OutageError:
            self._distrust()
            # What is already known can be told without Kafka.
            self._speak()
            raise
        self._speak()
        return self._subscription.is_caught_up or bool(self._subscription.offsets())

    def wait(self, seconds: float) -> None:
        self._subscription.wait(seconds)
        self._is_paused = False
        self._distrust()
        self._metrics.lag.set(self._subscription.lag())

    def is_idle(self, seconds: float) -> bool:
        if self._courier.parcels or not self._is_trusted or not self._subscription.is_idle(seconds):
            return False
        self._flush()
        for pace in self._paces:
            pace.forget()
        return not self._courier.parcels

    def close(self) -> None:
        self._is_closing = True
        try:
            self._send_the_rest()
        finally:
            self._subscription.close()
            self._sifter.close()

    def _speak(self) -> None:
        # 2. Post what has fallen due.
        for pace in self._paces:
            pace.tick(time.monotonic(), self._is_trusted and self._subscription.is_caught_up)
        waiting = len(self._courier.parcels)
        try:
            # 3. Send it.
            self._courier.deliver(_SEND_SECONDS)
        finally:
            self._has_backlog = bool(self._courier.parcels)
            # 4. Move the position up to the first record that no delivered message has counted.
            if len(self._courier.parcels) < waiting or time.monotonic() > self._commit_due:
                self._commit()

    def _read(self) -> None:
        if self._is_paused != self._has_backlog:
            self._is_paused = self._has_backlog
            (self._subscription.pause if self._is_paused else self._subscription.resume)()
        if self._is_paused:
            self._distrust()
        runs = self._subscription.poll(_BATCH, 0 if self._is_paused else _GATHER_SECONDS)
        now = time.monotonic()
        for number, run in enumerate(runs):
            for done, (message, found) in enumerate(zip(run.messages, headers_of(run.messages), strict=True)):
                try:
                    self._take(message, found, now)
                except BaseException:
                    # Whatever went wrong, the last commit must not pass the records that were not looked at.
                    rest = PartitionBatch(run.topic, run.partition, run.messages[done:])
                    self._subscription.put_back([rest, *runs[number + 1 :]])
                    raise

    def _take(self, message: Any, found: Headers | None, now: float) -> None:
        try:
            if sighting := self._sifter.sift(message, found):
                for pace in self._paces:
                    pace.add(sighting, now)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            self._metrics.doubts.inc()
            group, why = self._subscription.group, describe_unexpected(error)
            log.error("%s cannot handle %s: %s", group, place_of(message), why, extra={"group": group})

    @property
    def _is_trusted(self) -> bool:
        return time.monotonic() >= self._trusted_from

    def _distrust(self) -> None:
        """After a pause, a partition looks caught up until the client has fetched from it again."""
        self._trusted_from = time.monotonic() + _REFETCH_SECONDS

    def _commit(self) -> None:
        read = self._subscription.offsets()
        held = [*(parcel.held for parcel in self._courier.parcels), *(h for pace in self._paces for h in pace.held())]
        safe = earliest([read, *held])
        self._commit_due = time.monotonic() + _COMMIT_SECONDS
        if moved := {where: safe[where] for where in read if safe[where] != self._committed.get(where)}:
            self._subscription.commit(moved)
            self._committed |= moved
        self._metrics.lag.set(self._subscription.lag())

    def _flush(self) -> None:
        for pace in self._paces:
            pace.flush(time.monotonic())

    def _hand_over(self, partitions: list[Partition]) -> None:
        """Whoever gets the partitions next would count again what we have not reported."""
        if not self._is_closing:
            self._flush()
            try:
                self._courier.deliver(_SEND_SECONDS)
            finally:
                self._commit()
                self._committed.clear()
                self._courier.withdraw(partitions)

    def _send_the_rest(self) -> None:
        self._flush()
        self._courier.hurry()
        deadline, trouble = time.monotonic() + _GRACE_SECONDS, "there was no time"
        while self._courier.parcels and (left := deadline - time.monotonic()) > 0:
            try:
                self._courier.deliver(left)
            except OutageError as error:
                trouble = str(error)
                if isinstance(error, PausedError):
                    break
                time.sleep(0.1)
        if unsent := len(self._courier.parcels):
            group = self._subscription.group
            log.warning("%s leaves %d messages for its next start: %s", group, unsent, trouble, extra={"group": group})
        with suppress(OutageError, SetupError):
            self._commit()


UNDELIVERED_PLAN = TopicSpec(
    1, config={"cleanup.policy": "delete", "retention.ms": "-1", "max.message.bytes": str(8 << 20)}
)


def run_alerts(file: SettingsFile, role: Service, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. A wrong setting, login or topic is found before any record."""
    alerts = alert_settings(file)
    if not alerts.routes:
        file.report(("alerts",), "there is nothing to do without routes; add one such as {name: failures, to: CHANNEL}")
        file.raise_if_invalid()
    for warning in unknown_names(alerts.routes, file.settings):
        log.warning("%s", warning)
    sidecar = _Sidecar(Cluster(file.settings), role, ConsoleLinks(alerts.console))
    with open_channels(alerts.channels, file.folder) as channels:
        destinations = {name: SharedChannel(name, channel) for name, channel in channels.items()}
        if role.retry("start-up", partial(sidecar.prepare, alerts.routes)):
            pairs = [(route, destinations[name]) for route in alerts.routes for name in route.to]
            role.run({f"{route.name}.{to.name}": sidecar.dispatch(route, to) for route, to in pairs}, until_idle)


class _Sidecar:
    """What the loops share."""

    def __init__(self, cluster: Cluster, role: Service, links: ConsoleLinks) -> None:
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

    def dispatch(self, route: RouteSettings, to: SharedChannel) -> RouteLoop:
        metrics = self._metrics.of(route.name, to.name)
        courier = AlertSender(to, partial(self._settle, to.name), metrics)
        choice = RouteMatcher(route, metrics.doubts.inc)
        composer = AlertComposer(self._settings.name, route.name, self._links)
        paces = route_policies(route, self._settings, composer, courier.parcels.append)
        for pace in paces:
            pace.take_up(self._open_incidents.get(to.name, ()), time.monotonic())
        group = self._settings.group("alert", f"{route.name}.{to.name}")
        subscription = GroupConsumer(self._cluster, group, self._topics(route), self._signals)
        sifter = EventClassifier(self._settings, route, choice, RuleSetStore(self._cluster), self._links)
        return RouteLoop(subscription, sifter, paces, courier, metrics)

    def _topics(self, route: RouteSettings) -> TopicSelector:
        settings = self._settings
        parts = [settings.topics(each, to) for each in route.pipelines(settings) for to in each.destinations.values()]
        parts += [TopicSelector((settings.findings_topic,))] * route.takes_findings
        names = tuple(name for part in parts for name in part.names)
        return _AnyOf(names, tuple(pattern for part in parts for pattern in part.patterns), parts=tuple(parts))

    def _settle(self, channel: str, alert: Alert, refusal: AlertRejectedError | None) -> None:
        with self._cluster.restoring(self._plans):
            if refusal:
                letter = msgspec.json.encode({"format": 1, "channel": channel, "error": str(refusal), "alert": alert})
                self._publisher.publish(self._settings.undelivered_topic, alert.id.encode(), letter)
            note_incident(self._publisher, self._settings.incidents_topic, channel, alert)


@dataclass(frozen=True)
class _AnyOf(TopicSelector):
    parts: tuple[TopicSelector, ...] = ()

    def among(self, existing: Iterable[str]) -> list[str]:
        known = list(existing)
        return sorted({topic for part in self.parts for topic in part.among(known)})


def unknown_names(routes: list[RouteSettings], settings: Settings) -> Iterator[str]:
    """Only warnings: the name may be a finding's or an older version's, and the sidecar need not have the files."""
    for route in routes:
        named = [each.ruleset for each in route.pipelines(settings) if route.rule or route.tag]
        paths = {path for each in named for path in ([each] if isinstance(each, Path) else each.values())}
        try:
            rules = [rule for path in paths for rule in load_ruleset(path).rules]
        except SetupError:
            continue
        names, tags = [rule.name for rule in rules], {tag for rule in rules for tag in rule.tags}
        for pattern in route.rule if rules else ():
            if not any(is_named(name, [pattern]) for name in names):
                yield f"route {route.name}: no rule set has the rule {pattern}{did_you_mean(pattern, names)}"
        for tag in route.tag if rules else ():
            if tag not in tags:
                yield f"route {route.name}: no rule has the tag {tag}{did_you_mean(tag, tags)}"
