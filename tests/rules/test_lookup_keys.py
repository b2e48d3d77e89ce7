"""Lookups whose key has several parts."""

import pytest

from rulestream.errors import SetupError
from rulestream.rules.lint import lint
from tests.rules.support import ruleset_of, run

RULES = """- {name: r, field: found, set: "lookup('rates', k, 'none')"}"""
FILES = {
    "rates.csv": 'a,b,rate\nDE,1,low\nDE,2,high\n"x,y",z,comma\n',
    "rates.json": '[{"a":"DE","b":1.0,"rate":"low"},{"a":"DE","b":"2","rate":"high"},'
    '{"a":"x,y","b":"z","rate":"comma"}]',
    "partial.csv": "a,b\nDE,1\nDE,\n",
    "object.json": '{"DE": 1}',
}


@pytest.fixture
def load(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return lambda source, rules=RULES: ruleset_of(rules, f"lookups: {{rates: {{key: [a, b], {source}}}}}\n", tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        "file: rates.csv, value: rate",
        "file: rates.json, value: rate",
        "values: {DE: {1: low, 2: high}, 'x,y': {z: comma}}",
    ],
)
def test_each_part_compares_as_a_key_does(load, source):
    keys = [["DE", 1], ["DE", "1"], ["DE", 2], ["x,y", "z"], ["x", "y,z"], [1, "DE"], ["DE", None], None]
    ruleset = load(source)
    assert [run(ruleset, {"k": key})[0]["found"] for key in keys] == ["low", "low", "high", "comma", *["none"] * 4]


@pytest.mark.parametrize("key", ["DE", '["DE","1"]', ["DE"], ["DE", 1, 2]], ids=str)
def test_a_key_of_another_form_is_the_rules_error(load, key):
    [entry] = run(load("file: rates.csv"), {"k": key})[1]
    assert entry["error"] == "the key of the lookup rates is a list of [a, b]"


@pytest.mark.parametrize("key", ["'DE'", "[k]"])
def test_lint_finds_a_key_of_another_form(load, key):
    [warning] = lint(load("file: rates.csv", RULES.replace(" k,", f" {key},")))
    assert "is a list of [a, b]" in warning.diagnostic.message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("file: partial.csv", "partial.csv:3: this row has no a or no b"),
        ("file: object.json", "should hold an array of rows"),
        ("values: {DE: 7}", "entries nest by a, then b; write a mapping by b"),
    ],
)
def test_entries_without_a_whole_key_are_rejected(load, source, words):
    with pytest.raises(SetupError, match=words):
        load(source)
