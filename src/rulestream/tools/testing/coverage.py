"""What the tests never saw a rule do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rulestream.results.result import Status
from rulestream.rules.outcome import Entry
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Check, Group, Rule, Table


class Coverage:
    def __init__(self, ruleset: RuleSet) -> None:
        self._ruleset = ruleset
        self._statuses: defaultdict[str, set[Status]] = defaultdict(set)
        self._rows: set[tuple[str, int | None]] = set()

    def add(self, entries: Iterable[Entry]) -> None:
        """An error says nothing about whether the rule can tell good from bad."""
        for entry in entries:
            if "error" not in entry.details:
                self._statuses[entry.rule].add(entry.status)
                self._rows.add((entry.rule, entry.row))

    @property
    def never_passed(self) -> list[str]:
        return [rule.name for rule in self._ruleset.rules if _can_pass(rule) and not self._saw(rule, Status.PASS)]

    @property
    def never_failed(self) -> list[str]:
        return [rule.name for rule in self._ruleset.rules if _can_fail(rule) and not self._saw(rule, rule.severity)]

    @property
    def never_matched(self) -> list[str]:
        tables = [rule for rule in self._ruleset.rules if isinstance(rule, Table)]
        rows = [(table.name, row.number) for table in tables for row in table.rows]
        return [f"{name} row {number}" for name, number in rows if (name, number) not in self._rows]

    def lines(self) -> Iterator[str]:
        lists = {"seen to pass": self.never_passed, "seen to fail": self.never_failed, "matched": self.never_matched}
        return (f"never {what}: {', '.join(names)}" for what, names in lists.items() if names)

    def _saw(self, rule: Rule, status: Status) -> bool:
        return status in self._statuses[rule.name]


def _can_pass(rule: Rule) -> bool:
    """A table is judged by its rows."""
    if isinstance(rule, Check):
        return rule.test is None or getattr(rule.test.tree, "value", None) is not False
    return isinstance(rule, Group) and rule.has_entry


def _can_fail(rule: Rule) -> bool:
    """A group of alternatives is judged by each of them."""
    return isinstance(rule, Check) and rule.test is not None and rule.severity is not Status.PASS
