"""Lengths of time as seconds, and back into words."""

from typing import Annotated

from pydantic import BeforeValidator

from rulestream.settings.durations import parse_duration

_UNITS = {"d": 86_400, "h": 3600, "m": 60}


def seconds_in(text: object) -> float:
    """Raises ValueError, with the mend."""
    if not (seconds := parse_duration(text).total_seconds()):
        raise ValueError("write a length of time above zero")
    return seconds


def spell_seconds(seconds: float) -> str:
    return next((f"{seconds / size:g}{unit}" for unit, size in _UNITS.items() if not seconds % size), f"{seconds:g}s")


Seconds = Annotated[float, BeforeValidator(seconds_in, json_schema_input_type=str)]
