"""A reader's stored positions, and the ways in which they can stop being true."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol, TypeAlias

from rulestream.errors import SetupError
from rulestream.kafka.runs import Partition

RESET = "stop this reader and run `rulestream offsets reset CONFIG`"


class Position(NamedTuple):
    offset: int
    """The next one to read."""
    topic_id: str | None = None
    """Of the topic that the offset counts in. None if it was stored without one."""


Positions: TypeAlias = dict[Partition, Position]


def is_recreated(then: str | None, now: str | None) -> bool:
    """Given a topic's id at two moments. Without both, nobody can tell."""
    return None not in (then, now) and then != now


class PositionStore(Protocol):
    """Where one reader keeps its positions. Methods may raise OutageError."""

    def load(self, partitions: Collection[Partition]) -> Positions:
        """Those that have one, of one topic's partitions. It may add others of that topic, or raise PositionError."""

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        """All of one topic's, by partition. For `rulestream offsets reset`."""


class PositionError(SetupError):
    """Reading on would skip or repeat records, so a person has to say where to start."""


class RecreatedError(PositionError):
    def __init__(self, topic: str) -> None:
        super().__init__(
            f"topic {topic} was deleted and recreated, so the stored offsets no longer apply, and whatever the old "
            f"topic held unread is gone. To read the new one from its start, {RESET}"
        )


class OutOfRangeError(PositionError):
    def __init__(self, where: Partition) -> None:
        super().__init__(
            f"the offset in {where[0]}/{where[1]} is out of range: the records there were removed before they were "
            f"read. To go on with what is left, {RESET}"
        )


class PositionLostError(PositionError):
    def __init__(self, group: str, topic: str, evidence: str, known: Positions) -> None:
        self.known = known
        """The positions that are left."""
        super().__init__(
            f"group {group} has lost its offsets in {topic}, and this pipeline has run before: {evidence}. Starting "
            f"from the beginning would write records twice. To choose where to start, {RESET} with `--reader {group}` "
            "and `--to earliest` or `--to latest`"
        )
