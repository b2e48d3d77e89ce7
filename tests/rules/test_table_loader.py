import re
from decimal import Decimal

import pytest

from rulestream.errors import SetupError
from tests.rules.support import results, ruleset_of, run, shorthand


def table(*rows, hit="first"):
    return f"- {{name: t, table: {{hit: {hit}, rows: [{', '.join(rows)}]}}}}"


@pytest.mark.parametrize(
    ("cell", "matched", "others"),
    [
        ("5", [5], ["5", 6, None]),
        ("'5'", ["5"], [5]),
        ("[a, null]", ["a", None], ["b"]),
        ("null", [None], [0, ""]),
        ("'!= a'", ["b", 1], ["a", None]),
        ("'!= null'", [0], [None]),
        ("'(0..1]'", [1], [0, 2, None]),
        ("'[-5..0)'", [-5], [0]),
        ("'≤ 2'", [2], [3]),
        ("['0-2', '-', 'DE, AT']", ["0-2", "-", "DE, AT"], [1, "DE"]),
        ("'>= 2024-01-01'", ["2024-01-01"], ["2023-12-31"]),
    ],
)
def test_a_cell_matches(cell, matched, others):
    rules = table(f"{{if: {{x: {cell}}}}}")
    assert [results(rules, {"x": value}) for value in matched] == [["t $ PASS row=1"]] * len(matched)
    assert [results(rules, {"x": value}) for value in others] == [["t $ FAIL"]] * len(others)


def test_a_tables_was_holds_the_fields_that_it_overwrote():
    found = results(table("{then: {a: 1, b.c: 2, same: 3, new: 4}}"), {"a": "x", "b": {"c": None}, "same": 3})
    assert found == ['t $ PASS row=1 was={"a":"x","b.c":null}']


def test_a_row_is_written_whole_or_not_at_all():
    row, [entry] = run(ruleset_of(table("{then: {a: 1, b: x}}"), "types: {b: int}\n"), {})
    assert (row, shorthand(entry)) == ({}, "t $ FAIL error")


def test_an_overlap_names_both_rows_and_a_record():
    rows = ["{if: {n: '< 10', s: a}}", "{if: {n: '>= 10'}}", "{if: {n: '(9..10)', s: [a, b]}}"]
    with pytest.raises(SetupError, match=r'rows 1 and 3 of t overlap: both match n = 9\.5, s = "a"'):
        ruleset_of(table(*rows, hit="unique"))
    assert ruleset_of(table(*rows, hit="unique"), "types: {n: int}\n")


def test_a_spreadsheets_table_reads_as_the_inline_one(tmp_path):
    lines = ["If: n;if:s;then:code;then:rate;Status", "[0,5..2];[a, b];007;1,5;warn", ";null;'1';TRUE;"]
    (tmp_path / "t.csv").write_text("\r\n".join(lines), encoding="utf-16")
    inline = table(
        "{if: {n: '[0.5..2]', s: [a, b]}, then: {code: '007', rate: 1.5}, status: WARN}",
        "{if: {s: null}, then: {code: '1', rate: true}}",
    )
    assert ruleset_of("- {name: t, table: {file: t.csv}}", folder=tmp_path).version == ruleset_of(inline).version


def test_a_bad_cell_is_rejected_at_its_line(tmp_path):
    (tmp_path / "t.csv").write_text("if:n,status\n1,PASS\n2,FINE\n")
    with pytest.raises(SetupError, match=r"t\.csv:3:1: column status: write PASS, WARN or FAIL"):
        ruleset_of("- {name: t, table: {file: t.csv}}", folder=tmp_path)


def test_a_long_table_compiles():
    rules = table(*(f"{{if: {{n: {n}}}, then: {{x: {n}}}}}" for n in range(400)), hit="unique")
    assert results(rules, {"n": 399}) == ["t $ PASS row=400"]


def test_an_overlap_is_found_among_thousands_of_rows(tmp_path):
    rows = "".join(f"[{n}..{n + 1}),band {n}\n" for n in range(2000))
    (tmp_path / "t.csv").write_text(f"if:n,then:band\n{rows}77.5,odd\n")
    with pytest.raises(SetupError, match=r"rows 78 and 2001 of t overlap: both match n = 77\.5"):
        ruleset_of("- {name: t, table: {hit: unique, file: t.csv}}", folder=tmp_path)


def test_a_tables_was_is_masked_whole_if_it_would_show_a_sensitive_value():
    rules, head = table("{then: {pin: 0, n: 0}}"), "sensitive: [pin]\n"
    assert results(rules, {"pin": 1234, "n": 1}, head) == ["t $ PASS row=1 was=***"]
    assert results(rules, {"n": 1}, head) == ['t $ PASS row=1 was={"n":1}']


