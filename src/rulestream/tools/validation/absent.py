"""Finds fields that rules read and no record has: nearly always a slip, which would pass as skipped rules."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rulestream.expr.paths import EACH, Path, spell_field
from rulestream.expr.suggest import nearest
from rulestream.expr.values import Row, Value

_MOST_NEIGHBOURS = 1000


@dataclass(slots=True)
class _Search:
    depth: int = 0
    """How many steps of the path some record had."""
    neighbours: set[str] = field(default_factory=set)
    """The names that stood where the next step should have."""


class AbsentFields:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._searches = {path: _Search() for path in paths if path}
        self._has_looked = False

    def look_at(self, _ruleset: object, row: Row) -> None:
        if self._searches:
            self._has_looked = True
            for path in [path for path, search in self._searches.items() if _has(row, path, 0, search)]:
                del self._searches[path]

    def warnings(self) -> list[str]:
        if not self._has_looked:
            return []
        # Of fields beneath a missing one, only that one is worth a word.
        return sorted({_warning(path[: search.depth + 1], search) for path, search in self._searches.items()})


def _has(value: Value, path: Path, depth: int, search: _Search) -> bool:
    if depth == len(path):
        return True
    if depth > search.depth:
        search.depth, search.neighbours = depth, set()
    step = path[depth]
    if step is EACH:
        members = value if type(value) is list else value.values() if type(value) is dict else ()
        return depth + 1 == len(path) or any(_has(member, path, depth + 1, search) for member in members)
    if type(value) is not dict:
        return False
    if step in value:
        return _has(value[step], path, depth + 1, search)
    if depth == search.depth and len(search.neighbours) < _MOST_NEIGHBOURS:
        search.neighbours.update(value)
    return False


def _warning(path: Path, search: _Search) -> str:
    *parents, name = path
    if name is EACH:
        return f"rules read the elements of {spell_field(parents)}, and no record had any"
    near = nearest(name, sorted(search.neighbours))
    mend = f"; did you mean {spell_field([*parents, near])}?" if near else ""
    return f"rules read {spell_field(path)}, and no record had it{mend}"
