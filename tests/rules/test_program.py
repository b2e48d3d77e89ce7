"""What rules do where the files in tests/cases stop, on both evaluators."""

from decimal import Decimal

import pytest

from rulestream.expr.context import Context
from rulestream.expr.values import UNAVAILABLE
from rulestream.rules.program import Program
from tests.rules.support import results, ruleset_of, run

UPDATE = Context(op="update", before=UNAVAILABLE, has_unreadable=True)


def fixed(rules, record, head="", context=UPDATE):
    return run(ruleset_of(rules, head), record, context)[0]


class TestWrites:
    def test_an_equal_value_changes_nothing(self):
        assert repr(fixed("- {name: a, field: n, set: 1.1}", {"n": Decimal("1.10")})) == "{'n': Decimal('1.10')}"
        assert fixed("- {name: a, field: a.b, set: null}", {}) == {}

    def test_true_is_not_one(self):
        assert results("- {name: a, field: n, set: true}", {"n": 1}) == ["a $.n PASS was=1"]

    def test_parents_are_created(self):
        rules = "- {name: a, each: 'xs[*]', all: [{name: b, field: p.q, set: 1}, {name: c, field: r, set: p.q + 1}]}"
        assert fixed(rules, {"xs": [None, {"p": None}]}) == {"xs": [{"p": {"q": 1}, "r": 2}] * 2}

    def test_a_parent_that_is_no_object_is_an_error(self):
        row, [entry] = run(ruleset_of("- {name: a, field: p.q, set: 1}"), {"p": "x"})
        assert (row, entry["error"]) == ({"p": "x"}, "cannot write within p: its kind is text, not object")

    def test_a_written_row_is_a_copy(self):
        rules = "- {name: a, field: x, set: \"lookup('l', 1)\"}\n- {name: b, field: x.n, set: x.n + 1}"
        assert fixed(rules, {}, "lookups: {l: {values: {1: {n: 1}}}}\n") == {"x": {"n": 2}}

    def test_a_value_that_does_not_fit_is_not_written(self):
        ruleset = ruleset_of("- {name: a, field: n, set: n / 2, severity: PASS}", "types: {n: int}\n")
        row, [entry] = run(ruleset, {"n": 3})
        assert (row, entry["status"], entry["error"]) == ({"n": 3}, "WARN", "the number 1.5 is not a whole number")

    def test_a_message_that_cannot_be_evaluated_holds_back_the_fix(self):
        rules = "- {name: a, field: n, test: n > 0, fix: 1, message: '{1 / n}'}"
        assert results(rules, {"n": 0}) == ["a $.n FAIL error"]
        assert fixed(rules, {"n": 0}) == {"n": 0}


class TestEach:
    def test_what_is_in_the_way_is_an_error_at_its_own_path(self):
        record = {"a": [{"b": 5}, {"b": {"c": [1]}}, {"b": {"c": "x"}}]}
        found = results("- {name: r, each: 'a[*].b.c[*]', test: _item > 0}", record)
        assert found == ["r $.a[0].b FAIL error", "r $.a[1].b.c[0] PASS", "r $.a[2].b.c FAIL error"]

    def test_a_member_keeps_the_index_of_its_groups_element(self):
        rules = "- {name: g, each: 'a[*]', all: [{name: m, each: 'b[*]', field: n}]}"
        assert results(rules, {"a": [{}]}) == ["g/m $.a[0].b[*].n SKIP"]
        assert results(rules, {}) == ["g/m $.a[*].b[*].n SKIP"]

    def test_a_groups_own_error_is_one_entry(self):
        rules = "- {name: g, when: n > 0, severity: WARN, all: [{name: a}, {name: b}]}"
        assert results(rules, {"n": "x"}) == ["g $ WARN error"]


class TestUntilPass:
    def test_a_group_can_be_an_alternative_and_its_writes_stay(self):
        rules = """
        - name: g
          until_pass:
            - {name: both, all: [{name: mark, field: x, set: 1}, {name: big, test: n > 9}]}
            - {name: small, test: n > 0}
        """
        assert fixed(rules, {"n": 1}) == {"n": 1, "x": 1}
        assert results(rules, {"n": 1})[2:] == ["g/small $ PASS uncounted", "g $ PASS"]

    def test_a_false_test_is_not_met_whatever_its_severity(self):
        rules = "- {name: g, until_pass: [{name: a, test: false, severity: PASS}]}"
        assert results(rules, {}) == ["g/a $ PASS uncounted", "g $ FAIL"]

    def test_a_lookup_that_finds_nothing_moves_on(self):
        rules = "- {name: g, field: x, until_pass: [{name: a, set: \"lookup('l', 1)\"}, {name: b, set: 2}]}"
        assert fixed(rules, {}, "lookups: {l: {values: {}}}\n") == {"x": 2}

    def test_an_unavailable_value_never_reaches_the_catch_all(self):
        rules = """
        - name: g
          field: size
          until_pass:
            - {name: short, test: len(notes) < 9, set: {value: S}}
            - {name: long, set: {value: L}}
        """
        record = {"notes": UNAVAILABLE}
        assert fixed(rules, record) == {"notes": UNAVAILABLE, "size": UNAVAILABLE}
        assert results(rules, record, context=UPDATE)[-1] == "g $.size SKIP unavailable"


