"""`rulestream alert`: one consumer loop, in its own thread, for each pair of route and channel.

consumer -> EventClassifier (RouteMatcher) -> Muter -> NotificationPolicy (AlertComposer) -> AlertSender -> Channel
"""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from rulestream.alerts.alert import Alert, ConsoleLinks
from rulestream.alerts.channels import open_channels
from rulestream.alerts.channels.base import AlertRejectedError
from rulestream.alerts.classifier import EventClassifier
from rulestream.alerts.composer import AlertComposer
from rulestream.alerts.events import earliest
from rulestream.alerts.matcher import RouteMatcher
from rulestream.alerts.muter import Muter
from rulestream.alerts.policies import route_policies
from rulestream.alerts.sender import AlertMetrics, AlertSender, SharedChannel
from rulestream.alerts.settings import RouteSettings, alert_settings, unknown_names
from rulestream.alerts.silences import SilenceStore
from rulestream.codecs.messages import location_of
from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.headers import Headers, headers_of
from rulestream.kafka.offsets import offset_log, start_at_ends
from rulestream.kafka.partitions import Offsets, Partition, skip_records
from rulestream.kafka.reader import TopicReader
from rulestream.kafka.resources import reserve_descriptors
from rulestream.kafka.ruleset_store import RULESETS_SPEC, RuleSetStore
from rulestream.runtime.service import PausedError, Service
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import TopicSelector

log = logging.getLogger(__name__)

INCIDENTS_SPEC = TopicSpec(1, config={"cleanup.policy": "compact"})
"""Open threshold breaches and no-data alerts, so that a restart neither repeats nor forgets them."""
UNDELIVERED_SPEC = TopicSpec(
    1, config={"cleanup.policy": "delete", "retention.ms": "-1", "max.message.bytes": str(8 << 20)}
)

_BATCH_RECORDS = 1000
_LINGER_SECONDS = 0.05
_SEND_SECONDS = 1.0
_COMMIT_SECONDS = 0.5
_REFETCH_SECONDS = 2.0
_SHUTDOWN_SECONDS = 10.0


def run_alerts(file: SettingsFile, service: Service, until_idle: float | None = None) -> None:
    """Returns when the service is stopped or idle. A wrong setting, login or topic is found before any record."""
    alerts = alert_settings(file)
    if not alerts.routes:
        file.report(("alerts",), "there is nothing to do without routes; add one such as {name: failures, to: CHANNEL}")
        file.raise_if_invalid()
    for warning in unknown_names(alerts.routes, file.settings):
        log.warning("%s", warning)
    shared = _SharedState(Cluster(file.settings), service, ConsoleLinks(alerts.console))
    with open_channels(alerts.channels, file.folder) as channels:
        destinations = {name: SharedChannel(name, channel) for name, channel in channels.items()}
        if service.retry("start-up", partial(shared.prepare, alerts.routes)):
            pairs = [(route, destinations[name]) for route in alerts.routes for name in route.to]
            with shared.silences.following():
                service.run({f"{route.name}.{to.name}": shared.loop(route, to) for route, to in pairs}, until_idle)


