"""Decimal arithmetic that does not depend on the thread's decimal context."""

import decimal
import re
from decimal import Decimal

from rulestream.expr.values import EvaluationError, Number, UnreadableValue, Value

NUMBER_TYPES = frozenset({int, Decimal})
EXACT = decimal.Context(prec=100, rounding=decimal.ROUND_HALF_UP)
_INEXACT_QUOTIENT = decimal.Context(prec=38, rounding=decimal.ROUND_HALF_UP)
_QUANTA = {places: EXACT.scaleb(1, -places) for places in range(39)}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,6})?")


def number_from_text(text: str) -> Number | None:
    return plain(Decimal(text)) if _NUMBER.fullmatch(text) else None


def plain(number: Number) -> Number:
    """The canonical form: an int if it has no decimal places, and never a negative zero."""
    if not isinstance(number, Decimal):
        return number
    if number.adjusted() < EXACT.prec and number.same_quantum(number.to_integral_value()):
        return int(number)
    return number if number else number.copy_abs()


def detached(value: Value) -> Value:
    """A copy that shares nothing with the record or a lookup, and has its numbers in their canonical form."""
    kind = type(value)
    if kind is Decimal:
        return plain(value)
    if kind is list:
        return [detached(member) for member in value]
    if kind is dict:
        return {key: detached(member) for key, member in value.items()}
    if kind is UnreadableValue:
        raise value.error()
    return value


def whole(number: Number) -> int:
    if isinstance(number, int):
        return number
    if number.adjusted() >= EXACT.prec:
        raise EvaluationError("{} is too large", number)
    if number != int(number):
        raise EvaluationError("{} is not a whole number", number)
    return int(number)


def rounded(number: Number, places: int) -> Decimal:
    """Half away from zero."""
    result = EXACT.quantize(number, _QUANTA.get(places) or EXACT.scaleb(1, -places))
    return result if result else result.copy_abs()


def quotient(dividend: Number, divisor: Number) -> Decimal:
    """Exact if it has under 100 digits. Otherwise rounded to 38, or to 100 if its whole part has more than 38."""
    _require_nonzero(divisor)
    wide = EXACT.divide(dividend, divisor)
    if len(wide.as_tuple().digits) < EXACT.prec:
        return wide
    return _INEXACT_QUOTIENT.plus(wide) if wide.adjusted() < _INEXACT_QUOTIENT.prec else wide


def floor_divmod(dividend: Number, divisor: Number) -> tuple[Decimal, Decimal]:
    """Rounds towards minus infinity, like Python's integers. Decimal's own divmod rounds towards zero."""
    _require_nonzero(divisor)
    times, rest = EXACT.divmod(dividend, divisor)
    if rest and (rest < 0) != (divisor < 0):
        return EXACT.subtract(times, 1), EXACT.add(rest, divisor)
    return EXACT.plus(times), EXACT.plus(rest)


def without_trailing_zeros(number: Number) -> Number:
    if isinstance(number, int):
        return number
    return plain(number.normalize(decimal.Context(prec=len(number.as_tuple().digits))))


def _require_nonzero(divisor: Number) -> None:
    if not divisor:
        raise EvaluationError("division by zero")
