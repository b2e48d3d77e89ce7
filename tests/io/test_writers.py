import csv
import io
import json

import pytest

from rulestream.io.writers import CsvWriter, escape_formula


def as_csv(*documents, from_table=False):
    output = io.BytesIO()
    writer = CsvWriter(output, "_quality")
    for document in documents:
        writer.write(document.encode(), from_table)
    writer.close()
    return list(csv.reader(io.StringIO(output.getvalue().decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "-5", "@SUM(A1)", " =1", "\t1", "\r1"])
def test_text_cannot_become_a_formula_in_a_cell_or_a_header(text):
    assert as_csv(json.dumps({text: text})) == [[f"'{text}"], [f"'{text}"]]


def test_a_negative_number_from_a_table_stays_one():
    assert as_csv('{"a":"-42.50","b":"-4-2"}', from_table=True)[1] == ["-42.50", "'-4-2"]


def test_values_keep_their_form():
    assert as_csv('{"a":-1.10,"b":null,"c":true,"d":[{"e":1.0}],"f":"x,\\"y\\"\\né"}')[1] == [
        *("-1.10", "", "true", '[{"e":1.0}]', 'x,"y"\né')
    ]


def test_a_field_that_comes_late_gets_a_column_before_the_result():
    assert as_csv('{"a":1,"_quality_status":"PASS"}', '{"b":2,"_quality_status":"FAIL"}') == [
        ["a", "b", "_quality_status"],
        ["1", "", "PASS"],
        ["", "2", "FAIL"],
    ]


@pytest.mark.parametrize("text", ["=1+1", " @x", "\uff1d1+1", "\nx", "\tx"])
def test_a_formula_is_escaped(text):
    assert escape_formula(text) == f"'{text}"
