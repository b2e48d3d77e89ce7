"""Turns a contract's regular expression, which may match anywhere, into an RE2 pattern for the whole text."""

import re

from rulestream.config.yaml_nodes import Node
from rulestream.expr.patterns import Pattern
from rulestream.expr.values import EvaluationError
from rulestream.tools.contracts.model import UntranslatableError
from rulestream.tools.contracts.nodes import text_of

_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|[upPx]\{[^}]*\}|.)"
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|.", re.DOTALL)
_SPACES = r"\s\v\p{Z}\x{feff}"
_ANYTHING = "(?s:.*)"
# What ECMA-262 and RE2 both accept, with different meanings.
_OUTSIDE_A_CLASS = {
    ".": r"[^\n\r\x{2028}\x{2029}]",
    r"\s": f"[{_SPACES}]",
    r"\S": f"[^{_SPACES}]",
    r"[\s\S]": "(?s:.)",
    r"[\S\s]": "(?s:.)",
    "[^]": "(?s:.)",
    "[]": r"[^\x00-\x{10ffff}]",
}
_INSIDE_A_CLASS = {r"\s": r"\p{Z}\x{feff}\v\s", r"\b": r"\x08", "[": r"\["}


def from_ecma(node: Node) -> str:
    """JSON Schema and ODCS have JavaScript's syntax."""

    def escape(token: str) -> str:
        if re.fullmatch(r"\\([ACEQSaz1-9]|u[dD][89a-fA-F]..)", token):
            raise UntranslatableError(node, f"RE2 has nothing with the meaning that {token} has here")
        return f"\\x{{{token[2:].strip('{}')}}}" if token.startswith(r"\u") else token

    def in_class(token: re.Match[str]) -> str:
        return _INSIDE_A_CLASS.get(token[0]) or escape(token[0])

    def translated(token: str) -> str:
        if token in _OUTSIDE_A_CLASS:
            return _OUTSIDE_A_CLASS[token]
        return "[" + re.sub(rf"{_ESCAPE}|\[", in_class, token[1:]) if token.startswith("[") else escape(token)

    return "".join(map(translated, _TOKEN.findall(text_of(node))))


def search(pattern: str, node: Node) -> str:
    """Matches a whole text if the pattern is found in it."""
    try:
        Pattern(pattern)
    except EvaluationError as error:
        raise UntranslatableError(node, f"{error}; RE2 has no lookaround or backreferences") from None
    tokens, depth, is_one_branch = _TOKEN.findall(pattern), 0, True
    for token in tokens:
        depth += (token == "(") - (token == ")")
        is_one_branch &= token != "|" or depth > 0
    if not is_one_branch or re.search(r"\(\?[a-zA-Z-]+\)|^\^[*+?{]", pattern):
        return f"{_ANYTHING}(?:{pattern}){_ANYTHING}"
    starts, ends = tokens[:1] == ["^"], tokens[-1:] == ["$"]
    inner = "".join(tokens[starts : len(tokens) - ends])
    return f"{'' if starts else _ANYTHING}{inner}{'' if ends else _ANYTHING}"
