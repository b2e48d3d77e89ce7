"""Renders the templates, and formats URLs, numbers and times for them. All values are escaped."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus, urlencode

import jinja2
import msgspec

from rulestream.console.rule_text import as_rule, as_yaml
from rulestream.formatting import counted, figure, quoted
from rulestream.mart.columns import storable

NOTHING = "\N{EN DASH}"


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


def meter_segments(parts: Mapping[str, float | None], whole: float | None) -> Iterator[tuple[str, float, float]]:
    """The tone, the start and the width of each part, in percent. Even the smallest can be seen."""
    start = 0.0
    for tone, amount in parts.items():
        if amount and whole:
            yield tone, round(start, 2), round(width := max(100 * amount / whole, 0.6), 2)
            start += width


def moment(time: datetime | None) -> str:
    return f"{time.astimezone(UTC).replace(tzinfo=None):%Y-%m-%d %H:%M:%S}" if time else NOTHING


def as_json(text: str) -> str:
    """Indents JSON text without changing any number."""
    return msgspec.json.format(text, indent=2)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def fact(value: object) -> str:
    """Formats one of a finding's details, in which times are stored as text."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and (time := datetime.fromisoformat(value)).tzinfo:
            return moment(time)
    return number(value)


def visible(text: str) -> str:
    """Quotes a value in which something would not show: spaces at its ends or in a row, or control characters."""
    return text if text and text.isprintable() and text == " ".join(text.split()) else quoted(text)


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
    filters = (as_json, as_rule, as_yaml, counted, fact, moment, number, quote_plus, sentence, share, visible)
    environment.filters |= {each.__name__: each for each in filters}
    environment.globals |= {"link": link, "meter_segments": meter_segments}
    return environment
