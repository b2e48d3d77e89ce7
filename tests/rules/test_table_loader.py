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
