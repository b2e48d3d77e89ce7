"""The limits on the size of a value that an expression builds, and on the work for one record.

Work is counted in steps, not timed, so that a replay reaches the same result. A step is about a tenth of a
microsecond of compiled code. `costs` says where the evaluator and compiled code count steps; a function counts the
work of its own body.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import reduce
from itertools import chain

from rulestream.errors import BadRecordError
from rulestream.expr.lookups import LookupPendingError
from rulestream.expr.values import PLAIN_EXPONENT, EvaluationError, UnavailableError, Value, to_text

MAX_SIZE = 2**25
MEMBER_SIZE = 16
"""What each member of a list or an object adds to its size, besides its own."""
MAX_MEMBERS = MAX_SIZE // MEMBER_SIZE
EMPTY_VALUES = 10_000
"""How many values that take no bytes, such as Avro's nulls, even the smallest input may hold."""

RECORD_STEPS = 100_000_000
INTERPRETED_STEPS = 5_000_000
"""The limit where only the evaluator runs, whose steps take much longer."""
SHORT_TEXT = 128
SHORT_LIST = 16
"""Up to these lengths, counting would cost more than the work that it counts."""

_SIZE_PER_STEP = 16
_BATCH = 256


class WorkLimitError(BadRecordError):
    def __init__(self) -> None:
        super().__init__("the rules take too many steps on it; simplify them, or raise the limit (limits.work)")


class _Budget(threading.local):
    steps: int | None = None
    """The steps that remain; None while nothing is being evaluated."""


budget = _Budget()


@contextmanager
def limited_to(steps: int) -> Iterator[None]:
    outer, budget.steps = budget.steps, steps
    try:
        yield
    finally:
        budget.steps = outer


def spend(steps: int) -> None:
    if (left := budget.steps) is not None:
        budget.steps = left - steps
        if steps > left:
            raise WorkLimitError


def spend_on(value: Value) -> None:
    """Counts one pass over the value."""
    kind = type(value)
    if (kind is str and len(value) < SHORT_TEXT) or (kind is int and -(2**63) < value < 2**63):
        return
    if steps := steps_for(value):
        spend(steps)


def spend_on_output(value: Value) -> None:
    """What is written stays in memory until the record is encoded, so it counts a step for each character."""
    spend(size_of(value))


def steps_for(value: Value) -> int:
    return size_of(value) // _SIZE_PER_STEP


def metered(members: list[Value], steps: int) -> Iterable[Value]:
    """Spends `steps` for each member. A loop that ends early pays only for the batches that it began."""
    if len(members) > _BATCH:
        starts = range(0, len(members), _BATCH)
        return chain.from_iterable(metered(members[start : start + _BATCH], steps) for start in starts)
    spend(len(members) * steps)
    return members


def size_of(value: Value) -> int:
    """Characters, bytes and digits, and `MEMBER_SIZE` for each member."""
    kind = type(value)
    if kind is str or kind is bytes:
        return len(value)
    if kind is int:
        return int.bit_length(value) // 3
    if kind is Decimal:
        zeros = abs(Decimal.adjusted(value))
        return len(str(value)) + (zeros if zeros < PLAIN_EXPONENT else 0)
    if kind is list:
        return MEMBER_SIZE * len(value) + sum(map(size_of, value))
    if kind is dict:
        return MEMBER_SIZE * len(value) + sum(map(len, value)) + sum(map(size_of, value.values()))
    return 0


def reserve(size: int) -> None:
    """Call before building a value of this size."""
    if size > MAX_SIZE:
        raise too_large()
    if size >= SHORT_TEXT:
        spend(size // _SIZE_PER_STEP)


def size_with(size: int, member: Value) -> int:
    """The size of a list that is being built, once it has this member too."""
    size += MEMBER_SIZE + size_of(member)
    if size > MAX_SIZE:
        raise too_large()
    return size


def limited_list(members: list[Value]) -> list[Value]:
    """The members exist already, so the list itself has taken no memory to speak of."""
    reserve(reduce(size_with, members, 0))
    return members


def limited_text(value: Value) -> str:
    """`to_text` within the size and work limits."""
    kind = type(value)
    if kind is not list and kind is not dict and kind is not bytes:
        return to_text(value)
    reserve(size := size_of(value))
    spend(size // 2)
    # Escapes make a text at most a few times longer than estimated.
    if len(text := to_text(value)) > MAX_SIZE:
        raise too_large()
    return text


def too_large() -> EvaluationError:
    return EvaluationError(f"the value would be too large: over {MAX_SIZE:,} characters or {MAX_MEMBERS:,} members")


def evaluation_error(error: Exception) -> EvaluationError:
    """Whatever went wrong in an expression, as an EvaluationError. Re-raises what concerns more than its rule."""
    match error:
        case UnavailableError() | WorkLimitError() | LookupPendingError():
            raise error
        case EvaluationError():
            return error
        case ArithmeticError():
            return EvaluationError("a result is out of range")
        case RecursionError():
            return EvaluationError("a value is nested too deeply")
        case MemoryError():
            return EvaluationError("there is not enough memory for a value")
    # Its own text may hold a record's values, and its traceback differs between compiled and interpreted rules.
    return EvaluationError(f"unexpected {type(error).__name__}; please report this")
