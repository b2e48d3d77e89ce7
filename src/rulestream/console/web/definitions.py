"""A rule's stored definition, spelt for people. It holds each expression with a space after every token."""

import re
from typing import Any

from rulestream.console.web.spelling import as_yaml

_EXPRESSIONS = ("when", "test", "set", "fix", "if", "then")
_TEXT = r'"(?:\\.|[^"\\])*"'
_WORDS = ("and", "or", "not", "in", "if", "else", "for", "is")
_NOT_AFTER_A_WORD = "".join(rf"(?<!\b{word})" for word in _WORDS)
_NEEDLESS_SPACE = re.compile(
    rf"""({_TEXT})
    | (?<=[(\[.])[ ] | [ ](?=[)\],.])     # inside brackets, and around commas and dots
    | (?<=[=!<>])[ ](?==) | (?<=/)[ ](?=/)  # within an operator
    | (?<=[\w\]]){_NOT_AFTER_A_WORD}[ ](?=[(\[])
    """,
    re.VERBOSE,
)
_IN_A_MESSAGE = re.compile(rf"\{{\{{|\{{((?:{_TEXT}|[^{{}}\"])+)\}}")


def as_rule(definition: dict[str, Any]) -> str:
    return as_yaml(_tidied(definition, ""))


def tidy(expression: str) -> str:
    return _NEEDLESS_SPACE.sub(lambda found: found[1] or "", expression)


def _tidied(part: Any, key: str) -> Any:
    if isinstance(part, dict):
        return {name: _tidied(member, name) for name, member in part.items() if member not in (None, [])}
    if isinstance(part, list):
        return [_tidied(member, key) for member in part]
    if key == "message":
        return _IN_A_MESSAGE.sub(lambda found: f"{{{tidy(found[1])}}}" if found[1] else found[0], part)
    return tidy(part) if key in _EXPRESSIONS and isinstance(part, str) else part
