"""What a rule set or a check uses from outside its own text, for callers that load text from someone less trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple


class ExternalResource(NamedTuple):
    kind: Literal["file", "topic", "environment variable"]
    name: str


_MAY_USE: ContextVar[Callable[[ExternalResource], bool] | None] = ContextVar("may_use", default=None)


def is_allowed(thing: ExternalResource) -> bool:
    """Ask before touching it, so that a refusal tells nothing about it."""
    may_use = _MAY_USE.get()
    return may_use is None or may_use(thing)


def denial(thing: ExternalResource) -> str:
    return f"only an administrator may bring in another {thing.kind}; ask one to add this"


@contextmanager
def restricted_to(may_use: Callable[[ExternalResource], bool]) -> Iterator[None]:
    """Within the block, and in this thread only, what the function denies is a fault."""
    earlier = _MAY_USE.set(may_use)
    try:
        yield
    finally:
        _MAY_USE.reset(earlier)
