"""What a rule set or a check uses from outside its own text, for callers that load text from someone less trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple


class Outside(NamedTuple):
    kind: Literal["file", "topic", "environment variable"]
    name: str


_MAY_USE: ContextVar[Callable[[Outside], bool] | None] = ContextVar("may_use", default=None)


def is_within_reach(thing: Outside) -> bool:
    """Ask before touching it, so that a refusal tells nothing about it."""
    may_use = _MAY_USE.get()
    return may_use is None or may_use(thing)


def out_of_reach(thing: Outside) -> str:
    return f"only an administrator may bring in another {thing.kind}; ask one to add this"


@contextmanager
def reaching(may_use: Callable[[Outside], bool]) -> Iterator[None]:
    """Within the block, and in this thread only, what the function denies is a fault."""
    earlier = _MAY_USE.set(may_use)
    try:
        yield
    finally:
        _MAY_USE.reset(earlier)
