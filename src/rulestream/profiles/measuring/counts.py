"""How often each value comes: exactly while there is room, and then from sketches."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

_DISTINCT_BITS = 16  # a standard error of 0.4%
_FREQUENT_BITS = 12  # counts short by under 0.1% of all values
DISTINCT_ERROR = 0.015
"""How far off an estimated number of distinct values may be."""


class ValueCounts:
    def __init__(self) -> None:
        self._exact: Counter[str] = Counter()
        self._distinct: Any = None
        self._frequent: Any = None

    @property
    def is_estimated(self) -> bool:
        return self._distinct is not None

    def add(self, values: Iterable[str], room: int) -> None:
        self._exact.update(values)
        if not self.is_estimated and len(self._exact) > room:
            import datasketches  # only large inputs pay for loading it

            self._distinct = datasketches.hll_sketch(_DISTINCT_BITS)
            self._frequent = datasketches.frequent_strings_sketch(_FREQUENT_BITS)
        if self.is_estimated:
            for value, count in self._exact.items():
                # The sketches pass over empty text.
                self._distinct.update(f"={value}")
                self._frequent.update(f"={value}", count)
            self._exact.clear()

    def distinct(self) -> int:
        return round(self._distinct.get_estimate()) if self.is_estimated else len(self._exact)

    def most_common(self, limit: int) -> dict[str, int]:
        if not self.is_estimated:
            return dict(self._exact.most_common(limit))
        import datasketches

        found = self._frequent.get_frequent_items(datasketches.frequent_items_error_type.NO_FALSE_POSITIVES)
        return {value[1:]: at_least for value, _, at_least, _ in found[:limit]}
