"""The results of drift checks, summed over batches and rolled up from statistic to field, table and source."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, TypeAlias

from rulestream.formatting import counted, percent

FORMAT = 1
UNSTEADY = ("type", "shares", "patterns")
"""Each of these statistics reports whichever share is nearest to its bound."""
_MOST_LISTED = 1000


@dataclass(frozen=True, slots=True)
class DriftCheck:
    """One statistic of one field, compared with its reference."""

    statistic: str
    passed: bool
    value: float | None = None
    low: float | None = None
    high: float | None = None
    """With `low`, the band within which the value passes. None where there is no bound."""
    message: str = ""
    """What moved, in plain words. Empty if it passed."""
    subject: str = ""
    """Where a statistic reports the worst of several shares: which type, value or shape this is the share of."""

    @classmethod
    def within(cls, statistic: str, value: float, band: tuple[float, float], message: str) -> "DriftCheck":
        passed = band[0] <= value <= band[1]
        low, high = (bound if math.isfinite(bound) else None for bound in band)
        return cls(statistic, passed, value, low, high, "" if passed else message)


DriftChecks: TypeAlias = Mapping[str, Sequence[DriftCheck]]
"""By field. A field's most telling checks come first."""


def conformance(checks: Sequence[DriftCheck]) -> float:
    return sum(check.passed for check in checks) / len(checks) if checks else 1.0


def deviations(checks: DriftChecks) -> dict[str, list[DriftCheck]]:
    failed = {field: [check for check in each if not check.passed] for field, each in checks.items()}
    return {field: each for field, each in failed.items() if each}


@dataclass
class PassCount:
    passed: int = 0
    checks: int = 0
    example: tuple[int, DriftCheck] | None = None
    """The first check that failed, with the number of its batch's first record."""

    @property
    def conformance(self) -> float:
        return self.passed / self.checks if self.checks else 1.0

    def plain(self) -> dict[str, Any]:
        return {"conformance": self.conformance, "passed": self.passed, "checks": self.checks}


@dataclass
class TableReport:
    table: str
    records: int = 0
    batches: int = 0
    deviating_batches: int = 0
    statistics: dict[str, dict[str, PassCount]] = field(default_factory=dict)
    """By field and statistic."""
    deviations: list[dict[str, Any]] = field(default_factory=list)
    """The first thousand."""

    def add(self, checks: DriftChecks, first_record: int, records: int) -> None:
        self.records += records
        self.batches += 1
        failed = []
        for name, each in checks.items():
            scores = self.statistics.setdefault(name, {})
            for check in each:
                score = scores.get(check.statistic) or scores.setdefault(check.statistic, PassCount())
                score.checks += 1
                score.passed += check.passed
                if not check.passed:
                    score.example = score.example or (first_record, check)
                    failed.append((name, check))
        self.deviating_batches += bool(failed)
        for name, check in failed[: _MOST_LISTED - len(self.deviations)]:
            place = {"batch": self.batches, "first_record": first_record, "records": records, "field": name}
            parts = ("statistic", "value", "low", "high", "message")
            self.deviations.append(place | {part: getattr(check, part) for part in parts})

    @property
    def fields(self) -> dict[str, PassCount]:
        return {
            name: PassCount(sum(each.passed for each in scores.values()), sum(each.checks for each in scores.values()))
            for name, scores in self.statistics.items()
        }

    @property
    def conformance(self) -> float:
        return mean_score(score.conformance for score in self.fields.values())

    def plain(self) -> dict[str, Any]:
        fields = {
            name: score.plain() | {"statistics": {key: each.plain() for key, each in self.statistics[name].items()}}
            for name, score in self.fields.items()
        }
        counts = {"records": self.records, "batches": self.batches, "deviating_batches": self.deviating_batches}
        return {"conformance": self.conformance, **counts, "fields": fields, "deviations": self.deviations}

    def lines(self) -> Iterator[str]:
        unit = "record" if self.batches == self.records else "batch"
        yield (
            f"{percent(self.conformance):>7}  {self.table}: {counted(self.records, 'record')};"
            f" deviations in {self.deviating_batches:,} of {counted(self.batches, unit)}"
        )
        for name, score in self.fields.items():
            yield f"{percent(score.conformance):>7}    {name}"
            for statistic, each in self.statistics[name].items():
                if each.example:
                    first, check = each.example
                    failed = f"{each.checks - each.passed:,} of {each.checks:,}"
                    where = f"{failed}, first {'at' if unit == 'record' else 'from'} record {first:,}"
                    yield f"{percent(each.conformance):>7}      {statistic} ({where}): {check.message}"


@dataclass(frozen=True)
class DriftReport:
    reference: str
    """The name of the source that the profile was learned from."""
    source: str
    method: str
    threshold: float
    tables: Sequence[TableReport]
    unreadable: int = 0

    @property
    def conformance(self) -> float:
        return mean_score(table.conformance for table in self.tables)

    @property
    def deviates(self) -> bool:
        return bool(self.unreadable) or any(table.deviating_batches for table in self.tables)

    def plain(self) -> dict[str, Any]:
        """Returns the JSON report. With a single table, its keys are repeated at the top level."""
        tables = {table.table: table.plain() for table in self.tables}
        head = {"format": FORMAT} | {key: getattr(self, key) for key in ("reference", "source", "method", "threshold")}
        totals = {"conformance": self.conformance, "deviates": self.deviates, "unreadable": self.unreadable}
        return head | totals | (next(iter(tables.values())) if len(tables) == 1 else {}) | {"tables": tables}

    def lines(self) -> Iterator[str]:
        yield f"{percent(self.conformance):>7}  conformance of {self.source}"
        for table in self.tables:
            yield from table.lines()


def mean_score(scores: Iterable[float]) -> float:
    """Each part has the same weight."""
    return fmean(list(scores) or [1.0])
