"""How current the mart is. Loaders store heartbeats, since a quiet topic and a stopped loader otherwise look alike."""

import secrets
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from sqlalchemy import Connection, Row, delete, select

from rulestream.mart.database import Mart, upsert, write_lock
from rulestream.mart.tables import heartbeats

_INTERVAL = timedelta(seconds=10)
_PATIENCE = timedelta(minutes=1)


class Heartbeat:
    """That of one member of a loader's consumer group."""

    def __init__(self, mart: Mart, group: str, pipeline: str) -> None:
        self._mart = mart
        self._identity = {"consumer_group": group, "member": secrets.token_hex(8), "pipeline": pipeline}
        self._stored: datetime | None = None
        self._caught_up: datetime | None = None

    def beat(self, lag: int, *, is_caught_up: bool, now: datetime | None = None) -> None:
        """Writes only every few seconds, and on first catching up."""
        now = now or datetime.now(UTC)
        if is_caught_up:
            self._stored, self._caught_up = self._caught_up and self._stored, now
        if self._stored and abs(now - self._stored) < _INTERVAL:
            return
        with write_lock(self._mart) as connection:
            of_group = delete(heartbeats).filter_by(consumer_group=self._identity["consumer_group"])
            connection.execute(of_group.where(heartbeats.c.time < now - _PATIENCE))
            upsert(connection, heartbeats, [self._identity | {"time": now, "caught_up": self._caught_up, "lag": lag}])
        self._stored = now


@dataclass(frozen=True)
class Freshness:
    state: Literal["current", "behind", "stopped", "unknown"]
    complete_until: datetime | None = None
    """The mart has everything that the pipelines had written by then."""
    lag: int = 0
    """The offsets that were left to load at the last heartbeats."""


def freshness(connection: Connection, pipeline: str | None = None, groups: Collection[str] | None = None) -> Freshness:
    """That of the slowest loader of one pipeline, or of all. `groups` leaves out those no longer in the settings."""
    recent, by_group = datetime.now(UTC) - _PATIENCE, defaultdict[str, list[Row[Any]]](list)
    for row in connection.execute(select(heartbeats).order_by(heartbeats.c.time)):
        if row.pipeline and pipeline in (None, row.pipeline) and (groups is None or row.consumer_group in groups):
            by_group[row.consumer_group].append(row)
    if not by_group:
        return Freshness("unknown")
    # A member that has gone has handed its partitions to the others, if there are any.
    members = [row for rows in by_group.values() for row in [each for each in rows if each.time > recent] or rows[-1:]]
    times, lag = [row.caught_up for row in members], sum(row.lag for row in members)
    until = min(times) if all(times) else None
    if any(row.time <= recent for row in members):
        return Freshness("stopped", until, lag)
    return Freshness("current" if until and until > recent else "behind", until, lag)
