"""What a run of a check gives."""

import secrets
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from rulestream.checks.values import exact
from rulestream.expr.times import clock
from rulestream.expr.values import to_text
from rulestream.results.result import Status


@dataclass(frozen=True)
class Call:
    """Why checks are run, and with what."""

    cause: str = "command"
    """command, schedule, event or console."""
    parameters: dict[str, Any] = field(default_factory=dict)
    now: datetime = field(default_factory=clock)
    """What defaults and `now()` start from: for a schedule, the time that was due."""
    occasion: str = field(default_factory=lambda: secrets.token_hex(8))
    """Shared by the runs of one call. A check is recorded once for an occasion, however often that is tried."""


@dataclass(frozen=True)
class Limit:
    """A bound as it stood for one result. A forecast's limits are its bands."""

    severity: Status
    min: float | None
    max: float | None
    is_broken: bool

    def __str__(self) -> str:
        if self.min is None or self.max is None:
            return f"at most {shown(self.max)}" if self.min is None else f"at least {shown(self.min)}"
        return f"{shown(self.min)} to {shown(self.max)}"


@dataclass(frozen=True)
class Result:
    dimensions: dict[str, Any]
    """As JSON has them."""
    value: float | None
    bases: dict[str, float | None]
    status: Status
    """SKIP where no bound applies."""
    limits: tuple[Limit, ...]

    @property
    def label(self) -> str:
        return ", ".join(as_pairs(self.dimensions))

    @property
    def deciding_limit(self) -> Limit | None:
        """The one that gave the status or, if none is broken, the mildest."""
        broken = [limit for limit in self.limits if limit.is_broken and limit.severity is self.status]
        return next(iter(broken or sorted(self.limits, key=lambda limit: limit.severity is Status.FAIL)), None)


@dataclass(frozen=True, kw_only=True)
class Run:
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
    results: tuple[Result, ...] = ()
    """The worst first. The counts cover those that were too many to keep."""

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


def as_pairs(stored: dict[str, Any]) -> list[str]:
    """Dimensions or parameters, as `name=value`."""
    return [f"{name}={to_text(exact(value))}" for name, value in stored.items()]


def shown(number: float | None) -> str:
    if number is None:
        return "null"
    return f"{number:.3f}".rstrip("0").rstrip(".") if abs(number) >= 0.01 else f"{number + 0:.3g}"
