"""Holds records against a reference, a batch or a record at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, TypeAlias

from rulestream.expr.paths import Path, parse_path
from rulestream.expr.values import UNAVAILABLE, Row
from rulestream.profiles.judging.check import Checks
from rulestream.profiles.judging.published import Published
from rulestream.profiles.judging.report import TableReport
from rulestream.profiles.judging.sampling import Sampling
from rulestream.profiles.judging.single import SingleValues
from rulestream.profiles.masking import masked, sensitive_in
from rulestream.profiles.measuring.columns import values_at
from rulestream.profiles.measuring.tally import Tally
from rulestream.profiles.model import Profile

Method: TypeAlias = Literal["sampling", "published"]

_LONGEST_PREFIX = 100_000


@dataclass(frozen=True)
class Options:
    method: Method = "sampling"
    threshold: float = 0.1
    batch: int = 1000
    sensitive: frozenset[Path] = frozenset()
    """Beside what the reference has as sensitive."""


class Comparison:
    def __init__(self, reference: Profile, options: Options) -> None:
        self.reference = reference
        self._options = options
        self._sensitive = sensitive_in(reference)
        self._paths = {name: parse_path(name) for name in reference.fields}
        self._hide(options.sensitive)

    def tally(self, rows: Iterable[Row] = ()) -> Tally:
        return Tally(rows, self._paths.values())

    def judged(self, batch: Profile, sensitive: frozenset[Path] = frozenset()) -> tuple[Profile, Checks]:
        """Gives the batch as it may be shown, with its checks. What is `sensitive` stays masked from now on."""
        if not sensitive <= self._sensitive:
            self._hide(sensitive)
        shown = masked(batch, self._sensitive)
        return shown, self._judge(shown)

    def _hide(self, sensitive: frozenset[Path]) -> None:
        self._sensitive |= sensitive
        self.reference = masked(self.reference, self._sensitive)
        method = Published if self._options.method == "published" else Sampling
        self._judge = method(self.reference, self._options.threshold)

    def report(self, rows: Iterable[Row]) -> TableReport:
        report, rows, passed_over = TableReport(self.reference.table), iter(rows), 0
        if self._options.method == "published":
            passed_over, rows = self._after_the_reference(rows)
        for records, checks in self._records(rows) if self._options.batch == 1 else self._batches(rows):
            report.add(checks, passed_over + report.records + 1, records)
        return report

    def _batches(self, rows: Iterator[Row]) -> Iterator[tuple[int, Checks]]:
        """The published method drops a short last batch, unless it is the only one."""
        size, is_first = self._options.batch, True
        while (tally := self.tally(islice(rows, size))).records:
            if tally.records == size or is_first or self._options.method != "published":
                yield tally.records, self.judged(tally.profile())[1]
            is_first = False

    def _records(self, rows: Iterator[Row]) -> Iterator[tuple[int, Checks]]:
        of_value = (self._judge if isinstance(self._judge, Published) else SingleValues(self.reference)).of_value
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
        if len(head) > size and _marks(masked(Tally(head[:size]).profile(), self._sensitive)) == _marks(self.reference):
            return size, chain(head[size:], rows)
        return 0, chain(head, rows)


def _marks(profile: Profile) -> dict[str, object]:
    return {name: (each.nulls, each.distinct, each.min, each.max, each.mean) for name, each in profile.fields.items()}
