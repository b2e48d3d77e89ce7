"""Holds a partition while its next record waits for a lookup.

A miss is final once the lookup has everything that was written before the record's deadline. The deadline is `wait`
after the record's timestamp, so it is the same after a restart or a rebalance, and no hold needs to be stored. It is
never before the record's arrival, since a lookup that lags would otherwise miss rows that came ahead of an old record.
"""

import math
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from operator import itemgetter
from typing import Any

from rulestream.expr.context import Context
from rulestream.expr.lookups import Lookup, LookupPendingError
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.partitions import Offsets, Partition
from rulestream.pipeline.lookups import LookupLoader
from rulestream.pipeline.metrics import PipelineMetrics

_ARRIVALS_SECONDS = 0.25


class Arrivals:
    """By when each record was in its partition, from where the partition ended at some moments.

    One look covers every record that is there, so a run of misses waits once, and not once for each record.
    """

    def __init__(self) -> None:
        self._ends: defaultdict[Partition, list[tuple[int, float]]] = defaultdict(list)

    def of(self, message: Any) -> float:
        """By the wall clock; infinite for a record that came after the latest look."""
        ends = self._ends[message.topic(), message.partition()]
        position = bisect_right(ends, message.offset(), key=itemgetter(0))
        return ends[position][1] if position < len(ends) else math.inf

    def add(self, ends: Offsets, now: float, committed: Offsets) -> None:
        for where, end in ends.items():
            known = self._ends[where]
            del known[: bisect_right(known, committed[where], key=itemgetter(0))]
            if not known or end > known[-1][0]:
                known.append((end, now))


@dataclass(frozen=True)
class _Hold:
    message: Any
    loader: LookupLoader
    key: str


class Holds:
    """The held partitions of one pipeline."""

    def __init__(self, consumer: GroupConsumer, metrics: PipelineMetrics) -> None:
        self._consumer = consumer
        self._metrics = metrics
        self._loaders: dict[Lookup, LookupLoader] = {}
        self._holds: dict[Partition, _Hold] = {}
        self._arrivals = Arrivals()
        self._arrivals_due = self._counted_until = 0.0

    def follow(self, loaders: Iterable[LookupLoader]) -> None:
        """Makes the lookups of newly loaded rule sets wait, and lets those rules decide on the held records."""
        self._loaders = {loader.lookup: loader for loader in loaders if loader.lookup.wait is not None}
        for lookup, loader in self._loaders.items():
            lookup.on_unsettled = partial(self._raise_unless_final, loader)
            self._metrics.count_held(lookup.name, 0)
        self._release(list(self._consumer.held))

    def add(self, message: Any, pending: LookupPendingError) -> None:
        where = message.topic(), message.partition()
        self._holds[where] = _Hold(message, self._loaders[pending.lookup], pending.key)
        self._consumer.hold(where, message.offset())

    def update(self) -> None:
        """Releases the partitions whose wait is over. Call it after updating the lookups. Raises OutageError."""
        self._holds = {where: self._holds[where] for where in self._consumer.held}
        if self._holds:
            self._note_arrivals()
            now = time.time()
            due = {hold.loader for hold in self._holds.values() if self._needs_catching_up(hold, now)}
            for loader in due:
                loader.catch_up()
            self._release([where for where, hold in self._holds.items() if self._is_over(hold)])
        self._count()

    def _raise_unless_final(self, loader: LookupLoader, key: str, context: Context) -> None:
        if loader.complete_until < self._deadline(context.message, loader):
            raise LookupPendingError(loader.lookup, key)

    def _deadline(self, message: Any, loader: LookupLoader) -> float:
        arrived, milliseconds = self._arrivals.of(message), message.timestamp()[1]
        start = min(milliseconds / 1000, arrived) if milliseconds > 0 else arrived
        return max(start + (loader.lookup.wait or timedelta()).total_seconds(), arrived)

    def _is_over(self, hold: _Hold) -> bool:
        loader = hold.loader
        return loader.lookup.is_settled(hold.key) or loader.complete_until >= self._deadline(hold.message, loader)

    def _needs_catching_up(self, hold: _Hold, now: float) -> bool:
        return not self._is_over(hold) and self._deadline(hold.message, hold.loader) <= now

    def _note_arrivals(self) -> None:
        is_unknown = any(self._arrivals.of(hold.message) == math.inf for hold in self._holds.values())
        if is_unknown or time.monotonic() > self._arrivals_due:
            ends = self._consumer.log_ends(self._holds)
            self._arrivals.add(ends, time.time(), self._consumer.stored(ends))
            self._arrivals_due = time.monotonic() + _ARRIVALS_SECONDS

    def _release(self, partitions: list[Partition]) -> None:
        if partitions:
            self._consumer.release(partitions)
        for where in partitions:
            del self._holds[where]

    def _count(self) -> None:
        now = time.monotonic()
        for hold in self._holds.values():
            self._metrics.count_held(hold.loader.lookup.name, now - self._counted_until)
        self._counted_until = now
        self._metrics.held_partitions.set(len(self._holds))
