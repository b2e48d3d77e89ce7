"""Places in one record, such as `items[0].qty`, and showing what stands there."""

import re
from collections.abc import Iterable

from rulestream.language.paths import EACH, Path, Place, parse_path, with_indexes
from rulestream.language.values import MASK, UNAVAILABLE, Opaque, Value, to_json
from rulestream.rules.messages import UNAVAILABLE_PART
from rulestream.rules.sensitivity import Sensitivity

_QUOTED_OR_INDEX = re.compile(r"""\[(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(-?[0-9]{1,9}))\]""")
_SHOWN_LENGTH = 120


def parse_place(text: str) -> Place:
    """Raises ValueError. A `[*]` stays, as in the path of a rule that met no element."""
    indexes = [int(step[1]) for step in _QUOTED_OR_INDEX.finditer(text) if step[1]]
    return with_indexes(parse_path(_QUOTED_OR_INDEX.sub(lambda step: "[*]" if step[1] else step[0], text)), indexes)


def is_one_place(steps: Iterable[object]) -> bool:
    return EACH not in steps


def path_of(place: Iterable[str | int]) -> Path:
    return tuple(EACH if isinstance(step, int) else step for step in place)


def shown(value: Value) -> str:
    """As JSON, on one short line."""
    if type(value) is Opaque:
        return UNAVAILABLE_PART if value is UNAVAILABLE else value.spelling
    text = to_json(value)
    return text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "…"


def shown_at(place: Place, value: Value, sensitivity: Sensitivity) -> str:
    return MASK if sensitivity.covers(path_of(place)) else shown(value)
