"""Which of a reader's topics are paused, why, and until when. The others flow on meanwhile."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.clients import detached
from rulestream.kafka.runs import Partition

UNTIL_ASKED = math.inf


@dataclass
class _Pause:
    error: OutageError | SetupError
    where: Partition
    offset: int
    """The problem stands, through every retry, until the reader is past this record."""
    retry_at: float | None
    """None during a retry."""


class TopicPauses:
    def __init__(self) -> None:
        self._pauses: dict[str, _Pause] = {}

    @property
    def problems(self) -> dict[str, OutageError | SetupError]:
        return {topic: pause.error for topic, pause in self._pauses.items()}

    def __contains__(self, topic: str) -> bool:
        """Whether the topic is paused now, rather than being tried again."""
        return topic in self._pauses and self._pauses[topic].retry_at is not None

    def add(self, where: Partition, offset: int, error: OutageError | SetupError, seconds: float) -> None:
        self._pauses[where[0]] = _Pause(detached(error), where, offset, time.monotonic() + seconds)

    def hurry(self) -> None:
        for pause in self._pauses.values():
            if pause.retry_at is not None:
                pause.retry_at = 0

    def take_due(self) -> list[str]:
        """The topics to try again now."""
        now = time.monotonic()
        due = [topic for topic, pause in self._pauses.items() if pause.retry_at is not None and pause.retry_at <= now]
        for topic in due:
            self._pauses[topic].retry_at = None
        return due

    def remove_solved(self, is_solved: Callable[[Partition, int], bool]) -> None:
        self._pauses = {
            topic: pause
            for topic, pause in self._pauses.items()
            if pause.retry_at is not None or not is_solved(pause.where, pause.offset)
        }

    def leave(self, partitions: list[Partition]) -> None:
        """Whoever gets these partitions meets their problems, so their topics are tried again here."""
        for pause in self._pauses.values():
            if pause.where in partitions and pause.retry_at is not None:
                pause.retry_at = 0
