import pytest

from rulestream.errors import SetupError
from tests.rules.support import results, ruleset_of, run, spell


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
    assert (row, spell(entry)) == ({}, "t $ FAIL error")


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


def test_a_bad_cell_is_refused_at_its_line(tmp_path):
    (tmp_path / "t.csv").write_text("if:n,status\n1,PASS\n2,FINE\n")
    with pytest.raises(SetupError, match=r"t\.csv:3:1: column status: write PASS, WARN or FAIL"):
        ruleset_of("- {name: t, table: {file: t.csv}}", folder=tmp_path)


def test_a_long_table_compiles():
    rules = table(*(f"{{if: {{n: {n}}}, then: {{x: {n}}}}}" for n in range(400)), hit="unique")
    assert results(rules, {"n": 399}) == ["t $ PASS row=400"]


TEMPLATES = """
templates:
  between:
    params: [column, least, most]
    rule: {field: "${column}", test: "${least} <= _value <= ${most}", fix: "${most}", message: "over $${_value}"}
  percent:
    params: [column]
    rule: {use: between, with: {column: "${column}", least: 0, most: 100}, severity: WARN}
  loop: {rule: {use: loop}}
  broken: {rule: {test: uper(s)}}
"""


def test_a_template_can_use_another_and_own_keys_win():
    rules = "- {name: a, use: percent, with: {column: Share Held}, severity: FAIL}"
    assert results(rules, {"Share Held": 101}, TEMPLATES) == ["a $['Share Held'] FAIL was=101 message=over $101"]


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("use: percent", "percent needs column"),
        ("use: percent, with: {column: a, colum: b}", "did you mean column?"),
        ("use: loop", "uses itself"),
        ("use: broken", r"rules.yaml:11:25: .* \(in the template broken, used at rules.yaml:15\)"),
    ],
)
def test_a_bad_use_is_refused(use, words):
    with pytest.raises(SetupError, match=words):
        ruleset_of(f"- {{name: a, {use}}}", TEMPLATES)


def test_an_included_files_own_files_are_relative_to_it(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/common.yaml").write_text("include: [common.yaml]\nlookups: {l: {file: l.json}}\n")
    (tmp_path / "lib/l.json").write_text('{"1": "one"}')
    rules, head = "- {name: a, field: x, set: \"lookup('l', 1)\"}", "include: [lib/common.yaml]\n"
    assert run(ruleset_of(rules, head, tmp_path), {})[0] == {"x": "one"}
    with pytest.raises(SetupError, match="declared twice"):
        ruleset_of(rules, head + "lookups: {l: {values: {}}}\n", tmp_path)


def test_a_parameters_name_may_have_a_hyphen():
    head = 'templates: {given: {params: [the-column], rule: {field: "${the-column}", test: _value != null}}}\n'
    assert results("- {name: a, use: given, with: {the-column: n}}", {"n": 1}, head) == ["a $.n PASS"]


def test_a_lookups_repeated_key_is_refused_even_if_its_first_value_is_null(tmp_path):
    (tmp_path / "l.csv").write_text("code,name\nDE,\nDE,Germany\n")
    with pytest.raises(SetupError, match="an earlier row has the key DE"):
        ruleset_of("- {name: a}", "lookups: {l: {file: l.csv, key: code, value: name}}\n", tmp_path)


def test_an_overlap_is_found_among_thousands_of_rows(tmp_path):
    rows = "".join(f"[{n}..{n + 1}),band {n}\n" for n in range(2000))
    (tmp_path / "t.csv").write_text(f"if:n,then:band\n{rows}77.5,odd\n")
    with pytest.raises(SetupError, match=r"rows 78 and 2001 of t overlap: both match n = 77\.5"):
        ruleset_of("- {name: t, table: {hit: unique, file: t.csv}}", folder=tmp_path)


def test_a_tables_was_is_masked_whole_if_it_would_show_a_sensitive_value():
    rules, head = table("{then: {pin: 0, n: 0}}"), "sensitive: [pin]\n"
    assert results(rules, {"pin": 1234, "n": 1}, head) == ["t $ PASS row=1 was=***"]
    assert results(rules, {"n": 1}, head) == ['t $ PASS row=1 was={"n":1}']
