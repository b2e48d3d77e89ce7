"""Follows a set of paths down through a record or a schema, one step at a time.

It errs on the side of matching, since it finds what must not be shown: a `[*]` too few or too many misses nothing.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from rulestream.expr.paths import DESCENT, EACH, MEMBERS, Path, Wildcard
from rulestream.expr.values import Value


class PathSet:
    """What is left of the paths at one place. False if none can match there or beneath. Made by `path_set`."""

    def __init__(self, paths: frozenset[Path]) -> None:
        self._paths = paths
        self._shortened = {rest for path in paths for rest in _with_empty_steps(path)}
        self.is_match = not paths.isdisjoint({(), (DESCENT,)})
        self.matches_scalar = () in self._shortened
        """Also true for `emails[*]`, where there is one email and no list."""
        heads = {path[0] for path in self._shortened if path}
        self.named = {head for head in heads if isinstance(head, str)}
        self.names = frozenset(self.named) if heads == self.named else None
        """The only fields that can lead to a match; None if any can."""
        self._beneath: dict[str | None, PathSet] = {}

    def __bool__(self) -> bool:
        return bool(self._paths)

    def member(self, name: str | None) -> "PathSet":
        """Beneath a field of an object. None stands for a field that no path names."""
        name = name if name in self.named else None
        if name not in self._beneath:
            self._beneath[name] = self._beneath_fields(name)
        return self._beneath[name]

    @cached_property
    def element(self) -> "PathSet":
        """Beneath an element of a list."""
        unchanged = (path for path in self._paths if path and path[0] is not EACH)
        return path_set([*unchanged, *rest_beneath(self._paths, EACH, MEMBERS)])

    @cached_property
    def any_member(self) -> "PathSet":
        """Beneath whichever field of an object."""
        return self._beneath_fields(*self.named)

    def children(self, value: Value) -> "list[tuple[str | int, PathSet]]":
        """The keys or indexes of a value that may lead to a match, each with what is left beneath it."""
        if type(value) is dict:
            names = value if self.names is None else [name for name in self.names if name in value]
            return [(name, self.member(name)) for name in names]
        return [(index, self.element) for index in range(len(value))] if type(value) is list and self else []

    def follow(self, steps: Iterable[str | int | Wildcard]) -> "PathSet":
        """What may be left at the end of these steps. It stops at a match, within which all the rest lies."""
        left = self
        for step in steps:
            if left.is_match or not left:
                break
            if step is DESCENT:
                return path_set([()])
            if step is MEMBERS:
                left = path_set(left.any_member._paths | left.element._paths)
            else:
                left = left.member(step) if isinstance(step, str) else left.element
        return left

    def _beneath_fields(self, *names: str | None) -> "PathSet":
        return path_set(rest_beneath(self._shortened, *names, MEMBERS) | rest_beneath(self._paths, EACH))


def path_set(paths: Iterable[Path]) -> PathSet:
    """The same object for the same paths, so that a walk through a schema that holds itself can end."""
    return _interned(frozenset(paths))


_interned = lru_cache(10_000)(PathSet)


def rest_beneath(paths: Iterable[Path], *steps: str | Wildcard | None) -> frozenset[Path]:
    """What is left of the paths that start with one of these steps. A `..` goes on beneath every step."""
    rest = set()
    for path in paths:
        if path and path[0] is DESCENT:
            rest |= {path, *rest_beneath([path[1:]], *steps)}
        elif path and path[0] in steps:
            rest.add(path[1:])
    return frozenset(rest)


def _with_empty_steps(path: Path) -> Iterator[Path]:
    """A `..` may stand for no step at all, and so may a `[*]` where there is no list."""
    yield path
    if path and path[0] in (DESCENT, EACH) and path[:2] != (DESCENT, EACH):
        yield from _with_empty_steps(path[1:])
