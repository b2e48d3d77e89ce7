"""Builds a profile from any number of records in bounded memory, and infers each field's role."""

import math
import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any

import numpy as np

from rulestream.expr.paths import EACH, Path, format_field
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import UNAVAILABLE, Number, Row, Value, to_text
from rulestream.profiles.model import (
    Aspect,
    BasicType,
    DataType,
    Dependence,
    FieldProfile,
    FieldRole,
    Histogram,
    NumberSummary,
    Origin,
    Profile,
)
from rulestream.profiles.statistics.numbers import Floats, NumberStatistics, dependence_of, effective_size, ranks
from rulestream.profiles.statistics.values import (
    BASIC_TYPES,
    DISTINCT_ERROR,
    ValueCounts,
    columns,
    pattern_of,
    shape_of,
    shortened,
    type_of,
)

MOST_FIELDS = 1000
_CHUNK = 2000
_TOTAL_CAPACITY = 1_000_000
_FIELD_CAPACITY = 50_000
_NO_ORIGIN = Origin(name="", kind="file")
_MOST_FREQUENT = 20
_MOST_PATTERNS = 10
_PATTERN_CAPACITY = 2000
MOST_CATEGORIES = 100
_MOST_NUMBER_CATEGORIES = 12
_FEWEST_TO_INFER = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|no|seq|sequence|offset|lsn))$|[a-z](Id|ID|Key|No)$")
_TIME_NAME = re.compile(r"(?i:(^|[\W_])(at|on|ts)($|[\W_])|time|date|epoch)|[a-z](At|Ts)$")
_LOCAL_DATE = re.compile(r"(99?/99?/99(99)?|99?([-. ])(99?|[Aa]{3})\3(?:9999)|9999[./]99[./]99)([ A].*)?")
_EPOCHS = [(9e8 * unit, 4.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(19000101, 21000101)]


class Profiler:
    """Collects the statistics of records of any shape."""

    def __init__(self, rows: Iterable[Row] = (), expected: Iterable[Path] = ()) -> None:
        """The `expected` fields are counted even if no record has them, or if records have too many others."""
        self.records = 0
        self._buffer: list[Row] = []
        self._fields = {path: FieldProfiler(format_field(path)) for path in expected}
        self._most_fields = max(MOST_FIELDS, len(self._fields))
        self._places: Counter[Path] = Counter()
        self._is_partial = False
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        self.records += 1
        self._buffer.append(row)
        if len(self._buffer) == _CHUNK:
            self._flush()

    def reference(self, source: Origin = _NO_ORIGIN, table: str = "") -> Profile:
        fields = self._profiles(as_reference=True)
        return Profile.of(source, table, records=self.records, partial=self._is_partial, fields=fields)

    def profile(self) -> Profile:
        """Returns a batch's profile, which lacks what only a reference needs, such as roles and margins."""
        fields = self._profiles(as_reference=False)
        return Profile.of(_NO_ORIGIN, "", records=self.records, partial=self._is_partial, fields=fields)

    def counts_like(self, path: Path, histogram: Histogram) -> list[int]:
        """Counts the field's numbers below another histogram's bins, in each of them, and above them."""
        self._flush()
        edges = histogram.start + histogram.width * np.arange(len(histogram.counts) + 1)
        edges[-1] += histogram.width * 1e-9
        return self._fields[path].numbers.counts_within(edges)

    def _profiles(self, *, as_reference: bool) -> dict[str, FieldProfile]:
        self._flush()
        return {
            format_field(path): field.profile(self._places[_holder(path)], as_reference=as_reference)
            for path, field in self._fields.items()
        }

    def _flush(self) -> None:
        rows, self._buffer = self._buffer, []
        self._places[()] += len(rows)
        for path, column in columns(rows, self._admits):
            self._places[path] += len(column)
            self._fields[path].add(column, min(_FIELD_CAPACITY, _TOTAL_CAPACITY // len(self._fields)))

    def _admits(self, path: Path) -> bool:
        if path not in self._fields and len(self._fields) < self._most_fields:
            self._fields[path] = FieldProfiler(format_field(path))
        self._is_partial |= path not in self._fields
        return path in self._fields


def _holder(path: Path) -> Path:
    """The nearest array's elements, or the record."""
    while path and path[-1] is not EACH:
        path = path[:-1]
    return path


class FieldProfiler:
    """Collects one field's statistics, a chunk at a time."""

    def __init__(self, name: str) -> None:
        self.numbers = NumberStatistics()
        self._name = name
        self._unavailable = self._repeats = self._decimals = 0
        self._types: Counter[DataType] = Counter()
        self._values, self._patterns, self._shapes = ValueCounts(), ValueCounts(), ValueCounts()
        self._lengths = NumberStatistics()
        self._extremes: list[str] = []
        self._last: str | None = None
        # The first values in their order, which shows trends and dependence.
        self._first_nulls: list[bool] = []
        self._first_values: list[str] = []
        self._first_numbers: Floats = np.empty(0)

    def add(self, column: Sequence[Value], capacity: int) -> None:
        """`capacity` is how many values may be kept exactly."""
        present = [value for value in column if value is not None and value is not UNAVAILABLE]
        self._unavailable += sum(value is UNAVAILABLE for value in column) if len(present) < len(column) else 0
        self._first_nulls += [value is None for value in column[: max(0, capacity - len(self._first_nulls))]]
        types = list(map(type_of, present))
        self._types.update(types)
        groups: dict[BasicType, list[Value]] = {}
        if len(basic_types := {BASIC_TYPES[each] for each in set(types)}) == 1:
            groups[basic_types.pop()] = present
        else:
            for each, value in zip(types, present, strict=True):
                groups.setdefault(BASIC_TYPES[each], []).append(value)
        keys = self._add_numbers(groups.get("number", []), capacity) + self._add_texts(groups.get("text", []), capacity)
        keys += self._add_times(groups.get("time", []))
        keys += [shortened(to_text(value)) for value in (*groups.get("boolean", ()), *groups.get("other", ()))]
        self._lengths.add(list(map(len, groups.get("list", ()))), capacity)
        self._add_keys(keys, capacity)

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

    def _add_numbers(self, numbers: list[Number], capacity: int) -> list[str]:
        floats = self.numbers.add(numbers, capacity)
        self._first_numbers = np.append(self._first_numbers, floats[: max(0, capacity - len(self._first_numbers))])
        keys = list(map(str, numbers))
        if Decimal not in set(map(type, numbers)):
            return keys
        keys = [to_text(number) if "E" in key else key for number, key in zip(numbers, keys, strict=True)]
        self._decimals = max(self._decimals, *(len(key.partition(".")[2]) for key in keys))
        return [key.rstrip("0").rstrip(".") if "." in key and "E" not in key else key for key in keys]

    def _add_texts(self, texts: list[str], capacity: int) -> list[str]:
        patterns = list(map(pattern_of, texts))
        self._patterns.add(patterns, _PATTERN_CAPACITY)
        self._shapes.add(map(shape_of, patterns), _PATTERN_CAPACITY)
        self._lengths.add(list(map(len, texts)), capacity)
        return self._with_extremes(list(map(shortened, texts)))

    def _add_times(self, times: list[Value]) -> list[str]:
        """Timestamps are formatted in UTC, so that their texts sort as they do."""
        moments = [(parse_timestamp(each) or each) if type(each) is str and each[10:] else each for each in times]
        return self._with_extremes(list(map(to_text, moments)))

    def _with_extremes(self, keys: list[str]) -> list[str]:
        if candidates := keys + self._extremes:
            self._extremes = [min(candidates), max(candidates)]
        return keys

    def _add_keys(self, keys: list[str], capacity: int) -> None:
        self._values.add(keys, capacity)
        self._repeats += sum(map(operator.eq, keys, [self._last, *keys]))
        self._last = keys[-1] if keys else self._last
        self._first_values += keys[: max(0, capacity - len(self._first_values))]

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
            return dict.fromkeys(NumberSummary.model_fields) | dict(zip(("min", "max"), self._extremes, strict=False))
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
        role = infer_role(self._name, field, self._first_values, self._first_numbers)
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
    """Extends the range by the length of each tail, and further where few independent values were seen."""
    if not (points := field.percentiles):
        return 0, 0
    least = ((points[100] - points[0]) or abs(points[0])) * max(0.1, 3 / size)
    below, above = (float(f"{max(least, tail):.2g}") for tail in (points[10] - points[0], points[100] - points[90]))
    # What has never changed its sign is not expected to.
    return min(below, points[0] if points[0] >= 0 else math.inf), above


# Roles: what a field is for, which decides how it is checked for drift


def infer_role(name: str, field: FieldProfile, values: Sequence[str], numbers: Floats) -> FieldRole:
    """`values` and `numbers` are the field's first values, in order of arrival."""
    match field.basic_type:
        case "list" | "object":
            return "structure"
        case "time":
            return "time"
        case "boolean":
            return "category"
        case "number":
            return _of_numbers(name, field, values, numbers)
        case "text":
            return _of_texts(name, field, values)
    return "text"


def _of_numbers(name: str, field: FieldProfile, values: Sequence[str], numbers: Floats) -> FieldRole:
    low, high = numbers.min(), numbers.max()
    if _TIME_NAME.search(name) and any(first <= low and high <= last for first, last in _EPOCHS):
        return "time"
    is_few = _is_category(field, _MOST_NUMBER_CATEGORIES)
    if _ID_NAME.search(name):
        return "category" if is_few and field.distinct > 1 and not _turns_over(values) else "identifier"
    is_serial = field.data_type == "integer" and high - low < 2 * len(numbers) == 2 * len(set(values))
    if is_serial and len(numbers) >= _FEWEST_TO_INFER:
        return "identifier"
    return "trend" if _goes_one_way(numbers) else "category" if is_few else "measure"


def _of_texts(name: str, field: FieldProfile, values: Sequence[str]) -> FieldRole:
    if sum(share for pattern, share in field.patterns.items() if _LOCAL_DATE.fullmatch(pattern)) > 0.9:
        return "time"
    is_code = sum(bool(re.fullmatch(r"\S*\d\S*", value)) for value in values[:100]) > 0.9 * len(values[:100])
    is_named_so = bool(_ID_NAME.search(name))
    if (is_code or is_named_so) and _turns_over(values):
        return "identifier"
    if _is_category(field, MOST_CATEGORIES):
        return "category"
    is_unique = field.distinct >= 0.95 * field.present and not any(" " in value for value in values[:100])
    return "identifier" if is_named_so or (is_unique and field.present >= _FEWEST_TO_INFER) else "text"


def _is_category(field: FieldProfile, most: int) -> bool:
    """The share of values seen once is the chance that the next one is new (Good and Turing)."""
    seen_once = sum(count == 1 for count in field.frequent.values())
    return field.distinct <= most and field.present >= _FEWEST_TO_INFER and seen_once <= 0.05 * field.present


def _turns_over(values: Sequence[str]) -> bool:
    """Whether later records bring other values than earlier ones did, as with sessions and batch numbers."""
    half = len(values) // 2
    earlier = set(values[:half])
    return len(values) >= _FEWEST_TO_INFER and sum(value not in earlier for value in values[half:]) > 0.25 * half


def _goes_one_way(numbers: Floats) -> bool:
    if len(numbers) < _FEWEST_TO_INFER // 2 or numbers.min() == numbers.max():
        return False
    steps = np.diff(numbers)
    return bool(steps.min() >= 0 or abs(np.corrcoef(ranks(numbers), np.arange(len(numbers)))[0, 1]) > 0.85)
