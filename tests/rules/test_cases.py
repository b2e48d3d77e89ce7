"""The files in tests/cases, bytes to bytes, on the compiler and on the interpreter."""

import json
import tomllib
from pathlib import Path

import pytest

from rulestream.engine.options import Options
from rulestream.engine.processor import Processor
from rulestream.errors import SetupError
from rulestream.rules.loader import load_ruleset
from tests.rules.support import parse_json, ruleset_of, ruleset_text, spell

FILES = {path.stem: tomllib.loads(path.read_text("utf-8")) for path in Path(__file__).parents[1].glob("cases/*.toml")}
CASES = [case for name in sorted(FILES) for case in FILES[name].get("case", [])]
both_evaluators = pytest.mark.parametrize("interpreted", [False, True], ids=["compiled", "interpreted"])


def cases(key):
    return pytest.mark.parametrize("case", [case for case in CASES if key in case], ids=lambda case: case["name"])


def load(case, folder):
    text = case.get("ruleset") or ruleset_text(case["rules"], case.get("head", ""))
    for name, content in {"rules.yaml": text, **case.get("files", {})}.items():
        (folder / name).write_text(content, encoding="utf-8")
    return load_ruleset(folder / "rules.yaml")


@both_evaluators
@pytest.mark.parametrize(("test", "outcome"), FILES["expressions"]["expressions"])
def test_expression(test, outcome, interpreted):
    processor = Processor(ruleset_of(f"- {{name: e, test: {json.dumps(test)}}}"), interpreted=interpreted)
    output, _, _ = processor.process_json(FILES["expressions"]["record"].encode())
    [entry] = parse_json(output)["_quality"]["results"]
    assert spell(entry) == "e $ " + outcome.replace("ERROR", "FAIL error")


@both_evaluators
@cases("records")
def test_records(case, interpreted, tmp_path):
    options = Options(results=case["args"][1] if "args" in case else "all")
    processor = Processor(load(case, tmp_path), options, interpreted=interpreted)
    for record in case["records"]:
        output = parse_json(processor.process_json(record["in"].encode())[0])
        row = output["after"] if "op" in output else output
        if row is not None:
            name, quality = row.popitem()
            assert name == "_quality"
            assert quality["status"] == record.get("status", quality["status"])
            assert [text for text in record.get("hidden", []) if text in str(quality)] == []
            if "results" in record:
                assert list(map(spell, quality["results"])) == record["results"]
        assert repr(output) == repr(parse_json(record.get("out", record["in"])))


@cases("refused")
def test_refusal(case, tmp_path):
    with pytest.raises(SetupError) as refusal:
        load(case, tmp_path)
    assert [word for word in case["refused"] if word not in str(refusal.value)] == []
