import math
from datetime import UTC, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest

from rulestream.expr.values import UnreadableValue, from_python


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("number", "text"), [(math.nan, "NaN"), (Decimal("NaN"), "NaN"), (-math.inf, "-Infinity")])
def test_a_number_that_is_not_finite_is_unreadable(number, text, strict):
    assert from_python({"a": (number,)}, strict=strict) == {"a": [UnreadableValue(text, "is not a finite number")]}


def test_floats_become_decimals_and_timestamps_utc():
    moment = datetime(2024, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))
    assert repr(from_python([0.1, moment])) == repr([Decimal("0.1"), datetime(2024, 1, 1, tzinfo=UTC)])


@pytest.mark.parametrize(
    ("value", "converted"),
    [(UUID(int=0), "00000000-0000-0000-0000-000000000000"), ({1: 2}, {"1": 2}), (time(8, tzinfo=UTC), time(8))],
)
def test_other_types_are_converted_unless_strict(value, converted):
    assert from_python(value) == converted
    with pytest.raises(TypeError):
        from_python(value, strict=True)
