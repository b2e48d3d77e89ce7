import itertools
import json
import random
import re
from decimal import Decimal

import pytest

from rulestream.rules.lint import lint
from rulestream.rules.program import Program
from tests.tools.support import ruleset, unsaved


def warnings_for(rules, head=""):
    return [(found.check, found.diagnostic.message.partition(";")[0]) for found in lint(ruleset(rules, head))]


def table(*cells, key="qty", extra=""):
    rows = [{"if": {} if cell is ... else {key: cell}, "then": {"out": n}} for n, cell in enumerate(cells)]
    return f"- {{name: t, {extra}table: {{rows: {json.dumps(rows)}}}}}"


def group(*tests, extra=""):
    members = [{"name": f"a{n}", "set": n} | ({"test": test} if test else {}) for n, test in enumerate(tests, 1)]
    return f"- {{name: g, field: out, {extra}until_pass: {json.dumps(members)}}}"


@pytest.mark.parametrize(
    ("rules", "check", "message"),
    [
        (table("< 10", "> 10"), "gap", "no row takes qty = 10"),
        (table("[0..10)", ">= 10"), "gap", "no row takes qty = -1"),
        (table("<= 1.70", ">= 1.72"), "gap", "no row takes qty = 1.71"),
        (table("< 2024-03-01", "> 2024-03-01"), "gap", 'no row takes qty = "2024-03-01"'),
        (table(True, key="paid"), "gap", "no row takes paid = false"),
        (table("<= 10", ">= 10"), "overlap", "row 1 and row 2 overlap: both take qty = 10"),
        (table(["a", "b"], ["b", "c"]), "overlap", 'row 1 and row 2 overlap: both take qty = "b"'),
        (table("< 50", "[10..20]", ">= 50"), "unreachable", "row 2 is never reached: qty = 10 goes to row 1"),
        (table([1, None], 1.0), "unreachable", "row 2 is never reached: qty = 1 goes to row 1"),
        (group("not x == 'a'", "x == 'b'", "x == 'a'"), "unreachable", 'a2 is never reached: x = "b" goes to a1'),
        (table(..., 5), "unreachable", "row 2 is never reached: qty = 5 goes to row 1"),
        (table("delete", key="_op"), "unreachable", "row 1 matches nothing"),
        (table("< 10", ...), "null", "qty = null reaches the catch-all row 2"),
        (group("qty < 10", "10 < qty"), "gap", "no alternative takes qty = 10"),
        (group("not qty >= 10", "qty > 10 or qty > 20"), "gap", "no alternative takes qty = 10"),
        (group("qty <= 10", "qty >= 10"), "overlap", "a1 and a2 overlap: both take qty = 10"),
        (group("qty < 50", "0 < qty < 10", "qty >= 50"), "unreachable", "a2 is never reached: qty = 1 goes to a1"),
        (group(None, "is_email(x)"), "unreachable", "a2 is never reached: is_email(x) = true goes to a1"),
        (group("qty < 10", "qty < 50", None), "null", "qty = null reaches the catch-all a3"),
    ],
)
def test_a_flawed_decision_is_shown_with_an_example(rules, check, message):
    assert warnings_for(rules) == [(check, message)]


@pytest.mark.parametrize(
    "rules",
    [
        table("< 0", "[0..10)", ">= 10"),
        table(None, "< 10", "< 50", ...),
        table("<= 9", ">= 10"),
        table("<= 9.99", ">= 10"),
        table("<= 2024-02-29", ">= 2024-03-01"),
        table("DE", "FR"),
        table(1, True, "1", False, [0, None]),
        table(1, 2, 5),
        table(None, True, False, ...),
        table("[1..5]", "[6..7]", key="weekday(day)"),
        table("[0..10)", ">= 10", extra="when: qty >= 0, "),
        table("< 10", ..., extra="when: qty != null, "),
        table("< 10", extra="severity: PASS, "),
        group("qty == null", "qty < 10", "qty < 50", None),
        group("is_blank(qty)", "qty < 10", None),
        group("a < b", "a == b", "a > b"),
        group("len(name) < 3", "len(name) >= 3"),
        group("qty < 10", extra="fix: 0, "),
        "- {name: g, until_pass: [{name: a, test: qty < 0}, {name: b, test: qty > 100}]}",
        "- {name: f, field: qty, test: qty != null, fix: 0}\n" + group("qty < 10", None),
        "- name: all\n  until_fail:\n    - {name: ok, test: qty > 0, on_null: fail}\n    " + table("[1..5]", "> 5"),
        "- {name: g, field: o, until_pass: [{name: a, set: _item.x}, {name: b, set: 0}]}",
        """
        - name: discount
          table:
            rows:
              - {if: {vip: true}, then: {off: 20}}
              - {if: {total: ">= 1000", years: ">= 1"}, then: {off: 15}}
              - {if: {total: ">= 500", years: ">= 5"}, then: {off: 10}}
              - {status: WARN}
        """,
    ],
)
def test_a_sound_decision_has_no_warnings(rules):
    assert warnings_for(rules) == []


def test_a_declared_type_says_how_fine_the_values_are():
    assert warnings_for(table("<= 9", ">= 10"), "types: {qty: double}") == [("gap", "no row takes qty = 9.5")]
    assert warnings_for(table("<= 9", ">= 10"), "types: {qty: int}") == []


