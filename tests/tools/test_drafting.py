import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.results.result import Status
from rulestream.rules.loader import build_ruleset, load_ruleset
from rulestream.rules.program import Program
from rulestream.tools.drafting import draft_from_profile
from tests.profiles.support import exact, learned, orders
from tests.support.command import rulestream
from tests.tools.support import call

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=6),
    st.sampled_from(["2024-01-31", "2024-01-31T10:00:00Z", "10:00"]),
)
NAMES = st.one_of(st.sampled_from(["a", "b", "_value", "in", "$", "*"]), st.text(max_size=3))
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2))


def program_for(records):
    return Program(
        build_ruleset(Document.parse(SourceFile(Path("suggested.yaml"), draft_from_profile(learned(records)))))
    )


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=1, max_size=3), st.sampled_from([1, 25]))
def test_whatever_was_learned_passes_the_suggested_rules(records, copies):
    program = program_for(exact(records) * copies)
    assert {program.run(record)[0].status for record in exact(records)} == {Status.PASS}


def test_the_suggested_rules_fail_what_is_missing_and_warn_of_what_is_unusual():
    program = program_for(exact(orders(200)))

    def status(**changes):
        return program.run(exact(orders(1, **changes)[0]))[0].status

    assert [status(), status(total=None), status(gift=1)] == [Status.PASS, Status.FAIL, Status.FAIL]
    assert [status(total=900), status(status="held"), status(code="AW1")] == [Status.WARN] * 3


def drafted(command, sample):
    """The tests of the rules that the command drafts, by name."""
    if command == "init":
        assert call("init", "--from", sample)[0] == 0
        assert call("test")[0] == 0
    else:
        call("profile", "learn", sample, "-o", "p.json")
        call("profile", "suggest", "p.json", "-o", "in.yaml")
    return {rule.name: rule.test.text for rule in load_ruleset(Path("in.yaml")).rules}


@pytest.mark.parametrize("command", ["init", "suggest"])
@pytest.mark.parametrize("sample", ["in.csv", "in.jsonl"])
def test_drafted_rules_are_ones_to_keep(write, command, sample):
    rng, names = random.Random(1), ["zip", "shipped", "is_gift", "status", "longitude", "note"]
    rows = [
        [
            str(rng.randrange(10000, 99999)),
            f"{n % 28 + 1}-Jan-06",
            n % 2,
            10 * (n % 3),
            rng.randrange(-1790, 1790) / 10,
            "x" * n,
        ]
        for n in range(1, 121)
    ]
    lines = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    write(sample, "\n".join(lines if sample == "in.jsonl" else [",".join(map(str, row)) for row in [names, *rows]]))
    checks = [name for name in drafted(command, sample) if not name.endswith("-present")]
    assert len(checks) == 5

    def warnings(row):
        data = (
            json.dumps(dict(zip(names, row, strict=True)))
            if sample == "in.jsonl"
            else f"{','.join(names)}\n{','.join(map(str, row))}"
        )
        done = rulestream("validate", "in.yaml", "--results", "violations", write(f"later-{sample}", data))
        record = json.loads(done.stdout)
        return record["zip"], [each["rule"] for each in record["_quality"]["results"] if each["status"] == "WARN"]

    assert warnings(["04842", "9-Feb-07", 0, 20, 180, "y"]) == ("04842", [])
    assert warnings(["4842", "soon", 2, 15, 190, "y"]) == ("4842", checks)


@pytest.mark.parametrize("command", ["init", "suggest"])
def test_a_few_records_get_few_rules_and_those_for_the_outer_fields(write, command):
    rows = [{"names": {f"k{key}": {"a": n, "b": n} for key in range(200)}, "total": n} for n in range(35)]
    rules = drafted(command, write("in.jsonl", "\n".join(map(json.dumps, rows))))
    assert (len(rules), "total-present" in rules) == (70, True)
    assert "# Left out: " in Path("in.yaml").read_text()
