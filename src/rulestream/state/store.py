"""The interface of a state store, and the one in memory that files, tests and the Python API use."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol

from rulestream.state.trackers import Request, StateRow, Tracker


class StateStore(Protocol):
    batch_size: int
    """How many records' requests are worth answering together."""

    def answer(self, requests: Sequence[Request], topic_id: str | None) -> None:
        """Applies the requests in order, and sets their answers. Raises OutageError or SetupError."""


class _MemoryRows(dict[bytes, StateRow]):
    horizon = -math.inf  # a file is in no order of time, so nothing expires

    def load(self, keys: Iterable[bytes]) -> None:
        pass

    def put(self, key: bytes, row: StateRow | None) -> None:
        if row:
            self[key] = row
        else:
            self.pop(key, None)


class MemoryStore:
    batch_size = 1  # so that a record piped in comes out without waiting for the next

    def __init__(self) -> None:
        self._rows: defaultdict[Tracker, _MemoryRows] = defaultdict(_MemoryRows)

    def answer(self, requests: Sequence[Request], topic_id: str | None) -> None:
        for request in requests:
            request.tracker.apply(self._rows[request.tracker], [request])
