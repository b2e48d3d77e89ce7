"""A projection: the parts of a record that a codec has to decode, and those that rules may write."""

from collections.abc import Iterable
from dataclasses import dataclass

from rulestream.expr.paths import EACH, Path, Wildcard

_HERE: frozenset[Path] = frozenset({()})


@dataclass(frozen=True)
class Projection:
    """Paths from one place in the record downwards. False if it holds none."""

    reads: frozenset[Path] = frozenset()
    """Read with all that lies beneath."""
    arrays: frozenset[Path] = frozenset()
    """Read with all their elements, but not the elements' fields."""
    writes: frozenset[Path] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.reads or self.arrays or self.writes)

    def __or__(self, other: "Projection") -> "Projection":
        return Projection(self.reads | other.reads, self.arrays | other.arrays, self.writes | other.writes)

    @property
    def is_written(self) -> bool:
        return () in self.writes

    @property
    def is_whole(self) -> bool:
        return () in self.reads or () in self.writes

    def names(self) -> frozenset[str] | None:
        """The projected fields of the object here; None for all of them."""
        steps = {path[0] if path else EACH for path in self.reads | self.arrays | self.writes}
        return None if EACH in steps else frozenset(map(str, steps))

    def written_names(self) -> list[str]:
        return sorted({path[0] for path in self.writes if path and isinstance(path[0], str)})

    def field(self, name: str) -> "Projection":
        writes = _beneath(self.writes, name)
        if self.is_whole or () in self.arrays:
            return Projection(_HERE, writes=writes)
        return Projection(_beneath(self.reads, name, EACH), _beneath(self.arrays, name, EACH), writes)

    def element(self) -> "Projection":
        writes = _beneath(self.writes, EACH)
        # Asking an array for a field is an error, whose text shows the array.
        if self.is_whole or any(path and path[0] is not EACH for path in self.reads | self.arrays):
            return Projection(_HERE, writes=writes)
        return Projection(_beneath(self.reads, EACH), _beneath(self.arrays, EACH), writes)

    def within(self, name: str) -> "Projection":
        """The same, as seen from an object that holds this place under that name."""
        reads, arrays, writes = ({(name, *path) for path in paths} for paths in (self.reads, self.arrays, self.writes))
        return Projection(frozenset(reads), frozenset(arrays), frozenset(writes))


EVERYTHING = Projection(_HERE)
NOTHING = Projection()


def _beneath(paths: Iterable[Path], *steps: str | Wildcard) -> frozenset[Path]:
    return frozenset(path[1:] for path in paths if path and path[0] in steps)
