"""The entries that compiled code notes: each made once for each element, then reused."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from rulestream.expr.paths import Path, spell_path, with_indexes
from rulestream.results.result import Status
from rulestream.rules.outcome import Detail, Entry

_MAX_KEPT = 40_000


@dataclass(frozen=True)
class EntryPlan:
    """An entry but for its element."""

    rule: str
    path: Path
    status: Status
    counted: bool
    reason: Literal["null", "unavailable"] | None = None
    row: int | None = None
    details: tuple[Detail, ...] = ()
    changes: tuple[Path, ...] = ()

    def at(self, indexes: tuple[int, ...]) -> Entry:
        path = spell_path(with_indexes(self.path, indexes))
        changes = tuple(with_indexes(changed, indexes) for changed in self.changes)
        return Entry(self.rule, path, self.status, self.counted, self.reason, self.row, self.details, changes)


class EntryBudget:
    """Bounds the memory of all of a function's `Entries` together."""

    def __init__(self) -> None:
        self._holders: dict[int, Entries] = {}
        self._kept = 0

    def spend(self, holder: "Entries") -> None:
        if self._kept >= _MAX_KEPT:
            while self._holders:
                self._holders.popitem()[1].clear()
            self._kept = 0
        self._holders[id(holder)] = holder
        self._kept += 1


class Entries(dict[Any, Entry]):
    """By the element's index, or by a tuple of them."""

    def __init__(self, plan: EntryPlan, budget: EntryBudget) -> None:
        self.plan = plan
        self._budget = budget

    def __missing__(self, key: Any) -> Entry:
        self._budget.spend(self)
        self[key] = entry = self.make(key)
        return entry

    def make(self, key: Any) -> Entry:
        return self.plan.at(key if isinstance(key, tuple) else (key,))


class PartlyWrittenEntries(Entries):
    """For a rule with several targets: by a bit for each that changed, whether there is a `was`, and the indexes."""

    def make(self, key: Any) -> Entry:
        changed, has_was, indexes = key
        changes = tuple(path for position, path in enumerate(self.plan.changes) if changed >> position & 1)
        details: tuple[Detail, ...] = (*self.plan.details, "was") if has_was else self.plan.details
        return replace(self.plan, changes=changes, details=details).at(indexes)
