"""On the conformance corpus, every way of running rules has the results that `run` wrote to Kafka."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

import pytest
import typer

import rulestream
from rulestream.cli.commands.validate import command as validate
from rulestream.expr.values import from_json, to_json
from rulestream.io.items import ReadOptions
from tests.conformance.support import read_files
from tests.conformance.test_expressions import LOOKUPS, RECORD, SECTIONS
from tests.console.site import Site, words
from tests.rules.test_cases import CASES, write
from tests.support import command
from tests.support.cluster import unique
from tests.tools.support import call

pytestmark = pytest.mark.filterwarnings("ignore:.*invalid escape sequence")

CLOCK = re.compile(r"\b(now|today|age|origin)\(")
YAML_BREAKS = re.compile("[\x85\u2028\u2029]")
DUPLICATE = re.compile(r'duplicate of [^")]*')
EARLIER_RESULT = {
    "name": "rules can read an earlier result",
    "rules": "- {name: r, test: \"_quality.status == 'PASS'\"}",
    "records": [
        {"in": f'{{"_quality":{{"status":"{status}","ruleset":"a","version":"1","results":[]}}}}'}
        for status in ("PASS", "FAIL")
    ],
}


def expression_case(name, file):
    expressions = [each for section in file if section in SECTIONS for each in file[section]]
    rules = [
        {"name": f"r{n}", "field": f"r{n}", "set": f"[{each}]"}
        for n, each in enumerate(expressions)
        if not CLOCK.search(each)
    ]
    record = RECORD.replace("\n", "")
    ruleset = {"ruleset": "case", "lookups": LOOKUPS, "stages": [{"name": "only", "rules": rules}]}
    return {"name": name, "ruleset": json.dumps(ruleset, ensure_ascii=False), "records": [{"in": record}]}


def without_sources(text):
    """A duplicate names the earlier record by its offset or its line, which each entry point has its own of."""
    return DUPLICATE.sub("duplicate", text)


def values_of(case):
    """Those that a line of a file can hold too: objects without a Kafka key or headers."""
    values = [each["in"] for each in case["records"] if not each.keys() & {"key", "headers"}]
    values = [value.strip() for value in values if value.strip().startswith("{") and "\n" not in value.strip()]
    return [
        f'{{"schema":{json.dumps(json.loads(case["connect"]))},"payload":{v}}}' if "connect" in case else v
        for v in values
    ]


CORPUS = [
    case
    for case in (*CASES, EARLIER_RESULT, *starmap(expression_case, read_files("conformance/expressions").items()))
    if "records" in case and not case.keys() & {"avro", "options", "args"}
    if values_of(case) and not re.search(r"\b_(topic|timestamp)\b", str(case)) and not CLOCK.search(str(case))
]


@dataclass
class Ran:
    rules: Path
    values: list
    outputs: dict
    """By a value's position. A dead letter has none."""

    def checked(self):
        """Each value on which rules ran, its output row, its result, and the values that the rules remember."""
        has_state = re.search(r"\b(history|unique):", self.rules.read_text("utf-8"))
        for position, output in self.outputs.items():
            document = from_json(output.value)
            document = document["payload"] if document.keys() == {"schema", "payload"} else document
            if output.header("rulestream.status") != "SKIP":
                row = document if "_quality" in document else document["after"]
                yield self.values[position], row, row.pop("_quality"), self.values[:position] if has_state else []

    @property
    def file(self):
        (file := self.rules.with_name("records.jsonl")).write_text("\n".join(self.values) + "\n", "utf-8")
        return file


@pytest.fixture(scope="module")
def site(kafka, tmp_path_factory):
    """One pipeline for each case, after a single `run` of them all."""
    with Site(tmp_path_factory.mktemp("corpus")) as site, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSEUDONYM_KEY", "Jefe")
        name, pipelines = unique("corpus"), []
        for number, case in enumerate(CORPUS):
            (folder := site.folder / str(number)).mkdir()
            rules = write(case, folder)
            topic = kafka.create_topic(f"{name}.in.{number}")
            kafka.publish(topic, values_of(case))
            output = f"{name}.out.{number}"
            pipelines.append({"name": f"p{number}", "input": topic, "output": output, "ruleset": str(rules)})
        site.settings = {
            "name": name,
            "kafka": {"bootstrap.servers": kafka.bootstrap},
            "http": {"port": 0},
            "pipelines": pipelines,
            "mart": {"url": "sqlite:///quality.db"},
        }
        done = command.rulestream("run", site.file, "--until-idle", 0.1)
        assert done.returncode == 0, done.stderr
        del site.settings["kafka"]  # or the editor would ask it about every draft
        site.editor = site.serve().client("editor")
        yield site