def test_a_stage_that_stops_the_run_guards_later_ones():
    text = """
        ruleset: r
        stages:
          - {stop_on: FAIL, rules: [{name: ok, test: qty >= 0}]}
          - rules: [%s]
    """ % table("[0..5]", "> 5").removeprefix("- ")  # noqa: UP031
    assert lint(unsaved(text)) == []
    assert [found.check for found in lint(unsaved(text.replace("stop_on: FAIL, ", "")))] == ["gap"]


def test_a_comment_allows_one_kind_of_warning():
    assert warnings_for(table("< 10", "> 10") + "  # lint: allow gap") == []
    assert warnings_for(table("< 10", "> 10") + "  # lint: allow overlap, null") == [("gap", "no row takes qty = 10")]


def test_a_table_too_large_to_search_is_skipped_with_a_warning(monkeypatch, caplog):
    monkeypatch.setattr("rulestream.rules.regions._MAX_STEPS", 5)
    assert warnings_for(table("< 10", "> 10")) == []
    assert "t is too large" in caplog.text


NUMBERS = [Decimal(half) / 2 for half in range(-2, 11)]


def random_cell(chance):
    """Its form in a table and as a test, and the values that it matches."""
    low, high = sorted(chance.sample(range(5), 2))
    return chance.choice(
        [
            (f"< {low}", f"{{}} < {low}", {n for n in NUMBERS if n < low}),
            (f"<= {high}", f"{high} >= {{}}", {n for n in NUMBERS if n <= high}),
            (f"> {high}", f"not {{}} <= {high}", {n for n in NUMBERS if n > high}),
            (f">= {low}", f"{{}} >= {low}", {n for n in NUMBERS if n >= low}),
            (f"[{low}..{high})", f"{low} <= {{}} < {high}", {n for n in NUMBERS if low <= n < high}),
            (f"({low}..{high}]", f"{low} < {{}} <= {high}", {n for n in NUMBERS if low < n <= high}),
            (f"!= {low}", f"{{}} != {low}", {n for n in NUMBERS if n != low}),
            ([low, high], f"{{}} in [{low}, {high}]", {low, high}),
        ]
    )


def random_rows(chance):
    """Every key is put in order somewhere, since otherwise only the values named would count."""
    while True:
        keys = chance.choice(["a", "ab"])
        rows = [
            {key: random_cell(chance) for key in keys if len(keys) == 1 or chance.random() < 0.8}
            for _ in range(chance.randint(2, 5))
        ]
        if all(rows) and all(any(key in row and re.search("[<>]", row[key][1]) for row in rows) for key in keys):
            return keys, rows


def example_in(warning):
    return {key: Decimal(number) for key, number in re.findall(r"\b([ab]) = ([-\d.]+)", warning.diagnostic.message)}


@pytest.mark.parametrize("as_group", [False, True])
def test_warnings_for_agree_with_brute_force_on_random_tables(as_group):
    chance, seen = random.Random(7), set()
    for _ in range(120):
        keys, rows = random_rows(chance)
        if as_group:
            rules = group(*(" and ".join(cell[1].format(key) for key, cell in row.items()) for row in rows))
        else:
            written = [{"if": {k: c[0] for k, c in row.items()}, "then": {"out": n}} for n, row in enumerate(rows, 1)]
            rules = f"- {{name: t, table: {{rows: {json.dumps(written)}}}}}"
        loaded = ruleset(rules, "types: {a: double, b: double}")
        program, found = Program(loaded), lint(loaded)
        records = [dict(zip(keys, each, strict=True)) for each in itertools.product([*NUMBERS, None], repeat=len(keys))]
        for record in records:
            program.run(record)
        full = [record for record in records if None not in record.values()]
        numbers = range(1, len(rows) + 1)
        matching = {n: [r for r in full if all(r[k] in c[2] for k, c in rows[n - 1].items())] for n in numbers}
        winning = {n: [record for record in full if record.get("out") == n] for n in numbers}

        def named(warning):
            return tuple(map(int, re.findall(r"(?:row |\ba)(\d)", warning.diagnostic.message)))

        def crossing(one, other, keys=keys):
            spans = [({r[key] for r in one}, {r[key] for r in other}) for key in keys]
            return any(r in other for r in one) and any(ours - theirs and theirs - ours for ours, theirs in spans)

        gaps, overlaps, unreachable = ([f for f in found if f.check == c] for c in ("gap", "overlap", "unreachable"))
        reached = {record.get("out") for record in records}
        assert bool(gaps) == any("out" not in record for record in full), rules
        assert {named(warning)[0] for warning in unreachable} == set(numbers) - reached, rules
        assert {named(warning)[1] for warning in overlaps} == {
            later
            for earlier, later in itertools.combinations(numbers, 2)
            if later in reached and rows[earlier - 1].keys() == rows[later - 1].keys()
            if crossing(winning[earlier], matching[later])
        }, rules
        for warning in gaps:
            program.run(record := example_in(warning))
            assert set(record) == set(keys), rules  # so no row wrote `out`
        for warning in overlaps:
            record = example_in(warning)
            assert all(record[key] in cell[2] for n in named(warning) for key, cell in rows[n - 1].items()), rules
        seen |= {frozenset(warning.check for warning in found)}
    assert {frozenset(), frozenset(["gap"]), frozenset(["overlap"]), frozenset(["unreachable"])} <= seen
