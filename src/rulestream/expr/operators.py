"""What the operators mean. The interpreter always calls these; compiled code does where no fast path applies."""

import operator
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import TypeAlias

from rulestream.expr.limits import reserve, size_of, spend, steps_for
from rulestream.expr.numbers import EXACT, NUMBER_TYPES, floor_divmod, quotient, whole
from rulestream.expr.times import microseconds, parse_timestamp, scaled
from rulestream.expr.values import EvaluationError, Kind, Value, as_timestamp, kind_of, readable

Binary: TypeAlias = Callable[[Value, Value], Value]

_MOMENTS = (Kind.DATE, Kind.TIMESTAMP)
_ORDERED = (Kind.NUMBER, Kind.TEXT, Kind.TIME, Kind.DURATION, *_MOMENTS)
_EQUAL_AS_IN_PYTHON = frozenset({str, int, Decimal, NoneType})

COMPARISON_STEPS = 10


def truth(value: Value) -> bool | None:
    if value is None or value is True or value is False:
        return value
    raise EvaluationError("true or false is needed, not {}", readable(value))


def logical_not(value: Value) -> bool | None:
    return None if truth(value) is None else not value


def decide(decisive: bool, values: Iterable[Value]) -> bool | None:
    """`or` if true decides and `and` if false does, in SQL's three-valued logic. Stops early."""
    verdict: bool | None = not decisive
    for value in values:
        if truth(value) is decisive:
            return decisive
        if value is None:
            verdict = None
    return verdict


def member(container: Value, key: Value) -> Value:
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
    if type(value) is str and type(container) is str:
        return value in container
    raise EvaluationError("cannot look in {} for {}", container, value)


def not_in(value: Value, container: Value) -> bool | None:
    return logical_not(is_in(value, container))


def _ordering(holds: Binary) -> Binary:
    def compare(left: Value, right: Value) -> Value:
        if left is None or right is None:
            return None
        one, other = _comparable(left, right)
        if {type(one), type(other)} == {time, timedelta}:
            # A column of MySQL's TIME gives both.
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


def _arithmetic(refusal: str, meanings: dict[tuple[Kind, Kind], Binary]) -> Binary:
    def calculate(left: Value, right: Value) -> Value:
        if left is None or right is None:
            return None
        meaning = meanings.get((kind_of(left), kind_of(right)))
        if meaning is None:
            raise EvaluationError(refusal, left, right)
        return meaning(left, right)

    return calculate


def _joined(left: Value, right: Value) -> Value:
    reserve(size_of(left) + size_of(right))
    return left + right


def _later(moment: date, duration: timedelta) -> date:
    """A date stays a date when whole days are added."""
    return (as_timestamp(moment) if duration % timedelta(days=1) else moment) + duration


def _between_times(end: time, start: time) -> timedelta:
    return datetime.combine(date.min, end) - datetime.combine(date.min, start)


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

add = _arithmetic(
    "cannot add {} and {}",
    {
        (Kind.NUMBER, Kind.NUMBER): EXACT.add,
        (Kind.DURATION, Kind.DURATION): operator.add,
        **{(kind, kind): _joined for kind in (Kind.TEXT, Kind.LIST)},
        **{(kind, Kind.DURATION): _later for kind in _MOMENTS},
        **{(Kind.DURATION, kind): lambda duration, moment: _later(moment, duration) for kind in _MOMENTS},
    },
)
subtract = _arithmetic(
    "cannot work out {} minus {}",
    {
        (Kind.NUMBER, Kind.NUMBER): EXACT.subtract,
        (Kind.DURATION, Kind.DURATION): operator.sub,
        (Kind.TIME, Kind.TIME): _between_times,
        **{(kind, Kind.DURATION): lambda moment, duration: _later(moment, -duration) for kind in _MOMENTS},
        **{(a, b): lambda end, start: as_timestamp(end) - as_timestamp(start) for a in _MOMENTS for b in _MOMENTS},
    },
)
multiply = _arithmetic(
    "cannot multiply {} by {}",
    {
        (Kind.NUMBER, Kind.NUMBER): EXACT.multiply,
        (Kind.DURATION, Kind.NUMBER): scaled,
        (Kind.NUMBER, Kind.DURATION): lambda factor, duration: scaled(duration, factor),
    },
)
divide = _arithmetic(
    "cannot divide {} by {}",
    {
        (Kind.NUMBER, Kind.NUMBER): quotient,
        (Kind.DURATION, Kind.NUMBER): lambda duration, parts: scaled(duration, quotient(1, parts)),
        (Kind.DURATION, Kind.DURATION): lambda a, b: quotient(microseconds(a), microseconds(b)),
    },
)
floor_divide = _arithmetic(
    "cannot divide {} by {}",
    {
        (Kind.NUMBER, Kind.NUMBER): lambda a, b: floor_divmod(a, b)[0],
        (Kind.DURATION, Kind.DURATION): lambda a, b: floor_divmod(microseconds(a), microseconds(b))[0],
    },
)
remainder = _arithmetic("cannot divide {} by {}", {(Kind.NUMBER, Kind.NUMBER): lambda a, b: floor_divmod(a, b)[1]})
