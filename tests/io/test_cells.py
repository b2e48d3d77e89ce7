from decimal import Decimal

import pytest

from rulestream.io.cells import AmbiguousNumberError, evident_mark, read_number


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        (" 12 ", None, 12),
        ("－１２．５", None, Decimal("-12.5")),
        ("-7", None, -7),
        ("1.10", None, Decimal("1.10")),
        ("0,125", None, Decimal("0.125")),
        ("1,234.50", None, Decimal("1234.50")),
        ("1.234,50", None, Decimal("1234.50")),
        ("1\u00a0234,5", None, Decimal("1234.5")),
        ("1'234.5", None, Decimal("1234.5")),
        ("1.234.567", None, 1234567),
        ("\u22123,5", ",", Decimal("-3.5")),
        ("1,5E+03", ",", Decimal("1.5E+3")),
        ("1,234", ".", 1234),
        ("1,234", ",", Decimal("1.234")),
    ],
)
def test_numbers_are_read_exactly(cell, mark, number):
    assert repr(read_number(cell, mark)) == repr(number)


@pytest.mark.parametrize(
    "cell", ["", "NaN", "inf", "1_000", "12,5", "1,23,456", "1,234 567", "$5", "1.2.3", "١٢", "9" * 5000]
)
def test_other_cells_are_no_numbers(cell):
    assert read_number(cell, ".") is None


@pytest.mark.parametrize("cell", ["1,234", "-12.500"])
def test_three_digits_after_one_mark_are_not_guessed_at(cell):
    with pytest.raises(AmbiguousNumberError):
        read_number(cell, None)


def test_only_cells_with_one_reading_show_the_mark():
    assert evident_mark(["1.234", "5.678", "2,5", "7"]) == ","
    assert evident_mark(["1.234", "31.01.2024"]) is None
