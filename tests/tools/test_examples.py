import re
import shutil

import pytest

from rulestream.config.yaml import Document
from tests.tools.support import ROOT, call

EXAMPLES = ROOT / "rulesets"
NAMES = [file.name.removesuffix(".test.yaml") for file in sorted(EXAMPLES.glob("*.test.yaml"))]


def test_the_examples_pass_their_tests_which_leave_no_rule_unseen():
    status, output = call("test", EXAMPLES)
    assert (status, output.count("all passed"), "never" in output) == (0, len(NAMES), False), output


@pytest.mark.parametrize("name", NAMES)
def test_lint_is_quiet_on_an_example(name):
    [sample] = EXAMPLES.glob(f"data/{name}.*")
    for options in ([], ["--sample", sample]):
        status, output = call("lint", EXAMPLES / f"{name}.yaml", *options)
        assert status == 0, output


def test_an_example_uses_every_template():
    used = {name for file in EXAMPLES.glob("*.yaml") for name in re.findall(r"use: ([\w-]+)", file.read_text())}
    assert used == Document.read(EXAMPLES / "common.yaml").data["templates"].keys()


def test_the_manual_shows_a_test_that_passes(write):
    shutil.copy(EXAMPLES / "orders.yaml", ".")
    write("orders.test.yaml", re.search(r"```yaml\n(tests:.*?)```", (ROOT / "docs/authoring.md").read_text(), re.S)[1])
    assert call("test")[0] == 0
