"""docs/functions.md, from each function's own signature, description and examples."""

from rulestream.expr.functions import SECTIONS

_HEAD = """\
# Functions

<!-- Made by `make generate` from src/rulestream/language/functions/. -->

These are all the functions of the [expression language](expressions.md). An argument in brackets may be left out, and
any may be named, as in `round(x, places=2)`. A null argument gives null, unless the description says otherwise.

Every example is true, and runs as a test. They assume a lookup `channels` in which 3 is `Shop`, an update that changed
only `status`, and the environment variable `PSEUDONYM_KEY`.
"""


def function_reference() -> str:
    lines = [_HEAD.rstrip()]
    for title, functions in SECTIONS.items():
        lines += ["", f"## {title}", "", "| Function | Gives | Examples |", "|---|---|---|"]
        for function in functions:
            examples = "<br>".join(f"`{example}`" for example in function.examples)
            cells = (f"`{function.signature}`", function.description, examples)
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"
