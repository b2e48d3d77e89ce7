import json
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jsonschema
import pytest

from rulestream.codecs.messages import FileRecord
from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.engine.engine import Engine
from rulestream.expr.functions import FUNCTIONS
from rulestream.tools.starter import example_project
from scripts.editor_schemas import SECTIONS
from scripts.generate import ROOT, generated
from tests.engine.support import compact, envelope
from tests.tools.support import ruleset


def faults(kind, text):
    schema = json.loads((ROOT / f"schemas/{kind}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    data = json.loads(json.dumps(Document.parse(SourceFile(ROOT, text)).data, default=float))
    return [error.message for error in jsonschema.Draft202012Validator(schema).iter_errors(data)]


def test_the_generated_files_are_current():
    # In a process of its own: typing caches unions, so what other tests imported can reorder a schema's choices.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        files = fresh.submit(generated).result()
    stale = [path.name for path, text in files.items() if not path.exists() or path.read_text("utf-8") != text]
    assert not stale, "run `make generate`"


def test_the_settings_schema_has_every_section():
    sources = [file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py")]
    read = {name for source in sources for name in re.findall(r'\.section\(\s*"(\w+)"', source)}
    assert read == set(SECTIONS), "list each section's model in scripts/editor_schemas.py"


def test_the_shipped_checks_fit_their_schema():
    assert faults("checks", (ROOT / "src/rulestream/checks/shipped.yaml").read_text("utf-8")) == []


@pytest.mark.parametrize("file", sorted((ROOT / "rulesets").glob("*.yaml")), ids=lambda file: file.name)
def test_an_example_fits_the_schema_that_it_names(file):
    assert faults(re.search(r"schemas/(\w+)\.schema", file.read_text())[1], file.read_text()) == []


def test_the_settings_schema_takes_a_first_project_and_variables():
    assert faults("settings", example_project()["rulestream.yaml"].replace("9464", '"${PORT}"')) == []


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ruleset", "{ruleset: r, stages: [{rules: [{name: g, all: [{name: a, tset: x}]}]}]}"),
        ("ruleset", "{ruleset: r, stages: [{rules: [{name: t, table: {rows: [{status: OK}]}}]}]}"),
        ("test", "tests: [{name: a, record: {}, results: {r: OK}}]"),
        ("settings", "{name: a, http: {port: high}}"),
        ("settings", "{name: a, mart: {uri: x}}"),
    ],
)
def test_a_schema_points_out_a_slip(kind, text):
    assert faults(kind, text)


def test_every_example_in_the_function_reference_is_true(monkeypatch):
    monkeypatch.setenv("PSEUDONYM_KEY", "a key of a good length for a test")
    rows = [line for line in (ROOT / "docs/functions.md").read_text("utf-8").splitlines() if line.startswith("| `")]
    examples = [text.replace("\\|", "|") for row in rows for text in re.findall("`(.+?)`", row.split(" | ")[2])]
    assert len(examples) >= len(rows) == len(FUNCTIONS)
    rules = "\n".join(f"- {{name: e{n}, test: {json.dumps(example)}}}" for n, example in enumerate(examples))
    change = compact(envelope({"id": 1, "status": "B"}, "u", {"id": 1, "status": "A"}))
    head = "lookups: {channels: {values: {3: Shop}}}\nhistory: {by-id: {per: id, keep: [status], within: 1h}}"
    records = FileRecord({"id": 1, "status": "A"}), FileRecord(change)
    outcome = [*Engine(ruleset(rules, head)).process(records)][-1].outcome
    assert [text for text, entry in zip(examples, outcome.entries, strict=True) if entry.status != "PASS"] == []
