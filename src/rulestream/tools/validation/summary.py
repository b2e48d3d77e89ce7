"""Counts results by rule, and lays them out for a terminal."""

from collections import Counter
from dataclasses import dataclass, field

from rulestream.results.result import Status
from rulestream.rules.outcome import Entry, Outcome

_COLUMNS = ("PASS", "WARN", "FAIL", "error", "SKIP", "changed")
_MOST_OUTCOMES = 256


@dataclass(slots=True)
class RuleCounts:
    counts: Counter[str] = field(default_factory=Counter)
    first_violation: str = ""


class Summary:
    def __init__(self) -> None:
        self.unreadable = 0
        self._records: Counter[Status] = Counter()
        self._rules: dict[str, RuleCounts] = {}
        # Most records share a few outcomes, whose entries are gone through only once in a while.
        self._outcomes: dict[Outcome | None, int] = {}
        self._first_places: dict[Outcome | None, str] = {}

    def count(self, outcome: Outcome | None, file: str, line: int) -> None:
        if outcome in self._outcomes:
            self._outcomes[outcome] += 1
            return
        if len(self._outcomes) >= _MOST_OUTCOMES:
            self._settle()
        self._outcomes[outcome] = 1
        self._first_places[outcome] = f"{file}:{line}"

    @property
    def failed(self) -> bool:
        self._settle()
        return bool(self._records[Status.FAIL] or self.unreadable)

    def table(self) -> list[str]:
        self._settle()
        if not self._rules:
            return []
        rows = [["rule", *_COLUMNS, "first at" * any(rule.first_violation for rule in self._rules.values())]]
        for name, rule in self._rules.items():
            counts = [f"{rule.counts[column]:,}" if rule.counts[column] else "-" for column in _COLUMNS]
            rows.append([name, *counts, rule.first_violation])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, counts, widths[1:]), place]).rstrip()
            for name, *counts, place in rows
        ]

    def totals(self) -> str:
        self._settle()
        total = self._records.total() + self.unreadable
        parts = [f"{self._records[status]:,} {status}" for status in (Status.PASS, Status.WARN, Status.FAIL)]
        if self._records[Status.SKIP]:
            parts.append(f"{self._records[Status.SKIP]:,} passed through unchecked")
        if self.unreadable:
            parts.append(f"{self.unreadable:,} unreadable")
        return f"{total:,} record{'s' * (total != 1)}: {', '.join(parts)}"

    def _settle(self) -> None:
        for outcome, times in self._outcomes.items():
            self._records[outcome.status if outcome else Status.SKIP] += times
            for entry in outcome.entries if outcome else ():
                self._add(entry, times, self._first_places[outcome])
        self._outcomes.clear()
        self._first_places.clear()

    def _add(self, entry: Entry, times: int, place: str) -> None:
        rule = self._rules.get(entry.rule) or self._rules.setdefault(entry.rule, RuleCounts())
        if entry.changes:
            rule.counts["changed"] += times
        # An alternative that was not met is no violation: its group's own line tells that.
        if entry.counted or entry.status is Status.PASS:
            rule.counts["error" if "error" in entry.details else entry.status] += times
            if not rule.first_violation and entry.status in (Status.WARN, Status.FAIL):
                rule.first_violation = place
