"""Keeps a database's state bounded: removes expired rows, old answers, and state that no rule uses any more."""

import logging

from rulestream.expr.times import microseconds
from rulestream.state.database import DatabaseStore

log = logging.getLogger(__name__)

_LEAST_ROWS = 5000
_MOST_ROWS = 50_000
_ANSWER_ROWS = 500
_UNCOMMITTED_MICROSECONDS = 3600 * 10**6
"""A partition's last hour of answers stays however old it is, since Kafka may never have had the commit."""


def remove_expired(store: DatabaseStore) -> bool:
    """Does a bounded amount of work, and returns whether there is more to do."""
    execute, now = store.connection.execute, store.now()
    oldest = now - microseconds(store.settings.replay)
    # Twice what was written since the last call, so that it keeps up at any rate.
    most, has_more = min(max(_LEAST_ROWS, 2 * store.written), _MOST_ROWS), False
    in_use = {each.id for each in store.trackers.values()}
    with store.connection.transaction():
        store.lock()
        statement = "SELECT id, name, within, used_at FROM $trackers WHERE pipeline = ?"
        for tracker_id, name, within, used_at in execute(statement, store.pipeline).fetchall():
            if tracker_id in in_use:
                execute("UPDATE $trackers SET used_at = ? WHERE id = ?", now, tracker_id)
                has_more |= _remove_answers(store, tracker_id, oldest)
                if within and (horizon := _advance_horizon(store, tracker_id, oldest)) is not None:
                    has_more |= _remove_rows(store, tracker_id, most, f"AND time <= {horizon - within}")
            elif used_at < oldest:
                # Rules that come back must not find a part of their state.
                execute("UPDATE $trackers SET definition = '' WHERE id = ?", tracker_id)
                if _remove_rows(store, tracker_id, most):
                    has_more = True
                else:
                    _remove_tracker(store, tracker_id)
                    log.info("removed the state of an earlier definition of %s", name)
    store.written = 0
    return has_more


def sizes(store: DatabaseStore) -> list[tuple[str, str, int]]:
    """The name, definition and number of rows of each of the pipeline's trackers, the most recently used first."""
    with store.connection.transaction(read_only=True):
        statement = "SELECT name, definition, size FROM $trackers WHERE pipeline = ? ORDER BY used_at DESC, id"
        return list(store.connection.execute(statement, store.pipeline))


def remove_all(store: DatabaseStore) -> None:
    execute = store.connection.execute
    with store.connection.transaction():
        execute("DELETE FROM $pipelines WHERE name = ?", store.pipeline)
        execute("UPDATE $trackers SET definition = '', used_at = 0 WHERE pipeline = ?", store.pipeline)
        trackers = execute("SELECT id FROM $trackers WHERE pipeline = ?", store.pipeline).fetchall()
    while trackers:
        with store.connection.transaction():
            if not _remove_rows(store, trackers[-1][0], _MOST_ROWS):
                _remove_tracker(store, trackers.pop()[0])


def _advance_horizon(store: DatabaseStore, tracker_id: int, oldest: int) -> int | None:
    """The horizon follows the slowest partition's time, less the grace period, and does so a grace period later.

    By the records' own times, a backlog keeps what it needs. The delay lets every partition start first.
    """
    execute, now, grace = store.connection.execute, store.now(), microseconds(store.settings.grace)
    statement = "SELECT horizon, next_horizon, next_horizon_at FROM $trackers WHERE id = ?"
    horizon, following, due = execute(statement, tracker_id).fetchone()
    if due is None or due <= now:
        horizon = max((each for each in (horizon, following) if each is not None), default=None)
        # A partition that has been idle for longer than answers are kept no longer holds the others back.
        statement = (
            "SELECT MIN(stream_time) FROM $sources WHERE tracker = ? AND stream_time > 0 AND "
            "updated_at >= (SELECT MAX(updated_at) FROM $sources WHERE tracker = ?) - ?"
        )
        if (slowest := execute(statement, tracker_id, tracker_id, now - oldest).fetchone()[0]) is not None:
            statement = "UPDATE $trackers SET horizon = ?, next_horizon = ?, next_horizon_at = ? WHERE id = ?"
            execute(statement, horizon, slowest - grace, now + grace, tracker_id)
    return None if horizon is None else int(horizon)


def _remove_rows(store: DatabaseStore, tracker_id: int, most: int, condition: str = "") -> bool:
    execute = store.connection.execute
    chosen = f"SELECT key FROM $entries WHERE tracker = {tracker_id} {condition} LIMIT {most}"
    removed: int = execute(f"DELETE FROM $entries WHERE tracker = {tracker_id} AND key IN ({chosen})").rowcount
    if removed:
        execute("UPDATE $trackers SET size = size - ? WHERE id = ?", removed, tracker_id)
    return removed == most


def _remove_answers(store: DatabaseStore, tracker_id: int, oldest: int) -> bool:
    execute, has_more = store.connection.execute, False
    where = "WHERE tracker = ? AND source = ?"
    sources = execute(
        "SELECT source, updated_at, removed_offset FROM $sources WHERE tracker = ?", tracker_id
    ).fetchall()
    for source, updated_at, removed in sources:
        statement = f"SELECT stored_at, last_offset FROM $answers {where} AND stored_at < ? ORDER BY stored_at LIMIT ?"
        limit = min(oldest, updated_at - _UNCOMMITTED_MICROSECONDS)
        if old := execute(statement, tracker_id, source, limit, _ANSWER_ROWS).fetchall():
            statement = f"DELETE FROM $answers {where} AND stored_at <= ? RETURNING last_offset"
            offsets = [offset for (offset,) in execute(statement, tracker_id, source, old[-1][0]).fetchall()]
            execute(f"UPDATE $sources SET removed_offset = ? {where}", max(removed, *offsets), tracker_id, source)
            has_more |= len(old) == _ANSWER_ROWS
    return has_more


def _remove_tracker(store: DatabaseStore, tracker_id: int) -> None:
    for table, column in (("answers", "tracker"), ("sources", "tracker"), ("trackers", "id")):
        store.connection.execute(f"DELETE FROM ${table} WHERE {column} = ?", tracker_id)
