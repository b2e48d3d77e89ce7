"""Every metric of `alert`. Each has the labels `route` and `channel`."""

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


@dataclass(frozen=True)
class AlertMetrics:
    sent: Counter
    reported: Counter
    retries: Counter
    refused: Counter
    doubts: Counter
    lag: Gauge

    @classmethod
    def register(cls, registry: CollectorRegistry) -> "AlertMetrics":
        metrics = MetricFactory(registry, "alert", ("route", "channel"))
        lag = "Offsets between the committed position and the end. It includes what waits for a digest."
        return cls(
            sent=metrics.counter("messages", "Messages that the channel accepted."),
            reported=metrics.counter("reported", "Violations, records and findings that those messages counted."),
            retries=metrics.counter("retries", "Attempts that failed and will be made again."),
            refused=metrics.counter("undelivered", "Messages refused for good, and written to the undelivered topic."),
            doubts=metrics.counter("unjudged", "Times that a record could not be held against the route."),
            lag=metrics.gauge("lag", lag),
        )

    def of(self, route: str, channel: str) -> "AlertMetrics":
        return AlertMetrics(**{name: metric.labels(route, channel) for name, metric in vars(self).items()})


log = logging.getLogger(__name__)

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60
_LONGEST_ASKED_SECONDS = 3600


@dataclass
class SharedChannel:
    """Shared by all routes to one channel, since a rate limit is the channel's."""

    name: str
    channel: Channel
    busy_until: float = 0.0


class AlertSender:
    def __init__(
        self,
        destination: SharedChannel,
        settle: Callable[[Alert, AlertRejectedError | None], None],
        metrics: AlertMetrics,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`settle` stores what became of an alert. After an OutageError it is called again, with no second send."""
        self.parcels: deque[PendingAlert] = deque()
        self._destination = destination
        self._settle = settle
        self._metrics = metrics
        self._clock = clock
        self._is_answered = False
        self._refusal: AlertRejectedError | None = None
        self._failure: OutageError | None = None
        self._wait = self._retry_at = 0.0

    def deliver(self, seconds: float) -> None:
        """Sends for about that long. Raises OutageError when the channel fails, and until it is time to try again."""
        deadline = self._clock() + seconds
        while self.parcels and self._clock() < deadline:
            alert = self.parcels[0].alert
            if not self._is_answered:
                self._refusal, self._is_answered = self._send(alert), True
            self._store(alert)
            self._count(self.parcels.popleft())
            self._is_answered = False

    def withdraw(self, partitions: Collection[Partition]) -> None:
        """Drops the calls about single records there, which their next reader will make. One under way stays."""
        for parcel in [self.parcels.pop() for _ in range(len(self.parcels) - 1)][::-1]:
            if parcel.alert.event != "record" or parcel.held.keys().isdisjoint(partitions):
                self.parcels.append(parcel)

    def hurry(self) -> None:
        """Ends our own back-off, but not a wait that the channel asked for."""
        self._wait = self._retry_at = 0.0

    def _send(self, alert: Alert) -> AlertRejectedError | None:
        if self._clock() < max(self._retry_at, self._destination.busy_until):
            # Raised again with its traceback, an exception would grow for as long as the outage lasts.
            raise (self._failure or OutageError("the channel has asked for a pause")).with_traceback(None)
        refusal = None
        try:
            send_alert(self._destination.channel, alert)
        except AlertRejectedError as error:
            refusal = error
        except OutageError as error:
            self._back_off(error)
            raise
        self._failure, self._wait = None, 0.0
        return refusal

    def _store(self, alert: Alert) -> None:
        try:
            self._settle(alert, self._refusal)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            # What kept an alert from being sent may also keep it from being stored whole.
            why = f"its contents cannot be stored: {describe_unexpected(error)}"
            log.error("alert %s: %s", alert.id, why, extra={"route": alert.route, "alert": alert.id})
            emptied = dict.fromkeys(("summary", "rule", "description", "link", "record"))
            self._settle(msgspec.structs.replace(alert, title=why, counts={}, examples=[], **emptied), self._refusal)

    def _back_off(self, error: OutageError) -> None:
        self._metrics.retries.inc()
        self._failure = error
        self._wait = min(2 * self._wait or _FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)
        self._retry_at = self._clock() + self._wait * random.uniform(0.75, 1)
        if isinstance(error, RateLimitedError):
            self._destination.busy_until = self._clock() + min(error.seconds, _LONGEST_ASKED_SECONDS)

    def _count(self, parcel: PendingAlert) -> None:
        alert = parcel.alert
        if parcel.is_fallback:
            self._metrics.doubts.inc()
        if self._refusal:
            self._metrics.refused.inc()
            fields = {"route": alert.route, "channel": self._destination.name, "alert": alert.id}
            log.error("%s refused an alert for good: %s", self._destination.name, self._refusal, extra=fields)
        else:
            self._metrics.sent.inc()
            self._metrics.reported.inc(alert.count)
