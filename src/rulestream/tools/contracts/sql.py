"""Writes the queries and bounds of checks, and reads the SQL conditions that are simple enough to be rules."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from rulestream.expr.values import Number, Value, to_json
from rulestream.tools.contracts.expressions import literal, member

Bounds = list[dict[str, Any]]
Query = dict[str, Any]

_RESERVED = re.compile(
    r"all|and|any|array|as|asc|between|both|by|case|cast|check|collate|column|constraint|create|cross|current_\w+|default"
    r"|delete|desc|distinct|do|drop|else|end|except|exists|false|fetch|for|foreign|from|full|grant|group|having|in|index"
    r"|inner|insert|intersect|interval|into|is|join|leading|left|like|limit|localtime\w*|natural|not|null|offset|on|only"
    r"|or|order|outer|primary|references|returning|right|select|session_user|set|some|sysdate|table|then|to|transaction"
    r"|true|union|unique|update|user|using|values|when|where|window|with",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"""'(?:[^'\\]|'')*'|"[^"]+"|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?\b|\w+|<=|>=|<>|!=|\S""")
_WORDS = {"and": "&", "or": "&", "not": "!", "is": "s", "null": "0", "in": "i", "true": "v", "false": "v"}
# Over one sign for each token: c is a column, v a value and = any comparison. Subtraction, division and adding a number
# are left to the database, since they mean something else on dates and on whole numbers.
_OPERAND = r"(?:v|c(?:[+*]c)*(?:\*v)?)"
_PREDICATE = rf"[!(]*(?:{_OPERAND}={_OPERAND}|cs!?0|c!?i\[v(?:,v)*\]|c)\)*"
_CONDITION = re.compile(rf"{_PREDICATE}(?:&{_PREDICATE})*")


def name(text: str) -> str:
    """In quotes only where it has to be, since they also make letter case count."""
    if re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII) and not _RESERVED.fullmatch(text):
        return text
    return '"' + text.replace('"', '""') + '"'


def table_name(text: str) -> str:
    return ".".join(map(name, text.split(".")))


def constants(values: Iterable[Value]) -> str:
    return ", ".join("'" + each.replace("'", "''") + "'" if isinstance(each, str) else to_json(each) for each in values)


def rows(table: str, *conditions: str) -> str:
    """The FROM clause, and a WHERE clause for the conditions that are not empty."""
    given = [each for each in conditions if each]
    where = " AND ".join(map(enclosed, given)) if len(given) > 1 else "".join(given)
    return f"FROM {table_name(table)}" + (f"\nWHERE {where}" if where else "")


def enclosed(sql: str) -> str:
    """A comment at its end must not take the bracket."""
    return f"({sql}\n)" if "--" in sql else f"({sql})"


def measure(value: str, table: str, *conditions: str) -> Query:
    return {"sql": f"SELECT {value} AS value\n{rows(table, *conditions)}"}


def age(time: str, table: str, *conditions: str) -> Query:
    """The hours since the latest time."""
    return measure(f"max({time})", table, *conditions) | {"method": "age"}


def duplicates(table: str, columns: Sequence[str], *conditions: str, as_percent: bool = False) -> Query:
    """Counts the rows that repeat the key of another. Nulls equal each other, unless a condition leaves them out."""
    total = "coalesce(sum(copies_ - 1), 0)"
    value = f"coalesce(100.0 * {total} / nullif((SELECT count(*) {rows(table)}), 0), 0)" if as_percent else total
    groups = f"SELECT count(*) AS copies_\n{rows(table, *conditions)}\nGROUP BY {', '.join(columns)}"
    return {"sql": f"SELECT {value} AS value FROM (\n{groups}\n) counted"}


def template(template_name: str, **filling: Any) -> Query:
    return {"template": template_name, "with": filling}


def bounds(symbol: str, limit: Number, *, is_count: bool = False) -> Bounds:
    """A check's limits are inclusive, so an exclusive one takes a second bound, which the limit itself breaks."""
    if symbol in ("==", ">=", "<="):
        return [dict.fromkeys({"==": ["min", "max"], ">=": ["min"], "<=": ["max"]}[symbol], limit)]
    if is_count and symbol != "!=":
        return [{"min": math.floor(limit) + 1} if symbol == ">" else {"max": math.ceil(limit) - 1}]
    at_the_limit = {"when": f"value == {literal(limit)}"} | (
        {"max": limit - 1} if symbol == "<" else {"min": limit + 1}
    )
    if symbol == "!=":
        return [*outside(limit, limit), at_the_limit]
    return [{"min" if symbol == ">" else "max": limit}, at_the_limit]


def outside(low: Number, high: Number) -> Bounds:
    """The two ends pass."""
    return [
        {"when": f"value <= {literal(low)}", "max": low},
        {"when": f"value == null or value > {literal(low)}", "min": high},
    ]


def as_expression(condition: str, columns: Iterable[str]) -> str | None:
    """The rule expression with the same meaning, nulls included. None if the condition is not that simple."""
    declared = {column.lower(): column for column in columns}
    signs, words = "", []
    for token in _TOKEN.findall(condition):
        sign, word = _translated(token, declared)
        if token == "(" and signs.endswith("i"):
            sign = word = "["
        elif token == ")" and signs.count("[") > signs.count("]"):
            sign = word = "]"
        signs += sign
        words.append(word if sign in "([!" and word != "not" else f"{word} ")
        if sign in ")],":
            words[-2:] = ["".join(words[-2:-1]).rstrip() + words[-1]]
    is_simple = _CONDITION.fullmatch(signs) and signs.count("(") == signs.count(")")
    return "".join(words).strip() if is_simple else None


def comparisons(condition: str, columns: Iterable[str]) -> Iterator[tuple[list[str], bool]]:
    """For a condition that `as_expression` takes: each one's columns, and whether it has a sum or a product."""
    declared = {column.lower(): column for column in columns}
    for _, run in groupby(_TOKEN.findall(condition), key=lambda token: token.lower() in ("and", "or")):
        tokens = list(run)
        names = [_column(token, declared) for token in tokens if _translated(token, declared)[0] == "c"]
        yield names, "+" in tokens or "*" in tokens


def _column(token: str, declared: dict[str, str]) -> str:
    return token[1:-1] if token[0] == '"' else declared.get(token.lower(), token.lower())


def _translated(token: str, declared: dict[str, str]) -> tuple[str, str]:
    if token.lower() in _WORDS:
        return _WORDS[token.lower()], token.lower()
    if token in ("=", "<>", "!=", "<", ">", "<=", ">="):
        return "=", {"=": "==", "<>": "!="}.get(token, token)
    if len(token) > 1 and token[0] == "'":
        return "v", literal(token[1:-1].replace("''", "'"))
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", token):
        return "v", token
    if name(token) == token or (len(token) > 1 and token[0] == '"'):
        return "c", member("_item", _column(token, declared))
    return token if token in "()+*," else "?", token
