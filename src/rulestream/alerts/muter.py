"""Applies the silences to one route and channel: takes out what they cover, counts it, and reports each one's end."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from rulestream.alerts.alert import AlertSubject
from rulestream.alerts.composer import NO_DATA, AlertComposer, count_label
from rulestream.alerts.events import RouteEvent, RouteMatch
from rulestream.alerts.policies import Enqueue, NotificationPolicy
from rulestream.alerts.scope import Scope
from rulestream.alerts.silences import Silence, SilenceStore, Tally
from rulestream.errors import OutageError
from rulestream.expr.times import clock
from rulestream.kafka.partitions import Offsets, Partition, is_recreated
from rulestream.results.result import VIOLATION_STATUSES

log = logging.getLogger(__name__)

_SAVE_SECONDS = 5
_LONGEST_CATCH_UP = timedelta(minutes=1)
_NO_PARTITION = -1
"""With an input's name, where its no-data alert is counted."""


@dataclass
class _Muting:
    """One silence, as this route and channel know it."""

    silence: Silence
    scope: Scope
    is_closed: bool
    ended_seen_at: datetime | None = None
    passed: set[Partition] = field(default_factory=set)
    """The partitions that have reached a record from after its end."""

    def covers(self, subject: AlertSubject, tags: tuple[str, ...]) -> bool:
        """Never a record that passed: that is a workflow's business, and no alert."""
        return subject.status in VIOLATION_STATUSES and self.scope.covers(subject, tags)

    def applies_to(self, event: RouteEvent, has_begun: bool, now: datetime) -> bool:
        """After its end it still mutes the backlog from its time, as one unbroken run in each partition."""
        if self.silence.is_active(now):
            return True
        if event.partition in self.passed:
            return False
        if event.time is None or event.time >= self.silence.end:
            self.passed.add(event.partition)
            return False
        return has_begun or event.time >= self.silence.start


