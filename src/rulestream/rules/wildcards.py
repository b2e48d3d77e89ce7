"""What `each` finds for `.*`, `..` and filters. Compiled and interpreted rules share it."""

from collections.abc import Iterator
from contextlib import suppress

from rulestream.expr.limits import evaluation_error, spend
from rulestream.expr.paths import EACH, MEMBERS, Place, Wildcard, value_at
from rulestream.expr.values import UnavailableError, Value


def keys_of(container: Value) -> list[str] | range:
    return list(container) if type(container) is dict else range(len(container))


def holders(value: Value, step: str | Wildcard) -> Iterator[tuple[Place, Value]]:
    """The objects and lists, from `value` down, in which the step after a `..` finds something; outer ones first.

    What a rule adds meanwhile is not searched, and what it has replaced is searched as far as it is still there.
    """
    for place in list(_containers(value, ())):
        found = value_at(value, place)
        if type(found) is list:
            if step in (EACH, MEMBERS):
                yield place, found
        elif type(found) is dict and (step is MEMBERS or step in found):
            yield place, found


def _containers(value: Value, at: Place) -> Iterator[Place]:
    if type(value) in (dict, list):
        spend(len(value))
        yield at
        for key in keys_of(value):
            yield from _containers(value[key], (*at, key))


def ignore_in_filter(error: Exception) -> None:
    """As in JSONPath, an element that a filter cannot judge is not selected. Re-raises what concerns the record."""
    with suppress(UnavailableError):
        evaluation_error(error)
