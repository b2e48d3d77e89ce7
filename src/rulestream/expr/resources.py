"""Access control for the external resources that a rule set or a check names, when its author is not fully trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple


class ExternalResource(NamedTuple):
    kind: Literal["file", "topic", "environment variable"]
    name: str


_MAY_USE: ContextVar[Callable[[ExternalResource], bool] | None] = ContextVar("may_use", default=None)


def is_allowed(resource: ExternalResource) -> bool:
    """Ask before touching the resource, so that a denial reveals nothing about it."""
    may_use = _MAY_USE.get()
    return may_use is None or may_use(resource)


def denial(resource: ExternalResource) -> str:
    return f"only an administrator may bring in another {resource.kind}; ask one to add this"


@contextmanager
def restricted_to(may_use: Callable[[ExternalResource], bool]) -> Iterator[None]:
    """Within the block, and in this thread only, naming a resource that `may_use` denies is an error."""
    token = _MAY_USE.set(may_use)
    try:
        yield
    finally:
        _MAY_USE.reset(token)
