"""Loaders read and decode side by side, and take turns to write: they share counts, and would otherwise deadlock."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from rulestream.errors import OutageError
from rulestream.mart.database import Mart, lock, lock_number

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10.0
_TRIES, _WAIT = 10, 0.2
"""How often a loader asks for its turn, and what share of its patience it waits each time."""
_TURN = "load"
_LOCK_NOT_AVAILABLE = "55P03"
# A time-out on the holder's side would miss one that froze in the middle of a statement.
_EVICT = text("""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid::bigint = :number AND objsubid = 1
      AND datname = current_database() AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
""")


@contextmanager
def loading(mart: Mart, patience: float = PATIENCE_SECONDS) -> Iterator[Connection]:
    """A transaction that has the turn. In PostgreSQL a loader that freezes in its turn loses it, and its batch."""
    for _ in range(_TRIES):
        with mart.writing() as connection:
            if connection.dialect.name == "sqlite" or _has_turn(connection, _WAIT * patience):
                yield connection
                return
        with mart.writing() as connection:
            if any(connection.scalars(_EVICT, {"number": lock_number(_TURN), "seconds": patience})):
                log.warning("ended the transaction of a loader that had not been heard from for %g s", patience)
    raise OutageError(f"other loaders have been writing to the mart for {_TRIES * _WAIT * patience:g} s on end")


def _has_turn(connection: Connection, seconds: float) -> bool:
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {int(seconds * 1000)}")
    try:
        lock(connection, _TURN)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        return False
    connection.exec_driver_sql("SET LOCAL lock_timeout TO DEFAULT")
    return True
