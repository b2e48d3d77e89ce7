"""SQL text as people write it, taken apart just far enough to tell code from quotes and comments."""

import re
from collections.abc import Iterator

from rulestream.databases import mysql
from rulestream.errors import SetupError

_STANDARD = r"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<quoted> [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*` | (?P<tag> \$[A-Za-z_]*\$ ) .*? (?P=tag) )
"""
# MySQL runs what stands in /*! */, and takes a backslash as an escape in any text.
_MYSQL = r"""
      (?P<comment> (?: --(?!\S) | \# ) [^\n]* | /\*(?!M?!).*?\*/ )
    | (?P<quoted> '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | `[^`]*` )
"""
_REST = r"""
    | (?P<parameter> (?<![\w\])]) :[A-Za-z_]\w* )
    | (?P<space> \s+ )
    | (?P<end> ; )
    | (?P<code> \w+ | :: | . )
"""
_OPENINGS = ("select", "with", "values", "from", "table", "(")


class QueryError(SetupError):
    """The statement is wrong, was refused or took too long. The text holds no secret."""


def parameters_in(sql: str, dialect: str) -> list[str]:
    """The name of each `:parameter`, once."""
    return list({text[1:]: None for kind, text in _tokens(sql, dialect) if kind == "parameter"})


def for_sqlalchemy(sql: str, dialect: str) -> str:
    """One query, with every colon that is no parameter escaped. Raises QueryError for anything but one query."""
    tokens = list(_tokens(sql, dialect))
    while tokens and tokens[-1][0] in ("comment", "space", "end"):
        tokens.pop()
    if any(kind == "end" for kind, _ in tokens):
        raise QueryError("there is more than one statement here; write one query")
    if next((text.lower() for kind, text in tokens if kind not in ("comment", "space")), "") not in _OPENINGS:
        raise QueryError("only a query can be run here; start with SELECT or WITH")
    # A read-only transaction does not stop INTO OUTFILE.
    words = {text.lower().lstrip("0123456789") for kind, text in tokens if kind == "code"}
    if dialect in mysql.DIALECTS and "into" in words and words & {"outfile", "dumpfile"}:
        raise QueryError("a query cannot write a file here; remove INTO")
    # The space lets a cast follow a parameter, as in :day::date.
    return "".join(f"{text} " if kind == "parameter" else text.replace(":", r"\:") for kind, text in tokens)


def _tokens(sql: str, dialect: str) -> Iterator[tuple[str | None, str]]:
    pattern = (_MYSQL if dialect in mysql.DIALECTS else _STANDARD) + _REST
    return ((token.lastgroup, token[0]) for token in re.finditer(pattern, sql, re.VERBOSE | re.DOTALL))
