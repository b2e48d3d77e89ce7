"""Compares records with a reference profile, in batches or one at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, TypeAlias

from rulestream.expr.operators import same
from rulestream.expr.paths import Path, parse_path
from rulestream.expr.values import UNAVAILABLE, Row, UnreadableValue, Value, to_json, to_text
from rulestream.formatting import figure
from rulestream.profiles.drift.report import DriftCheck, DriftChecks, TableReport
from rulestream.profiles.drift.sampling import SamplingMethod
from rulestream.profiles.model import FieldProfile, Profile, masked, sensitive_in
from rulestream.profiles.statistics.profiler import Profiler
from rulestream.profiles.statistics.values import BASIC_TYPES, type_of, values_at
from rulestream.rules.profile_rule import FITTING_TYPES, Expectation

Method: TypeAlias = Literal["sampling", "published"]

_LONGEST_PREFIX = 100_000
_LONGEST_SHOWN = 60
_PASSED = {statistic: DriftCheck(statistic, True) for statistic in ("nulls", "type", "range", "values")}
# DQ-MeeRKat compares these with themselves.
_PASS_IN_A_BATCH = [DriftCheck(name, True) for name in ("basic_type", "data_type", "histogram", "key_candidate")]
_PASS_IN_A_RECORD = [DriftCheck(name, True) for name in ("basic_type", "data_type", "key_candidate")]
_OF_A_BATCH = ("distinct", "nulls", "mean", "median", "stddev", "mad", "digits", "decimals", "min", "max")


@dataclass(frozen=True)
class DriftOptions:
    method: Method = "sampling"
    threshold: float = 0.1
    batch: int = 1000
    sensitive: frozenset[Path] = frozenset()
    """Beside what the reference has as sensitive."""


class DriftDetector:
    def __init__(self, reference: Profile, options: DriftOptions) -> None:
        self.reference = reference
        self._options = options
        self._sensitive = sensitive_in(reference)
        self._paths = {name: parse_path(name) for name in reference.fields}
        self._mask(options.sensitive)

    def profiler(self, rows: Iterable[Row] = ()) -> Profiler:
        return Profiler(rows, self._paths.values())

    def compare(self, batch: Profile, sensitive: frozenset[Path] = frozenset()) -> tuple[Profile, DriftChecks]:
        """Returns the masked batch and its checks. Paths in `sensitive` stay masked from now on."""
        if not sensitive <= self._sensitive:
            self._mask(sensitive)
        shown = masked(batch, self._sensitive)
        return shown, self._method(shown)

    def _mask(self, sensitive: frozenset[Path]) -> None:
        self._sensitive |= sensitive
        self.reference = masked(self.reference, self._sensitive)
        method = PublishedMethod if self._options.method == "published" else SamplingMethod
        self._method = method(self.reference, self._options.threshold)

    def report(self, rows: Iterable[Row]) -> TableReport:
        report, rows, skipped = TableReport(self.reference.table), iter(rows), 0
        if self._options.method == "published":
            skipped, rows = self._after_the_reference(rows)
        for records, checks in self._records(rows) if self._options.batch == 1 else self._batches(rows):
            report.add(checks, skipped + report.records + 1, records)
        return report

    def _batches(self, rows: Iterator[Row]) -> Iterator[tuple[int, DriftChecks]]:
        """The published method drops a short last batch, unless it is the only one."""
        size, is_first = self._options.batch, True
        while (profiler := self.profiler(islice(rows, size))).records:
            if profiler.records == size or is_first or self._options.method != "published":
                yield profiler.records, self.compare(profiler.profile())[1]
            is_first = False

    def _records(self, rows: Iterator[Row]) -> Iterator[tuple[int, DriftChecks]]:
        of_value = (
            self._method if isinstance(self._method, PublishedMethod) else SingleValueMethod(self.reference)
        ).of_value
        for row in rows:
            checks = {
                name: [
                    check
                    for value in values_at(row, path)
                    if value is not UNAVAILABLE
                    for check in of_value(name, value)
                ]
                for name, path in self._paths.items()
            }
            yield 1, checks

    def _after_the_reference(self, rows: Iterator[Row]) -> tuple[int, Iterator[Row]]:
        """The published figures are of the records that follow the reference, where a stream starts with it."""
        size = self.reference.records
        head = list(islice(rows, size + 1 if size <= _LONGEST_PREFIX else 0))
        if len(head) > size and _fingerprint(masked(Profiler(head[:size]).profile(), self._sensitive)) == _fingerprint(
            self.reference
        ):
            return size, chain(head[size:], rows)
        return 0, chain(head, rows)


def _fingerprint(profile: Profile) -> dict[str, object]:
    return {name: (each.nulls, each.distinct, each.min, each.max, each.mean) for name, each in profile.fields.items()}


class SingleValueMethod:
    """The default method on one value: the same test as a rule with `profile`."""

    def __init__(self, reference: Profile) -> None:
        self._expected = {name: Expectation.of(name, field) for name, field in reference.plain()["fields"].items()}

    def of_value(self, name: str, value: Value) -> list[DriftCheck]:
        expected = self._expected[name]
        return [
            _PASSED[statistic] if passed else DriftCheck(statistic, False, message=_message(expected, value))
            for statistic, passed in _outcomes(expected, value)
        ]


def _outcomes(expected: Expectation, value: Value) -> Iterator[tuple[str, bool]]:
    if expected.required:
        yield "nulls", value is not None
    if value is None:
        return
    data_type = type_of(value)
    if expected.type:
        yield "type", data_type in FITTING_TYPES[expected.type]
    if expected.values:
        yield "values", type(value) is not UnreadableValue and any(same(value, allowed) for allowed in expected.values)
    elif BASIC_TYPES[data_type] == "number" and (expected.low, expected.high) != (None, None):
        yield (
            "range",
            (expected.low is None or expected.low <= value) and (expected.high is None or value <= expected.high),
        )


def _message(expected: Expectation, value: Value) -> str:
    if value is None:
        return "it is null or missing, which it usually is not"
    # The members of a list or an object might be sensitive.
    shown = "the value" if expected.sensitive or type(value) in (list, dict) else to_json(value)[:_LONGEST_SHOWN]
    return f"{shown} is unusual: it is usually {expected.test[1] if expected.test else 'of another type'}"


Figures = dict[str, float | None]


class PublishedMethod:
    """The arithmetic of DQ-MeeRKat (Ehrlinger, Gindlhumer, Huber and Wöß), kept to reproduce its figures."""

    def __init__(self, reference: Profile, threshold: float) -> None:
        self._usual = {name: _figures(field) for name, field in reference.fields.items() if field.role != "ignored"}
        self._threshold = threshold

    def __call__(self, batch: Profile) -> DriftChecks:
        return {
            name: [*self._checks(name, _figures(field)), *_PASS_IN_A_BATCH]
            for name, field in batch.fields.items()
            if name in self._usual
        }

    def of_value(self, name: str, value: Value) -> list[DriftCheck]:
        if name not in self._usual:
            return []
        basic_type = None if value is None else BASIC_TYPES[type_of(value)]
        size = float(value) if basic_type == "number" else len(value) if basic_type in ("text", "list") else None
        digits = len(to_text(abs(int(value)))) if basic_type == "number" else None
        figures = {"nulls": value is None, "digits": digits, "min": size, "max": size}
        return [*self._checks(name, figures), *_PASS_IN_A_RECORD]

    def _checks(self, name: str, figures: Figures) -> Iterator[DriftCheck]:
        """A statistic that one side lacks passes."""
        for statistic, now in figures.items():
            if (usual := self._usual[name][statistic]) is None or now is None:
                yield DriftCheck(statistic, True)
                continue
            margin = self._threshold * abs(usual)
            band = (
                -math.inf if statistic == "max" else usual - margin,
                math.inf if statistic == "min" else usual + margin,
            )
            is_out = not band[0] <= now <= band[1]
            message = f"{statistic} is {figure(now)} (the reference has {figure(usual)})" if is_out else ""
            yield DriftCheck.within(statistic, float(now), band, message)


def _figures(field: FieldProfile) -> Figures:
    """Texts and lists are measured by their length."""
    summary = field.summary or field.length
    own = {name: getattr(field, name) for name in ("distinct", "nulls", "digits", "decimals")}
    return {name: own[name] if name in own else getattr(summary, name, None) for name in _OF_A_BATCH}
