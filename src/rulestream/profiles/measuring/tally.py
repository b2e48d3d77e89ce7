"""Counts records, of any number and shape."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from rulestream.expr.paths import EACH, Path, format_field
from rulestream.expr.values import Row
from rulestream.profiles.measuring.columns import columns
from rulestream.profiles.measuring.field_tally import FieldTally
from rulestream.profiles.model import FieldProfile, Histogram, Origin, Profile

MOST_FIELDS = 1000
_CHUNK = 2000
_ROOM = 1_000_000
_FIELD_ROOM = 50_000
_NOWHERE = Origin(name="", kind="file")


class Tally:
    def __init__(self, rows: Iterable[Row] = (), expected: Iterable[Path] = ()) -> None:
        """The `expected` fields are counted even if no record has them, or if records have too many others."""
        self.records = 0
        self._waiting: list[Row] = []
        self._fields = {path: FieldTally(format_field(path)) for path in expected}
        self._most_fields = max(MOST_FIELDS, len(self._fields))
        self._places: Counter[Path] = Counter()
        self._is_partial = False
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        self.records += 1
        self._waiting.append(row)
        if len(self._waiting) == _CHUNK:
            self._count_waiting()

    def reference(self, source: Origin = _NOWHERE, table: str = "") -> Profile:
        fields = self._profiles(as_reference=True)
        return Profile.of(source, table, records=self.records, partial=self._is_partial, fields=fields)

    def profile(self) -> Profile:
        """Without what only a reference needs, such as roles and margins."""
        fields = self._profiles(as_reference=False)
        return Profile.of(_NOWHERE, "", records=self.records, partial=self._is_partial, fields=fields)

    def counts_like(self, path: Path, histogram: Histogram) -> list[int]:
        """The field's numbers below another histogram's classes, in each of them, and above them."""
        self._count_waiting()
        edges = histogram.start + histogram.width * np.arange(len(histogram.counts) + 1)
        edges[-1] += histogram.width * 1e-9
        return self._fields[path].numbers.counts_within(edges)

    def _profiles(self, *, as_reference: bool) -> dict[str, FieldProfile]:
        self._count_waiting()
        return {
            format_field(path): field.profile(self._places[_holder(path)], as_reference=as_reference)
            for path, field in self._fields.items()
        }

    def _count_waiting(self) -> None:
        rows, self._waiting = self._waiting, []
        self._places[()] += len(rows)
        for path, column in columns(rows, self._admits):
            self._places[path] += len(column)
            self._fields[path].add(column, min(_FIELD_ROOM, _ROOM // len(self._fields)))

    def _admits(self, path: Path) -> bool:
        if path not in self._fields and len(self._fields) < self._most_fields:
            self._fields[path] = FieldTally(format_field(path))
        self._is_partial |= path not in self._fields
        return path in self._fields


def _holder(path: Path) -> Path:
    """The nearest array's elements, or the record."""
    while path and path[-1] is not EACH:
        path = path[:-1]
    return path
