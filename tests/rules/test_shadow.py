"""Shadow rules in the engine and the tools. tests/cases/shadow.toml has their results."""

import json
import re
from random import Random

import pytest

from rulestream.errors import SetupError
from rulestream.rules.lint import lint
from rulestream.rules.program import Program
from tests.engine.support import connect, consume, loads, processor, publish, record, schema_of, struct
from tests.rules import random_rules
from tests.rules.support import from_text, ruleset_of, ruleset_text, run_program
from tests.rules.test_evaluators_agree import loadable_ruleset
from tests.support.command import rulestream
from tests.tools.support import ROOT, call

LIVE = "- {name: now, field: n, test: n < 100}\n"
BOTH = LIVE + "- {name: soon, field: added, test: n < 10, fix: 10, mode: shadow}\n"


def add_shadow_rules(random, rules, *, is_alternative=False):
    for rule in rules:
        for mode in rule.keys() & {"all", "until_fail", "until_pass"}:
            add_shadow_rules(random, rule[mode], is_alternative=mode == "until_pass")
    if random.random() < 0.5:
        new = random_rules.rule(random, f"new{random.getrandbits(32)}", 2, is_alternative=is_alternative)
        rules.insert(random.randint(0, len(rules)), new | {"mode": "shadow"})


@pytest.mark.parametrize("seed", range(2))
def test_adding_shadow_rules_anywhere_changes_nothing_else(seed):
    random, violations = Random(seed), 0
    for _ in range(30):
        text, without = loadable_ruleset(random)
        content = json.loads(text)
        for stage in content["stages"]:
            add_shadow_rules(random, stage["rules"])
        try:
            ruleset = from_text(json.dumps(content))
        except SetupError:
            continue
        lint(ruleset)
        programs = Program(without), Program(ruleset), Program(ruleset, interpreted=True)
        for _ in range(15):
            given = random_rules.record_and_context(random)
            wanted, (row, entries, *rest), interpreted = (run_program(program, *given) for program in programs)
            assert repr((row, entries, *rest)) == repr(interpreted)
            assert repr((row, [entry for entry in entries if "shadow" not in entry], *rest)) == repr(wanted)
            violations += sum("shadow" in entry and entry["status"] == "FAIL" for entry in entries)
    assert violations > 100


def test_a_long_table_writes_nothing():
    rows = [{"if": {"n": n}, "then": {"size": n}, "status": "WARN"} for n in range(50)]
    rules = processor(f"- {json.dumps({'name': 't', 'mode': 'shadow', 'table': {'rows': rows}})}")
    output = loads(rules.process(b'{"n": 40}')[0])
    assert ("size" in output, output["_quality"]["status"], output["_quality"]["results"][0]["row"]) == (
        False,
        "PASS",
        41,
    )


def test_a_unique_rule_remembers_in_shadow():
    rules = processor("- {name: once, field: id, unique: true, mode: shadow}")
    results = [loads(rules.process(b'{"id": 1}')[0])["_quality"] for _ in range(2)]
    assert [(each["status"], each["results"][0]["status"]) for each in results] == [("PASS", "PASS"), ("PASS", "FAIL")]


def test_the_mode_is_part_of_the_version():
    assert ruleset_of(BOTH).version != ruleset_of(BOTH.replace(", mode: shadow", "")).version


def test_avro_has_the_field_only_with_shadow_rules_and_is_compatible_both_ways(registry, avro_judge):
    value = publish(registry, record({"n": "int"}), {"n": 12})
    old, new = (processor(rules, registry=registry).process(value, output="out")[0] for rules in (LIVE, BOTH))
    entries = consume(registry, new)["_quality"]["results"]
    assert [(entry["counted"], entry["shadow"]) for entry in entries] == [(None, None), (False, True)]
    schemas = [json.dumps(schema_of(registry, each)) for each in (old, new)]
    assert [("shadow" in each, "added" in each) for each in schemas] == [(False, False), (True, False)]
    assert avro_judge.objection(schemas[:1], schemas[1:]) == avro_judge.objection(schemas[1:], schemas[:1]) == ""


def test_connect_has_the_field_only_with_shadow_rules():
    value = connect(struct({"n": "int32"}), {"n": 12})
    old, new = (loads(processor(rules).process(value)[0]) for rules in (LIVE, BOTH))
    before, after = (each["schema"]["fields"][-1]["fields"][-1]["items"]["fields"] for each in (old, new))
    assert after == [*before, {"type": "boolean", "optional": True, "field": "shadow"}]
    assert new["payload"]["_quality"]["results"][1]["shadow"] is True


def test_it_does_not_change_how_other_rules_see_a_csv_column():
    ruleset = ruleset_of("- {name: a, test: zip != null}\n- {name: b, test: zip > 0 and n > 0, mode: shadow}")
    assert ruleset.expected_kinds == {("n",): {"number"}}


def test_the_manuals_summary(tmp_path):
    rules, summary = re.findall(r"```\w*\n(.*?)```", (ROOT / "docs/shadow.md").read_text(), re.DOTALL)
    (tmp_path / "orders.yaml").write_text(rules)
    (tmp_path / "orders.jsonl").write_text('{"qty": 1}\n{"qty": 50}\n{"qty": 500}\n')
    assert rulestream("validate", "orders.yaml", "orders.jsonl", cwd=tmp_path).stderr == summary


def test_explain_marks_it_and_a_test_notices_its_errors(tmp_path):
    (tmp_path / "r.yaml").write_text(ruleset_text(BOTH))
    assert "FAIL  soon  $.added  (shadow)" in call("explain", tmp_path / "r.yaml", '{"n": 12}')[1]
    (tmp_path / "r.yaml").write_text(ruleset_text("- {name: soon, test: n < 10, mode: shadow}"))
    (tmp_path / "r.test.yaml").write_text("tests: [{name: t, record: {n: a}, status: PASS}]")
    assert "soon: unexpected error" in call("test", tmp_path)[1]


def test_a_profile_can_be_tried_in_shadow():
    profile = ROOT / "tests/profiles/stored/format-1.profile.json"
    ruleset = ruleset_of(f"- {json.dumps({'name': 'usual', 'profile': str(profile), 'mode': 'shadow'})}")
    assert {rule.is_shadow for rule in ruleset.rules} == {True}
