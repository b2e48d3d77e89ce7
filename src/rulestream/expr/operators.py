"""The semantics of the operators. The evaluator always calls these; compiled code does when no fast path applies."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import TypeAlias

from rulestream.expr.limits import reserve, size_of, spend, steps_for
from rulestream.expr.numbers import EXACT, NUMBER_TYPES, floor_divmod, quotient, whole
from rulestream.expr.times import microseconds, parse_timestamp, scaled
from rulestream.expr.values import MOMENTS, EvaluationError, Kind, Value, as_timestamp, kind_of, readable

Binary: TypeAlias = Callable[[Value, Value], Value]

_ORDERED = (Kind.NUMBER, Kind.TEXT, Kind.TIME, Kind.DURATION, *MOMENTS)
_EQUAL_AS_IN_PYTHON = frozenset({str, int, Decimal, NoneType})

COMPARISON_STEPS = 10


def truth(value: Value) -> bool | None:
    if value is None or value is True or value is False:
        return value
    raise EvaluationError("true or false is needed, not {}", readable(value))


def logical_not(value: Value) -> bool | None:
    return None if truth(value) is None else not value


def decide(decisive: bool, values: Iterable[Value]) -> bool | None:
    """`or` if `decisive` is true, and otherwise `and`, in SQL's three-valued logic. Short-circuits."""
    result: bool | None = not decisive
    for value in values:
        if truth(value) is decisive:
            return decisive
        if value is None:
            result = None
    return result


def get_member(container: Value, key: Value) -> Value:
    if container is None or key is None:
        return None
    if type(container) is dict and type(key) is str:
        return container.get(key)
    if type(container) is list and type(key) in NUMBER_TYPES:
        index = whole(key)
        return container[index] if -len(container) <= index < len(container) else None
    raise EvaluationError("cannot look in {} for {}", readable(container), readable(key))


def elements(value: Value) -> list[Value] | None:
    if value is None or type(value) is list:
        return value
    raise EvaluationError("a list is needed, not {}", readable(value))


def same(left: Value, right: Value) -> bool:
    """Equality in which null is a value like any other."""
    left, right = _comparable(left, right)
    kind = kind_of(left)
    if kind is not kind_of(right):
        return False
    if kind is Kind.LIST:
        return len(left) == len(right) and all(map(same, left, right))
    if kind is Kind.OBJECT:
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    return bool(left == right)


def equal(left: Value, right: Value) -> bool | None:
    if left is None or right is None:
        return None
    if type(left) is type(right) and type(left) in (list, dict):
        spend(COMPARISON_STEPS * min(steps_for(left), steps_for(right)))
    return same(left, right)


def unequal(left: Value, right: Value) -> bool | None:
    return logical_not(equal(left, right))


def is_in(value: Value, container: Value) -> bool | None:
    if type(container) is list:
        spend(len(container))
        if value is None:
            return None in container or None
        steps = steps_for(value)
        if steps < COMPARISON_STEPS and _EQUAL_AS_IN_PYTHON.issuperset(map(type, [value, *container])):
            return value in container
        spend(len(container) * (COMPARISON_STEPS + steps))
        return any(same(value, candidate) for candidate in container)
    if value is None or container is None:
        return None
    if type(value) is str and type(container) in (str, dict):
        return value in container
    raise EvaluationError("cannot look in {} for {}", container, value)


def not_in(value: Value, container: Value) -> bool | None:
    return logical_not(is_in(value, container))


def can_order(left: Kind, right: Kind) -> bool:
    """Whether some values of these kinds can be compared with `<`."""
    if left is right:
        return left in _ORDERED
    return {left, right} <= {*MOMENTS, Kind.TEXT} or {left, right} == {Kind.TIME, Kind.DURATION}


def _ordering(holds: Binary) -> Binary:
    def compare(left: Value, right: Value) -> Value:
        if left is None or right is None:
            return None
        one, other = _comparable(left, right)
        if {type(one), type(other)} == {time, timedelta}:
            # A MySQL TIME column can hold both.
            return holds(_since_midnight(one), _since_midnight(other))
        if kind_of(one) is not kind_of(other) or kind_of(one) not in _ORDERED:
            raise EvaluationError("cannot put {} and {} in order", left, right)
        return holds(one, other)

    return compare


def _since_midnight(value: time | timedelta) -> timedelta:
    return datetime.combine(date.min, value) - datetime.min if isinstance(value, time) else value  # noqa: DTZ901


def _comparable(left: Value, right: Value) -> tuple[Value, Value]:
    """Beside a date or a timestamp, dates and ISO 8601 text become timestamps."""
    if type(left) is type(right) or not (isinstance(left, date) or isinstance(right, date)):
        return left, right
    return _as_moment(left), _as_moment(right)


