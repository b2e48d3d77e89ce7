import re
from pathlib import Path

import pytest

from rulestream.settings.file import SettingsFile
from tests.support.command import rulestream

PROJECT = Path(__file__).parents[1]
README = (PROJECT / "README.md").read_text("utf-8")
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def test_the_example_gives_the_output_that_is_shown(tmp_path):
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", README, re.DOTALL):
        (tmp_path / name).write_text(text)
    record, shown = re.search(r"`(\{.*?\})` then comes out as:\s+```json\n(.*?)\n```", README, re.DOTALL).groups()
    [pipeline] = SettingsFile(tmp_path / "settings.yaml").settings.pipelines
    assert rulestream("validate", pipeline.ruleset, stdin=record).stdout == re.sub(r"\n *", "", shown) + "\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in README
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
