"""Queries for one record key: its current status, and how it came to have it."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, Row, select

from rulestream.expr.values import MASK, to_json
from rulestream.mart.segments import shortened
from rulestream.mart.tables import (
    current_violations,
    id_of,
    key_changes,
    key_statuses,
    records,
    rules,
    streams,
    truncates,
    violations,
)

DELETED = "DELETED"
HISTORY_LENGTH = 20

_PLACE = "time", "source_partition", "source_offset"


@dataclass(frozen=True)
class KeyEvent:
    """One of a key's records."""

    time: datetime
    partition: int | None
    offset: int | None
    """Both are None for a truncate of the key's table."""
    status: str
    """PASS, WARN, FAIL or DELETED."""
    is_stored: bool = False
    """Whether the mart has the record itself."""
    rules: list[str] = field(default_factory=list)
    """Those that it violates."""


@dataclass(frozen=True)
class KeyHistory:
    pipeline: str
    topic: str
    key: str
    current: KeyEvent
    earlier: list[KeyEvent]
    """The latest 20, newest first. Of a run of passes, only the first and the last are kept."""


def find_key(connection: Connection, typed: str, pipeline: str | None = None) -> list[KeyHistory]:
    """Returns a history for each input topic that has had the key. A key that is masked is never found."""
    query = select(streams).order_by(streams.c.pipeline, streams.c.topic)
    searched = connection.execute(query if pipeline is None else query.filter_by(pipeline=pipeline)).all()
    for key in () if MASK in typed else dict.fromkeys(_spellings(typed)):
        if found := [history for stream in searched if (history := _history(connection, stream, key))]:
            return found
    return []


def superseding(connection: Connection, pipeline: str, topic: str, record: Row[Any]) -> KeyEvent | None:
    """Returns what has given the key of this row of `records` its current status, unless that is the record itself."""
    if record.key_id is None and (record.record_key is None or MASK in record.record_key):
        return None
    ids = _ids(pipeline, topic, record.record_key) if record.key_id is None else [record.key_id]
    if not (status := _status(connection, ids)):
        return _truncate_after(connection, record.stream_id, record)
    is_same = all(getattr(status, name) == getattr(record, name) for name in (*_PLACE, "definition_id"))
    return None if is_same and status.status not in ("PASS", None) else _current(connection, status)


def _spellings(typed: str) -> Iterator[str]:
    """What was typed, then what was probably meant: a pasted key often has spaces around it, or within its JSON."""
    yield typed
    yield typed.strip()
    with suppress(ValueError, TypeError, ArithmeticError, RecursionError):
        if type(parsed := json.loads(typed, parse_float=Decimal)) in (dict, str):
            yield parsed if type(parsed) is str else to_json(parsed)


def _ids(pipeline: str, topic: str, key: str) -> list[int]:
    """The ids that a key shown as this text can have. A binary key is shown in base64."""
    ids = []
    with suppress(ValueError):
        ids.append(id_of(pipeline, topic, key))
        ids.append(id_of(pipeline, topic, base64.b64decode(key, validate=True)))
    return ids


def _status(connection: Connection, ids: Sequence[int]) -> Row[Any] | None:
    return connection.execute(select(key_statuses).where(key_statuses.c.id.in_(ids))).first()


def _history(connection: Connection, stream: Row[Any], key: str) -> KeyHistory | None:
    newest = select(*records.c[*_PLACE, "status", "id", "key_id"]).order_by(records.c.time.desc())
    newest = newest.filter_by(record_key=shortened(key), stream_id=stream.id)
    stored = connection.execute(newest.limit(HISTORY_LENGTH + 1)).all()
    # The records know the id of a key that is shown truncated.
    ids = [stored[0].key_id] if stored and key.endswith("…") else _ids(stream.pipeline, stream.topic, key)
    status = _status(connection, ids)
    if status and (stored or MASK not in (status.record_key or "")):
        current: KeyEvent | None = _current(connection, status)
    else:
        current = _truncate_after(connection, stream.id, stored[0]) if stored else None
    if current is None:
        return None
    changes = select(key_changes).where(key_changes.c.key_id.in_(ids)).order_by(key_changes.c.time.desc())
    events = [_event(row) for row in connection.execute(changes.limit(HISTORY_LENGTH + 1))]
    violated = _violated(connection, [row.id for row in stored])
    events += [replace(_event(row), is_stored=True, rules=violated[row.id]) for row in stored]
    earlier = [each for each in events if replace(each, is_stored=current.is_stored, rules=current.rules) != current]
    earlier.sort(key=lambda each: (each.time, each.offset), reverse=True)
    return KeyHistory(stream.pipeline, stream.topic, key, current, earlier[:HISTORY_LENGTH])


def _event(row: Row[Any]) -> KeyEvent:
    return KeyEvent(row.time, row.source_partition, row.source_offset, row.status or DELETED)


def _current(connection: Connection, status: Row[Any]) -> KeyEvent:
    """Its rules are those of the open violations, which may have been carried over from earlier records."""
    if status.status in ("PASS", None):
        return _event(status)
    source = {name: getattr(status, name) for name in ("stream_id", "source_partition", "source_offset")}
    names = select(rules.c.name).join(current_violations, current_violations.c.rule_id == rules.c.id)
    names = names.where(current_violations.c.key_id == status.id).order_by(current_violations.c.number)
    is_stored = connection.scalar(select(records.c.id).filter_by(**source).limit(1)) is not None
    return replace(_event(status), is_stored=is_stored, rules=list(dict.fromkeys(connection.scalars(names))))


def _violated(connection: Connection, record_ids: Sequence[int]) -> dict[int, list[str]]:
    query = select(violations.c.record_id, rules.c.name).join(rules, rules.c.id == violations.c.rule_id)
    query = query.where(violations.c.record_id.in_(record_ids)).order_by(violations.c.number)
    names = defaultdict(list)
    for record_id, name in dict.fromkeys(connection.execute(query)):
        names[record_id].append(name)
    return names


def _truncate_after(connection: Connection, stream_id: int, record: Row[Any]) -> KeyEvent | None:
    """A truncate removes its keys' statuses, and leaves only its own time."""
    later = select(truncates.c.time).where(truncates.c.stream_id == stream_id, truncates.c.time >= record.time)
    time = connection.scalar(later.order_by(truncates.c.time).limit(1))
    return time and KeyEvent(time, None, None, DELETED)
