"""When most records are dead letters, the fault is in a setting and not in the data."""

from collections import deque

from rulestream.pipeline.batch import Batch
from rulestream.runtime.role import PausedError
from rulestream.settings.model import BreakerSettings


class BreakerError(PausedError):
    """Too many of a topic's records would be dead letters."""


class Breaker:
    """For one input topic."""

    def __init__(self, settings: BreakerSettings) -> None:
        self._window = settings.window
        self._allowed = int(settings.window * settings.share)
        self._records = 0
        self._dead: deque[int] = deque(maxlen=self._allowed + 1)
        """The numbers of the latest dead letters: one more than the window may hold."""

    def check(self, batch: Batch) -> None:
        """Raises BreakerError if, at any record of the batch, the window holds too many dead letters."""
        dead = self._dead.copy()
        for letter in batch.dead_letters:
            dead.append(self._records + letter.index)
            if len(dead) > self._allowed and dead[-1] - dead[0] < self._window:
                raise BreakerError(
                    f"paused, since over {self._allowed} of the last {self._window} records would be dead letters; "
                    f"the latest is {letter.source}: {letter.reason}. Fix the setting and restart, or set "
                    "breaker: {share: 1} to let them through"
                )

    def count(self, batch: Batch) -> None:
        """Only for a batch that was committed, since any other comes again."""
        self._dead.extend(self._records + letter.index for letter in batch.dead_letters)
        self._records += len(batch)