class RouteLoop:
    """The service loop of one route and one channel. It pauses its consumer while alerts wait, to bound its memory."""

    def __init__(
        self,
        consumer: GroupConsumer,
        classifier: EventClassifier,
        muter: Muter,
        sender: AlertSender,
        metrics: AlertMetrics,
    ) -> None:
        self._consumer = consumer
        self._classifier = classifier
        self._muter = muter
        self._policies = [muter, *muter.policies]
        self._sender = sender
        self._metrics = metrics
        self._committed: Offsets = {}
        self._is_paused = self._has_backlog = self._is_closing = False
        self._commit_due = self._refetched_at = 0.0
        consumer.on_revoke = self._on_revoke

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        return self._consumer.problems

    def run_once(self) -> bool:
        # 1. Poll a batch, and pass its events to the policies.
        try:
            self._poll()
        except OutageError:
            self._await_refetch()
            # What has already been read can be reported without Kafka.
            self._notify()
            raise
        self._notify()
        return self._consumer.is_caught_up or bool(self._consumer.offsets())

    def _notify(self) -> None:
        # 2. Enqueue the alerts that have become due.
        for policy in self._policies:
            policy.tick(time.monotonic(), self._has_refetched and self._consumer.is_caught_up)
        queued = len(self._sender.queue)
        try:
            # 3. Send them.
            self._sender.deliver(_SEND_SECONDS)
        finally:
            self._has_backlog = bool(self._sender.queue)
            # 4. Commit up to the first record that no delivered alert has counted.
            if len(self._sender.queue) < queued or time.monotonic() > self._commit_due:
                self._commit()

    def wait(self, seconds: float) -> None:
        self._consumer.wait(seconds)
        self._is_paused = False
        self._await_refetch()
        self._metrics.lag.set(self._consumer.lag())

    def is_idle(self, seconds: float) -> bool:
        if self._sender.queue or not self._has_refetched or not self._consumer.is_idle(seconds):
            return False
        self._flush()
        for policy in self._policies:
            policy.release()
        return not self._sender.queue

    def close(self) -> None:
        self._is_closing = True
        try:
            self._drain()
        finally:
            self._consumer.close()
            self._classifier.close()

    def _poll(self) -> None:
        if self._is_paused != self._has_backlog:
            self._is_paused = self._has_backlog
            (self._consumer.pause if self._is_paused else self._consumer.resume)()
        if self._is_paused:
            self._await_refetch()
        batches = self._consumer.poll(_BATCH_RECORDS, 0 if self._is_paused else _LINGER_SECONDS)
        self._muter.refresh()
        now, done = time.monotonic(), 0
        try:
            for batch in batches:
                for message, headers in zip(batch.messages, headers_of(batch.messages), strict=True):
                    self._handle(message, headers, now)
                    done += 1
        except BaseException:
            # Whatever went wrong, the last commit must not pass the records that were not handled.
            self._consumer.put_back(skip_records(batches, done))
            raise

    def _handle(self, message: Any, headers: Headers | None, now: float) -> None:
        try:
            if event := self._classifier.classify(message, headers):
                for policy in self._policies:
                    policy.add(event, now)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            self._metrics.unevaluated.inc()
            group, reason = self._consumer.group, describe_unexpected(error)
            log.error("%s cannot handle %s: %s", group, location_of(message), reason, extra={"group": group})

    def _await_refetch(self) -> None:
        """After a pause, a partition looks caught up until the client has fetched from it again."""
        self._refetched_at = time.monotonic() + _REFETCH_SECONDS

    @property
    def _has_refetched(self) -> bool:
        return time.monotonic() >= self._refetched_at

    def _commit(self) -> None:
        read = self._consumer.offsets()
        queued = [pending.held for pending in self._sender.queue]
        buffered = [held for policy in self._policies for held in policy.held()]
        safe = earliest([read, *queued, *buffered])
        self._commit_due = time.monotonic() + _COMMIT_SECONDS
        if moved := {where: safe[where] for where in read if safe[where] != self._committed.get(where)}:
            self._consumer.commit(moved)
            self._committed |= moved
        self._metrics.lag.set(self._consumer.lag())

    def _flush(self) -> None:
        for policy in self._policies:
            policy.flush(time.monotonic())

    def _on_revoke(self, partitions: list[Partition]) -> None:
        """Reports what is buffered, which the partitions' next consumer would otherwise count again."""
        if not self._is_closing:
            self._flush()
            try:
                self._sender.deliver(_SEND_SECONDS)
            finally:
                try:
                    self._commit()
                finally:
                    self._muter.forget(partitions)
                self._committed.clear()
                self._sender.withdraw(partitions)

    def _drain(self) -> None:
        self._flush()
        self._sender.reset_backoff()
        deadline, reason = time.monotonic() + _SHUTDOWN_SECONDS, "there was no time"
        while self._sender.queue and (left := deadline - time.monotonic()) > 0:
            try:
                self._sender.deliver(left)
            except OutageError as error:
                reason = str(error)
                if isinstance(error, PausedError):
                    break
                time.sleep(0.1)
        if unsent := len(self._sender.queue):
            group = self._consumer.group
            log.warning("%s leaves %d messages for its next start: %s", group, unsent, reason, extra={"group": group})
        with suppress(OutageError, SetupError):
            self._commit()


