"""Runs rule sets that have state: a batch's records advance together, so the store is asked once for each stage."""

import time
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeAlias, TypeVar

from rulestream.errors import OutageError, SetupError
from rulestream.state.store import StateStore
from rulestream.state.trackers import Request

T = TypeVar("T")
Steps: TypeAlias = Generator[list[Request], None, T]
"""The work on one record. It yields its requests at each stage that has state, and goes on once they are answered."""

_GATHERING_SECONDS = 0.25


class _Running(Generic[T]):
    __slots__ = ("result", "steps")

    def __init__(self, steps: Steps[T]) -> None:
        self.steps: Steps[T] | None = steps
        self.result: T

    def advance(self) -> list[Request]:
        if self.steps:
            try:
                return next(self.steps)
            except StopIteration as end:
                self.steps, self.result = None, end.value
        return []


def run_together(batch: Iterable[Steps[T]], store: StateStore, stages: int, topic_id: str | None) -> Iterator[T]:
    """Yields each record's result, in order. If one raises, those before it are finished first, and no later one."""
    records, blocked_by = map(_Running, batch), None
    while not blocked_by:
        chunk: Iterable[_Running[T]] = islice(records, store.batch_size)
        # Only the first round can end early, since a record that has made a request must make them all.
        deadline = time.monotonic() + _GATHERING_SECONDS
        for stage in range(stages):
            advanced, requests = [], []
            try:
                for record in chunk:
                    requests += record.advance()
                    advanced.append(record)
                    if not stage and time.monotonic() > deadline:
                        break
            except (OutageError, SetupError) as error:
                blocked_by = error
            if requests:
                store.answer(requests, topic_id)
            chunk = advanced
        if not (chunk or blocked_by):
            return
        for record in chunk:
            record.advance()
            yield record.result
    raise blocked_by
