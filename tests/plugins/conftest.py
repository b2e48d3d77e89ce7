import re
import textwrap

import pytest

from rulestream import plugins
from tests.support.receiver import Receiver
from tests.tools.support import ROOT

HEAD = """\
from __future__ import annotations
from datetime import *
from decimal import Decimal
from typing import Any
from rulestream import *
"""


@pytest.fixture(autouse=True)
def _forget_plugins():
    yield
    plugins._of_process.clear()


@pytest.fixture
def plugin(tmp_path):
    """Writes a plug-in file, whose own code starts on line 6."""

    def write(code, name="extra.py"):
        (tmp_path / name).write_text(HEAD + textwrap.dedent(code).lstrip("\n"))
        return tmp_path / name

    return write


@pytest.fixture
def manual(tmp_path):
    """A folder with the files of the manual's page."""
    (folder := tmp_path / "manual").mkdir()
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL):
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running
