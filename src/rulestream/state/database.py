"""A pipeline's state in a database, exact however often a record is processed.

One transaction takes a batch's requests under the pipeline's lock. It stores the changed rows together with each
record's answer, by topic id, partition and offset. A record that comes again, after a crash, a rebalance or an aborted
batch, gets its stored answer and changes nothing. So the order of these transactions is the one order of arrival.
"""

import logging
import math
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import cramjam
import msgspec

from rulestream.errors import SetupError
from rulestream.state.connection import Connection, connection_to
from rulestream.state.sealing import Sealer, SecretSealer, secret_in
from rulestream.state.settings import StateSettings
from rulestream.state.trackers import FORGOTTEN, Request, StateRow, Tracker

log = logging.getLogger(__name__)

FORMAT = 1
_TABLES = (
    """$pipelines (
        name TEXT PRIMARY KEY, format INTEGER NOT NULL, store_id TEXT NOT NULL, salt {bytes} NOT NULL,
        fingerprint {bytes})""",
    """$trackers (
        id {serial}, pipeline TEXT NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL, within BIGINT,
        size BIGINT NOT NULL, used_at BIGINT NOT NULL, horizon BIGINT, next_horizon BIGINT, next_horizon_at BIGINT)""",
    """$entries (
        tracker INTEGER NOT NULL, key {bytes} NOT NULL, time BIGINT, value {bytes} NOT NULL,
        PRIMARY KEY (tracker, key)) {clustered}""",
    """$answers (
        tracker INTEGER NOT NULL, source TEXT NOT NULL, first_offset BIGINT NOT NULL, last_offset BIGINT NOT NULL,
        stored_at BIGINT NOT NULL, answers {bytes} NOT NULL)""",
    """$sources (
        tracker INTEGER NOT NULL, source TEXT NOT NULL, last_offset BIGINT NOT NULL, removed_offset BIGINT NOT NULL,
        stream_time BIGINT NOT NULL, updated_at BIGINT NOT NULL, PRIMARY KEY (tracker, source))""",
)
_INDEXES = (
    "$entries_by_time ON $entries (tracker, time) WHERE time IS NOT NULL",
    "$answers_by_offset ON $answers (tracker, source, last_offset)",
    "$answers_by_age ON $answers (tracker, source, stored_at)",
)

_encode = msgspec.msgpack.Encoder().encode
_decode_row = msgspec.msgpack.Decoder(StateRow).decode
_decode_answers = msgspec.msgpack.Decoder(list[tuple[int, int, Any]]).decode


@dataclass(frozen=True)
class StoredTracker:
    id: int
    sealer: Sealer