class _SharedState:
    """Builds the loops, and owns the internal topics that they share."""

    def __init__(self, cluster: Cluster, service: Service, links: ConsoleLinks) -> None:
        self.silences = SilenceStore(cluster)
        self._cluster = cluster
        self._settings = cluster.settings
        self._signals = service.signals
        self._links = links
        self._metrics = AlertMetrics.register(service.metrics)
        self._publisher = cluster.publisher
        self._specs = {self._settings.undelivered_topic: UNDELIVERED_SPEC}
        self._open_incidents: dict[str, set[str]] = {}
        """By the channel that was notified of them."""

    def prepare(self, routes: list[RouteSettings]) -> None:
        self._cluster.check_reachable()
        reserve_descriptors(sum(len(route.to) for route in routes), self._cluster.brokers)
        offset_log(self._cluster).prepare()
        if self._settings.pipelines:
            self._specs[self._settings.rulesets_topic] = RULESETS_SPEC
        if has_incidents := any(route.threshold or route.quiet for route in routes):
            self._specs[self._settings.incidents_topic] = INCIDENTS_SPEC
        self._cluster.ensure_internal(self._specs)
        if has_incidents:
            self._read_open_incidents()
        if problem := self.silences.prepare():
            log.warning("silences are not applied until this is fixed: %s", problem)
        self.silences.catch_up()
        for route in (route for route in routes if route.start == "latest"):
            selector = self._topics(route)
            topics = {*selector.names, *selector.among(self._cluster.topic_names())}
            for channel in route.to:
                start_at_ends(self._cluster, self._settings.group("alert", f"{route.name}.{channel}"), topics)

    def loop(self, route: RouteSettings, to: SharedChannel) -> RouteLoop:
        metrics = self._metrics.labelled(route.name, to.name)
        sender = AlertSender(to, partial(self._record_outcome, to.name), metrics)
        composer = AlertComposer(self._settings.name, route.name, self._links)
        pair = f"{route.name}.{to.name}"
        consumer = GroupConsumer(self._cluster, self._settings.group("alert", pair), self._topics(route), self._signals)
        muter = Muter(composer, sender.queue.append, self.silences, pair, consumer.topic_id)
        muter.policies = route_policies(route, self._settings, composer, sender.queue.append, muter.mutes_no_data)
        for policy in muter.policies:
            policy.restore(self._open_incidents.get(to.name, ()), time.monotonic())
        matcher = RouteMatcher(route, metrics.unevaluated.inc)
        classifier = EventClassifier(self._settings, route, matcher, RuleSetStore(self._cluster), self._links)
        return RouteLoop(consumer, classifier, muter, sender, metrics)

    def _topics(self, route: RouteSettings) -> TopicSelector:
        settings = self._settings
        parts = [settings.topics(each, to) for each in route.pipelines(settings) for to in each.destinations.values()]
        if route.accepts_findings:
            parts.append(TopicSelector((settings.findings_topic,)))
        names = tuple(name for part in parts for name in part.names)
        return _AnyOf(names, tuple(pattern for part in parts for pattern in part.patterns), parts=tuple(parts))

    def _read_open_incidents(self) -> None:
        with TopicReader(self._cluster, self._settings.incidents_topic) as reader:
            latest = {message.key(): message.value() for message in reader.read_to_end()}
        for key, value in latest.items():
            if key and value:
                channel, _, incident = key.decode(errors="replace").partition("/")
                self._open_incidents.setdefault(channel, set()).add(incident)

    def _record_outcome(self, channel: str, alert: Alert, rejection: AlertRejectedError | None) -> None:
        """Keeps a rejected alert in the undelivered topic, and notes an incident that the alert opens or resolves."""
        with self._cluster.restoring(self._specs):
            if rejection:
                value = msgspec.json.encode({"format": 1, "channel": channel, "error": str(rejection), "alert": alert})
                self._publisher.publish(self._settings.undelivered_topic, alert.id.encode(), value)
            if alert.is_resolution or alert.event in ("threshold", "quiet"):
                state = {"format": 1, "title": alert.title, "since": alert.time.isoformat()}
                value = b"" if alert.is_resolution else json.dumps(state).encode()
                self._publisher.publish(self._settings.incidents_topic, f"{channel}/{alert.incident}".encode(), value)


@dataclass(frozen=True)
class _AnyOf(TopicSelector):
    parts: tuple[TopicSelector, ...] = ()

    def __contains__(self, name: str) -> bool:
        return any(name in part for part in self.parts)
