"""Runs expressions/*.toml. README.md describes the files."""

import ast
import json
import re
from pathlib import Path

import pytest

import rulestream
from tests.conformance.adapter import pipeline
from tests.conformance.support import both_evaluators, read_files, write_rules

pytestmark = pytest.mark.filterwarnings("ignore:.*invalid escape sequence")

FILES = read_files("conformance/expressions").values()
SECTIONS = {name: cases for file in FILES for name, cases in file.items()}
RECORD, LOOKUPS, REFUSED = (SECTIONS.pop(name) for name in ("record", "lookups", "refused"))
# In order: what has to stay a constant, a text, a number.
CONSTANT = re.compile(r"""(lookup\('\w+'|'PSEUDONYM_KEY')|(r?(?:'[^']*'|"(?:\\.|[^"])*"))|\b(\d[\d.]*(?:e-?\d+)?)""")


def with_fields_for_constants(expression, fields):
    """The compiler works out constants at load, so only fields reach the code that it writes."""

    def move(match):
        if match[1]:
            return match[1]
        fields.append(f'"k{len(fields)}":{match[3] or json.dumps(ast.literal_eval(match[2]))},')
        return f"k{len(fields) - 1}"

    return CONSTANT.sub(move, expression)


@both_evaluators
@pytest.mark.parametrize("operands", ["constants", "fields"])
@pytest.mark.parametrize("section", SECTIONS)
def test_values(section, operands, interpreted, tmp_path, monkeypatch):
    monkeypatch.setenv("PSEUDONYM_KEY", "Jefe")
    cases, fields = SECTIONS[section], []
    expressions = [with_fields_for_constants(each, fields) if operands == "fields" else each for each in cases]
    rules = [{"name": f"r{n}", "field": f"r{n}", "set": f"[{each}]"} for n, each in enumerate(expressions)]
    process = pipeline(write_rules(tmp_path, rules, lookups=LOOKUPS), interpreted=interpreted)
    output = process(("{" + "".join(fields) + RECORD[1:]).encode()).value.decode()

    written = dict(re.findall(r'"(r\d+)":\[(.*?)\](?=,"(?:r\d+|_quality)":)', output))
    entries = json.loads(output)["_quality"]["results"]
    found = ["ERROR" if "error" in entry else written[entry["rule"]] for entry in entries]
    expected = {case: value if isinstance(value, str) else json.dumps(value) for case, value in cases.items()}
    assert dict(zip(cases, found, strict=True)) == expected


@pytest.mark.parametrize("operands", ["constants", "fields"])
def test_the_native_engine_takes_nearly_every_case_without_an_error(operands, native, tmp_path, monkeypatch):
    """A record for each case, since one error declines the whole record. The adapter compares the engines' bytes."""
    monkeypatch.setenv("PSEUDONYM_KEY", "Jefe")
    taken = valid = 0
    for cases in SECTIONS.values():
        fields = []
        expressions = [with_fields_for_constants(each, fields) if operands == "fields" else each for each in cases]
        rules = [
            {"name": f"r{n}", "when": f"case == {n}", "field": "r", "set": f"[{each}]"}
            for n, each in enumerate(expressions)
        ]
        process = pipeline(write_rules(tmp_path, rules, lookups=LOOKUPS))
        for n, value in sorted(enumerate(cases.values()), key=lambda case: case[1] == "ERROR"):
            process((f'{{"case":{n},' + "".join(fields) + RECORD[1:]).encode())
            valid += value != "ERROR"
        taken += process.native.taken
    assert taken > 0.85 * valid


@pytest.mark.parametrize("expression", REFUSED)
def test_refused_at_load(expression, tmp_path):
    with pytest.raises(rulestream.SetupError):
        rulestream.load(write_rules(tmp_path, [{"name": "r", "test": expression}], lookups=LOOKUPS))


def test_every_function_has_cases():
    """The reference is generated from the code, and another test keeps it up to date."""
    [reference] = Path(__file__).parents[2].glob("docs/**/functions.md")
    functions = re.findall(r"(?m)^\| `(\w+)\(", reference.read_text("utf-8"))
    untested = [name for name in functions if not any(f"{name}(" in case for case in SECTIONS.get(name, ()))]
    assert functions
    assert untested == ["changed", "previous", "recent"], "which need other records, and have cases of their own"


def test_every_operator_of_python_has_a_case_or_is_refused():
    expressions = [*REFUSED, *(case for cases in SECTIONS.values() for case in cases)]
    used = {type(node) for expression in expressions for node in ast.walk(ast.parse(expression))}
    kinds = ast.operator, ast.unaryop, ast.cmpop, ast.boolop
    assert {operator for kind in kinds for operator in kind.__subclasses__()} - used == set()
