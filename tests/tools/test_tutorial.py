import os
import re
import subprocess
import sys
from pathlib import Path

from tests.tools.support import ROOT


def test_the_tutorial_works_as_typed(tmp_path):
    """A yaml block is added to the file named above it, a diff block edits it, and ... stands for any lines."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    page, commands = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), 0
    for block in re.finditer(r"^```(?P<kind>\w+)\n(?P<text>.*?)^```$", page, re.MULTILINE | re.DOTALL):
        if block["kind"] in ("yaml", "diff"):
            file = tmp_path / re.findall(r"`([\w.]+\.yaml)`", page[: block.start()])[-1]
            file.write_text(edited(file.read_text(), block["kind"], block["text"]))
        for step in re.split(r"^\$ ", block["text"], flags=re.MULTILINE)[1:] if block["kind"] == "console" else ():
            command, _, expected = step.partition("\n")
            done = subprocess.run(
                f"({command}) 2>&1", shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
            )
            pattern = "(?:.*\n)*".join(map(re.escape, expected.split("...\n")))
            assert re.fullmatch(pattern, done.stdout), f"$ {command}\n{done.stdout}"
            commands += 1
    assert commands == page.count("\n$ ")


def edited(text, kind, block):
    if kind == "yaml":
        return text + block
    old, new = (line[1:] for line in block.splitlines())
    assert old in text
    return text.replace(old, new)
