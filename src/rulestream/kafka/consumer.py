"""A consumer group member that returns each committed record once, in order, in batches."""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from rulestream.errors import OutageError, SetupError, detached
from rulestream.kafka.clients import as_outage, reason
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.offsets import GroupPositions
from rulestream.kafka.partitions import (
    Offsets,
    OutOfRangeError,
    Partition,
    PartitionBatch,
    Position,
    PositionError,
    Positions,
    PositionStore,
    RecreatedError,
    by_topic,
    format_partitions,
    is_recreated,
    split_by_partition,
    to_topic_partitions,
)
from rulestream.runtime.service import IDLE_CHECK_SECONDS, Signals
from rulestream.settings.model import PipelineSettings, TopicSelector

log = logging.getLogger(__name__)


UNTIL_RETRIED = math.inf
"""As the length of a pause: it lasts until `retry_topics_now`."""
RETRY_SECONDS = 1.0
_TOPICS_SECONDS = 5
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE, KafkaError._LOG_TRUNCATION)


@dataclass
class _Pause:
    error: OutageError | SetupError
    where: Partition
    offset: int
    """The problem is reported, through every retry, until the consumer is past this record."""
    retry_at: float | None
    """None during a retry."""


class TopicPauses:
    """Which of a consumer's topics are paused, why, and until when. The other topics continue meanwhile."""

    def __init__(self) -> None:
        self._pauses: dict[str, _Pause] = {}

    @property
    def problems(self) -> dict[str, OutageError | SetupError]:
        return {topic: pause.error for topic, pause in self._pauses.items()}

    def __contains__(self, topic: str) -> bool:
        """Whether the topic is paused now, rather than being tried again."""
        return topic in self._pauses and self._pauses[topic].retry_at is not None

    def add(self, where: Partition, offset: int, error: OutageError | SetupError, seconds: float) -> None:
        self._pauses[where[0]] = _Pause(detached(error), where, offset, time.monotonic() + seconds)

    def retry_now(self, partitions: Collection[Partition] | None = None) -> None:
        """Ends the pauses that these partitions caused, or all."""
        for pause in self._pauses.values():
            if pause.retry_at is not None and (partitions is None or pause.where in partitions):
                pause.retry_at = 0

    def take_due(self) -> list[str]:
        """The topics to try again now."""
        now = time.monotonic()
        due = [topic for topic, pause in self._pauses.items() if pause.retry_at is not None and pause.retry_at <= now]
        for topic in due:
            self._pauses[topic].retry_at = None
        return due

    def remove_solved(self, is_solved: Callable[[Partition, int], bool]) -> None:
        self._pauses = {
            topic: pause
            for topic, pause in self._pauses.items()
            if pause.retry_at is not None or not is_solved(pause.where, pause.offset)
        }


