from decimal import Decimal

import pytest

from rulestream.expr.values import Kind, to_text
from rulestream.io.cells import PARSERS, AmbiguousCellError, apparent_kind, conventions_of, read_number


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
    with pytest.raises(AmbiguousCellError):
        read_number(cell, None)


def test_a_cell_shows_a_convention_only_if_it_has_one_reading():
    cells = ["1.234", "2,5", "31.01.2024", "1/31/2024", "1/2/2024", "x"]
    assert list(map(conventions_of, cells)) == [[".", ","], [","], ["dmy"], ["mdy"], ["dmy", "mdy"], []]


@pytest.mark.parametrize(
    ("kind", "cell", "iso"),
    [
        *(
            (Kind.DATE, cell, "2014-07-03")
            for cell in ("2014-7-3", "2014/07/03", "2014.07.03", "3.7.2014", "3. 7. 2014")
        ),
        *(
            (Kind.DATE, cell, "2014-07-03")
            for cell in ("3-Jul-14", "03 JULY 2014", "Jul 3, 2014", "2014-07-03 00:00:00")
        ),
        (Kind.DATE, "31/12/99", "1999-12-31"),
        (Kind.TIMESTAMP, "2024-03-01 10:00:00 UTC", "2024-03-01T10:00:00Z"),
        (Kind.TIMESTAMP, "2024-03-01 10:00:00.1234560 +02:00", "2024-03-01T08:00:00.123456Z"),
        (Kind.TIMESTAMP, "1/31/2024 12:05 AM", "2024-01-31T00:05:00Z"),
        (Kind.TIMESTAMP, "31.01.2024, 7:05:09", "2024-01-31T07:05:09Z"),
        (Kind.TIME, "5:30 pm", "17:30:00"),
    ],
)
def test_dates_and_times_are_read_in_their_usual_spellings(kind, cell, iso):
    assert to_text(PARSERS[kind](cell, None)) == iso


@pytest.mark.parametrize("cell", ["30.02.2024", "13/13/2024", "1-2-3", "Foo 3, 2014", "2024-01-31 10:00", "1.2.2024 x"])
def test_other_cells_are_no_dates(cell):
    assert PARSERS[Kind.DATE](cell, None) is None


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", "1|2,5|n/a", Kind.NUMBER),
        ("n", "1|007", Kind.TEXT),
        ("shipZipCode", "41190|81333", Kind.TEXT),
        ("hotel", "41190|81333", Kind.NUMBER),
        ("day", "2-Jun-06|3-Jul-07", Kind.DATE),
        ("day", "1/2/2024 10:00|1/13/2024 10:00", Kind.TIMESTAMP),
        ("day", "1/2/2024|1/3/2024", Kind.TEXT),
        ("version", "1.10.12|2.11.10", Kind.TEXT),
    ],
)
def test_a_column_has_the_kind_of_most_of_its_cells(name, cells, kind):
    assert apparent_kind(name, cells.split("|"), None) is kind
