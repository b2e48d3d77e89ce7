import json

import fastavro
import pytest

from tests.engine.support import envelope, record
from tests.support.command import rulestream
from tests.tools.support import call, ruleset_text

OLD = """
    - {name: small, field: qty, test: qty < 50}
    - {name: label, field: label, set: "'big' if qty > 90 else 'ok'"}
"""
NEW = OLD.replace("< 50", "< 40").replace("> 90", "> 95")


@pytest.fixture
def diff(write):
    def run(*arguments, old=OLD, new=NEW, head=""):
        write("in.jsonl", "".join(f'{{"qty":{qty}}}\n' for qty in range(100)))
        return call(
            "diff", write("old.yaml", ruleset_text(old)), write("new.yaml", ruleset_text(new, head)), *arguments
        )

    return run


def test_it_counts_changed_verdicts_and_values_by_rule(diff):
    status, output = diff("in.jsonl", "--json")
    found = json.loads(output)
    assert (status, found["records"], found["changed"], found["transitions"]) == (0, 100, 15, {"PASS->FAIL": 10})
    assert found["rules"]["small"]["transitions"] == {"PASS->FAIL": 10}
    assert found["rules"]["small"]["examples"]["PASS->FAIL"][0] == "in.jsonl:41  qty = 40"
    assert found["rules"]["label"]["values"] == found["changed_data"] == 5
    assert 'in.jsonl:92  label: "big" -> "ok"' in diff("in.jsonl")[1]


def test_a_renamed_rule_changes_no_record(diff):
    found = json.loads(diff("in.jsonl", "--json", new=OLD.replace("small", "few"))[1])
    assert (found["changed"], found["rules"]["few"]["transitions"]) == (0, {"none->PASS": 50, "none->FAIL": 50})


@pytest.mark.parametrize(("limit", "status"), [("15%", 0), ("14.9%", 1), ("15", 0), ("14", 1), ("0", 1), ("0.5", 2)])
def test_max_changed_is_a_gate(diff, limit, status):
    assert diff("in.jsonl", "--max-changed", limit)[0] == status


def test_the_gate_does_not_pass_without_records(diff, write):
    status, output = diff(write("bad.jsonl", "{oops\n"), "--max-changed", "1%")
    assert (status, "no record to compare" in output, "bad.jsonl:1" in output) == (2, True, True)


def test_what_either_rule_set_calls_sensitive_is_masked(diff):
    examples = [line for line in diff("in.jsonl", head="sensitive: [qty]")[1].splitlines() if "in.jsonl" in line]
    assert {line.split("  ")[-1] for line in examples} == {"qty = ***", "label: *** -> ***"}


def test_deletes_and_unreadable_records_are_counted_apart(diff, write):
    write("mixed.jsonl", "\n".join(['{"qty":45}', "{oops", "null", json.dumps(envelope(None, "d", {"qty": 1}))]))
    output = diff("mixed.jsonl", "--json")[1]
    found, _ = json.JSONDecoder().raw_decode(output)
    assert [found[key] for key in ("records", "changed", "skipped", "unreadable")] == [1, 1, 2, 1]
    assert "1 record could not be read, first mixed.jsonl:2" in output


def test_each_rule_set_reads_a_table_in_its_own_way(diff, write):
    write("in.csv", "qty,note\n5,a\n45,b\n")
    found = json.loads(diff("in.csv", "--json", old="- {name: small, test: len(qty) < 3}")[1])
    assert found["transitions"] == {"PASS->FAIL": 1}


def test_an_avro_file_needs_no_type_for_a_new_field(diff, tmp_path):
    with (tmp_path / "in.avro").open("wb") as file:
        fastavro.writer(file, record({"qty": "int"}), [{"qty": qty} for qty in range(100)], sync_interval=20)
    found = json.loads(diff("in.avro", "--json", new=OLD + "    - {name: twice, field: twice, set: qty * 2}")[1])
    assert (found["records"], found["changed"]) == (100, 100)
    assert found["rules"]["twice"]["examples"]["value"][1] == "in.avro:2  twice: null -> 2"


def test_both_rule_sets_see_the_same_time(diff):
    stamp = "- {name: stamp, field: at, set: now()}"
    assert diff("in.jsonl", "--max-changed", "0", old=stamp, new=stamp)[0] == 0


def test_it_reads_standard_input(diff):
    diff("in.jsonl")
    done = rulestream("diff", "old.yaml", "new.yaml", "--json", stdin='{"qty":45}\n{"qty":1}\n')
    assert json.loads(done.stdout)["transitions"] == {"PASS->FAIL": 1}
