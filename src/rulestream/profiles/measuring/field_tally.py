"""Counts one field's values, a chunk at a time."""

import math
import operator
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any

import numpy as np

from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import UNAVAILABLE, Number, Value, to_text
from rulestream.profiles.measuring.columns import BASIC_TYPES, type_of
from rulestream.profiles.measuring.counts import DISTINCT_ERROR, ValueCounts
from rulestream.profiles.measuring.dependence import dependence_of, effective_size, ranks
from rulestream.profiles.measuring.numbers import Floats, Numbers
from rulestream.profiles.measuring.roles import MOST_CATEGORIES, role_of
from rulestream.profiles.measuring.texts import pattern_of, shape_of, shortened
from rulestream.profiles.model import Aspect, BasicType, DataType, Dependence, FieldProfile, Summary

_MOST_FREQUENT = 20
_MOST_PATTERNS = 10
_PATTERN_ROOM = 2000


class FieldTally:
    def __init__(self, name: str) -> None:
        self.numbers = Numbers()
        self._name = name
        self._unavailable = self._repeats = self._decimals = 0
        self._types: Counter[DataType] = Counter()
        self._values, self._patterns, self._shapes = ValueCounts(), ValueCounts(), ValueCounts()
        self._lengths = Numbers()
        self._extremes: list[str] = []
        self._last: str | None = None
        # The first values in their order, which shows trends and dependence.
        self._first_nulls: list[bool] = []
        self._first_values: list[str] = []
        self._first_numbers: Floats = np.empty(0)

    def add(self, column: Sequence[Value], room: int) -> None:
        """`room` is how many values may be held as they are."""
        present = [value for value in column if value is not None and value is not UNAVAILABLE]
        self._unavailable += sum(value is UNAVAILABLE for value in column) if len(present) < len(column) else 0
        self._first_nulls += [value is None for value in column[: max(0, room - len(self._first_nulls))]]
        types = list(map(type_of, present))
        self._types.update(types)
        groups: dict[BasicType, list[Value]] = {}
        if len(basic_types := {BASIC_TYPES[each] for each in set(types)}) == 1:
            groups[basic_types.pop()] = present
        else:
            for each, value in zip(types, present, strict=True):
                groups.setdefault(BASIC_TYPES[each], []).append(value)
        keys = self._add_numbers(groups.get("number", []), room) + self._add_texts(groups.get("text", []), room)
        keys += self._add_times(groups.get("time", []))
        keys += [shortened(to_text(value)) for value in (*groups.get("boolean", ()), *groups.get("other", ()))]
        self._lengths.add(list(map(len, groups.get("list", ()))), room)
        self._add_keys(keys, room)

    def profile(self, places: int, *, as_reference: bool) -> FieldProfile:
        """`places` is how often the field could have had a value. Only a reference needs a role and margins."""
        count, present = places - self._unavailable, self._types.total()
        distinct = min(self._values.distinct(), present)
        slack = DISTINCT_ERROR if self._values.is_estimated else 0
        basic_type, data_type = self._main_types()
        field = FieldProfile(
            role="structure" if basic_type in ("list", "object") else "text",
            basic_type=basic_type,
            data_type=data_type,
            types=dict(self._types.most_common()),
            count=count,
            nulls=count - present,
            null_share=(count - present) / (count or 1),
            distinct=distinct,
            uniqueness=distinct / (count or 1),
            key_candidate=0 < count * (1 - slack) <= distinct and present == count,
            length=self._lengths.summary() if self._lengths.count else None,
            patterns=self._shares(self._patterns),
            shapes=self._shares(self._shapes),
            frequent=self._frequent(distinct),
            runs=self._runs() if basic_type == "text" and distinct <= MOST_CATEGORIES else {},
            repeats=round(self._repeats / max(1, present - 1), 6),
            estimated=self._values.is_estimated or self.numbers.is_estimated,
            **self._figures(basic_type),
        )
        if as_reference:
            return self._as_reference(field)
        level = dependence_of(ranks(self._first_numbers))
        return field.model_copy(update={"dependence": {"values": level}}) if level else field

    def _add_numbers(self, numbers: list[Number], room: int) -> list[str]:
        floats = self.numbers.add(numbers, room)
        self._first_numbers = np.append(self._first_numbers, floats[: max(0, room - len(self._first_numbers))])
        keys = list(map(str, numbers))
        if Decimal not in set(map(type, numbers)):
            return keys
        keys = [to_text(number) if "E" in key else key for number, key in zip(numbers, keys, strict=True)]
        self._decimals = max(self._decimals, *(len(key.partition(".")[2]) for key in keys))
        return [key.rstrip("0").rstrip(".") if "." in key and "E" not in key else key for key in keys]

    def _add_texts(self, texts: list[str], room: int) -> list[str]:
        patterns = list(map(pattern_of, texts))
        self._patterns.add(patterns, _PATTERN_ROOM)
        self._shapes.add(map(shape_of, patterns), _PATTERN_ROOM)
        self._lengths.add(list(map(len, texts)), room)
        return self._with_extremes(list(map(shortened, texts)))

    def _add_times(self, times: list[Value]) -> list[str]:
        """Timestamps are spelt in UTC, so that their texts sort as they do."""
        moments = [(parse_timestamp(each) or each) if type(each) is str and each[10:] else each for each in times]
        return self._with_extremes(list(map(to_text, moments)))

    def _with_extremes(self, keys: list[str]) -> list[str]:
        if candidates := keys + self._extremes:
            self._extremes = [min(candidates), max(candidates)]
        return keys

    def _add_keys(self, keys: list[str], room: int) -> None:
        self._values.add(keys, room)
        self._repeats += sum(map(operator.eq, keys, [self._last, *keys]))
        self._last = keys[-1] if keys else self._last
        self._first_values += keys[: max(0, room - len(self._first_values))]

    def _main_types(self) -> tuple[BasicType, DataType | None]:
        if not self._types:
            return "none", None
        totals: Counter[BasicType] = Counter()
        for each, count in self._types.items():
            totals[BASIC_TYPES[each]] += count
        [(basic, _)] = totals.most_common(1)
        if basic == "number":
            return basic, "decimal" if self._types["decimal"] else "integer"
        return basic, next(each for each, _ in self._types.most_common() if BASIC_TYPES[each] == basic)

    def _figures(self, basic_type: BasicType) -> dict[str, Any]:
        if basic_type != "number":
            return dict.fromkeys(Summary.model_fields) | dict(zip(("min", "max"), self._extremes, strict=False))
        summary = self.numbers.summary()
        return dict(summary) | {
            "digits": len(str(int(max(abs(summary.min), abs(summary.max))))),
            "decimals": self._decimals,
            "histogram": self.numbers.histogram(),
            "percentiles": self.numbers.percentiles(),
        }

    def _shares(self, counts: ValueCounts) -> dict[str, float]:
        return {key: round(count / self._types["text"], 6) for key, count in counts.most_common(_MOST_PATTERNS).items()}

    def _frequent(self, distinct: int) -> dict[str, int]:
        if distinct <= MOST_CATEGORIES:
            return self._values.most_common(MOST_CATEGORIES)
        return {value: count for value, count in self._values.most_common(_MOST_FREQUENT).items() if count > 1}

    def _runs(self) -> dict[str, int]:
        return dict(Counter(value for value, _ in groupby(self._first_values)).most_common())

    def _as_reference(self, field: FieldProfile) -> FieldProfile:
        role = role_of(self._name, field, self._first_values, self._first_numbers)
        series = self._series(field)
        worst: dict[Aspect, Dependence] = {}
        for aspect, candidates in series.items():
            if found := [each for each in map(dependence_of, candidates) if each]:
                worst[aspect] = min(found, key=lambda each: effective_size(field.count, each))
        margin = _margin(field, effective_size(field.numbers, worst.get("values")))
        runs = field.runs if "values" in worst else {}
        return field.model_copy(update={"role": role, "dependence": worst, "margin": margin, "runs": runs})

    def _series(self, field: FieldProfile) -> dict[Aspect, list[Floats]]:
        values, numbers = self._first_values, self._first_numbers
        series: dict[Aspect, list[Floats]] = {
            "nulls": [np.array(self._first_nulls, float)],
            "repeats": [np.array(list(map(operator.eq, values, values[1:])), float)],
        }
        if field.basic_type == "number":
            return series | {"values": [ranks(numbers)], "spread": [ranks(np.abs(numbers - np.median(numbers)))]}
        marks = [[value == common for value in values] for common in list(field.frequent)[:5]]
        return series | {"values": [np.array(each, float) for each in (*marks, list(map(len, values)))]}


def _margin(field: FieldProfile, size: float) -> tuple[float, float]:
    """As far again as each tail reaches, and further where few independent values were seen."""
    if not (points := field.percentiles):
        return 0, 0
    least = ((points[100] - points[0]) or abs(points[0])) * max(0.1, 3 / size)
    below, above = (float(f"{max(least, tail):.2g}") for tail in (points[10] - points[0], points[100] - points[90]))
    # What has never changed its sign is not expected to.
    return min(below, points[0] if points[0] >= 0 else math.inf), above
