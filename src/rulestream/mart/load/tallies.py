"""Sums that are gathered over a batch and then added to a table of counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

Sums: TypeAlias = defaultdict[tuple[Any, ...], list[int]]
"""A row's counts by its primary key."""


def sums(width: int) -> Sums:
    return defaultdict(lambda: [0] * width)


def by_rule(violations: Iterable[tuple[int, str]]) -> list[tuple[int, str, int, int]]:
    """For one record's violations: each rule and status, how many, and 1 under the rule's worst status."""
    counts = Counter(violations)
    return [
        (rule_id, status, count, int(status == "FAIL" or (rule_id, "FAIL") not in counts))
        for (rule_id, status), count in counts.items()
    ]
