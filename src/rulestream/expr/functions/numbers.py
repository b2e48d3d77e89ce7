"""Functions on numbers."""

from datetime import timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from rulestream.expr.numbers import plain, rounded, whole
from rulestream.expr.signatures import Section
from rulestream.expr.values import Number

NUMBERS = Section("Numbers")


@NUMBERS.function("abs(-2.5) == 2.5", "abs(hours(-1)) == hours(1)")
def abs_(x: Number | timedelta) -> Number | timedelta:
    """The absolute value."""
    return abs(x) if isinstance(x, timedelta) else Decimal(x).copy_abs()


@NUMBERS.function("floor(-2.5) == -3")
def floor(x: Number) -> Number:
    """The nearest whole number that is not greater."""
    return plain(Decimal(x).to_integral_value(ROUND_FLOOR))


@NUMBERS.function("ceil(2.1) == 3")
def ceil(x: Number) -> Number:
    """The nearest whole number that is not less."""
    return plain(Decimal(x).to_integral_value(ROUND_CEILING))


@NUMBERS.function("round(2.5) == 3", "round(-1.005, 2) == -1.01", "round(1250, -2) == 1300")
def round_(x: Number, places: Number = 0) -> Number:
    """Rounded to that many places after the point (none if not given), half away from zero."""
    return rounded(x, whole(places))
