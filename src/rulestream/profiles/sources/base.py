"""The interface that files, topics and databases implement."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

from rulestream.expr.paths import Path
from rulestream.expr.values import Row
from rulestream.profiles.model import Origin, Profile, ProfileForeignKey


@dataclass(frozen=True)
class SourceTable:
    name: str
    columns: list[str] = field(default_factory=list)
    """Where they are known beforehand."""
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ProfileForeignKey] = field(default_factory=list)


class RecordSource(ABC):
    """Methods raise SetupError or OutageError."""

    origin: Origin
    unreadable = 0
    """How many records have been skipped so far."""
    sensitive: frozenset[Path] = frozenset()
    """What the records read so far are known to hold."""

    @abstractmethod
    def tables(self, names: Sequence[str]) -> list[SourceTable]:
        """Returns the named tables, or all. A file or a topic is one table, whatever it is called."""

    @abstractmethod
    def rows(self, table: SourceTable, reference: Profile | None = None) -> Generator[Row, None, None]:
        """Where the source has no types of its own, the reference's are used."""