class DatabaseStore:
    """Not thread-safe. Its methods raise OutageError or SetupError."""

    batch_size = 2000

    def __init__(
        self, settings: StateSettings, pipeline: str, *, read_only: bool = False, clock: Callable[[], float] = time.time
    ) -> None:
        """`read_only` answers as the pipeline did or would, and stores nothing."""
        self.settings, self.pipeline = settings, pipeline
        self.connection = connection_to(settings.url.get_secret_value())
        self.store_id: str | None = None
        self.trackers: dict[str, StoredTracker] = {}
        """By their definitions."""
        self.asks_owners_again = False
        """For `redrive`: an owner may take a value that was another's at the time, and cannot clash with itself."""
        self.written = 0
        self._read_only, self._clock = read_only, clock

    def now(self) -> int:
        return int(self._clock() * 1e6)

    def find(self) -> str | None:
        """Returns the id of the pipeline's state, if the database has any."""
        with self.connection.transaction(read_only=True):
            found = self._pipeline_row() if self.connection.has_tables() else None
        self.connection.close()  # a missing SQLite file was not created
        return found[0] if found else None

    def create(self) -> str:
        """Returns the id of the pipeline's state, which another instance may just have created."""
        connection = self.connection
        with connection.transaction():
            connection.lock_tables()
            if not connection.has_tables():
                for statement in (*(f"TABLE {each}" for each in _TABLES), *(f"INDEX {each}" for each in _INDEXES)):
                    connection.execute(f"CREATE {statement}")
            new = self.pipeline, FORMAT, uuid.uuid4().hex, os.urandom(32)
            connection.execute("INSERT INTO $pipelines VALUES (?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING", *new)
            return str(self._pipeline_row()[0])

    def open(self, store_id: str, trackers: Iterable[Tracker]) -> None:
        """Call it again when the rules change."""
        self.store_id, trackers = store_id, list(trackers)
        with self.connection.transaction(read_only=self._read_only):
            _, salt, fingerprint = self.lock()
            plain = Sealer(salt)
            secret = self._secret_sealer(salt, fingerprint) if any(each.is_sensitive for each in trackers) else plain
            stored = {
                each.definition: StoredTracker(self._tracker_id(each), secret if each.is_sensitive else plain)
                for each in trackers
            }
        self.trackers = stored

    def lock(self) -> Any:
        """Takes the pipeline's lock for the rest of the transaction, and checks that the state is still there."""
        found = self._pipeline_row(lock=not self._read_only) if self.connection.has_tables() else None
        if not found or found[0] != self.store_id:
            raise SetupError(f"the state of {self.pipeline} has gone from {self.connection.name}; {LOST_STATE_REMEDY}")
        return found

    def answer(self, requests: Sequence[Request], topic_id: str | None) -> None:
        by_tracker = defaultdict(list)
        for request in requests:
            by_tracker[request.tracker].append(request)
        with self.connection.transaction(read_only=self._read_only):
            self.lock()
            for tracker, its_requests in by_tracker.items():
                self._answer(tracker, its_requests, topic_id)

    def _answer(self, tracker: Tracker, requests: list[Request], topic_id: str | None) -> None:
        stored = self.trackers[tracker.definition]
        digest, by_partition = stored.sealer.digest, defaultdict(list)
        for request in requests:
            request.key, request.owner = request.key and digest(request.key), request.owner and digest(request.owner)
            by_partition[request.message.partition()].append(request)
        new = {
            source: unanswered
            for partition, its_requests in by_partition.items()
            if (source := f"{topic_id or its_requests[0].message.topic()}/{partition}")
            if (unanswered := self._replay(stored, source, its_requests))
        }
        if not new:
            return
        rows = _DatabaseRows(self.connection, stored)
        tracker.apply(rows, [request for each in new.values() for request in each])
        if not self._read_only:
            self.written += rows.save(expires=tracker.within is not None)
            for source, its_requests in new.items():
                self._store_answers(stored, source, its_requests)

    def _replay(self, stored: StoredTracker, source: str, requests: list[Request]) -> list[Request]:
        """Sets the answers that were given before, and returns the other requests."""
        execute, where = self.connection.execute, "WHERE tracker = ? AND source = ?"
        seen = execute(f"SELECT last_offset, removed_offset FROM $sources {where}", stored.id, source).fetchone()
        offsets = [request.message.offset() for request in requests] if seen else []
        if not seen or min(offsets) > seen[0]:
            return requests
        statement = (
            f"SELECT answers FROM $answers {where} AND last_offset >= ? AND first_offset <= ? ORDER BY stored_at"
        )
        known = {
            (offset, question): answer
            for (data,) in execute(statement, stored.id, source, min(offsets), max(offsets)).fetchall()
            for offset, question, answer in _decode_answers(cramjam.zstd.decompress(stored.sealer.unseal(data)))
        }
        unanswered = []
        for offset, request in zip(offsets, requests, strict=True):
            if self.asks_owners_again and request.owner:
                unanswered.append(request)
            elif (offset, _question(request)) in known:
                request.answer = known[offset, _question(request)]
            elif offset <= seen[1]:
                request.answer = FORGOTTEN
            else:
                unanswered.append(request)
        return unanswered

    def _store_answers(self, stored: StoredTracker, source: str, requests: list[Request]) -> None:
        answers = [(request.message.offset(), _question(request), request.answer) for request in requests]
        data = stored.sealer.seal(bytes(cramjam.zstd.compress(_encode(answers), 1)))
        first, last, now = answers[0][0], answers[-1][0], self.now()
        self.connection.execute(
            "INSERT INTO $answers VALUES (?, ?, ?, ?, ?, ?)", stored.id, source, first, last, now, data
        )
        stream_time = min(now, max(request.time for request in requests))
        self.connection.execute(
            "INSERT INTO $sources AS own VALUES (?, ?, ?, -1, ?, ?) ON CONFLICT (tracker, source) DO UPDATE SET "
            "last_offset = {greatest}(own.last_offset, excluded.last_offset), updated_at = excluded.updated_at, "
            "stream_time = {greatest}(own.stream_time, excluded.stream_time)",
            *(stored.id, source, last, stream_time, now),
        )

    def _pipeline_row(self, *, lock: bool = False) -> Any:
        statement = "SELECT store_id, salt, fingerprint, format FROM $pipelines WHERE name = ?"
        found = self.connection.execute(statement + (" {for_update}" if lock else ""), self.pipeline).fetchone()
        if found and found[3] != FORMAT:
            raise SetupError(f"the state in {self.connection.name} has format {found[3]}, which needs a later release")
        return found and found[:3]

    def _secret_sealer(self, salt: bytes, fingerprint: bytes | None) -> Sealer:
        settings, is_new = self.settings, fingerprint is None
        secret = settings.secret.get_secret_value().encode() if settings.secret else None
        secret = secret or secret_in(settings.secret_file, may_create=is_new and not self._read_only)
        sealer = SecretSealer(salt, secret or b"")
        if not is_new and sealer.fingerprint != fingerprint:
            raise SetupError(
                f"the state of {self.pipeline} was written with another secret; give every instance the same "
                f"state.secret, or the same file {settings.secret_file}"
            )
        if is_new and not self._read_only:
            self.connection.execute(
                "UPDATE $pipelines SET fingerprint = ? WHERE name = ?", sealer.fingerprint, self.pipeline
            )
        return sealer

    def _tracker_id(self, tracker: Tracker) -> int:
        execute, ours = self.connection.execute, (self.pipeline, tracker.name)
        known = execute(
            "SELECT id, definition, within FROM $trackers WHERE pipeline = ? AND name = ?", *ours
        ).fetchall()
        same = next((row for row in known if row[1] == tracker.definition), None)
        if self._read_only:
            return same[0] if same else 0
        if same:
            if same[2] != tracker.within:
                log.warning(
                    "`within` of %s has changed. Its entries stay, but expired ones do not return", tracker.name
                )
            execute("UPDATE $trackers SET within = ?, used_at = ? WHERE id = ?", tracker.within, self.now(), same[0])
            return int(same[0])
        if known:
            log.warning("the definition of %s has changed, so it starts empty", tracker.name)
        else:
            log.info("%s is new, and starts empty", tracker.name)
        statement = (
            "INSERT INTO $trackers (pipeline, name, definition, within, size, used_at) VALUES (?, ?, ?, ?, 0, ?)"
        )
        return int(
            execute(f"{statement} RETURNING id", *ours, tracker.definition, tracker.within, self.now()).fetchall()[0][0]
        )


