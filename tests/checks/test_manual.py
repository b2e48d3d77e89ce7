"""docs/checks.md says what the product does."""

import os
import re
import subprocess
import sys
from pathlib import Path

from rulestream.checks.loader import shipped_templates

MANUAL = (Path(__file__).parents[2] / "docs" / "checks.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_the_worked_example_runs_as_typed(tmp_path):
    lines = "".join(blocks("console")).splitlines()
    script = "\n".join([*blocks("sh"), *(line[2:] for line in lines if line.startswith("$ "))])
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.stderr, done.stdout.splitlines()) == ("", [line for line in lines if not line.startswith("$ ")])


def test_the_example_of_a_template_works(every_site):
    every_site.warehouse.create("orders", "amount integer", [[-1], [0], [5], [6]])
    every_site.write(next(block for block in blocks("yaml") if block.startswith("templates:")), "templates.yaml")
    every_site.use("within_range", table="orders", column="amount", high=5)
    assert every_site.check("list", "--verify").status == 0
    assert every_site.results()[0]["value"] == 50


def test_every_shipped_template_is_listed_with_all_that_it_takes():
    for name, template in shipped_templates().items():
        takes = re.search(rf"^\| `{name}` \|(.*?)\|", MANUAL, re.MULTILINE)[1]
        assert {"table", *re.findall(r"`(\w+)`", takes)} == set(template.model.takes)
