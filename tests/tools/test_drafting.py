from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.results.result import Status
from rulestream.rules.loader import build_ruleset
from rulestream.rules.program import Program
from rulestream.tools.drafting import draft_from_profile
from tests.profiles.support import exact, learned, orders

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
