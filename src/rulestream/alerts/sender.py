"""Sends one route's alerts to one channel, in order, retrying for as long as it takes."""

import logging
import random
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

import msgspec
from prometheus_client import CollectorRegistry, Counter, Gauge

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.base import AlertRejectedError, Channel, RateLimitedError, send_alert
from rulestream.alerts.events import PendingAlert
from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.kafka.partitions import Partition
from rulestream.runtime.metrics import MetricFactory

log = logging.getLogger(__name__)

_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 60
_MAX_RETRY_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class AlertMetrics:
    sent: Counter
    reported: Counter
    retries: Counter
    rejected: Counter
    unevaluated: Counter
    lag: Gauge

    @classmethod
    def register(cls, registry: CollectorRegistry) -> "AlertMetrics":
        metrics = MetricFactory(registry, "alert", ("route", "channel"))
        return cls(
            sent=metrics.counter("messages", "Messages that the channel accepted."),
            reported=metrics.counter("reported", "Violations, records and findings that those messages counted."),
            retries=metrics.counter("retries", "Failed attempts that will be retried."),
            rejected=metrics.counter(
                "undelivered", "Messages rejected permanently, and written to the undelivered topic."
            ),
            unevaluated=metrics.counter("unjudged", "Times that the route could not evaluate a record."),
            lag=metrics.gauge("lag", "Offsets after the committed one, including those that wait for a digest."),
        )

    def labelled(self, route: str, channel: str) -> "AlertMetrics":
        return AlertMetrics(**{name: metric.labels(route, channel) for name, metric in vars(self).items()})


@dataclass
class SharedChannel:
    """A channel with its rate limit, which applies to all the routes that send to it."""

    name: str
    channel: Channel
    rate_limited_until: float = 0.0


class AlertSender:
    def __init__(
        self,
        destination: SharedChannel,
        record_outcome: Callable[[Alert, AlertRejectedError | None], None],
        metrics: AlertMetrics,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`record_outcome` stores what became of an alert. After an OutageError it is retried, with no second send."""
        self.queue: deque[PendingAlert] = deque()
        self._destination = destination
        self._record_outcome = record_outcome
        self._metrics = metrics
        self._clock = clock
        # The channel's response to the alert at the head of the queue, kept until it has been recorded.
        self._has_response = False
        self._rejection: AlertRejectedError | None = None
        self._outage: OutageError | None = None
        self._backoff = self._retry_at = 0.0

    def deliver(self, seconds: float) -> None:
        """Sends for about that long. Raises OutageError when the channel fails, and until it is time to retry."""
        deadline = self._clock() + seconds
        while self.queue and self._clock() < deadline:
            alert = self.queue[0].alert
            if not self._has_response:
                self._rejection, self._has_response = self._send(alert), True
            self._record(alert)
            self.queue[0].on_delivered()
            self._count(self.queue.popleft())
            self._has_response = False

    def withdraw(self, partitions: Collection[Partition]) -> None:
        """Drops per-record alerts from revoked partitions, whose next consumer will send them. One in flight stays."""
        for pending in [self.queue.pop() for _ in range(len(self.queue) - 1)][::-1]:
            if pending.alert.event != "record" or pending.held.keys().isdisjoint(partitions):
                self.queue.append(pending)

    def reset_backoff(self) -> None:
        """Ends our own backoff, but not a wait that the channel asked for."""
        self._backoff = self._retry_at = 0.0

    def _send(self, alert: Alert) -> AlertRejectedError | None:
        if self._clock() < max(self._retry_at, self._destination.rate_limited_until):
            # Raised again with its traceback, an exception would grow for as long as the outage lasts.
            raise (self._outage or OutageError("the channel has asked for a pause")).with_traceback(None)
        rejection = None
        try:
            send_alert(self._destination.channel, alert)
        except AlertRejectedError as error:
            rejection = error
        except OutageError as error:
            self._back_off(error)
            raise
        self._outage, self._backoff = None, 0.0
        return rejection

    def _record(self, alert: Alert) -> None:
        try:
            self._record_outcome(alert, self._rejection)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            # Whatever kept an alert from being sent may also keep it from being stored whole.
            reason = f"its contents cannot be stored: {describe_unexpected(error)}"
            log.error("alert %s: %s", alert.id, reason, extra={"route": alert.route, "alert": alert.id})
            cleared = dict.fromkeys(("summary", "rule", "description", "link", "silence_link", "record"))
            stub = msgspec.structs.replace(alert, title=reason, counts={}, examples=[], **cleared)
            self._record_outcome(stub, self._rejection)

    def _back_off(self, error: OutageError) -> None:
        self._metrics.retries.inc()
        self._outage = error
        self._backoff = min(2 * self._backoff or _FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
        self._retry_at = self._clock() + self._backoff * random.uniform(0.75, 1)
        if isinstance(error, RateLimitedError):
            self._destination.rate_limited_until = self._clock() + min(error.seconds, _MAX_RETRY_AFTER_SECONDS)

    def _count(self, pending: PendingAlert) -> None:
        alert, channel = pending.alert, self._destination.name
        if pending.is_fallback:
            self._metrics.unevaluated.inc()
        if self._rejection:
            self._metrics.rejected.inc()
            fields = {"route": alert.route, "channel": channel, "alert": alert.id}
            log.error("%s rejected an alert permanently: %s", channel, self._rejection, extra=fields)
        else:
            self._metrics.sent.inc()
            self._metrics.reported.inc(alert.count)