def test_staggered_rows_that_no_one_key_separates_are_unique(tmp_path):
    rows = "".join(f'"[{n}..{n + 2})",[{n % 2}..{n % 2 + 1})\n' for n in range(3000))
    (tmp_path / "t.csv").write_text(f"if:a,if:b\n{rows}")
    assert len(ruleset_of("- {name: t, table: {hit: unique, file: t.csv}}", folder=tmp_path).rules[0].rows) == 3000


def test_a_table_in_which_all_rows_overlap_reports_a_hundred(tmp_path):
    (tmp_path / "t.csv").write_text("if:a,if:b\n" + "".join(f"> {n},< {n}\n" for n in range(3000)))
    with pytest.raises(SetupError) as raised:
        ruleset_of("- {name: t, table: {hit: unique, file: t.csv}}", folder=tmp_path)
    assert len(raised.value.diagnostics) == 100


def from_cells(folder, *cells, head="", then="1"):
    (folder / "t.csv").write_text("if:x;then:y\n" + "".join(f"{cell};{then}\n" for cell in cells), encoding="utf-8")
    return ruleset_of("- {name: t, table: {file: t.csv}}", head, folder)


@pytest.mark.parametrize(
    ("cell", "declared", "value", "other"),
    [
        ("≤ 2", None, 2, 3),
        ("≠ DE", None, "AT", "DE"),
        ("1.5", None, Decimal("1.5"), 15),
        ("31.01.2024", "date", "2024-01-31", "2024-02-01"),
        ("31.01.2024", None, "2024-01-31", "2024-02-01"),
        ("31.01.2024", None, "31.01.2024", "01.02.2024"),
        ("[1/31/2024..2/13/2024]", "date", "2024-02-01", "2024-03-01"),
        (">= 31-Jan-24", None, "2024-01-31", "2024-01-30"),
        ("yes", "boolean", True, False),
        ("007", "int", 7, 8),
        ("18-25", "string", "18-25", "19"),
        ("'0-2'", None, "0-2", 1),
        *((text, None, text, "x") for text in ("12345-6789", "2024-01", "N/A", "A-1", "Korea, South", "not known")),
    ],
)
def test_a_cell_as_people_type_it_is_understood(tmp_path, cell, declared, value, other):
    ruleset = from_cells(tmp_path, cell, head=f"types: {{x: {declared}}}\n" if declared else "", then="4,50")
    assert [run(ruleset, {"x": each})[0].get("y") for each in (value, other)] == [Decimal("4.50"), None]


MISTAKES = {
    "write [0..2]": ["0-2", "0 \u2013 2", "0 to 2"],
    "leave the cell out": ["-", "*"],
    "write a list as": ["DE, AT", "DE|AT", "open, paid", "DE or AT", "(DE, AT)", "in (1, 2)", "'DE', 'AT'", "= 1 or 2"],
    "write a range as": ["0..2", "between 1 and 5", "5.."],
    "write a comparison as": ["5+", "=< 2", "kg > 2"],
    "write != and": ["not(DE)", "not DE"],
    "write null": ["NULL", "is null", "not null"],
}


@pytest.mark.parametrize(("cell", "remedy"), [(cell, remedy) for remedy, cells in MISTAKES.items() for cell in cells])
def test_a_condition_that_is_not_understood_is_rejected_at_its_place(tmp_path, cell, remedy):
    with pytest.raises(SetupError, match=rf"t\.csv:3:1: column if:x: .*{re.escape(remedy)}"):
        from_cells(tmp_path, "a", cell)
    with pytest.raises(SetupError, match=re.escape(remedy)):
        ruleset_of(table(f'{{if: {{x: "{cell}"}}}}'))


@pytest.mark.parametrize(
    ("cells", "head", "message"),
    [
        (["< 1", "2 kg"], "", "2 kg is not a number"),
        (["30.02.2024"], "types: {x: date}\n", "30.02.2024 is not a date"),
        (["01/02/2024"], "", "add `date_order: dmy` or `date_order: mdy`"),
    ],
)
def test_a_cell_that_is_not_of_its_columns_kind_is_rejected(tmp_path, cells, head, message):
    with pytest.raises(SetupError, match=message):
        from_cells(tmp_path, *cells, head=head)


def test_a_written_date_is_read_where_it_is_declared_and_else_gets_a_warning(tmp_path, caplog):
    assert run(from_cells(tmp_path, "a", head="types: {y: date}\n", then="31.01.2024"), {"x": "a"})[0]["y"].day == 31
    assert not caplog.text
    assert run(from_cells(tmp_path, "a", then="31.01.2024"), {"x": "a"})[0]["y"] == "31.01.2024"
    assert "column then:y has text such as a date" in caplog.text
