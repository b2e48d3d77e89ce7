"""SQL text as people write it, taken apart just far enough to tell code from quotes and comments."""

import re
from collections.abc import Iterator

from rulestream.errors import SetupError

_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<quoted> [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*` | (?P<tag> \$[A-Za-z_]*\$ ) .*? (?P=tag) )
    | (?P<parameter> (?<![\w\])]) :[A-Za-z_]\w* )
    | (?P<space> \s+ )
    | (?P<end> ; )
    | (?P<code> \w+ | :: | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_OPENINGS = ("select", "with", "values", "from", "table", "(")


class QueryError(SetupError):
    """The statement is wrong, was refused or took too long. The text holds no secret."""


def parameters_in(sql: str) -> list[str]:
    """The name of each `:parameter`, once."""
    return list({text[1:]: None for kind, text in _tokens(sql) if kind == "parameter"})


def for_sqlalchemy(sql: str) -> str:
    """One query, with every colon that is no parameter escaped. Raises QueryError for anything but one query."""
    tokens = list(_tokens(sql))
    while tokens and tokens[-1][0] in ("comment", "space", "end"):
        tokens.pop()
    if any(kind == "end" for kind, _ in tokens):
        raise QueryError("there is more than one statement here; write one query")
    if next((text.lower() for kind, text in tokens if kind not in ("comment", "space")), "") not in _OPENINGS:
        raise QueryError("only a query can be run here; start with SELECT or WITH")
    # The space lets a cast follow a parameter, as in :day::date.
    return "".join(f"{text} " if kind == "parameter" else text.replace(":", r"\:") for kind, text in tokens)


def _tokens(sql: str) -> Iterator[tuple[str | None, str]]:
    return ((token.lastgroup, token[0]) for token in _TOKEN.finditer(sql))
