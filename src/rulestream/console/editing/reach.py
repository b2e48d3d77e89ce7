"""Holds an editor to the files, topics and environment variables that the saved files use already."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from rulestream.console.accounts.users import User
from rulestream.errors import SetupError
from rulestream.expr.reach import Outside, reaching


@contextmanager
def within_reach_of(author: User, saved: Iterable[Callable[[], object]]) -> Iterator[None]:
    """Each of `saved` loads what is on disk. The loader itself says what it touches, so no spelling gets past."""
    if author.is_administrator:
        yield
        return
    used: set[Outside] = set()

    def note(thing: Outside) -> bool:
        used.add(thing)
        return True

    for load in saved:
        with reaching(note), suppress(SetupError):
            load()
    with reaching(used.__contains__):
        yield