def _as_moment(value: Value) -> Value:
    if isinstance(value, str):
        return parse_timestamp(value) or value
    return as_timestamp(value) if isinstance(value, date) else value


@dataclass(frozen=True)
class Arithmetic:
    symbol: str
    error: str
    overloads: Mapping[tuple[Kind, Kind], tuple[Binary, Kind]]
    """For each pair of operand kinds: the implementation, and the kind of its result."""

    def apply(self, left: Value, right: Value) -> Value:
        if left is None or right is None:
            return None
        overload = self.overloads.get((kind_of(left), kind_of(right)))
        if overload is None:
            raise EvaluationError(self.error, left, right)
        return overload[0](left, right)

    def result_kinds(self, left: Kind, right: Kind) -> tuple[Kind, ...]:
        if (left, right) not in self.overloads:
            return ()
        kind = self.overloads[left, right][1]
        return MOMENTS if kind is Kind.DATE else (kind,)  # a date plus part of a day is a timestamp


def _joined(left: Value, right: Value) -> Value:
    reserve(size_of(left) + size_of(right))
    return left + right


def _later(moment: date, duration: timedelta) -> date:
    """A date stays a date when whole days are added."""
    return (as_timestamp(moment) if duration % timedelta(days=1) else moment) + duration


def _between_times(end: time, start: time) -> timedelta:
    return datetime.combine(date.min, end) - datetime.combine(date.min, start)


def _between_moments(end: date, start: date) -> timedelta:
    return as_timestamp(end) - as_timestamp(start)


def negate(value: Value) -> Value:
    if type(value) is timedelta:
        return -value
    if value is not None and type(value) not in NUMBER_TYPES:
        raise EvaluationError("cannot negate {}", value)
    return None if value is None else EXACT.minus(value)


less = _ordering(operator.lt)
at_most = _ordering(operator.le)
greater = _ordering(operator.gt)
at_least = _ordering(operator.ge)

_NUMBER, _DURATION = Kind.NUMBER, Kind.DURATION

ADD = Arithmetic(
    "+",
    "cannot add {} and {}",
    {
        (_NUMBER, _NUMBER): (EXACT.add, _NUMBER),
        (_DURATION, _DURATION): (operator.add, _DURATION),
        **{(kind, kind): (_joined, kind) for kind in (Kind.TEXT, Kind.LIST)},
        **{(kind, _DURATION): (_later, kind) for kind in MOMENTS},
        **{(_DURATION, kind): (lambda duration, moment: _later(moment, duration), kind) for kind in MOMENTS},
    },
)
SUBTRACT = Arithmetic(
    "-",
    "cannot work out {} minus {}",
    {
        (_NUMBER, _NUMBER): (EXACT.subtract, _NUMBER),
        (_DURATION, _DURATION): (operator.sub, _DURATION),
        (Kind.TIME, Kind.TIME): (_between_times, _DURATION),
        **{(kind, _DURATION): (lambda moment, duration: _later(moment, -duration), kind) for kind in MOMENTS},
        **{(end, start): (_between_moments, _DURATION) for end in MOMENTS for start in MOMENTS},
    },
)
MULTIPLY = Arithmetic(
    "*",
    "cannot multiply {} by {}",
    {
        (_NUMBER, _NUMBER): (EXACT.multiply, _NUMBER),
        (_DURATION, _NUMBER): (scaled, _DURATION),
        (_NUMBER, _DURATION): (lambda factor, duration: scaled(duration, factor), _DURATION),
    },
)
DIVIDE = Arithmetic(
    "/",
    "cannot divide {} by {}",
    {
        (_NUMBER, _NUMBER): (quotient, _NUMBER),
        (_DURATION, _NUMBER): (lambda duration, parts: scaled(duration, quotient(1, parts)), _DURATION),
        (_DURATION, _DURATION): (lambda a, b: quotient(microseconds(a), microseconds(b)), _NUMBER),
    },
)
FLOOR_DIVIDE = Arithmetic(
    "//",
    "cannot divide {} by {}",
    {
        (_NUMBER, _NUMBER): (lambda a, b: floor_divmod(a, b)[0], _NUMBER),
        (_DURATION, _DURATION): (lambda a, b: floor_divmod(microseconds(a), microseconds(b))[0], _NUMBER),
    },
)
REMAINDER = Arithmetic(
    "%", "cannot divide {} by {}", {(_NUMBER, _NUMBER): (lambda a, b: floor_divmod(a, b)[1], _NUMBER)}
)
