"""Prints a published rule as YAML, about as its author wrote it."""

import io
import json
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.representer import RoundTripRepresenter

_EXPRESSIONS = ("when", "test", "set", "fix")
_TEXT = r'"(?:\\.|[^"\\])*"'
_WORDS = ("and", "or", "not", "in", "if", "else", "for", "is")
_NOT_AFTER_A_WORD = "".join(rf"(?<!\b{word})" for word in _WORDS)
_AFTER_A_SIGN = "|".join([r"(?<=^-)", r"(?<=[-+*/%=<>(\[,:][ ]-)", *(rf"(?<=\b{word}[ ]-)" for word in _WORDS)])
_NEEDLESS_SPACE = re.compile(
    rf"""({_TEXT})
    | (?<=[(\[.])[ ] | [ ](?=[)\],.])     # inside brackets, and around commas and dots
    | (?<=[=!<>])[ ](?==) | (?<=/)[ ](?=/)  # within an operator
    | (?<=[\w\]]){_NOT_AFTER_A_WORD}[ ](?=[(\[])
    | (?:{_AFTER_A_SIGN})[ ]
    """,
    re.VERBOSE,
)
_IN_A_MESSAGE = re.compile(rf"\{{\{{|\{{((?:{_TEXT}|[^{{}}\"])+)\}}")
_HALF_OPEN = {r"\(null\.\.(.*)\)": "<", r"\(null\.\.(.*)\]": "<=", r"\((.*)\.\.null\)": ">", r"\[(.*)\.\.null\)": ">="}
_LOOKS_LIKE_A_COMPARISON = tuple("<>!=[(")


def as_yaml(data: object) -> str:
    return _dumped(msgspec.json.decode(msgspec.json.encode(data)))


def as_rule(definition: dict[str, Any]) -> str:
    return _dumped(_tidied(definition, ""))


def tidy(expression: str) -> str:
    """Removes the needless spaces from a published expression, which has one after every token."""
    return _NEEDLESS_SPACE.sub(lambda found: found[1] or "", expression)


def _dumped(data: object) -> str:
    yaml = YAML()
    yaml.Representer = _ExactRepresenter
    yaml.width = 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, written := io.StringIO())
    return written.getvalue()


class _ExactRepresenter(RoundTripRepresenter):
    def represent_data(self, data: Any) -> Any:
        if isinstance(data, Decimal):
            return self.represent_scalar("tag:yaml.org,2002:float", str(data))
        return super().represent_data(data)


def _tidied(part: Any, key: str) -> Any:
    if key == "rows":
        return [_table_row(row) for row in part]
    if isinstance(part, dict):
        return {name: _tidied(member, name) for name, member in part.items() if member not in (None, [])}
    if isinstance(part, list):
        return [_tidied(member, key) for member in part]
    if key == "message":
        return _IN_A_MESSAGE.sub(lambda found: f"{{{tidy(found[1])}}}" if found[1] else found[0], part)
    return tidy(part) if key in _EXPRESSIONS and isinstance(part, str) else part


def _table_row(row: dict[str, Any]) -> CommentedMap:
    """A published row has lists of pairs."""
    shown = CommentedMap({"if": {tidy(key): _cell(cell) for key, cell in row["if"]}})
    if row["then"]:
        shown["then"] = {path.removeprefix("$."): _literal(tidy(value)) for path, value in row["then"]}
    if row["status"] != "PASS":
        shown["status"] = row["status"]
    shown.fa.set_flow_style()
    return shown


def _cell(text: str) -> Any:
    for pattern, sign in _HALF_OPEN.items():
        if found := re.fullmatch(pattern, text):
            return f"{sign} {found[1]}"
    values = _literal(text)
    is_single = type(values) is list and len(values) == 1 and not str(values[0]).startswith(_LOOKS_LIKE_A_COMPARISON)
    return values[0] if is_single else values


def _literal(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text, parse_float=Decimal)
    return text
