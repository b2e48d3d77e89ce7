"""Places in one record, such as `items[0].qty`, and showing what stands there."""

from collections.abc import Iterable

from rulestream.expr.paths import Path, Place, Wildcard, is_open
from rulestream.expr.values import MASK, UNAVAILABLE, UnreadableValue, Value, to_json
from rulestream.results.redactor import Redactor
from rulestream.rules.effects import UNAVAILABLE_PART

_SHOWN_LENGTH = 120


def is_one_place(steps: Iterable[object]) -> bool:
    return not any(isinstance(step, Wildcard) for step in steps)


def shown_steps(place: Place, path: Path, redactor: Redactor) -> Iterable[str | int | Wildcard]:
    """For a place that was found by this path. The names that a wildcard found may be sensitive."""
    return redactor.shown(place) if is_open(path) else place


def shown(value: Value) -> str:
    """As JSON, on one short line."""
    if type(value) is UnreadableValue:
        return UNAVAILABLE_PART if value is UNAVAILABLE else value.text
    text = to_json(value)
    return text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "…"


def shown_at(place: Place, value: Value, redactor: Redactor) -> str:
    return MASK if redactor.hides(place, value) else shown(value)
