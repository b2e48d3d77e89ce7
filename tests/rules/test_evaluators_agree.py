from collections import Counter
from random import Random

import pytest

from rulestream.errors import SetupError
from rulestream.expr.paths import value_at
from rulestream.expr.values import copy_of
from rulestream.rules.program import Program
from tests.rules import random_rules
from tests.rules.support import from_text, run_program


def loadable_ruleset(random):
    while True:
        text = random_rules.ruleset_text(random)
        try:
            return text, from_text(text)
        except SetupError as raised:
            if "move the rule out of the group" not in str(raised):
                raise


def with_changes(record, fixed, places):
    """The record with only the reported places taken from the fixed one."""
    record = copy_of(record)
    for place in places:
        depth = next((n for n in range(1, len(place)) if type(value_at(record, place[:n])) not in (dict, list)), None)
        *parents, last = place[:depth]
        value_at(record, tuple(parents))[last] = value_at(fixed, place[:depth])
    return record


JSONPATHS = ["o.*", "*", "xs.*", "$..n", "..o", "o..*", "..xs[*]", "items[?(@.n > 0)]", "..[?(@.s != 'a')].items[*]"]


@pytest.mark.parametrize("seed", range(8))
def test_compiled_rules_give_what_the_interpreter_gives(seed, monkeypatch):
    if seed >= 6:
        monkeypatch.setattr(random_rules, "EACHES", [*JSONPATHS, "items[*]"])
    random, seen = Random(seed), Counter()
    for _ in range(40):
        text, ruleset = loadable_ruleset(random)
        compiled, interpreted = Program(ruleset), Program(ruleset, interpreted=True)
        for _ in range(25):
            record, context = random_rules.record_and_context(random)
            got, wanted = run_program(compiled, record, context), run_program(interpreted, record, context)
            assert repr(got) == repr(wanted), f"{text}\n{record}\n{context}"
            seen.update(key for entry in got[1] for key in (entry["status"], entry.get("reason"), *entry))
    rarest = min(seen[key] for key in ("PASS", "WARN", "FAIL", "null", "unavailable", "was", "error", "message", "row"))
    assert rarest > 20, "the rule sets no longer reach every kind of result"


def test_a_record_changes_only_where_the_outcome_says():
    random = Random(0)
    for _ in range(60):
        text, ruleset = loadable_ruleset(random)
        program = Program(ruleset)
        for _ in range(25):
            record, context = random_rules.record_and_context(random)
            fixed, _, _, places = run_program(program, record, context)
            assert with_changes(record, fixed, places) == fixed, text
