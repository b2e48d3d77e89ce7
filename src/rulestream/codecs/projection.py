"""A projection: the parts of a record that a codec has to decode, and those that rules may write."""

from dataclasses import dataclass

from rulestream.expr.path_sets import rest_beneath
from rulestream.expr.paths import DESCENT, EACH, MEMBERS, Path

_HERE: frozenset[Path] = frozenset({()})
_OPEN = ((MEMBERS,), (DESCENT,))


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
        return () in self.writes or any(not path or path[:1] in _OPEN for path in self.reads)

    def names(self) -> frozenset[str] | None:
        """The projected fields of the object here; None for all of them."""
        steps = {path[0] if path else EACH for path in self.reads | self.arrays | self.writes}
        return frozenset(map(str, steps)) if all(isinstance(step, str) for step in steps) else None

    def written_names(self) -> list[str]:
        return sorted({path[0] for path in self.writes if path and isinstance(path[0], str)})

    def field(self, name: str) -> "Projection":
        writes = rest_beneath(self.writes, name, MEMBERS)
        if self.is_whole or () in self.arrays:
            return Projection(_HERE, writes=writes)
        return Projection(rest_beneath(self.reads, name, EACH), rest_beneath(self.arrays, name, EACH), writes)

    def entry(self) -> "Projection":
        """For any key of a map but the `written_names`. A `..` may be searching for that key."""
        searched = [path[1] for path in self.writes if path[:1] == (DESCENT,)]
        return Projection(_HERE, writes=rest_beneath([p for p in self.writes if p[:1] in _OPEN], MEMBERS, *searched))

    def element(self) -> "Projection":
        writes = rest_beneath(self.writes, EACH, MEMBERS)
        # Asking an array for a field is an error, whose text shows the array.
        if self.is_whole or any(path and path[0] is not EACH for path in self.reads | self.arrays):
            return Projection(_HERE, writes=writes)
        return Projection(rest_beneath(self.reads, EACH), rest_beneath(self.arrays, EACH), writes)

    def within(self, name: str) -> "Projection":
        """The same, as seen from an object that holds this place under that name."""
        reads, arrays, writes = ({(name, *path) for path in paths} for paths in (self.reads, self.arrays, self.writes))
        return Projection(frozenset(reads), frozenset(arrays), frozenset(writes))


EVERYTHING = Projection(_HERE)
NOTHING = Projection()
