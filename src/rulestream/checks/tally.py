"""Counts all of a run's results, and keeps the worst."""

from collections import Counter
from decimal import Decimal
from typing import Any

from rulestream.checks.bounds import as_float
from rulestream.checks.methods.base import Measurement
from rulestream.checks.results import Limit, Result
from rulestream.expr.values import Number, Value, to_text
from rulestream.results.result import RANK, Status

MOST_RESULTS = 10_000


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[Status] = Counter()
        self._kept: dict[Status, list[Result]] = {status: [] for status in reversed(Status)}
        self._total: Number = 0
        self._bad: Number = 0

    def add(self, measurement: Measurement, status: Status, limits: tuple[Limit, ...]) -> None:
        self.counts[status] += 1
        if measurement.bases.keys() == {"total", "bad"}:
            self._total += measurement.bases["total"] or 0
            self._bad += measurement.bases["bad"] or 0
        elif limits:
            self._total += 1
            self._bad += status is not Status.PASS
        if self.counts[status] <= MOST_RESULTS:
            dimensions = {name: as_json(value) for name, value in measurement.dimensions.items()}
            bases = {name: as_float(value) for name, value in measurement.bases.items()}
            self._kept[status].append(Result(dimensions, as_float(measurement.value), bases, status, limits))

    def status(self, if_empty: Status) -> Status:
        return max(self.counts, key=RANK.__getitem__, default=if_empty)

    def results(self) -> tuple[Result, ...]:
        return tuple(result for kept in self._kept.values() for result in sorted(kept, key=_order))[:MOST_RESULTS]

    def good_and_total(self) -> tuple[float, float]:
        """In rows where the check counts them, and otherwise in results."""
        return float(min(max(self._total - self._bad, 0), self._total)), float(self._total)


def as_json(value: Value) -> Any:
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)
    # As floats, decimals with more digits would run together.
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    return value if value is None or isinstance(value, int) else to_text(value)


def _order(result: Result) -> list[tuple[int, Any]]:
    values = result.dimensions.values()
    return [(2, 0) if value is None else (isinstance(value, str), value) for value in values]
