from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from rulestream.expr.types import DeclaredType
from rulestream.expr.values import EvaluationError


@pytest.mark.parametrize(
    ("declared", "value", "fitted"),
    [
        ("int", Decimal("2.0"), 2),
        ("int", -(2**31), -(2**31)),
        ("long", 2**31, 2**31),
        ("decimal(4,2)", Decimal("1.5"), Decimal("1.50")),
        ("decimal(2,2)", 0, Decimal("0.00")),
        ("double", Decimal("0.33333333333333333333"), Decimal("0.3333333333333333")),
        ("date", "2024-02-29", date(2024, 2, 29)),
        ("timestamp", date(2024, 2, 29), datetime(2024, 2, 29, tzinfo=UTC)),
        ("time", "17:00", time(17)),
        ("string", None, None),
    ],
)
def test_a_value_that_loses_nothing_fits(declared, value, fitted):
    assert repr(DeclaredType.parse(declared).fit(value)) == repr(fitted)


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("int", 2**31),
        ("long", 2**63),
        ("int", Decimal("1.9")),
        ("int", True),
        ("int", "1"),
        ("string", 5),
        ("boolean", "false"),
        ("decimal(4,2)", 100),
        ("decimal(4,2)", Decimal("1.234")),
        ("double", Decimal("1e400")),
        ("date", datetime(2024, 2, 29, 1, tzinfo=UTC)),
        ("date", "soon"),
    ],
)
def test_any_other_is_an_error(declared, value):
    with pytest.raises(EvaluationError):
        DeclaredType.parse(declared).fit(value)


def test_a_unit_bounds_how_fine_a_time_may_be():
    with pytest.raises(EvaluationError, match="finer than"):
        DeclaredType("time", unit="ms").fit(time(0, 0, 0, 1))
