import json
import sqlite3
from contextlib import closing
from pathlib import Path

import rulestream
from tests.tools.support import call

FILES = Path(__file__).with_name("files")


def imported(file, status=0):
    """Imports into `out`, where every rule set has to pass lint. Gives what was printed."""
    code, output = call("import", file, "-o", "out", "--replace")
    assert code == status, output
    for ruleset in Path("out").glob("*.yaml"):
        assert call("lint", ruleset)[0] == 0
    return output


def violations(table, *records):
    """Of the last record: each rule that it breaks, with the status."""
    rules = rulestream.load(f"out/{table}.yaml")
    *_, last = (rules.apply(record)["_quality"]["results"] for record in records)
    return {entry["rule"]: entry["status"] for entry in last if entry["status"] in ("WARN", "FAIL")}


def broken_checks(script):
    """Changes a SQLite database, and runs all imported checks on it. Gives those that do not pass."""
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript(script)
    Path("settings.yaml").write_text("{databases: {shop: 'sqlite:///shop.db'}, checks: {folder: out/checks}}")
    _, output = call("check", "run", "settings.yaml", "--json")
    runs = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert runs, output
    return {run["check"]: run.get("error") or run["status"] for run in runs if run["status"] != "PASS"}
