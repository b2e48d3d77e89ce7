"""A selection's violations, counted for a page that has to come quickly."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from rulestream.mart.read.groups import (
    Grouping,
    RuleCount,
    count_violations,
    group_violations,
    is_summed,
    newest_part,
    worst_rules,
)
from rulestream.mart.read.selection import Selection

MOST_READ = 50_000
"""How many violations a count may read in the order of time."""

_FETCH_COST = 5
"""Fetching a violation from anywhere costs as much as reading this many in order."""
_GROUPS = 10


@dataclass(frozen=True)
class Breakdown:
    """The mart keeps sums by rule and by one attribute. Any finer count reads violations, so it takes the newest."""

    connection: Connection
    whole: Selection
    part: Selection
    total: int
    is_total_whole: bool

    @classmethod
    def of(cls, connection: Connection, whole: Selection, *, is_exact: bool) -> "Breakdown":
        """With `is_exact` it reads all, however long that takes."""
        by_each = [replace(whole, attributes={name: value}) for name, value in whole.attributes.items()]
        sizes = [count_violations(connection, each).total for each in by_each or [whole]]
        # An index finds the violations of a key or a value, but not those without one.
        is_few = any(
            size <= MOST_READ // _FETCH_COST for size, each in zip(sizes, by_each, strict=False) if is_summed(each)
        )
        is_quick = is_few or not by_each or whole.key is not None or not min(sizes)
        part = whole if is_exact or is_quick else newest_part(connection, whole, MOST_READ)
        if len(sizes) == 1 or not min(sizes):
            return cls(connection, whole, part, min(sizes), is_total_whole=True)
        return cls(connection, whole, part, count_violations(connection, part).total, not part.newest_from)

    @property
    def groups_from(self) -> datetime | None:
        """Where the counts leave older violations out."""
        return self.part.newest_from

    @property
    def rules_from(self) -> datetime | None:
        return None if is_summed(self.whole) else self.part.newest_from

    @property
    def is_empty(self) -> bool:
        return self.is_total_whole and not self.total

    def by_rule(self) -> list[RuleCount]:
        return [] if self.is_empty else worst_rules(self.connection, self.part if self.rules_from else self.whole)

    def by(self, attribute: str) -> Grouping:
        return Grouping([], 0) if self.is_empty else group_violations(self.connection, self.part, attribute, _GROUPS)
