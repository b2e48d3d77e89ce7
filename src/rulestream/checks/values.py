"""Values on their way in from people and databases, as the kinds that expressions know."""

import hashlib
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from rulestream.checks.failure import CheckError
from rulestream.expr.numbers import number_from_text
from rulestream.expr.patterns import Pattern
from rulestream.expr.times import as_timestamp, parse_date, parse_timestamp
from rulestream.expr.values import EvaluationError, Number, Value, to_json, to_text

_EXAMPLES = {"number": "12.5", "date": "2024-03-01", "timestamp": "2024-03-01T06:00:00Z"}


def typed(value: Value, kind: str) -> Value:
    """A parameter's or a slot's value, from text or from an expression. Raises ValueError."""
    text = to_text(value)
    if kind == "pattern":
        try:
            Pattern(text)
        except EvaluationError as error:
            raise ValueError(str(error)) from None
    readers = {"number": number_from_text, "date": parse_date, "timestamp": parse_timestamp}
    found = readers[kind](text.strip()) if kind in readers else text
    if found is None or value is None or "\0" in text:
        example = f", such as {_EXAMPLES[kind]}" if kind in _EXAMPLES else ""
        raise ValueError(f"{to_json(value)} is not a {kind}{example}")
    return found


def from_database(value: object) -> Value:
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal():
            number = Decimal(str(value))
            return number if number.is_finite() else str(number)
        case datetime():
            return as_timestamp(value)
        case date() | time() | timedelta() | bytes():
            return value
    return str(value)


def as_number(value: object, column: str) -> Number | None:
    """NaN and infinity count as no value, which is within no bound."""
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        return number if number.is_finite() else None
    if value is None or isinstance(value, int):
        return value if value is None else int(value)
    raise CheckError(f"the column {column} has to hold numbers, not {type(value).__name__}; cast it in the SQL")


def digest_of(value: Value) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:12]


def exact(data: Value) -> Value:
    """Plain data with its floats as decimals, for `digest_of`."""
    match data:
        case float():
            return Decimal(repr(data))
        case dict():
            return {key: exact(member) for key, member in sorted(data.items())}
        case list() | tuple():
            return [exact(member) for member in data]
    return data
