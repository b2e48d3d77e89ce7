"""Keeps a view of one of the internal topics current, in a process that also works without that topic."""

import threading
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, suppress
from typing import Any, Self

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import TopicReader
from rulestream.runtime.service import repeating

_POLL_SECONDS = 0.05
_LOOK_SECONDS = 1


class TopicFollower(ABC):
    """Thread-safe. Reads raise OutageError. It creates no topic, and its view is empty if our login lacks `rights`."""

    rights: tuple[str, ...] = ("Read", "Write")

    def __init__(self, cluster: Cluster, topic: str, max_age_seconds: float | None = None) -> None:
        """Records that are older than `max_age_seconds` when reading begins may be skipped."""
        self.cluster = cluster
        self.topic = topic
        self._max_age_seconds = max_age_seconds
        self._reader: TopicReader | None = None
        self._lock = threading.Lock()
        self._look_due = 0.0
        self._has_polled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        return self._reader is not None

    @property
    def is_caught_up(self) -> bool:
        """Whether polling has come to the topic's end, or has found no topic to read."""
        reader = self._reader
        return self._has_polled and (reader is None or bool(reader.at_end))

    def catch_up(self, *, waits: bool = True) -> None:
        """Reads all that was written before the call. Unless it `waits`, it stops at an open transaction."""
        with self._lock:
            if reader := self._reader or self._open():
                for message in reader.read_all() if waits else reader.read_to_end():
                    self._apply(message)

    def poll(self) -> None:
        """Reads what has arrived, without waiting."""
        with self._lock:
            if not self._reader and time.monotonic() > self._look_due:
                self._look_due = time.monotonic() + _LOOK_SECONDS
                self._open()
            for message in self._reader.poll() if self._reader else ():
                self._apply(message)
            self._has_polled = True

    def following(self) -> AbstractContextManager[None]:
        """Polls in a thread of its own."""
        return repeating(self.topic, _POLL_SECONDS, self._poll_or_recheck, self.close)

    def recheck(self) -> None:
        """Call it after a failure, since the topic may have been deleted, or our rights on it withdrawn."""
        with suppress(OutageError):
            if not self._is_usable():
                self.close()

    def close(self) -> None:
        with self._lock:
            if self._reader:
                self._reader.close()
            self._reader = None
            self._clear()

    @abstractmethod
    def _apply(self, message: Any) -> None:
        """Adds a record to the view, which other threads read without a lock."""

    @abstractmethod
    def _clear(self) -> None:
        """Empties the view."""

    def _poll_or_recheck(self) -> None:
        try:
            self.poll()
        except (OutageError, SetupError):
            self.recheck()
            raise

    def _is_usable(self) -> bool:
        return bool(self.cluster.topic_ids([self.topic])) and not self.cluster.denied(self.topic, *self.rights)

    def _open(self) -> TopicReader | None:
        if self._is_usable():
            self._reader = TopicReader(self.cluster, self.topic, self._starts(), all_partitions=True)
            self._reader.on_recreated = self._clear
        return self._reader

    def _starts(self) -> dict[int, int]:
        # The embedded broker cannot search by time.
        if self._max_age_seconds is None or not self.cluster.has_admin_api:
            return {}
        with TopicReader(self.cluster, self.topic) as reader:
            ranges = reader.offset_ranges(self.cluster.partitions(self.topic))
            recent = reader.offsets_at(int(1000 * (time.time() - self._max_age_seconds)), ranges)
        return {number: recent.get(number, offsets.stop) for number, offsets in ranges.items()}
