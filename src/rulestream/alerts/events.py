"""What a route has matched and not yet reported: events, groups of them, and alerts that wait to be sent."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from rulestream.alerts.alert import Alert, AlertSubject, Example
from rulestream.expr.values import Value
from rulestream.findings.finding import Finding
from rulestream.kafka.partitions import Offsets, Partition
from rulestream.results.result import Status

_MAX_EXAMPLES = 3


class RouteMatch(NamedTuple):
    """What a route matched in one record, on one subject."""

    subject: AlertSubject
    times: int
    examples: Callable[[], Iterator[Example]]
    """Lazy, since most matches are only counted. May raise OutageError."""
    tags: tuple[str, ...] = ()
    """Those of the subject's rule."""

    @classmethod
    def single(cls, subject: AlertSubject, example: Example) -> "RouteMatch":
        return cls(subject, 1, lambda: iter([example]))


@dataclass(slots=True)
class RouteEvent:
    """One record or finding that a route has read, with its matches if it has any."""

    partition: Partition
    offset: int
    status: Status
    pipeline: str | None = None
    source: str = ""
    """A record's `topic/partition/offset` in the input, or a finding's id."""
    identity: tuple[object, ...] = ()
    """The same for a record that was written or read twice. It is only set if there can be matches."""
    matches: Sequence[RouteMatch] = ()
    record: Callable[[], Value] = lambda: None
    """Returns the masked row, for a webhook."""
    time: datetime | None = None
    """The record's or the finding's own. It is only set if there can be matches."""
    is_muted: bool = False
    """Whether it had matches, and silences have taken them all."""

    @classmethod
    def for_finding(
        cls, partition: Partition, offset: int, finding: Finding, matches: Sequence[RouteMatch]
    ) -> "RouteEvent":
        return cls(partition, offset, finding.status, None, finding.id, (finding.id,), matches, time=finding.time)


@dataclass
class AlertGroup:
    """The matches that one alert will report. Its size does not grow with their number."""

    counts: Counter[AlertSubject] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    first: tuple[object, ...] = ()
    last: tuple[object, ...] = ()
    """The identities of the first and the last event."""
    held: Offsets = field(default_factory=dict)
    """The earliest offsets of its events. They must not be committed past until it has been reported."""

    def add(self, event: RouteEvent, matches: Iterable[RouteMatch], max_examples: int = _MAX_EXAMPLES) -> "AlertGroup":
        for match in matches:
            if len(self.examples) < max_examples:
                self.examples += islice(match.examples(), max_examples - len(self.examples))
            self.counts[match.subject] += match.times
            self.first, self.last = self.first or event.identity, event.identity
        if event.offset < self.held.setdefault(event.partition, event.offset):
            self.held[event.partition] = event.offset
        return self

    def take(self, subject: AlertSubject) -> int:
        """Removes a subject's matches, and returns their number."""
        times = self.counts.pop(subject)
        self.examples = [example for example in self.examples if example.rule != subject.rule]
        if not self.counts:
            self.held = {}
        return times

    @classmethod
    def merged(cls, groups: Sequence["AlertGroup"]) -> "AlertGroup":
        counted = [group for group in groups if group.counts] or [cls()]
        return cls(
            sum((group.counts for group in counted), Counter()),
            [example for group in counted for example in group.examples][:_MAX_EXAMPLES],
            counted[0].first,
            counted[-1].last,
            earliest(group.held for group in groups),
        )


class PendingAlert(NamedTuple):
    alert: Alert
    held: Offsets
    """The offsets that must not be committed past until the alert is delivered."""
    is_fallback: bool = False
    """Whether it replaces an alert that could not be composed."""
    on_delivered: Callable[[], None] = lambda: None
    """Stores that it need not be composed again. After an OutageError it is called again."""


def earliest(offsets: Iterable[Offsets]) -> Offsets:
    """Returns the lowest offset of each partition."""
    lowest: Offsets = {}
    for each in offsets:
        for partition, offset in each.items():
            lowest[partition] = min(offset, lowest.get(partition, offset))
    return lowest
