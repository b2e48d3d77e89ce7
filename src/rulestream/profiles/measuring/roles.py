"""What a field is for, which decides what may be expected of it later."""

import re
from collections.abc import Sequence

import numpy as np

from rulestream.profiles.measuring.dependence import ranks
from rulestream.profiles.measuring.numbers import Floats
from rulestream.profiles.model import FieldProfile, Role

MOST_CATEGORIES = 100
_MOST_NUMBER_CATEGORIES = 12
_FEWEST_TO_TELL = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|no|seq|sequence|offset|lsn))$|[a-z](Id|ID|Key|No)$")
_TIME_NAME = re.compile(r"(?i:(^|[\W_])(at|on|ts)($|[\W_])|time|date|epoch)|[a-z](At|Ts)$")
_LOCAL_DATE = re.compile(r"(99?/99?/99(99)?|99?([-. ])(99?|[Aa]{3})\3(?:9999)|9999[./]99[./]99)([ A].*)?")
_EPOCHS = [(9e8 * unit, 4.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(19000101, 21000101)]


def role_of(name: str, field: FieldProfile, values: Sequence[str], numbers: Floats) -> Role:
    """`values` and `numbers` are the first that came, in their order."""
    match field.basic_type:
        case "list" | "object":
            return "structure"
        case "time":
            return "time"
        case "boolean":
            return "category"
        case "number":
            return _of_numbers(name, field, values, numbers)
        case "text":
            return _of_texts(name, field, values)
    return "text"


def _of_numbers(name: str, field: FieldProfile, values: Sequence[str], numbers: Floats) -> Role:
    low, high = numbers.min(), numbers.max()
    if _TIME_NAME.search(name) and any(first <= low and high <= last for first, last in _EPOCHS):
        return "time"
    is_few = _is_category(field, _MOST_NUMBER_CATEGORIES)
    if _ID_NAME.search(name):
        return "category" if is_few and field.distinct > 1 and not _turns_over(values) else "identifier"
    is_serial = field.data_type == "integer" and high - low < 2 * len(numbers) == 2 * len(set(values))
    if is_serial and len(numbers) >= _FEWEST_TO_TELL:
        return "identifier"
    return "trend" if _goes_one_way(numbers) else "category" if is_few else "measure"


def _of_texts(name: str, field: FieldProfile, values: Sequence[str]) -> Role:
    if sum(share for pattern, share in field.patterns.items() if _LOCAL_DATE.fullmatch(pattern)) > 0.9:
        return "time"
    is_code = sum(bool(re.fullmatch(r"\S*\d\S*", value)) for value in values[:100]) > 0.9 * len(values[:100])
    is_named_so = bool(_ID_NAME.search(name))
    if (is_code or is_named_so) and _turns_over(values):
        return "identifier"
    if _is_category(field, MOST_CATEGORIES):
        return "category"
    is_unique = field.distinct >= 0.95 * field.present and not any(" " in value for value in values[:100])
    return "identifier" if is_named_so or (is_unique and field.present >= _FEWEST_TO_TELL) else "text"


def _is_category(field: FieldProfile, most: int) -> bool:
    """The share of values seen once is the chance that the next one is new (Good and Turing)."""
    seen_once = sum(count == 1 for count in field.frequent.values())
    return field.distinct <= most and field.present >= _FEWEST_TO_TELL and seen_once <= 0.05 * field.present


def _turns_over(values: Sequence[str]) -> bool:
    """Whether later records bring other values than earlier ones did, as with sessions and batch numbers."""
    half = len(values) // 2
    earlier = set(values[:half])
    return len(values) >= _FEWEST_TO_TELL and sum(value not in earlier for value in values[half:]) > 0.25 * half


def _goes_one_way(numbers: Floats) -> bool:
    if len(numbers) < _FEWEST_TO_TELL // 2 or numbers.min() == numbers.max():
        return False
    steps = np.diff(numbers)
    return bool(steps.min() >= 0 or abs(np.corrcoef(ranks(numbers), np.arange(len(numbers)))[0, 1]) > 0.85)
