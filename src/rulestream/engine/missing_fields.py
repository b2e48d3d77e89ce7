"""Finds the fields that rules read and records lack, for which rules are skipped and records pass unchecked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rulestream.expr.paths import DESCENT, EACH, Path, format_field
from rulestream.expr.values import Row, Value
from rulestream.formatting import nearest

_MOST_NEIGHBOURS = 1000
_ROWS_SEARCHED = 100
_WRAPPER_DEPTH = 3


@dataclass(frozen=True, slots=True)
class MissingField:
    path: Path
    """Up to the first step that no record had."""
    misplaced: Path | None
    """Where records have it instead: in another letter case, or under a wrapper."""
    similar: Path | None

    @property
    def hint(self) -> str:
        other = self.misplaced or self.similar
        return f"; did you mean {format_field(other)}?" if other else ""

    def __str__(self) -> str:
        if not isinstance(self.path[-1], str):
            return f"rules read the elements of {format_field(self.path[:-1])}, and no record had any"
        return f"rules read {format_field(self.path)}, and no record had it{self.hint}"


@dataclass(slots=True)
class _Search:
    depth: int = 0
    """How many steps of the path some record had."""
    neighbours: set[str] = field(default_factory=set)
    """The names that stood where the next step should have."""
    misplaced: Path | None = None
    looks: int = 0


class MissingFields:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._searches = {path: _Search() for path in paths if path}
        self.rows = 0

    def look_at(self, row: Row) -> None:
        self.rows += 1
        if self._searches:
            for path in [path for path, search in self._searches.items() if _has(row, path, 0, search)]:
                del self._searches[path]

    def awaited(self) -> list[Path]:
        """The places that a row must have to be worth a look. The first rows all are, for the sake of hints."""
        if self.rows < (_ROWS_SEARCHED if self._searches else 1):
            return [()]
        return [path[: search.depth + 1] for path, search in self._searches.items()]

    def found(self) -> list[MissingField]:
        """Of fields beneath a missing one, only that one is listed."""
        missing = {}
        for whole, search in self._searches.items() if self.rows else ():
            *parents, name = path = whole[: search.depth + 1]
            near = nearest(name, sorted(search.neighbours)) if isinstance(name, str) else None
            misplaced = (*parents, *search.misplaced) if search.misplaced else None
            missing[path] = MissingField(path, misplaced, (*parents, near) if near else None)
        return sorted(missing.values(), key=str)


def has_field(row: Row, path: Path) -> bool:
    return _has(row, path, 0, _Search(looks=_ROWS_SEARCHED))


def _has(value: Value, path: Path, depth: int, search: _Search) -> bool:
    if depth == len(path):
        return True
    if depth > search.depth:
        search.depth, search.neighbours, search.misplaced, search.looks = depth, set(), None, 0
    step = path[depth]
    if not isinstance(step, str):
        members = value if type(value) is list else value.values() if type(value) is dict else ()
        if step is DESCENT:
            return _has(value, path, depth + 1, search) or any(_has(each, path, depth, search) for each in members)
        return depth + 1 == len(path) or any(_has(member, path, depth + 1, search) for member in members)
    if type(value) is not dict:
        return False
    if step in value:
        return _has(value[step], path, depth + 1, search)
    if depth == search.depth and len(search.neighbours) < _MOST_NEIGHBOURS:
        search.neighbours.update(value)
    if depth == search.depth and not search.misplaced and search.looks < _ROWS_SEARCHED:
        search.looks += 1
        search.misplaced = min(_places_of(_folded(step), value, ()), key=len, default=None)
    return False


def _places_of(name: str, value: Value, at: Path) -> Iterator[Path]:
    if type(value) is list and value and len(at) < _WRAPPER_DEPTH:
        yield from _places_of(name, value[0], (*at, EACH))
    for key, member in value.items() if type(value) is dict else ():
        if _folded(key) == name:
            yield (*at, key)
        elif len(at) < _WRAPPER_DEPTH:
            yield from _places_of(name, member, (*at, key))


def _folded(name: str) -> str:
    """order_id, orderId and ORDER ID are one name."""
    return "".join(filter(str.isalnum, name)).casefold() or name