class Muter(NotificationPolicy):
    """Comes first among a route's policies. It holds the offsets of muted records until their count is stored."""

    def __init__(
        self,
        composer: AlertComposer,
        enqueue: Enqueue,
        store: SilenceStore,
        pair: str,
        topic_id: Callable[[str], str | None],
        wall_clock: Callable[[], datetime] = clock,
    ) -> None:
        super().__init__(composer, enqueue)
        self.policies: list[NotificationPolicy] = []
        """The route's other policies."""
        self._store = store
        self._pair = pair
        self._topic_id = topic_id
        self._clock = wall_clock
        self._mutings: dict[str, _Muting] = {}
        self._tallies: dict[tuple[str, Partition], Tally] = {}
        """Those that this process has added to, by the silence's id."""
        self._unsaved: set[tuple[str, Partition]] = set()
        self._held: Offsets = {}
        self._latest: Offsets = {}
        """The offset of each partition's latest match."""
        self._tags: dict[AlertSubject, tuple[str, ...]] = {}
        self._save_due = 0.0

    def refresh(self) -> None:
        """Takes up new and changed silences. Call it before each batch."""
        earlier, self._mutings = self._mutings, {}
        for silence in self._store.known():
            if not (muting := earlier.get(silence.id)):
                muting = _Muting(silence, silence.scope, self._store.is_closed(silence.id, self._pair))
                if silence.is_active(self._clock()):
                    self._mute_buffered(muting)
            muting.silence, self._mutings[silence.id] = silence, muting

    def add(self, event: RouteEvent, now: float) -> None:
        """Removes the muted matches from the event."""
        if not event.matches:
            return
        if self._mutings and event.partition not in self._latest:
            self._store.catch_up()  # The partition's previous consumer may have counted a moment ago.
        self._latest[event.partition] = event.offset
        self._tags.update((match.subject, match.tags) for match in event.matches)
        left = list(event.matches)
        for muting in self._mutings.values():
            if (tally := self._tally(muting, event.partition)) and tally.first <= event.offset <= tally.last:
                left = [match for match in left if not muting.covers(match.subject, match.tags)]
        for muting in self._mutings.values():
            left = self._mute(muting, event, left)
        event.matches, event.is_muted = left, not left

    def mutes_no_data(self, pipeline: str, topic: str) -> bool:
        """Counts each input once."""
        for muting in self._mutings.values():
            if muting.silence.is_active(self._clock()) and muting.scope.covers_pipeline(pipeline):
                if not self._tally(muting, (topic, _NO_PARTITION)):
                    self._count(muting, (topic, _NO_PARTITION), 0, 0, {NO_DATA: 1}).is_news = True
                return True
        return False

    def tick(self, now: float, is_caught_up: bool) -> None:
        if self._unsaved and any(policy.would_report_muted() for policy in self.policies):
            for key in self._unsaved:
                self._tallies[key].is_news = True
        if now >= self._save_due:
            self.flush(now)
        moment = self._clock()
        for muting in self._mutings.values():
            if not (muting.is_closed or muting.silence.is_active(moment)):
                if not muting.ended_seen_at:
                    muting.ended_seen_at = moment
                    self.flush(now)
                if is_caught_up or moment - muting.ended_seen_at >= _LONGEST_CATCH_UP:
                    self._close(muting)

    def flush(self, now: float) -> None:
        unsaved = {key: self._tallies[key] for key in self._unsaved if key[0] in self._mutings}
        try:
            if unsaved:
                self._save_due = now + _SAVE_SECONDS
                self._store.save_tallies(self._pair, unsaved)
        except OutageError as error:
            log.warning("%s cannot store what silences have muted: %s", self._pair, error)
            self._store.recheck()
        else:
            self._unsaved, self._held = set(), {}

    def held(self) -> Iterable[Offsets]:
        return [self._held]

    def forget(self, partitions: list[Partition]) -> None:
        """Leaves the counting in revoked partitions to their next consumer."""
        self._tallies = {key: tally for key, tally in self._tallies.items() if key[1] not in partitions}
        self._unsaved &= self._tallies.keys()
        for where in partitions:
            self._latest.pop(where, None)
            self._held.pop(where, None)

    def _mute(self, muting: _Muting, event: RouteEvent, matches: list[RouteMatch]) -> list[RouteMatch]:
        """Returns the matches that are left."""
        covered = [match for match in matches if muting.covers(match.subject, match.tags)]
        if muting.is_closed or not covered:
            return matches
        tally = self._tally(muting, event.partition)
        # A record from before the silence, which a restart has read again, has yet to be reported.
        if (tally and event.offset < tally.first) or not muting.applies_to(event, bool(tally), self._clock()):
            return matches
        for match in covered:
            self._count(muting, event.partition, event.offset, event.offset, {count_label(match.subject): match.times})
        return [match for match in matches if match not in covered]

    def _mute_buffered(self, muting: _Muting) -> None:
        """Takes what a new silence covers out of the digests that are yet to be sent."""
        for group in (group for policy in self.policies for group in policy.due_groups()):
            held = {where: offset for where, offset in group.held.items() if where in self._latest}
            for subject in list(group.counts) if held else ():
                if muting.covers(subject, self._tags.get(subject, ())):
                    counts = {count_label(subject): group.take(subject)}
                    for where, first in held.items():
                        self._count(muting, where, first, self._latest[where], counts).is_news = True
                        counts = {}

    def _tally(self, muting: _Muting, where: Partition) -> Tally | None:
        silence_id = muting.silence.id
        tally = self._tallies.get((silence_id, where)) or self._store.tallies(silence_id, self._pair).get(where)
        if tally and is_recreated(tally.topic_id, self._id_of(where)):
            return Tally(first=-1, last=-1, counts=tally.counts, is_news=tally.is_news)
        return tally

    def _count(self, muting: _Muting, where: Partition, first: int, last: int, counts: dict[str, int]) -> Tally:
        key = muting.silence.id, where
        if key not in self._tallies:
            self._tallies[key] = deepcopy(self._tally(muting, where)) or Tally(first=-1, last=-1, is_news=False)
        tally = self._tallies[key]
        tally.first = first if tally.first < 0 else min(first, tally.first)
        tally.last, tally.topic_id = max(last, tally.last), self._id_of(where)
        for label, times in counts.items():
            tally.counts[label] = tally.counts.get(label, 0) + times
        self._unsaved.add(key)
        self._held[where] = min(first, self._held.get(where, first))
        return tally

    def _id_of(self, where: Partition) -> str | None:
        return None if where[1] == _NO_PARTITION else self._topic_id(where[0])

    def _close(self, muting: _Muting) -> None:
        """The counts are stored first, so that after a crash the same message is composed again."""
        if self._unsaved:
            return
        silence = muting.silence
        ours = {where: tally for (each, where), tally in self._tallies.items() if each == silence.id}
        tallies = (self._store.tallies(silence.id, self._pair) | ours).values()
        muting.is_closed = True
        if any(tally.is_news for tally in tallies) and not self._store.is_closed(silence.id, self._pair):
            pending = self._composer.silence_ended(silence, sum((Counter(each.counts) for each in tallies), Counter()))
            self._enqueue(pending._replace(on_delivered=partial(self._mark_closed, silence.id)))

    def _mark_closed(self, silence_id: str) -> None:
        try:
            if silence_id in self._mutings:
                self._store.mark_closed(silence_id, self._pair)
        except OutageError:
            self._store.recheck()
            raise
