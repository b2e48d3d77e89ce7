import pytest

from rulestream.rules.lint import lint
from tests.support.command import write_yaml
from tests.tools.support import call, ruleset, ruleset_text

LOOKUPS = "lookups: {now: {topic: a}, patient: {topic: b, wait: 5s}, fixed: {values: {1: x}}}"
FOUND = "lookup('now', id) != null"


@pytest.mark.parametrize(
    ("rules", "warned"),
    [
        (f'- {{name: r, test: "{FOUND} or {FOUND}"}}', ["r"]),
        (f'- {{name: r, when: "{FOUND}", all: [{{name: m, test: n > 0}}]}}', ["r"]),
        (f'- {{name: r, table: {{rows: [{{if: {{"{FOUND}": true}}}}]}}}}', ["r"]),
        ("""- {name: r, field: x, until_pass: [{name: m, set: "lookup('now', id)"}]}""", ["r/m"]),
        ("""- {name: w, field: x, set: "lookup('now', id)"}\n- {name: r, test: x.tier == 'gold'}""", ["r"]),
        ("""- {name: w, field: x, set: "lookup('now', id)"}\n- {name: r, test: y > 0}""", []),
        (f'- {{name: r, when: "{FOUND}", field: x, set: 1}}', []),
        (f'- {{name: r, test: "{FOUND}", severity: PASS}}', []),
        ("""- {name: r, test: n > 0, message: "{lookup('now', id)}"}""", []),
        ("""- {name: r, test: "lookup('patient', id) == lookup('fixed', id)"}""", []),
        (f'- {{name: r, test: "{FOUND}"}}  # lint: allow wait', []),
    ],
)
def test_a_verdict_that_depends_on_a_lookup_without_wait(rules, warned):
    assert [each.rule for each in lint(ruleset(rules, LOOKUPS)) if each.check == "wait"] == warned


@pytest.mark.parametrize(
    ("named", "topic", "words"),
    [
        ("orders.yaml", "shop.orders", "an input of the pipeline p"),
        ("orders.yaml", "shop.customers", "an input of the pipeline p"),
        ("orders.yaml", "ok.shop.orders", "written by the pipeline p"),
        ("orders.yaml", "crm.customers", "no findings"),
        ("{table}.yaml", "shop.orders", "an input of the pipeline p"),
        ("{table}.yaml", "shop.customers", "no findings"),
        ("{table}.yaml", "ok.shop.customers", "written by the pipeline p"),
        ("other.yaml", "shop.orders", "no pipeline of"),
    ],
)
def test_a_lookup_on_the_pipelines_own_topics(tmp_path, named, topic, words):
    rules = tmp_path / "orders.yaml"
    rules.write_text(ruleset_text(f'- {{name: r, test: "{FOUND}"}}', f"lookups: {{now: {{topic: {topic}, wait: 1s}}}}"))
    pipeline = {"name": "p", "input": r"^shop\..*", "output": "ok.{topic}", "ruleset": named}
    settings = write_yaml(tmp_path / "settings.yaml", {"name": "s", "pipelines": [pipeline]})
    status, output = call("lint", rules, "--config", settings)
    assert (words in output, "[own-topic]" in output) == (True, status == 1), output
    assert status == words.endswith("pipeline p")