LOST_STATE_REMEDY = (
    "give every instance the same state.url, or restore the database. To go on with empty state, stop the pipeline "
    "and run `rulestream state reset`"
)


def _question(request: Request) -> int:
    """Tells a record that comes again from one that changed rules have given another key."""
    return crc32(request.owner or b"", crc32(request.key or b""))


class _DatabaseRows:
    def __init__(self, connection: Connection, stored: StoredTracker) -> None:
        self._connection, self._stored = connection, stored
        found = connection.execute("SELECT horizon FROM $trackers WHERE id = ?", stored.id).fetchone()
        self.horizon: float = -math.inf if not found or found[0] is None else found[0]
        self._rows: dict[bytes, StateRow | None] = {}
        self._existing: set[bytes] = set()
        self._changed: dict[bytes, StateRow | None] = {}

    def load(self, keys: Iterable[bytes]) -> None:
        if wanted := sorted(set(keys).difference(self._rows)):
            self._rows |= dict.fromkeys(wanted)
            for key, value in self._connection.read_entries(self._stored.id, wanted):
                self._rows[key] = _decode_row(self._stored.sealer.unseal(value))
                self._existing.add(key)

    def get(self, key: bytes) -> Any:
        return self._rows[key]

    def put(self, key: bytes, row: StateRow | None) -> None:
        self._rows[key] = self._changed[key] = row

    def save(self, *, expires: bool) -> int:
        """Returns how many rows it wrote."""
        seal, changed = self._stored.sealer.seal, self._changed
        entries = [
            (key, row.time if expires else None, seal(_encode(row))) for key in sorted(changed) if (row := changed[key])
        ]
        deleted = [key for key in self._existing if key in changed and changed[key] is None]
        self._connection.write_entries(self._stored.id, entries, deleted)
        if growth := len(entries) - len(self._existing.intersection(changed)):
            self._connection.execute("UPDATE $trackers SET size = size + ? WHERE id = ?", growth, self._stored.id)
        return len(entries)
