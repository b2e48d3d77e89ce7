"""The package as users get it: without extras, in an environment of its own, run outside the checkout."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
RULES = "ruleset: r\nstages: [{name: s, rules: [{name: a, field: s, set: upper(s)}]}]\n"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / "bin"


def wheel(folder):
    call(sys.executable, "-m", "build", "--wheel", "--outdir", folder, PROJECT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (shutil.which("git") and (PROJECT / ".git").exists()):
        pytest.skip("this is no git checkout")
    return f"git+{PROJECT.as_uri()}"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_validates_and_gives_the_demo(source, programs, tmp_path):
    call(programs / "pip", "uninstall", "--yes", "rulestream")
    call(programs / "pip", "install", "--constraint", PROJECT / "constraints.txt", source(tmp_path))
    (tmp_path / "rules.yaml").write_text(RULES)
    command = programs / "rulestream"

    assert json.loads(call(command, "validate", "rules.yaml", input='{"s":"a"}', cwd=tmp_path).stdout)["s"] == "A"
    assert "Results by rule" in call(command, "demo", "--seconds", "5", cwd=tmp_path).stderr
    assert "console" in call(command, "--help").stdout
    without_extra = subprocess.run([command, "mart", "load", "rules.yaml"], capture_output=True, text=True, check=False)
    assert (without_extra.returncode, "extra [mart]" in without_extra.stderr) == (2, True)
