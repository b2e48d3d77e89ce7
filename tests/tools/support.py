"""Rule sets from text, and the authors' commands without a process of their own."""

import textwrap
from pathlib import Path

from typer.testing import CliRunner

from rulestream.cli.main import _application
from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from rulestream.rules.loader import build_ruleset

ROOT = Path(__file__).parents[2]


def ruleset_text(rules, head=""):
    """`rules` is one stage's list."""
    body = textwrap.indent(textwrap.dedent(rules).strip("\n"), " " * 6)
    return f"ruleset: test\nstages:\n  - name: only\n    rules:\n{body}\n{textwrap.dedent(head)}\n"


def unsaved(text):
    return build_ruleset(Document.parse(SourceFile(Path("rules.yaml"), text)))


def ruleset(rules, head=""):
    return unsaved(ruleset_text(rules, head))


def call(*arguments):
    """Gives the exit status and all that was printed."""
    arguments = list(map(str, arguments))
    try:
        done = CliRunner().invoke(_application(arguments), arguments, catch_exceptions=False)
    except SetupError as error:
        return 2, str(error)
    return done.exit_code, done.output
