"""How far a watch has come. It is stored with each window, so that every record counts in exactly one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from rulestream.errors import OutageError
from rulestream.kafka.positions import Position, Positions
from rulestream.kafka.runs import Partition
from rulestream.mart.database import Mart, lock, upsert
from rulestream.mart.tables import profile_watches


@dataclass
class Progress:
    name: str
    topic: str
    windows: int = 0
    offsets: dict[int, int] = field(default_factory=dict)
    reported: list[str] = field(default_factory=list)
    topic_id: str | None = None

    @classmethod
    def load(cls, connection: Connection, name: str, topic: str) -> "Progress":
        """A watch that has been given another topic starts at that one's beginning."""
        row = connection.execute(select(profile_watches).filter_by(name=name)).first()
        if row is None or row.topic != topic:
            return cls(name, topic, row.windows if row else 0)
        offsets = {int(number): at for number, at in row.offsets.items()}
        return cls(name, topic, row.windows, offsets, row.reported, row.topic_id)

    def claim_next_window(self, connection: Connection) -> None:
        """Raises OutageError if another process has stored it."""
        lock(connection, f"windows of {self.name}")
        if (connection.scalar(select(profile_watches.c.windows).filter_by(name=self.name)) or 0) != self.windows:
            raise OutageError("another process is watching under the same name, and is ahead")
        self.windows += 1

    def store(self, connection: Connection) -> None:
        upsert(connection, profile_watches, [vars(self)])


class WatchPositions:
    """A `PositionStore`."""

    def __init__(self, mart: Mart, name: str) -> None:
        self._mart, self._name = mart, name

    def load(self, partitions: Collection[Partition]) -> Positions:
        topic, _ = next(iter(partitions))
        with self._mart.reading() as connection:
            progress = Progress.load(connection, self._name, topic)
        return {(topic, number): Position(offset, progress.topic_id) for number, offset in progress.offsets.items()}

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        with self._mart.writing() as connection:
            progress = Progress.load(connection, self._name, topic)
            progress.offsets = {number: position.offset for number, position in positions.items()}
            progress.topic_id = next(iter(positions.values())).topic_id
            progress.store(connection)
