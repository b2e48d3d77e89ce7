"""Rule sets from text, and their results in the cases' shorthand."""

import json
import textwrap
from decimal import Decimal
from pathlib import Path

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.expr.context import NO_CONTEXT
from rulestream.expr.values import copy_of
from rulestream.rules.loader import build_ruleset
from rulestream.rules.program import Program
from tests.support.memory import capped_python


def ruleset_text(rules, head=""):
    rules = textwrap.indent(textwrap.dedent(rules).lstrip("\n"), " " * 6)
    return f"ruleset: case\n{head}stages:\n  - name: only\n    rules:\n{rules}"


def from_text(text, folder=Path()):
    return build_ruleset(Document.parse(SourceFile(folder / "rules.yaml", text)))


def ruleset_of(rules, head="", folder=Path()):
    return from_text(ruleset_text(rules, head), folder)


def parse_json(text):
    return json.loads(text, parse_float=Decimal)


def shorthand(entry):
    words = [entry["rule"], entry["path"], entry["status"]]
    words += ["error"] * ("error" in entry)
    words += ["unavailable"] * (entry.get("reason") == "unavailable")
    words += ["uncounted"] * (entry.get("counted") is False)
    words += ["shadow"] * bool(entry.get("shadow"))
    return " ".join(words + [f"{key}={entry[key]}" for key in ("row", "was", "message") if key in entry])


def run_program(program, record, context):
    row = copy_of(record)
    outcome, details = program.run(row, context)
    return row, outcome.result(details, "", "").as_dict()["results"], outcome.status, outcome.changes


def run(ruleset, record, context=NO_CONTEXT, shape=None):
    """The fixed row and its results, on which both evaluators have to agree."""
    compiled, interpreted = (run_program(Program(ruleset, shape, way), record, context) for way in (False, True))
    assert repr(compiled) == repr(interpreted)
    return compiled[:2]


def results(rules, record, head="", context=NO_CONTEXT):
    return [shorthand(entry) for entry in run(ruleset_of(rules, head), record, context)[1]]


def run_capped(rules, head, record, folder, megabytes):
    code = """
        import json, pathlib, sys
        from rulestream.rules.program import Program
        from tests.rules.support import ruleset_of

        rules, head, record = json.load(sys.stdin)
        ruleset = ruleset_of(rules, head, pathlib.Path(sys.argv[1]))
        Program(ruleset).run(record)
        print(ruleset.version, record["out"])
    """
    return capped_python(code, folder, stdin=json.dumps([rules, head, record]), megabytes=megabytes).stdout.split()
