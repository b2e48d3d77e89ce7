"""Reads Kafka for a page in another thread, so that the page can answer before a slow or absent broker does."""

import logging
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, TypeVar

from rulestream.errors import OutageError, SetupError, describe_unexpected

log = logging.getLogger(__name__)

Value = TypeVar("Value")

_PATIENCE_SECONDS = 0.4
_KEPT_SECONDS = 10
_CLOSING_SECONDS = 10
_MOST_AT_ONCE = 16


@dataclass(frozen=True)
class Reading(Generic[Value]):
    value: Value | None = None
    """None if there is a problem."""
    problem: str | None = None
    is_pending: bool = False
    """Whether the problem is only that Kafka has yet to answer."""


def attempt(work: Callable[[], Value]) -> Reading[Value]:
    """Never raises."""
    try:
        return Reading(work())
    except (OutageError, SetupError) as error:
        return Reading(problem=str(error))
    except Exception as error:
        log.error("cannot use Kafka for a page: %s", describe_unexpected(error))
        return Reading(problem="the console had an internal error; its log has the details")


class Read(Generic[Value]):
    """Starts when it is made."""

    def __init__(self, work: Callable[[], Value]) -> None:
        self._reading = Reading[Value](problem="Kafka has not answered yet", is_pending=True)
        self._started = self._ended = monotonic()
        self._was_shown = False
        self.thread = threading.Thread(target=self._run, args=(work,), name="read", daemon=True)
        self.thread.start()

    @property
    def is_spent(self) -> bool:
        return self._was_shown or (not self._reading.is_pending and monotonic() - self._ended > _KEPT_SECONDS)

    def wait(self, patience: float = _PATIENCE_SECONDS) -> Reading[Value]:
        """Waits until the read has ended, or has taken `patience` seconds in all."""
        self.thread.join(max(0, self._started + patience - monotonic()))
        reading = self._reading
        self._was_shown |= not reading.is_pending
        return reading

    def _run(self, work: Callable[[], Value]) -> None:
        reading = attempt(work)
        self._ended, self._reading = monotonic(), reading


class Reads:
    """Thread-safe. Requests for the same thing share a read, whose result is kept until one of them has shown it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_key: dict[Hashable, Read[Any]] = {}
        self._threads: list[threading.Thread] = []

    def start(self, key: Hashable, work: Callable[[], Value]) -> Read[Value]:
        with self._lock:
            self._by_key = {each: read for each, read in self._by_key.items() if not read.is_spent}
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            if key not in self._by_key:
                if len(self._threads) >= _MOST_AT_ONCE:
                    return Read(_refuse)
                self._by_key[key] = Read(work)
                self._threads.append(self._by_key[key].thread)
            return self._by_key[key]

    def forget(self, key: Hashable) -> None:
        """Call it after a write, which a read that has begun may have missed."""
        with self._lock:
            self._by_key.pop(key, None)

    def close(self) -> bool:
        """Returns whether all reads have ended. A Kafka client that is at work when Python ends can crash it."""
        return join_all(self._threads)


def join_all(threads: list[threading.Thread]) -> bool:
    """Returns whether they have all ended within a few seconds."""
    deadline = monotonic() + _CLOSING_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - monotonic()))
    return not any(thread.is_alive() for thread in threads)


def _refuse() -> Any:
    raise OutageError("too many pages are waiting for Kafka; try again in a moment")
