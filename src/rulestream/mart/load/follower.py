"""Follows topics into the mart exactly once: a batch and the offsets after it go in with one transaction."""

import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from prometheus_client import Gauge
from sqlalchemy import Connection

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.runs import Run, spelled
from rulestream.kafka.subscription import Subscription
from rulestream.mart.database import Mart
from rulestream.mart.load.positions import LoaderPositions
from rulestream.mart.load.turns import loading

log = logging.getLogger(__name__)

BATCH_RECORDS = 10_000
_GATHER_SECONDS = 0.25


class Parcel(NamedTuple):
    """A batch that is ready to be stored."""

    store: Callable[[Connection], None]
    report: Callable[[], None]
    """Called once it is committed."""


class Intake(Protocol):
    name: str
    """What its offsets are stored under."""

    def prepare(self, runs: list[Run]) -> Parcel:
        """May raise OutageError, and the same records come again."""

    def close(self) -> None: ...


class _OvertakenError(Exception):
    """Another loader has stored some of these records."""


class Follower:
    """A `Loop`."""

    def __init__(self, mart: Mart, subscription: Subscription, intake: Intake, lag: Gauge) -> None:
        self._mart = mart
        self._subscription = subscription
        self._intake = intake
        self._lag = lag
        self._positions = subscription.store = LoaderPositions(mart, intake.name)
        self._must_rewind = False

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        return self._subscription.problems

    def turn(self) -> bool:
        if self._must_rewind:
            self._subscription.rewind()
            self._must_rewind = False
        runs = self._subscription.poll(BATCH_RECORDS, _GATHER_SECONDS)
        if ends := self._subscription.offsets():
            # Whatever goes wrong from here on, even a commit without an answer, the mart knows how far we got.
            self._must_rewind = True
            parcel = self._intake.prepare(runs)
            try:
                with loading(self._mart) as connection:
                    # Nobody else writes offsets during our turn.
                    if moved := self._positions.moved(connection, self._subscription.stored(ends)):
                        raise _OvertakenError(spelled(moved))
                    self._positions.store(connection, self._subscription.positions(ends))
                    parcel.store(connection)
            except _OvertakenError as error:
                log.warning("another loader has moved on in %s, so this batch is dropped", error)
                return False
            self._must_rewind = False
            self._subscription.mark_stored(ends)
            parcel.report()
        self._lag.set(self._subscription.lag())
        return bool(runs) or self._subscription.is_caught_up

    def wait(self, seconds: float) -> None:
        self._subscription.wait(seconds)
        self._lag.set(self._subscription.lag())

    def is_idle(self, seconds: float) -> bool:
        return not self._must_rewind and not self._subscription.offsets() and self._subscription.is_idle(seconds)

    def close(self) -> None:
        self._subscription.close()
        self._intake.close()
