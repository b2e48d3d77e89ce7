"""What a check run takes and returns, and the conversion of the values in it."""

import hashlib
import logging
import secrets
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from rulestream.errors import SetupError, describe_unexpected
from rulestream.expr.numbers import number_from_text
from rulestream.expr.patterns import Pattern
from rulestream.expr.times import clock, parse_date, parse_timestamp
from rulestream.expr.values import (
    EvaluationError,
    Number,
    UnreadableValue,
    Value,
    from_python,
    to_json,
    to_text,
)
from rulestream.formatting import told_apart
from rulestream.results.result import Status

log = logging.getLogger(__name__)
_EXAMPLES = {"number": "12.5", "date": "2024-03-01", "timestamp": "2024-03-01T06:00:00Z"}


class CheckError(SetupError):
    """This check cannot produce results. Its run records the error, and the other checks continue."""


def unexpected_error(name: str, error: Exception) -> CheckError:
    """Logs an unexpected exception, and makes it the error of the check or group with this name."""
    why = describe_unexpected(error)
    log.error("%s: %s", name, why, extra={"check": name})
    return CheckError(why)


@dataclass(frozen=True)
class Invocation:
    """Why checks are run, and with which parameters."""

    cause: str = "command"
    """command, schedule, event or console."""
    parameters: dict[str, Any] = field(default_factory=dict)
    now: datetime = field(default_factory=clock)
    """What defaults and `now()` start from: for a schedule, the time that was due."""
    occasion: str = field(default_factory=lambda: secrets.token_hex(8))
    """The idempotency key: a check is stored once for an occasion, however often it is retried."""


@dataclass(frozen=True)
class Limit:
    """A bound as it was evaluated for one result. A forecast's limits are its bands."""

    severity: Status
    min: float | None
    max: float | None
    is_broken: bool


@dataclass(frozen=True)
class CheckResult:
    dimensions: dict[str, Any]
    """As JSON values."""
    value: float | None
    bases: dict[str, float | None]
    status: Status
    """SKIP where no bound applies."""
    limits: tuple[Limit, ...]

    @property
    def label(self) -> str:
        return ", ".join(format_pairs(self.dimensions))

    @property
    def deciding_limit(self) -> Limit | None:
        """The limit that set the status or, if none is broken, the least severe."""
        broken = [limit for limit in self.limits if limit.is_broken and limit.severity is self.status]
        return next(iter(broken or sorted(self.limits, key=lambda limit: limit.severity is Status.FAIL)), None)

    def in_words(self, separator: str = "") -> tuple[str, str]:
        """The value and its deciding limit, with enough digits to show why it has its status."""
        limit = self.deciding_limit
        figures = (self.value, limit.min, limit.max) if limit else (self.value, None, None)
        known = [each for each in figures if each is not None]
        texts = dict(zip(known, told_apart(known, partial(format_number, separator=separator)), strict=True))
        value, low, high = ("null" if each is None else texts[each] for each in figures)
        if limit is None:
            return value, ""
        return (
            value,
            f"at most {high}" if limit.min is None else f"at least {low}" if limit.max is None else f"{low} to {high}",
        )


@dataclass(frozen=True, kw_only=True)
class CheckRun:
    id: int | None = None
    """None if it is not in the mart."""
    check: str
    group: str
    version: str
    cause: str
    occasion: str
    started: datetime
    finished: datetime
    parameters: dict[str, Any]
    day: date | None = None
    status: Status
    error: str | None = None
    """Why there are no results. The status is FAIL then."""
    passed: int = 0
    warned: int = 0
    failed: int = 0
    skipped: int = 0
    results: tuple[CheckResult, ...] = ()
    """The worst first. The counts cover those that were too many to keep."""

    @property
    def status_label(self) -> str:
        """The status, or ERROR if the check could not run."""
        return "ERROR" if self.error else self.status

    @property
    def count(self) -> int:
        return self.passed + self.warned + self.failed + self.skipped

    @property
    def summary(self) -> str:
        if self.error:
            return f"could not run: {self.error}"
        if not self.count:
            return "a day that the model was fitted on" if self.status is Status.SKIP else "no results"
        if self.warned + self.failed:
            return f"{self.warned + self.failed:,} of {self.count:,} out of bounds"
        return f"{self.passed:,} of {self.count:,} within bounds" if self.passed else "no bound applies"


def format_pairs(stored: dict[str, Any]) -> list[str]:
    """Dimensions or parameters, as `name=value`."""
    return [f"{name}={to_text(with_decimals(value))}" for name, value in stored.items()]


def format_number(number: float | None, more_digits: int = 0, separator: str = "") -> str:
    """`separator` goes between the thousands."""
    if number is None:
        return "null"
    digits = 3 + more_digits
    return (
        f"{number:{separator}.{digits}f}".rstrip("0").rstrip(".") if abs(number) >= 0.01 else f"{number + 0:.{digits}g}"
    )


def parse_typed(value: Value, kind: str) -> Value:
    """Parses a parameter's or a slot's value, from text or an expression's result. Raises ValueError."""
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
    """A dimension's value. It labels a result, so what is not a readable scalar, such as NaN, becomes text."""
    converted = from_python(value)
    if isinstance(converted, UnreadableValue):
        return converted.text
    return str(value) if isinstance(converted, list | dict) else converted


def as_number(value: object, column: str) -> Number | None:
    """NaN and infinity count as no value, which is within no bound."""
    if isinstance(value, float | Decimal):
        number = from_python(value)
        return number if isinstance(number, Decimal) else None
    if value is None or isinstance(value, int):
        return value if value is None else int(value)
    raise CheckError(f"the column {column} has to hold numbers, not {type(value).__name__}; cast it in the SQL")


def digest_of(data: Value) -> str:
    """Versions and stored models are identified by it, so it must never change."""
    return hashlib.sha256(to_json(with_decimals(data)).encode()).hexdigest()[:12]


def with_decimals(data: Value) -> Value:
    """Returns plain data with sorted keys and with floats as decimals, which `to_json` can serialize."""
    match data:
        case float():
            return Decimal(repr(data))
        case dict():
            return {key: with_decimals(member) for key, member in sorted(data.items())}
        case list() | tuple():
            return [with_decimals(member) for member in data]
    return data