class GroupConsumer:
    """Not thread-safe. Methods may raise OutageError, and `poll` also SetupError.

    A problem with one topic pauses that topic. `poll` raises it only if it is a SetupError and no topic is left.
    """

    def __init__(
        self,
        cluster: Cluster,
        group: str,
        topics: TopicSelector,
        signals: Signals,
        pipeline: PipelineSettings | None = None,
    ) -> None:
        self.group = group
        self._consumer = cluster.clients.consumer(group)
        self._group_store = GroupPositions(cluster, group, self._consumer, pipeline)
        self.store: PositionStore = self._group_store
        """Replace it to keep positions outside the group. A partition without one starts at its earliest record."""
        self.on_revoke: Callable[[list[Partition]], None] = lambda _: None
        """Called within `poll` when partitions are revoked. A commit may still work then, unless they were lost."""
        self._cluster = cluster
        self._selector = topics
        self._signals = signals
        self._topics: list[str] = []
        self._topic_ids: dict[str, str | None] = {}
        self._assigned: set[Partition] = set()
        self._next: Offsets = {}
        """The next offset of each assigned partition whose position has been validated."""
        self._stored: Offsets = {}
        self._unconfirmed: set[Partition] = set()
        """To be stored even if they do not move, since what was loaded may lack the topic's id or a copy."""
        self._ends: Offsets = {}
        self._at_end: set[Partition] = set()
        self._revoked: set[Partition] = set()
        self._pauses = TopicPauses()
        self._held: set[Partition] = set()
        self._is_paused = False
        self._has_joined = False
        self._idle_since = time.monotonic()
        self._topics_due = self._idle_due = self._ends_due = 0.0
        self._seen_all_down_count = 0

    def poll(self, limit: int, seconds: float) -> list[PartitionBatch]:
        """Returns when it has `limit` records or the time is up."""
        self._raise_if_no_topic_is_left()
        self._update_subscription()
        self._retry_topics()
        batches = self._consume(limit, seconds)
        self._raise_if_no_topic_is_left()
        return batches

    @property
    def problems(self) -> dict[str, OutageError | SetupError]:
        """The error of each topic that is paused, or that is named in the settings and has been deleted."""
        gone = [topic for topic in self._selector.names if topic in self._topic_ids and topic not in self._topics]
        return {topic: _missing(topic) for topic in gone} | self._pauses.problems

    @property
    def topic_count(self) -> int:
        return len(self._topics)

    @property
    def is_caught_up(self) -> bool:
        """Whether every partition is at its end, or held."""
        is_subscribed = self._has_joined or not self._topics
        return is_subscribed and not self._pauses.problems and self._at_end | self._held >= self._next.keys()

    @property
    def assigned(self) -> list[Partition]:
        """Another thread may ask too."""
        return sorted(self._assigned.copy())

    @property
    def held(self) -> Collection[Partition]:
        return self._held

    def is_idle(self, seconds: float) -> bool:
        """Whether nothing has come for that long, and the whole group has caught up but for paused topics."""
        now = time.monotonic()
        if now - self._idle_since < seconds or self._held or not self._at_end.issuperset(self._unpaused()):
            return False
        if now > self._idle_due:
            if not self._others_are_caught_up():
                self._idle_since = now - seconds + 0.5
                return False
            self._idle_due = now + IDLE_CHECK_SECONDS
        return True

    def offsets(self) -> Offsets:
        """Returns the offsets to commit: past the records polled, in partitions that moved since `mark_stored`."""
        return {
            where: offset
            for where, offset in self._next.items()
            if offset != self._stored[where] or where in self._unconfirmed
        }

    def stored(self, partitions: Iterable[Partition]) -> Offsets:
        """Returns the offsets last loaded or marked as stored, with `OFFSET_BEGINNING` where there is none."""
        return {where: self._stored[where] for where in partitions}

    def position(self, where: Partition) -> int | None:
        """Returns the offset that is polled next, or None unless the partition is ours and that offset is known."""
        offset = self._next.get(where, OFFSET_BEGINNING)
        return offset if offset >= 0 else None

    def store_again(self, where: Partition) -> None:
        """Makes `offsets` include the partition even if it has not moved."""
        self._unconfirmed.add(where)

    def positions(self, offsets: Offsets) -> Positions:
        return {where: Position(offset, self._topic_ids[where[0]]) for where, offset in offsets.items()}

    def topic_id(self, topic: str) -> str | None:
        """Returns the id that the topic had when its records were polled."""
        return self._topic_ids[topic]

    def group_metadata(self) -> object:
        return self._consumer.consumer_group_metadata()

    def commit(self, offsets: Offsets) -> None:
        """Commits without a transaction, skipping partitions that have been revoked."""
        if held := {where: offset for where, offset in offsets.items() if where in self._next}:
            self._group_store.commit(self.positions(held))
            self.mark_stored(held)

    def mark_stored(self, offsets: Offsets) -> None:
        self._stored |= {where: offset for where, offset in offsets.items() if where in self._next}
        self._unconfirmed.difference_update(offsets)
        self._forget_solved_problems()

    def put_back(self, batches: Iterable[PartitionBatch]) -> None:
        """Seeks back, so that these records of the latest poll and all after them are polled again."""
        self._seek({(batch.topic, batch.partition): batch.messages[0].offset() for batch in reversed(list(batches))})

    def rewind(self) -> None:
        """Takes every partition back to its stored offset."""
        self._seek(self._load_positions(list(self._next)))
        self.release(self._held.copy())

    def hold(self, where: Partition, offset: int) -> None:
        """Stops one partition at a record of the latest poll. That is no problem, and its topic carries on.

        It lasts until `release` or `rewind`, or until the partition is revoked.
        """
        self._held.add(where)
        self._seek({where: offset})
        self._consumer.pause([TopicPartition(*where)])

    def release(self, partitions: Collection[Partition]) -> None:
        self._held.difference_update(partitions)
        self._resume(partitions)

    def log_ends(self, partitions: Collection[Partition]) -> Offsets:
        """Asks the brokers where these partitions end now, which also keeps their `lag` current."""
        ends = {where: offsets.stop for where, offsets in self._cluster.offset_ranges(partitions).items()}
        self._ends |= ends
        return ends

    def pause_topic(self, where: Partition, error: OutageError | SetupError, seconds: float) -> None:
        """Pauses the partition's whole topic for that long. It is among `problems` until that partition advances."""
        self._pauses.add(where, self._next.get(where, OFFSET_BEGINNING), error, seconds)
        self._consumer.pause([TopicPartition(*each) for each in self._assigned if each[0] == where[0]])

    def retry_topics_now(self) -> None:
        self._pauses.retry_now()

    def pause(self) -> None:
        """Applies backpressure: until `resume`, `poll` keeps the group membership alive and returns nothing."""
        self._is_paused = True
        self._consumer.pause(to_topic_partitions(self._next))

    def resume(self) -> None:
        self._is_paused = False
        self._consumer.resume([TopicPartition(*where) for where in self._unpaused()])

    def wait(self, seconds: float) -> None:
        """Sleeps while polling, so that the group does not evict this member."""
        self.pause()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._signals.stopping:
            try:
                self._consume(1, 0.05)
            except OutageError:
                self._signals.sleep(0.05)
        self._cluster.poll_events()
        self._refresh_ends(self._assigned)
        self.resume()

    def lag(self) -> int:
        """How many offsets lie between what is stored and the ends of our partitions, as last seen."""
        lag = 0
        for where in self._assigned:
            low, high = self._consumer.get_watermark_offsets(TopicPartition(*where), cached=True)
            end = max(high, self._ends.get(where, 0)) if where in self._next else self._ends.get(where, 0)
            lag += max(0, end - max(self._stored.get(where, 0), low, 0))
        return lag

    def close(self) -> None:
        try:
            self._consumer.close()
        except KafkaException as error:
            log.warning("could not leave group %s: %s", self.group, reason(error))

    # Fetching

    def _consume(self, limit: int, seconds: float) -> list[PartitionBatch]:
        self._revoked.clear()
        try:
            messages = self._consumer.consume(limit, seconds)
        except KafkaException as error:
            raise SetupError(f"group {self.group} cannot continue: {reason(error)}") from None
        starts, batches, events = self._next.copy(), [], []
        for batch in split_by_partition(messages):
            where = batch.topic, batch.partition
            if (event := batch.messages[0].error()) and event.code() != KafkaError._PARTITION_EOF:
                events.append(batch.messages[0])
            elif where in self._next and where not in self._revoked and self._advance(batch):
                batches.append(batch)
        # What was fetched before a partition was revoked is stale, and cannot be told from what came after its return.
        self._seek({where: starts[where] for where in self._revoked if where in starts})
        moved = {where: start for where, start in starts.items() if self._next[where] != start}
        try:
            # Only after the fetch does an unchanged id prove that the records came from the topic that we know.
            self._check_ids({*(topic for topic, _ in moved), *(event.topic() for event in events)})
            for event in events:
                self._handle_error(event, starts)
        except (OutageError, SetupError):
            self._seek(moved)
            raise
        self._seek({where: start for where, start in moved.items() if self._is_stopped(where)})
        if batches := [batch for batch in batches if not self._is_stopped((batch.topic, batch.partition))]:
            self._idle_since, self._idle_due = time.monotonic(), 0
        self._forget_solved_problems()
        return batches

    def _advance(self, batch: PartitionBatch) -> bool:
        """Moves the position past a batch, and returns whether it has records for the caller."""
        where, last = (batch.topic, batch.partition), batch.messages[-1]
        if last.error():
            # The end lies past any transaction markers, so committing it brings the lag to zero.
            self._next[where] = max(self._next[where], last.offset())
            self._at_end.add(where)
            return False
        if batch.messages[0].offset() < self._next[where]:
            # A rebalance in the middle of a poll can make the client fetch records again.
            batch.messages = [message for message in batch.messages if message.offset() >= self._next[where]]
        if batch.messages:
            self._next[where] = last.offset() + 1
            self._at_end.discard(where)
        return bool(batch.messages)

    def _handle_error(self, event: Any, starts: Offsets) -> None:
        """Acts on an error that the client reported among the records."""
        error, topic = event.error(), event.topic()
        where = topic, event.partition()
        if error.fatal() or error.code() == KafkaError._FATAL:
            raise SetupError(f"group {self.group} cannot continue: {error.str()}")
        failure = OutageError(f"group {self.group} cannot read{f' {topic}' if topic else ''}: {error.str()}")
        if where in self._next and error.code() in _OUT_OF_RANGE:
            self._invalidate(where, OutOfRangeError(where), UNTIL_RETRIED)
        elif where in self._next:
            self._seek({where: starts[where]})
            self.pause_topic(where, failure, RETRY_SECONDS)
        elif error.code() not in (KafkaError._MAX_POLL_EXCEEDED, *_OUT_OF_RANGE) and topic not in self._pauses:
            raise failure

    def _seek(self, offsets: Offsets) -> None:
        for (topic, partition), offset in offsets.items():
            if (topic, partition) not in self._next:
                continue
            self._next[topic, partition] = offset
            self._at_end.discard((topic, partition))
            try:
                self._consumer.seek(TopicPartition(topic, partition, offset))
            except KafkaException as error:
                # A partition that is not being fetched yet will start at its stored offset anyway.
                if error.args[0].code() not in (KafkaError._STATE, KafkaError._UNKNOWN_PARTITION):
                    raise

    # Positions

    def _load_positions(self, partitions: Collection[Partition]) -> Offsets:
        """Returns the stored offsets that are valid. A topic with an invalid one is paused."""
        topics = by_topic(partitions)
        starts: Offsets = {}
        ids = self._cluster.topic_ids(topics)
        for topic, of_topic in topics.items():
            if topic not in ids:
                self._invalidate(of_topic[0], _missing(topic), RETRY_SECONDS)
                continue
            try:
                stored = self.store.load(of_topic)
                # With no stored id, as after Kafka has deleted the group's offsets, our own memory is what is left.
                known = {position.topic_id for position in stored.values()} or {self._topic_ids.get(topic)}
                if any(is_recreated(topic_id, ids[topic]) for topic_id in known):
                    raise RecreatedError(topic)
            except PositionError as error:
                self._invalidate(of_topic[0], error, UNTIL_RETRIED)
                continue
            self._topic_ids[topic] = ids[topic]
            starts |= {where: stored[where].offset if where in stored else OFFSET_BEGINNING for where in of_topic}
        self._next |= starts
        self._stored |= starts
        self._unconfirmed.difference_update(starts)
        self._unconfirmed.update(where for where, offset in starts.items() if offset != OFFSET_BEGINNING)
        return starts

    def _check_ids(self, topics: Collection[str]) -> None:
        located = {topic: of_topic[0] for topic, of_topic in by_topic(self._next).items() if topic in topics}
        ids = self._cluster.topic_ids(located) if located else {}
        for topic, where in located.items():
            if topic not in ids:
                self._invalidate(where, _missing(topic), RETRY_SECONDS)
            elif is_recreated(self._topic_ids[topic], ids[topic]):
                self._invalidate(where, RecreatedError(topic), UNTIL_RETRIED)

    def _invalidate(self, where: Partition, error: OutageError | SetupError, seconds: float) -> None:
        """Nothing of the topic is returned or committed until its positions have been loaded again."""
        self._forget([each for each in self._assigned if each[0] == where[0]])
        self.pause_topic(where, error, seconds)

    def _forget(self, partitions: Collection[Partition]) -> None:
        self._at_end.difference_update(partitions)
        self._unconfirmed.difference_update(partitions)
        self._held.difference_update(partitions)
        for where in partitions:
            for offsets in (self._next, self._stored, self._ends):
                offsets.pop(where, None)

    # Paused topics

    def _unpaused(self) -> list[Partition]:
        return [where for where in self._next if where[0] not in self._pauses and where not in self._held]

    def _is_stopped(self, where: Partition) -> bool:
        return self._is_paused or where[0] in self._pauses or where in self._held

    def _resume(self, partitions: Collection[Partition]) -> None:
        self._seek({where: self._next[where] for where in partitions})
        self._consumer.resume([TopicPartition(*where) for where in partitions if not self._is_stopped(where)])

    def _retry_topics(self) -> None:
        for topic in self._pauses.take_due():
            of_topic = [where for where in self._assigned if where[0] == topic]
            try:
                self._load_positions([where for where in of_topic if where not in self._next])
            except OutageError as error:
                self.pause_topic(of_topic[0], error, RETRY_SECONDS)
            if topic not in self._pauses:
                self._resume(of_topic)
        if self._pauses.problems and time.monotonic() > self._ends_due:
            self._refresh_ends([where for where in self._assigned if where[0] in self._pauses])
            self._ends_due = time.monotonic() + 2 * RETRY_SECONDS

    def _forget_solved_problems(self) -> None:
        def is_solved(where: Partition, offset: int) -> bool:
            if where not in self._next:
                return where not in self._assigned
            is_past = self._stored[where] > offset or (where in self._at_end and self._next[where] <= offset)
            return is_past or where in self._held

        self._pauses.remove_solved(is_solved)

    def _raise_if_no_topic_is_left(self) -> None:
        """Never raises for a pattern, which may still match a new topic."""
        errors = [self.problems.get(topic) for topic in self._selector.names]
        if errors and not self._selector.patterns and all(isinstance(error, SetupError) for error in errors):
            raise SetupError("\n".join(dict.fromkeys(map(str, errors))))

    # Subscription and rebalances

    def _update_subscription(self) -> None:
        """Subscribes to the selected topics. It is also how an idle member notices an outage or a recreated topic."""
        all_down_count = self._cluster.clients.all_down_count
        if time.monotonic() < self._topics_due and all_down_count == self._seen_all_down_count:
            return
        self._topics_due = 0
        named = [topic for topic in self._selector.names if self._cluster.partitions(topic)]
        topics = self._selector.among({*named, *(self._cluster.topic_names() if self._selector.patterns else ())})
        self._check_ids(self._topics)
        is_complete = topics and len(named) == len(self._selector.names)
        self._topics_due = time.monotonic() + (_TOPICS_SECONDS if is_complete else 1)
        self._seen_all_down_count = all_down_count
        if topics != self._topics:
            for topic in set(self._topics) - set(topics):
                log.warning("topic %s is gone", topic, extra={"group": self.group})
            log.info("group %s reads %s", self.group, ", ".join(topics) or "nothing", extra={"group": self.group})
            self._topics, self._idle_due = topics, 0
            if topics:
                self._consumer.subscribe(
                    topics, on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost
                )
            else:
                self._consumer.unsubscribe()

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        partitions = [(each.topic, each.partition) for each in assigned]
        self._assigned.update(partitions)
        starts = dict.fromkeys(partitions, OFFSET_BEGINNING) | self._load_positions_until_stopped(partitions)
        assign = consumer.incremental_assign if self._cluster.clients.is_cooperative else consumer.assign
        assign(to_topic_partitions(starts))
        # The client remembers a pause from when it last held the partition.
        unpaused = set() if self._is_paused else starts.keys() & self._unpaused()
        consumer.pause([TopicPartition(*where) for where in starts.keys() - unpaused])
        consumer.resume([TopicPartition(*where) for where in unpaused])
        self._has_joined = True
        if starts:
            self._idle_since, self._idle_due = time.monotonic(), 0
            log.info("group %s assigned %s", self.group, format_partitions(starts), extra={"group": self.group})

    def _on_lost(self, consumer: Consumer, lost: list[TopicPartition]) -> None:
        self._has_joined = False
        self._on_revoke(consumer, lost)

    def _on_revoke(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        if partitions := [(each.topic, each.partition) for each in revoked]:
            log.info("group %s revoked %s", self.group, format_partitions(partitions), extra={"group": self.group})
            try:
                self.on_revoke(partitions)
            except OutageError as error:
                # Raised through the client, it would cost the records that this poll has gathered.
                log.warning("%s", error, extra={"group": self.group})
        self._revoked.update(partitions)
        self._assigned.difference_update(partitions)
        self._forget(partitions)
        # The partitions' next owner inherits their problems, so the rest of their topics is retried here.
        self._pauses.retry_now(partitions)

    def _load_positions_until_stopped(self, partitions: list[Partition]) -> Offsets:
        """Keeps retrying, because a dead member's open transaction hides the offsets until it times out."""
        while partitions and not self._signals.stopping:
            try:
                return self._load_positions(partitions)
            except OutageError as error:
                log.warning("waiting: %s", error, extra={"group": self.group})
                self._signals.sleep(0.5)
        return {}

    def _others_are_caught_up(self) -> bool:
        """An invalid position counts as a backlog, because its partition's owner has yet to report the problem."""
        for topic, topic_id in self._cluster.topic_ids(set(self._topics) - self.problems.keys()).items():
            others = {(topic, number) for number in self._cluster.partitions(topic)} - self._next.keys()
            try:
                stored = self.store.load(others) if others else {}
            except PositionError:
                return False
            if any(is_recreated(position.topic_id, topic_id) for position in stored.values()):
                return False
            for where in others:
                with as_outage(f"find the end of {topic}"):
                    low, high = self._consumer.get_watermark_offsets(TopicPartition(*where), REQUEST_SECONDS)
                if (stored[where].offset if where in stored else low) < high:
                    return False
        return True

    def _refresh_ends(self, partitions: Collection[Partition]) -> None:
        """A paused consumer fetches nothing, so it has to ask where its partitions end."""
        with suppress(KafkaException):
            for where in partitions:
                self._ends[where] = self._consumer.get_watermark_offsets(TopicPartition(*where), 0.5)[1]


def _missing(topic: str) -> OutageError:
    return OutageError(f"topic {topic} has been deleted, or our login may no longer describe it")
