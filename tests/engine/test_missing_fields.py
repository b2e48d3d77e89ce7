import pytest

from rulestream.engine.missing_fields import MissingFields
from rulestream.expr.paths import parse_path


def warnings(fields, rows):
    absent = MissingFields(map(parse_path, fields))
    for row in rows:
        absent.look_at(row)
    return list(map(str, absent.found()))


def test_a_field_that_one_record_had_even_as_null_is_no_slip():
    assert warnings(["a", "items[*].qty"], [{}, {"a": None, "items": [{}, {"qty": 1}]}, {}]) == []


def test_nothing_is_missed_where_there_were_no_records():
    assert warnings(["a"], []) == []


@pytest.mark.parametrize(
    ("fields", "row", "warning"),
    [
        (["emial"], {"email": 1}, "rules read emial, and no record had it; did you mean email?"),
        (["zip"], {"email": 1}, "rules read zip, and no record had it"),
        (
            ["items[*].qtty"],
            {"qtty": 1, "items": [3, {"qty": 1}]},
            "rules read items[*].qtty, and no record had it; did you mean items[*].qty?",
        ),
        (
            ["adress.zip", "adress.city"],
            {"address": {}},
            "rules read adress, and no record had it; did you mean address?",
        ),
        (["order_id"], {"orderId": 1}, "rules read order_id, and no record had it; did you mean orderId?"),
        (["qty"], {"data": [{"QTY": 1}]}, "rules read qty, and no record had it; did you mean data[*].QTY?"),
        (["items[*].qty"], {"items": []}, "rules read the elements of items, and no record had any"),
    ],
)
def test_the_first_missing_step_is_named_with_its_nearest_neighbour(fields, row, warning):
    assert warnings(fields, [row]) == [warning]