class TestChanges:
    def test_the_placeholder_is_never_overwritten(self):
        found = results("- {name: a, field: notes, set: {value: x}}", {"notes": UNAVAILABLE}, context=UPDATE)
        assert found == ["a $.notes SKIP unavailable"]

    def test_only_a_text_field_gets_the_placeholder(self):
        assert fixed("- {name: a, field: size, set: len(notes)}", {"notes": UNAVAILABLE}) == {"notes": UNAVAILABLE}

    def test_a_verdict_stands_when_only_its_message_lacks_a_value(self):
        found = results("- {name: a, test: n > 0, message: 'was {_before.n}'}", {"n": 0}, context=UPDATE)
        assert found == ["a $ FAIL message=was (unavailable)"]

    def test_changed_compares_an_element_with_its_twin(self):
        context = Context(op="update", before={"xs": [{"n": 1}, {"n": 2}, {}]})
        found = results(
            "- {name: a, each: 'xs[*]', test: changed(n)}", {"xs": [{"n": 1}, {"n": 3}, {"n": None}]}, context=context
        )
        assert found == ["a $.xs[0] FAIL", "a $.xs[1] PASS", "a $.xs[2] FAIL"]


@pytest.mark.parametrize(
    "rules",
    [
        "- {name: a, test: false, message: '{user}, {upper(user.card)}, {_before.user.card}, {_key}, {_root}'}",
        "- {name: a, test: false, message: '{[u.card for u in [user]]} {user[name]}'}",
        "- {name: a, field: user, set: null}",
        "- {name: a, field: c, set: lower(user.card)}\n- {name: b, field: c, test: false, fix: 0, message: '{c}'}",
        "- {name: a, test: user.card > 0}",
        "- {name: a, test: 'any(c for c in user.card)'}",
        "- {name: a, test: 'any(c for c in user)'}",
        "- {name: a, each: 'user.card[*]'}",
        "- {name: a, field: typed, set: user.card + ''}",
        "- {name: a, until_pass: [{name: b, test: number(user.card) > 0}]}",
        "- {name: a, table: {rows: [{then: {user.card: x}}]}}",
    ],
)
def test_nothing_from_a_sensitive_path_shows(rules):
    record = {"user": {"card": "4111-x"}, "name": "card"}
    context = Context(key="4111-x", op="update", before=record)
    _, entries = run(ruleset_of(rules, "sensitive: [user.card]\ntypes: {typed: int}\n"), record, context)
    assert entries[-1].keys() & {"was", "message", "error"}
    assert "4111" not in str(entries)


def test_text_from_the_file_reaches_generated_code_only_as_a_constant():
    odd = r"""'); raise SystemExit #\n\"{{"""
    rules = f'- {{name: a, field: "{odd}", test: false, message: "{odd}", fix: {{value: "{odd}"}}}}'
    assert list(fixed(rules, {}).values()) == ["'); raise SystemExit #\n\"{{"]


def test_outcomes_are_reused_within_bounds():
    program = Program(ruleset_of("- {name: a, each: 'xs[*]', test: _item > 0}"))
    assert program.run({"xs": [1, 0]})[0] is program.run({"xs": [5, -1]})[0]
    for length in (50_000, 50_001, 50_002):
        outcome, _ = program.run({"xs": [1] * length})
        assert outcome.entries[-1].path == f"$.xs[{length - 1}]"
    assert len(program._outcomes) == 1


@pytest.mark.parametrize(
    ("written", "outcome"),
    [
        ("{n: 1.5}", "FAIL error"),
        ("{tags: [a, 1]}", "FAIL error"),
        ("{n: 1, tags: [a, null], other: 1.5}", "PASS"),
    ],
)
def test_the_parts_of_a_written_object_have_to_fit_their_types(written, outcome):
    head = 'types: {o.n: int, "o.tags[*]": string}\n'
    assert results(f"- {{name: a, field: o, set: {{value: {written}}}}}", {}, head) == [f"a $.o {outcome}"]


@pytest.mark.parametrize(
    ("keys", "is_text"),
    [
        ("set: _item.notes", True),
        ("set: title + notes, when: notes != null", True),
        ("set: 'coalesce(notes, title)'", True),
        ("set: _item.n, when: notes != null", False),
        ("set: n + len(notes)", False),
    ],
)
def test_a_copy_of_an_unavailable_text_gets_the_placeholder(keys, is_text):
    record = {"notes": UNAVAILABLE, "title": "a", "n": 1}
    row, _ = run(ruleset_of(f"- {{name: a, field: new, {keys}}}"), record, Context(has_unreadable=True))
    assert row.get("new") is (UNAVAILABLE if is_text else None)