@pytest.fixture(scope="module", params=range(len(CORPUS)), ids=[case["name"] for case in CORPUS])
def ran(request, site, kafka):
    pipeline = site.settings["pipelines"][request.param]
    outputs = {
        int(each.header("rulestream.source").rpartition("/")[2]): each for each in kafka.read(pipeline["output"])
    }
    values = values_of(CORPUS[request.param])
    assert len(outputs) == len(values) or kafka.read(pipeline["output"] + ".dead", len(values) - len(outputs))
    return Ran(Path(pipeline["ruleset"]), values, outputs)


def test_the_corpus_is_covered():
    assert len(CORPUS) > 40


def test_validate(ran, capfdbinary):
    with pytest.raises(typer.Exit):
        validate.__wrapped__(ran.rules, [ran.file], how=ReadOptions(input_format="jsonl"))
    expected = b"".join(output.value + b"\n" for output in ran.outputs.values())
    assert without_sources(capfdbinary.readouterr().out.decode()) == without_sources(expected.decode())


def test_python_api(ran):
    rules = rulestream.load(ran.rules)
    for position, output in ran.outputs.items():
        applied, expected = rules.apply(from_json(ran.values[position])), from_json(output.value)
        assert applied == expected or without_sources(to_json(applied)) == without_sources(to_json(expected))


def test_test(ran):
    tests = []
    for value, row, result, earlier in ran.checked():
        entries = {}
        for entry in result["results"]:
            expected = {key: part for key, part in entry.items() if key not in ("rule", "was", "counted", "shadow")}
            if DUPLICATE.search(entry.get("message", "")):
                del expected["message"]
            entries.setdefault(entry["rule"], []).append(expected)
        # A file of tests has the logical values, where an output has them encoded.
        is_encoded = "types:" in ran.rules.read_text("utf-8") or value.startswith('{"schema"')
        fields = {} if is_encoded else {name: field for name, field in row.items() if name.isidentifier()}
        expected = {"status": result["status"], "results": entries, "fields": fields}
        records = {"earlier": [{"record": from_json(each)} for each in earlier], "record": from_json(value)}
        tests.append({"name": str(len(tests)), **records, **expected})
    if tests:
        text = YAML_BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", to_json({"tests": tests}))
        ran.rules.with_suffix(".test.yaml").write_text(text, "utf-8")
        status, printed = call("test", ran.rules)
        assert status == 0, printed


def test_explain_and_the_consoles_trial(ran, site):
    for value, _, result, earlier in ran.checked():
        expected = [(entry["status"], entry["rule"], entry["path"]) for entry in result["results"]]
        printed = call("explain", ran.rules, f"{ran.file}:{len(earlier) + 1}" if earlier else value)[1]
        step = r"(?m)^  (PASS|WARN|FAIL|SKIP)  (\S+)  (.*?)(?:  \((?:not counted|shadow)\))?$"
        assert re.findall(step, printed) == expected
        assert printed.splitlines()[-1].startswith(f"{result['status']}: ")

        address, pasted = f"/edit/rules/{ran.rules.relative_to(site.folder)}", "\n".join([*earlier, value])
        page = site.editor.edit(address, ran.rules.read_text("utf-8"), "explain", pasted=pasted)
        steps = (re.escape(" ".join(" ".join(step).split())) for step in expected)
        name = f"pasted:{len(earlier) + 1}"
        assert re.search(".*?".join([f"{result['status']} {name}", *steps]), words(page)), words(page)


def test_diff(ran):
    """Against a rule set that passes everything, each entry shows as a change."""
    old = ran.rules.with_name("old.yaml")
    old.write_text("{ruleset: old, stages: [{name: only, rules: [{name: always, test: true}]}]}")
    if results := [result for _, _, result, _ in ran.checked()]:
        printed = call("diff", old, ran.rules, ran.file, "--json", "--input-format", "jsonl")[1]
        report, _ = json.JSONDecoder().raw_decode(printed)
        assert report["transitions"] == Counter(
            f"PASS->{each['status']}" for each in results if each["status"] != "PASS"
        )
        entries = [{(entry["rule"], entry["status"]) for entry in result["results"]} for result in results]
        expected = Counter((rule, f"none->{status}") for each in entries for rule, status in each if status != "SKIP")
        del report["rules"]["always"]
        found = {
            (rule, change): n for rule, each in report["rules"].items() for change, n in each["transitions"].items()
        }
        assert found == expected
