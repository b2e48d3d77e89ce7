"""What a route has seen and not yet reported."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from rulestream.alerts.alert import Alert, AlertSubject, Example
from rulestream.expr.values import Value
from rulestream.kafka.partitions import Offsets, Partition
from rulestream.results.result import Status

EXAMPLES = 3


class RouteMatch(NamedTuple):
    """What a route chose in one record, on one subject."""

    subject: AlertSubject
    times: int
    examples: Callable[[], Iterator[Example]]
    """Made only when asked for, since most matches are only counted. May raise OutageError."""


@dataclass(slots=True)
class RouteEvent:
    """One record or finding as a route sees it."""

    partition: Partition
    offset: int
    status: Status
    pipeline: str | None = None
    source: str = ""
    """A record's place in the input, or a finding's id."""
    identity: tuple[object, ...] = ()
    """The same for a record that was written or read twice. Only where there are matches."""
    matches: Sequence[RouteMatch] = ()
    record: Callable[[], Value] = lambda: None


@dataclass
class AlertGroup:
    """Its size does not grow with the count."""

    counts: Counter[AlertSubject] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    first: tuple[object, ...] = ()
    last: tuple[object, ...] = ()
    held: Offsets = field(default_factory=dict)
    """Where reading would have to start to see it all again."""

    def add(self, sighting: RouteEvent, matches: Iterable[RouteMatch], examples: int = EXAMPLES) -> "AlertGroup":
        for match in matches:
            if len(self.examples) < examples:
                self.examples += islice(match.examples(), examples - len(self.examples))
            self.counts[match.subject] += match.times
            self.first, self.last = self.first or sighting.identity, sighting.identity
        if sighting.offset < self.held.setdefault(sighting.partition, sighting.offset):
            self.held[sighting.partition] = sighting.offset
        return self

    @classmethod
    def of_all(cls, tallies: Sequence["AlertGroup"]) -> "AlertGroup":
        counted = [tally for tally in tallies if tally.counts] or [cls()]
        return cls(
            sum((tally.counts for tally in counted), Counter()),
            [example for tally in counted for example in tally.examples][:EXAMPLES],
            counted[0].first,
            counted[-1].last,
            earliest(tally.held for tally in tallies),
        )


class PendingAlert(NamedTuple):
    """An alert on its way, and the offsets that may not be passed until it has arrived."""

    alert: Alert
    held: Offsets
    is_fallback: bool = False
    """Whether it stands in for an alert that could not be composed."""


def earliest(holds: Iterable[Offsets]) -> Offsets:
    found: Offsets = {}
    for held in holds:
        for partition, offset in held.items():
            found[partition] = min(offset, found.get(partition, offset))
    return found
