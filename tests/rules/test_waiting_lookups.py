"""Lookups with `many` and `wait`, as far as they work without Kafka."""

import json

import pytest

from rulestream.errors import SetupError
from rulestream.expr.lookups import LookupPendingError
from rulestream.rules import lookup_files
from rulestream.rules.program import Program
from tests.rules.support import results, ruleset_of, run

ROWS = [{"order": 1, "qty": 2}, {"order": 2, "qty": 5}, {"order": 1, "qty": 2}, {"order": 1, "qty": 3}]
FILES = {
    "rows.csv": "order,qty\n1,2\n2,5\n1,2\n1,3\n",
    "rows.json": json.dumps(ROWS),
    "lists.json": json.dumps({key: [row for row in ROWS if row["order"] == key] for key in (1, 2, 3)}),
}


@pytest.mark.parametrize("unpacked_rows", [0, 2, 100])
@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_a_keys_rows_in_their_order(name, unpacked_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(lookup_files, "_UNPACKED_ROWS", unpacked_rows)
    (tmp_path / name).write_text(FILES[name])
    head = f"lookups: {{l: {{file: {name}, key: order, many: true, types: {{qty: int}}}}}}\n"
    rules = """- {name: l, field: out, set: "[[row.qty for row in lookup('l', id)] for id in [1, 2, 3, null]]"}"""
    assert run(ruleset_of(rules, head, tmp_path), {})[0] == {"out": [[2, 2, 3], [5], [], []]}


def test_a_record_never_waits_outside_a_pipeline():
    head = "lookups: {l: {topic: t, key: k, many: true, wait: 1h}}\n"
    assert results("""- {name: a, test: "len(lookup('l', 1)) == 0"}""", {}, head) == ["a $ PASS"]


def test_many_and_wait_are_part_of_the_version():
    options = ["", "many: true", "wait: 0s", "wait: 1m", "wait: 60s"]
    heads = [f"lookups: {{l: {{topic: t, key: k, {each}}}}}\n" for each in options]
    assert len({ruleset_of("- {name: a}", head).version for head in heads}) == 4


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize(
    "rule",
    [
        """test: "lookup('l', 1) != null" """,
        """when: "lookup('l', 1)", all: [{name: b}]""",
        """each: "xs[*]", until_pass: [{name: b, set: "lookup('l', _item)"}]""",
        """test: false, message: "{lookup('l', 1)}" """,
        "table: " + json.dumps({"rows": [{"if": {"lookup('l', 1)": n}} for n in range(40)]}),
    ],
    ids=["test", "when", "alternative", "message", "long table"],
)
def test_a_wait_is_not_a_rules_error(rule, interpreted):
    def wait(key, _):
        raise LookupPendingError(lookup, key)

    ruleset = ruleset_of(f"- {{name: a, {rule}}}", "lookups: {l: {topic: t, wait: 1s}}\n")
    lookup = ruleset.lookups["l"]
    lookup.on_unsettled = wait
    with pytest.raises(LookupPendingError):
        Program(ruleset, interpreted=interpreted).run({"xs": [1]})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("values: {}, wait: 5s", "only a lookup from a topic can wait"),
        ("topic: t, wait: 5", "with its unit"),
        ("topic: t, many: true", "many needs `key`"),
        ("values: {1: {a: 1}}, many: true", "a key has a list of rows"),
        ("file: l.json, many: true", "entry 1: with `many`, a key has a list of rows"),
    ],
)
def test_a_wrong_declaration_is_explained(options, words, tmp_path):
    (tmp_path / "l.json").write_text('{"1": {"a": 1}}')
    with pytest.raises(SetupError, match=words):
        ruleset_of("- {name: a}", f"lookups: {{l: {{{options}}}}}\n", tmp_path)
