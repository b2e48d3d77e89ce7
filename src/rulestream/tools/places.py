"""Places in one record, such as `items[0].qty`, and showing what stands there."""

from collections.abc import Iterable

from rulestream.expr.paths import EACH, Path, Place
from rulestream.expr.values import MASK, UNAVAILABLE, UnreadableValue, Value, to_json
from rulestream.results.redactor import Redactor
from rulestream.rules.effects import UNAVAILABLE_PART

_SHOWN_LENGTH = 120


def is_one_place(steps: Iterable[object]) -> bool:
    return EACH not in steps


def path_of(place: Iterable[str | int]) -> Path:
    return tuple(EACH if isinstance(step, int) else step for step in place)


def shown(value: Value) -> str:
    """As JSON, on one short line."""
    if type(value) is UnreadableValue:
        return UNAVAILABLE_PART if value is UNAVAILABLE else value.text
    text = to_json(value)
    return text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "…"


def shown_at(place: Place, value: Value, redactor: Redactor) -> str:
    return MASK if redactor.covers(place) else shown(value)
