"""How pages spell addresses and values."""

import io
import math
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

import msgspec
from ruamel.yaml import YAML

from rulestream.profiles.wording import figure

NOTHING = "\N{EN DASH}"


def link(*steps: object, **query: object) -> str:
    """An address within the console. What is None stays out of the query."""
    given = urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)
    return "/" + "/".join(quote(str(step)) for step in steps) + (f"?{given}" if given else "")


def number(value: object) -> str:
    if isinstance(value, int | float):
        return f"{int(value):,}" if abs(value) < 1e15 and value == int(value) else figure(value)
    return NOTHING if value is None else str(value)


def share(value: float | None) -> str:
    """Nothing but none shows as 0%, and nothing but all as 100%."""
    if value is None:
        return NOTHING
    hundredths = math.floor(round(value * 10_000, 6))
    return "<0.01%" if value and not hundredths else f"{hundredths / 100:g}%"


def moment(time: datetime | None) -> str:
    return f"{time.astimezone(UTC).replace(tzinfo=None):%Y-%m-%d %H:%M:%S}" if time else NOTHING


def as_json(text: str) -> str:
    """Indented, with every digit as it was."""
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
    """One of a finding's details, among which times are text."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and (time := datetime.fromisoformat(value)).tzinfo:
            return moment(time)
    return number(value)
