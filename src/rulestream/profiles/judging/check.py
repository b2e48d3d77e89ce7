"""One statistic of one field, held against its reference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Check:
    statistic: str
    passed: bool
    value: float | None = None
    low: float | None = None
    high: float | None = None
    """With `low`, the band within which the value passes. None where there is no bound."""
    message: str = ""
    """What moved, in plain words. Empty if it passed."""

    @classmethod
    def within(cls, statistic: str, value: float, band: tuple[float, float], message: str) -> "Check":
        passed = band[0] <= value <= band[1]
        low, high = (bound if math.isfinite(bound) else None for bound in band)
        return cls(statistic, passed, value, low, high, "" if passed else message)


Checks: TypeAlias = Mapping[str, Sequence[Check]]
"""By field. A field's most telling checks come first."""


def conformance(checks: Sequence[Check]) -> float:
    return sum(check.passed for check in checks) / len(checks) if checks else 1.0


def deviations(checks: Checks) -> dict[str, list[Check]]:
    failed = {field: [check for check in each if not check.passed] for field, each in checks.items()}
    return {field: each for field, each in failed.items() if each}
