"""How far a watch has come. It is stored with each window, so that every record counts in exactly one."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from rulestream.errors import OutageError
from rulestream.mart.database import lock, upsert
from rulestream.mart.tables.profiles import profile_watches


@dataclass
class Progress:
    name: str
    topic: str
    windows: int = 0
    offsets: dict[int, int] = field(default_factory=dict)
    reported: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, connection: Connection, name: str, topic: str) -> "Progress":
        """A watch that has been given another topic starts at that one's beginning."""
        row = connection.execute(select(profile_watches).filter_by(name=name)).first()
        if row is None or row.topic != topic:
            return cls(name, topic, row.windows if row else 0)
        return cls(name, topic, row.windows, {int(number): at for number, at in row.offsets.items()}, row.reported)

    def claim_next_window(self, connection: Connection) -> None:
        """Raises OutageError if another process has stored it."""
        lock(connection, f"windows of {self.name}")
        if (connection.scalar(select(profile_watches.c.windows).filter_by(name=self.name)) or 0) != self.windows:
            raise OutageError("another process is watching under the same name, and is ahead")
        self.windows += 1

    def store(self, connection: Connection) -> None:
        upsert(connection, profile_watches, [vars(self)])
