"""Renders the templates, and formats URLs, numbers, times and rule definitions for them. All values are escaped."""

import io
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
import msgspec
from ruamel.yaml import YAML

from rulestream.formatting import counted, figure
from rulestream.mart.columns import storable

NOTHING = "\N{EN DASH}"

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


def link(*steps: object, **query: object) -> str:
    """Returns a URL within the console. A parameter that is None is left out."""
    given = urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)
    return "/" + "/".join(quote(str(step)) for step in steps) + (f"?{given}" if given else "")


def number(value: object) -> str:
    if isinstance(value, int | float):
        return f"{int(value):,}" if abs(value) < 1e15 and value == int(value) else figure(value)
    return NOTHING if value is None else str(value)


def share(value: float | None) -> str:
    """Formats a percentage. Only exactly 0 shows as 0%, and only 1 as 100%."""
    if value is None:
        return NOTHING
    hundredths = math.floor(round(value * 10_000, 6))
    return "<0.01%" if value and not hundredths else f"{hundredths / 100:g}%"


def moment(time: datetime | None) -> str:
    return f"{time.astimezone(UTC).replace(tzinfo=None):%Y-%m-%d %H:%M:%S}" if time else NOTHING


def as_json(text: str) -> str:
    """Indents JSON text without changing any number."""
    return msgspec.json.format(text, indent=2)


def as_yaml(data: object) -> str:
    yaml = YAML()
    yaml.width = 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(msgspec.json.decode(msgspec.json.encode(data)), written := io.StringIO())
    return written.getvalue()


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def fact(value: object) -> str:
    """Formats one of a finding's details, in which times are stored as text."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and (time := datetime.fromisoformat(value)).tzinfo:
            return moment(time)
    return number(value)


def as_rule(definition: dict[str, Any]) -> str:
    """Formats a published rule as YAML."""
    return as_yaml(_tidied(definition, ""))


def tidy(expression: str) -> str:
    """Removes the needless spaces from a published expression, which has one after every token."""
    return _NEEDLESS_SPACE.sub(lambda found: found[1] or "", expression)


def _tidied(part: Any, key: str) -> Any:
    if isinstance(part, dict):
        return {name: _tidied(member, name) for name, member in part.items() if member not in (None, [])}
    if isinstance(part, list):
        return [_tidied(member, key) for member in part]
    if key == "message":
        return _IN_A_MESSAGE.sub(lambda found: f"{{{tidy(found[1])}}}" if found[1] else found[0], part)
    return tidy(part) if key in _EXPRESSIONS and isinstance(part, str) else part


def render(template: str, /, **values: Any) -> str:
    return storable(_environment().get_template(f"{template}.html").render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rulestream.console"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (as_json, as_rule, as_yaml, counted, fact, moment, number, sentence, share)
    environment.filters |= {each.__name__: each for each in filters}
    environment.globals["link"] = link
    return environment
