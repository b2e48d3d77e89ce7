import pytest

from rulestream.errors import SetupError
from rulestream.expr.paths import parse_path
from rulestream.profiles.model import masked
from rulestream.results.result import Status
from rulestream.rules.loader import load_ruleset
from rulestream.rules.program import Program
from tests.profiles.support import exact, learned, orders, refined, write_profile


@pytest.fixture(scope="module")
def reference():
    return learned(exact(orders(300)))


@pytest.fixture
def ruleset(tmp_path, reference):
    def load(*profiles, rule="{name: usual, profile: orders.profile.json}"):
        write_profile(tmp_path / "orders.profile.json", *profiles or [reference])
        (tmp_path / "rules.yaml").write_text(f"ruleset: orders\nstages:\n  - rules:\n      - {rule}\n")
        return load_ruleset(tmp_path / "rules.yaml")

    return load


def violations(ruleset, **changes):
    outcome, details = Program(ruleset).run(exact(orders(1, seed=9, start=10**6, **changes)[0]))
    return outcome.status, [each.rule for each in outcome.entries if each.status in (Status.WARN, Status.FAIL)], details


def test_usual_records_pass_whatever_their_ids_and_times(ruleset):
    program = Program(ruleset())
    assert {program.run(record)[0].status for record in exact(orders(200, seed=1, start=10**6))} == {Status.PASS}


@pytest.mark.parametrize(
    ("changes", "rule", "words"),
    [
        ({"total": 900}, "total", "900 is unusual: it is usually a number from"),
        ({"total": "100"}, "total", "text"),
        ({"total": None}, "total", "null is unusual"),
        ({"id": "7"}, "id", "needs a number"),
        ({"code": 7}, "code", "it is usually text"),
        ({"code": None}, "code", "null is unusual"),
        ({"status": "held"}, "status", "usually one of 'open', 'paid', 'void'"),
        ({"status": None}, "status", "null is unusual"),
        ({"gift": "yes"}, "gift", "true or false"),
        ({"at": "soon"}, "at", "a date or a timestamp"),
        ({"items": [{"qty": 1}, {"qty": -1}]}, "items-each-qty", "-1 is unusual"),
    ],
)
def test_an_unusual_value_warns(ruleset, changes, rule, words):
    status, rules, [detail] = violations(ruleset(), **changes)
    assert (status, rules) == (Status.WARN, [f"usual/{rule}"])
    assert words in detail


def test_the_rule_may_have_its_own_severity(ruleset):
    failing = ruleset(rule="{name: usual, profile: orders.profile.json, severity: FAIL}")
    assert violations(failing, total=900)[0] is Status.FAIL


@pytest.mark.parametrize(
    "change", [{"max": 1000}, {"limits": {"max": 900}}, {"role": "ignored"}, {"ignore": ["range"]}]
)
def test_a_refinement_changes_the_verdict_and_the_version(ruleset, reference, tmp_path, change):
    before, after = ruleset(), ruleset(refined(reference, "total", **change))
    assert violations(after, total=900)[0] is Status.PASS
    assert before.version != after.version
    assert tmp_path / "orders.profile.json" in after.files


def test_a_sensitive_value_stays_out_of_the_result(ruleset, reference):
    hidden = masked(reference, frozenset(map(parse_path, ["total", "code"])))
    status, rules, details = violations(ruleset(hidden), total="secret", code=12345)
    assert (status, len(rules)) == (Status.WARN, 2)
    assert not any("secret" in detail or "12345" in detail for detail in details)


def test_odd_names_and_values_load(ruleset):
    records = [{"a b": "it's {x}", "a.b": 'say "\\b"\n', "a-b": "\u2028", "$": 1, "": [["é"]]}] * 30
    program = Program(ruleset(learned(records)))
    assert program.run(records[0])[0].status is Status.PASS
    assert program.run(records[0] | {"a b": "other"})[0].status is Status.WARN


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("{name: usual, profile: nowhere.json}", "nowhere.json: no such file"),
        ("{name: usual, profile: rules.yaml}", "a profile is JSON"),
        ("{name: usual, profile: orders.profile.json, test: true}", "test does not go with profile"),
        ("{name: usual, profile: [a]}", "rules.yaml:4"),
    ],
)
def test_a_wrong_rule_is_rejected(ruleset, rule, words):
    with pytest.raises(SetupError, match=words):
        ruleset(rule=rule)


def test_a_whole_database_is_rejected(ruleset, reference):
    with pytest.raises(SetupError, match="several tables"):
        ruleset(reference, learned([{"a": 1}], "other"))
