"""Durations as settings write them: 30s, 5m, 12h, 7d."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator

_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_DURATION = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) ?(ms|s|m|h|d)")


def parse_duration(value: object) -> timedelta:
    """Raises ValueError."""
    if isinstance(value, timedelta):
        return value
    if not (found := _DURATION.fullmatch(str(value).strip())):
        raise ValueError("write a length of time with its unit, such as 30s, 5m, 12h or 7d")
    return timedelta(**{_UNITS[found[2]]: float(found[1])})


def parse_seconds(value: object) -> float:
    """Like `parse_duration`, but rejects zero."""
    if not (seconds := parse_duration(value).total_seconds()):
        raise ValueError("write a length of time above zero")
    return seconds


def format_seconds(seconds: float) -> str:
    """Uses the largest unit that divides the duration."""
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if not seconds % size:
            return f"{seconds / size:g}{unit}"
    return f"{seconds:g}s"


Duration = Annotated[timedelta, BeforeValidator(parse_duration, json_schema_input_type=str)]
Seconds = Annotated[float, BeforeValidator(parse_seconds, json_schema_input_type=str)]
