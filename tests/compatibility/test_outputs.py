"""Today's outputs equal the first release's, byte for byte. README.md says how they were recorded."""

import io
import json
import lzma
import runpy
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

import rulestream
from tests.conformance.adapter import pipeline
from tests.profiles.support import orders, write_lines
from tests.support.registry import Registry

HERE = Path(__file__).parent
BYTES = "latin-1"  # one character for each byte, so that JSON can hold them


def recorded(name):
    runs = map(json.loads, lzma.decompress((HERE / f"{name}.jsonl.xz").read_bytes()).splitlines())
    by_format = {}
    for run in runs:
        by_format.setdefault(run["format"], []).append(run)
    return pytest.mark.parametrize("runs", by_format.values(), ids=by_format)


def command(folder, *arguments):
    """`python -m rulestream` in this process, which is much quicker. Gives the exit status and the output's lines."""
    with (
        chdir(folder),
        patch.object(sys, "argv", ["rulestream", *map(str, arguments)]),
        Path("stdout").open("w", encoding="utf-8") as stdout,
        redirect_stdout(stdout),
        redirect_stderr(io.StringIO()),
        pytest.raises(SystemExit) as end,
    ):
        runpy.run_module("rulestream", run_name="__main__")
    return [end.value.code, *(folder / "stdout").read_bytes().decode(BYTES).split("\n")]


def validate(run, folder):
    (folder / "rules.yaml").write_text(run["rules"], "utf-8")
    (folder / run["file"]).write_bytes(run["input"].encode(BYTES))
    return command(folder, "validate", "rules.yaml", run["file"], *run["flags"])


def process(run, folder):
    """Each message's value, status and op, and then the text of every schema in the registry."""
    (folder / "rules.yaml").write_text(run["rules"], "utf-8")
    with Registry() as registry:
        if run["schema"]:
            registry.register("in-value", run["schema"], schema_type=run["schema_type"])
        send = pipeline(folder / "rules.yaml", run["options"], run["schema"] and registry.url)
        outputs = [send(value.encode(BYTES), b"a") for value in run["input"]]
    schemas = [each["schema"] for each in registry.schemas.values()]
    return [[value and value.decode(BYTES), status, op] for value, status, op in outputs] + schemas


@recorded("files")
def test_validate_writes_what_the_release_wrote(runs, tmp_path):
    for run in runs:
        assert validate(run, tmp_path) == run["output"], f"seed {run['seed']}"


@recorded("messages")
def test_a_pipeline_writes_what_the_release_wrote(runs, tmp_path):
    for run in runs:
        assert process(run, tmp_path) == run["output"], f"seed {run['seed']}"


def test_the_profile_of_the_release_still_judges_files_and_gives_the_same_rules(tmp_path):
    profile = HERE.parent / "profiles/stored/format-1.profile.json"
    for changes, status in ({}, 0), ({"total": 120.5}, 1):
        write_lines(tmp_path / "orders.jsonl", orders(500, seed=1, **changes))
        assert command(tmp_path, "profile", "compare", profile, "orders.jsonl")[0] == status
    rules = {"ruleset": "a", "stages": [{"rules": [{"name": "usual", "profile": str(profile)}]}]}
    (tmp_path / "rules.yaml").write_text(json.dumps(rules), "utf-8")
    assert rulestream.load(tmp_path / "rules.yaml").version == "282a15a57532"
