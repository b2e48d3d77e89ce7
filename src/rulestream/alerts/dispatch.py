"""The loop of one route and one channel, with a consumer group of its own."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rulestream.alerts.courier import Courier
from rulestream.alerts.evidence import place_of
from rulestream.alerts.metrics import AlertMetrics
from rulestream.alerts.pace import Pace
from rulestream.alerts.sifter import Sifter
from rulestream.alerts.tally import earliest
from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.kafka.headers import Headers, headers_of
from rulestream.kafka.runs import Offsets, Partition, Run
from rulestream.kafka.subscription import Subscription
from rulestream.runtime.role import PausedError

log = logging.getLogger(__name__)

_BATCH = 1000
_GATHER_SECONDS = 0.05
_SEND_SECONDS = 1.0
_COMMIT_SECONDS = 0.5
_REFETCH_SECONDS = 2.0
_GRACE_SECONDS = 10.0


class Dispatch:
    """A `Loop`. It stops reading while messages wait to be sent, which bounds its memory."""

    def __init__(
        self, subscription: Subscription, sifter: Sifter, paces: list[Pace], courier: Courier, metrics: AlertMetrics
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

    def turn(self) -> bool:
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
                    rest = Run(run.topic, run.partition, run.messages[done:])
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
