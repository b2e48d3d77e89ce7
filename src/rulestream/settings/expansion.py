"""`${NAME}`, `${NAME:-default}` and `${file:path}` in a setting's text."""

import os
import re
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.io.text import read_text

_REFERENCE = re.compile(r"\$\$\{|\$\{(?P<body>[^{}]*)\}|\$\{")
_VARIABLE = re.compile(r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)(:-(?P<default>.*))?", re.DOTALL)


def expand(text: str, folder: Path) -> str:
    """What is put in is not expanded again. Raises ValueError, whose text holds no secret."""
    return _REFERENCE.sub(lambda reference: _value(reference, folder), text)


def _value(reference: re.Match[str], folder: Path) -> str:
    if reference[0] == "$${":
        return "${"
    body = reference["body"] or ""
    if body.startswith("file:") and not body.startswith("file:-"):
        try:
            return read_text(folder / body.removeprefix("file:")).rstrip("\n")
        except SetupError as error:
            raise ValueError(str(error)) from None
    if not (variable := _VARIABLE.fullmatch(body)):
        raise ValueError("write ${NAME}, ${NAME:-default} or ${file:path}; $${ stands for a plain ${")
    name, default = variable["name"], variable["default"]
    if default is not None:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise ValueError(f"the environment variable {name} is not set; set it, or write ${{{name}:-default}}")
    return os.environ[name]
