"""Follows topics into the mart exactly once: a batch and the offsets after it go in with one transaction."""

import logging
from collections.abc import Callable
from typing import NamedTuple, Protocol

from prometheus_client import Gauge
from sqlalchemy import Connection, select

from rulestream.errors import SetupError
from rulestream.mart import bulk
from rulestream.mart.database import Mart
from rulestream.mart.load.turns import loading
from rulestream.mart.tables.records import offsets as offsets_table
from rulestream.stream.runs import Offsets, Partition, Run, spelled
from rulestream.stream.subscription import OutOfRangeError, Subscription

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
        self._expected: dict[Partition, int | None] = {}
        self._must_rewind = False
        subscription.stored_offsets = self._starts

    def turn(self) -> bool:
        if self._must_rewind:
            self._subscription.rewind()
            self._must_rewind = False
        runs = self._poll()
        if ends := self._subscription.offsets():
            # Whatever goes wrong from here on, even a commit without an answer, the mart knows how far we got.
            self._must_rewind = True
            parcel = self._intake.prepare(runs)
            try:
                with loading(self._mart) as connection:
                    self._compare_and_set(connection, ends)
                    parcel.store(connection)
            except _OvertakenError as error:
                log.warning("another loader has moved on in %s, so this batch is dropped", error)
                return False
            self._must_rewind = False
            self._expected.update(ends)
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

    def _poll(self) -> list[Run]:
        try:
            return self._subscription.poll(BATCH_RECORDS, _GATHER_SECONDS)
        except OutOfRangeError as error:
            topic, number = error.partition
            raise SetupError(
                f"the mart's offset in {topic}/{number} is out of range: the records there were removed before they "
                f"were loaded, or the topic was made anew. To go on with what is left, run in the mart: "
                f"DELETE FROM offsets WHERE topic = '{topic}' AND partition = {number}"
            ) from None

    def _starts(self, partitions: list[Partition]) -> Offsets:
        with self._mart.reading() as connection:
            stored = self._stored(connection)
        self._expected |= {where: stored.get(where) for where in partitions}
        return {where: stored[where] for where in partitions if where in stored}

    def _compare_and_set(self, connection: Connection, ends: Offsets) -> None:
        """Nobody else writes offsets during our turn."""
        stored = self._stored(connection)
        if moved := [where for where in ends if stored.get(where) != self._expected[where]]:
            raise _OvertakenError(spelled(moved))
        bulk.overwrite(connection, offsets_table, [(self._intake.name, *where, end) for where, end in ends.items()])

    def _stored(self, connection: Connection) -> Offsets:
        rows = connection.execute(select(offsets_table).filter_by(pipeline=self._intake.name))
        return {(row.topic, row.partition): row.next_offset for row in rows}
