import json

import pytest

from rulestream.rules.loader import load_ruleset
from rulestream.tools.explain import explain
from tests.engine.support import PLACEHOLDER, connect, envelope, struct
from tests.support.engine import traced
from tests.tools.support import ROOT, call, ruleset, ruleset_text, unsaved


def explained(rules, document):
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    return explain(traced(ruleset(rules) if isinstance(rules, str) else rules, data))


def text_of(rules, document):
    return "\n".join(line.strip() for line in explained(rules, document).lines())


def test_it_shows_each_part_and_what_was_written():
    rules = "- {name: r, field: n, test: a.b + 1 > 5 and never, fix: 'sum(x * 2 for x in xs)', message: 'n is {n}'}"
    assert text_of(rules, {"a": {"b": 2}, "xs": [1, 4], "n": 7}).splitlines()[1:-2] == [
        "FAIL  r  $.n",
        "test: a.b + 1 > 5 and never  =>  false",
        "a.b  =>  2",
        "a.b + 1  =>  3",
        "a.b + 1 > 5  =>  false",
        "fix: sum(x * 2 for x in xs)  =>  10",
        "xs  =>  [1,4]",
        "x  =>  1, 4",
        "x * 2  =>  2, 8",
        "(x * 2 for x in xs)  =>  [2,8]",
        "message: n is 7",
        "wrote n: 7 -> 10",
    ]


def test_it_says_why_each_rule_was_skipped():
    rules = unsaved("""
        ruleset: r
        stages:
          - name: first
            stop_on: FAIL
            rules:
              - {name: g, when: a > 5, all: [{name: m, test: a > 0}]}
              - {name: empty, each: "items[*]", test: qty > 0}
              - {name: missing, test: b > 0}
              - {name: nothing, field: c, set: b + 1}
              - {name: toast, test: len(long) > 0}
              - {name: p, until_pass: [{name: one, test: a == 1}, {name: two, test: a == 2}]}
              - {name: f, until_fail: [{name: one, test: a == 2}, {name: two, test: a == 1}]}
          - {name: second, rules: [{name: late, test: a == 1}]}
    """)
    steps = explained(rules, envelope({"a": 1, "long": PLACEHOLDER})).steps
    assert {step.rule: step.notes[0].removeprefix("skipped: ") for step in steps if step.status == "SKIP"} == {
        "g/m": "the when of g is not true",
        "empty": "items[*] has no elements",
        "missing": "the test is null",
        "nothing": "the value to set is null",
        "toast": "it needs a value that the source did not send",
        "p/two": "an earlier alternative was met",
        "f/two": "an earlier member of f failed",
        "late": "the run stopped on FAIL after the stage first",
    }
    assert "long  =>  (unavailable)" in text_of(rules, envelope({"a": 1, "long": PLACEHOLDER}))


def test_changed_shows_both_values_and_a_long_table_only_its_last_rows():
    assert "_before.a  =>  1\na as it came  =>  2" in text_of(
        "- {name: r, test: changed(a)}", envelope({"a": 2}, "u", {"a": 1})
    )
    rows = json.dumps([{"if": {"a": number}} for number in range(30)])
    [step] = explained(f"- {{name: t, table: {{rows: {rows}}}}}", {"a": 29}).steps
    assert (step.evaluations[-1].text, step.notes) == (
        "a == 29",
        ["10 earlier comparisons are not shown", "row 30 matches"],
    )


def test_an_error_shows_the_values_that_led_to_it():
    assert 'test: a > 5\na  =>  "x"\nerror: cannot put' in text_of("- {name: r, test: a > 5}", {"a": "x"})


def test_a_write_is_held_to_the_records_schema():
    document = connect(struct({"n": "int32"}), {"n": 1})
    assert explained("- {name: r, field: n, set: 1.5}", document).status == "FAIL"


def test_sensitive_values_and_all_that_comes_of_them_are_masked():
    rules = """
        - {name: a, field: copy, set: upper(who.mail)}
        - {name: b, test: "all(len(part) > 1 and upper(part) != 'X' for part in split(who.mail, '@'))"}
        - {name: c, test: "who != null and _root != null and text(cards) != '' and copy != _before.who.mail"}
        - {name: d, test: "sum(card.pin + 0 for card in cards) > 0 and all(card.kind != '' for card in cards)"}
        - {name: e, test: changed(who.mail) and who.mail > 5, message: "{who.mail}"}
        - {name: f, each: "cards[*]", field: pin, set: _value + 1}
        - {name: g, table: {rows: [{if: {who.mail: x}}]}}
        - {name: h, test: "all(c.pin > 0 for c in cards + [])"}
    """
    row = {"who": {"mail": "hush@quiet"}, "cards": [{"pin": 987654, "kind": "debit"}]}
    change = envelope(row, "u", {"who": {"mail": "hushed@before"}})
    shown = text_of(ruleset(rules, "sensitive: [who.mail, 'cards[*].pin']"), change)
    assert not [secret for secret in ("hush", "quiet", "98765") if secret in shown.lower()], shown
    assert 'card.kind  =>  "debit"' in shown
    assert "hushed@before" in text_of(rules, change)


@pytest.mark.parametrize(("name", "data"), [("orders", "orders.jsonl"), ("order-changes", "order-changes.jsonl")])
def test_it_agrees_with_the_compiled_rules(name, data):
    rules = load_ruleset(ROOT / f"rulesets/{name}.yaml")
    lines = (ROOT / "rulesets/data" / data).read_bytes().splitlines()[:4]
    for processed in (traced(rules, line) for line in lines):
        steps = [(step.rule, step.path, step.status) for step in explain(processed).steps if step.status]
        assert steps == [(entry.rule, entry.path, entry.status) for entry in processed.outcome.entries]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["in.jsonl"], 0, "name another as in.jsonl:2"),
        (["in.jsonl:2"], 0, "a  =>  2"),
        (["in.csv:3"], 0, "a  =>  8"),
        (['{"a": 9}'], 0, "a  =>  9"),
        (["--source"], 0, "def "),
        (["in.jsonl:3"], 2, "in.jsonl:3: it is a delete, on which no rules run"),
        (["in.jsonl:4"], 2, "in.jsonl:4: not valid JSON"),
        (["in.jsonl:9"], 2, "no record starts there"),
        (["orders/0/17"], 2, "add --config"),
        (["none.json"], 2, "none.json"),
        ([], 2, "name a record"),
    ],
)
def test_the_command_finds_the_record(write, arguments, status, words):
    write("in.jsonl", '{"a":1}\n{"a":2}\n' + json.dumps(envelope(None, "d", {"a": 1})) + "\n{oops\n")
    write("in.csv", "a,b\n7,x\n8,y\n")
    found, output = call("explain", write("r.yaml", ruleset_text("- {name: r, test: a > 0}")), *arguments)
    assert (found, words in output) == (status, True), output
