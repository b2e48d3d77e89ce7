import json
from pathlib import Path

import pytest

from rulestream.settings.file import SettingsFile
from tests.support.cluster import unique
from tests.support.command import rulestream
from tests.tools.support import ROOT, call

ODD_NAMES = ["Unit Price", "a.b", "a b", "class", "null", "_value", "2024", "x: y", "it's", "größe", "{}", "#", "None"]
SAMPLES = {
    "nested.jsonl": (ROOT / "rulesets/data/orders.jsonl").read_text() * 5,
    "table.csv": (ROOT / "rulesets/data/customers.csv").read_text(),
    "changes.jsonl": (ROOT / "rulesets/data/order-changes.jsonl").read_text(),
    "odd names.jsonl": json.dumps(dict.fromkeys(ODD_NAMES, 1) | {"tags": ["a"], "grid": [[1, 2]], "o": {"p": None}}),
    "2024.csv": "zip;Unit Price;n;gap\n01234;1,5;3;\n04321;2,5;4;\n",
    "mixed.jsonl": '{"a":1,"b":{"c":[{"d":1}]}}\n{"a":"x","b":null}\n{"a":{"e":1},"b":{"c":[null]}}\n',
    "bare.json": "{}",
}


def test_init_writes_a_project_that_works(write):
    assert call("init", "new")[0] == 0
    assert call("test", "new") == (0, "new/orders.test.yaml: 3 tests, all passed\n")
    assert call("lint", "new/orders.yaml", "--sample", "new/orders.jsonl")[0] == 0
    assert SettingsFile(Path("new/rulestream.yaml")).settings.pipelines[0].ruleset.is_file()


def test_init_overwrites_nothing(write):
    write("rulestream.yaml", "mine")
    assert "left rulestream.yaml" in call("init")[1]
    write("orders.yaml", "mine")
    assert call("init")[0] == 2
    assert Path("rulestream.yaml").read_text() == Path("orders.yaml").read_text() == "mine"


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_draft_passes_its_tests_lint_and_its_sample(write, sample):
    assert call("init", "--from", write(sample, SAMPLES[sample]))[0] == 0
    rules = SettingsFile(Path("rulestream.yaml")).settings.pipelines[0].ruleset
    for arguments in (["test"], ["lint", rules, "--sample", sample]):
        status, output = call(*arguments)
        assert (status, "never" in output) == (0, False), output
    write("none.yaml", "ruleset: none\nstages: []")
    assert call("diff", "none.yaml", rules, sample, "--max-changed", "0")[0] == 0


def test_a_draft_finds_forms_and_codes_and_copies_no_personal_value(write):
    rows = [
        {"id": n, "contact": f"c{n}@example.org", "state": "AB"[n % 2], "note": "x" if n else None} for n in range(10)
    ]
    call("init", "--from", write("people.json", json.dumps(rows)))
    rules = Path("people.yaml").read_text()
    for words in ("id >= 0", "is_email(contact)", "state in ['A', 'B']", "sensitive: [contact]"):
        assert words in rules
    assert "note" not in rules
    assert "example.org" not in rules + Path("people.test.yaml").read_text()


def test_a_sample_without_records_is_rejected(write):
    status, output = call("init", "--from", write("s.jsonl", "{oops\n"))
    assert (status, "s.jsonl:1" in output, list(Path().glob("*.yaml"))) == (2, True, [])


def test_the_settings_run_on_kafka_and_the_service_logs_lint(write, kafka):
    name = unique()
    call("init", "--from", write(f"{name}.jsonl", '{"qty":1}'))
    settings = Path("rulestream.yaml").read_text()
    write("rulestream.yaml", settings.replace("name: quality", f"name: {name}").replace("9464", "0"))
    schema = {"type": "struct", "name": "Order", "fields": [{"field": "qyt", "type": "int32"}]}
    kafka.publish(kafka.create_topic(f"{name}.raw"), [{"qty": -1}, {"schema": schema, "payload": {"qyt": 1}}])
    done = rulestream("run", "rulestream.yaml", "--until-idle", "0", env={"KAFKA_BOOTSTRAP": kafka.bootstrap})
    assert done.returncode == 0, done.stderr
    assert [found.header("rulestream.status") for found in kafka.read(f"{name}.validated", 2)] == ["WARN", "FAIL"]
    assert "the schema has no field qty; did you mean qyt?" in done.stderr
