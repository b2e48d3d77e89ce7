"""A consumer group member that returns each committed record once, in order, in batches."""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.clients import as_outage, detached, reason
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
from rulestream.runtime.service import Signals
from rulestream.settings.model import PipelineSettings, TopicSelector

UNTIL_ASKED = math.inf


@dataclass
class _Pause:
    error: OutageError | SetupError
    where: Partition
    offset: int
    """The problem stands, through every retry, until the reader is past this record."""
    retry_at: float | None
    """None during a retry."""


class TopicPauses:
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

    def hurry(self) -> None:
        for pause in self._pauses.values():
            if pause.retry_at is not None:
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

    def leave(self, partitions: list[Partition]) -> None:
        """Whoever gets these partitions meets their problems, so their topics are tried again here."""
        for pause in self._pauses.values():
            if pause.where in partitions and pause.retry_at is not None:
                pause.retry_at = 0


log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_TOPICS_SECONDS = 5
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE, KafkaError._LOG_TRUNCATION)


class GroupConsumer:
    """For one thread. Methods may raise OutageError, and `poll` a SetupError too.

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
        self._in_group = GroupPositions(cluster, group, self._consumer, pipeline)
        self.store: PositionStore = self._in_group
        """Where partitions start; one without a position, at its earliest record. Replace it to keep them elsewhere."""
        self.on_revoke: Callable[[list[Partition]], None] = lambda _: None
        """Called within `poll` when partitions leave. A commit may still work then, unless they were lost."""
        self._cluster = cluster
        self._choice = topics
        self._signals = signals
        self._topics: list[str] = []
        self._topic_ids: dict[str, str | None] = {}
        self._assigned: set[Partition] = set()
        self._next: Offsets = {}
        """Of the assigned partitions whose position is known to be true."""
        self._stored: Offsets = {}
        self._unconfirmed: set[Partition] = set()
        """To be stored even if they do not move, since what was loaded may lack the topic's id or a copy."""
        self._ends: Offsets = {}
        self._at_end: set[Partition] = set()
        self._revoked: set[Partition] = set()
        self._pauses = TopicPauses()
        self._is_paused = False
        self._has_joined = False
        self._quiet_since = time.monotonic()
        self._topics_due = self._idle_due = self._ends_due = 0.0
        self._blackouts = 0

    def poll(self, limit: int, seconds: float) -> list[PartitionBatch]:
        """Returns when it has `limit` records or the time is up."""
        self._raise_if_no_topic_is_left()
        self._follow_topics()
        self._retry_topics()
        runs = self._take(limit, seconds)
        self._raise_if_no_topic_is_left()
        return runs

    @property
    def problems(self) -> dict[str, OutageError | SetupError]:
        """Why each topic that is not flowing was paused, or is gone although it is named."""
        gone = [topic for topic in self._choice.names if topic in self._topic_ids and topic not in self._topics]
        return {topic: _missing(topic) for topic in gone} | self._pauses.problems

    @property
    def topic_count(self) -> int:
        return len(self._topics)

    @property
    def is_caught_up(self) -> bool:
        return (
            (self._has_joined or not self._topics) and not self._pauses.problems and self._at_end >= self._next.keys()
        )

    def is_idle(self, seconds: float) -> bool:
        """Whether nothing has come for that long, and the whole group has caught up but for paused topics."""
        now = time.monotonic()
        if now - self._quiet_since < seconds or not self._at_end.issuperset(self._flowing()):
            return False
        if now > self._idle_due:
            if not self._others_are_caught_up():
                self._quiet_since = now - seconds + 0.5
                return False
            self._idle_due = now + 0.5
        return True

    def offsets(self) -> Offsets:
        """Where the records handed out so far end, for partitions that have moved since `mark_stored`."""
        return {
            where: offset
            for where, offset in self._next.items()
            if offset != self._stored[where] or where in self._unconfirmed
        }

    def stored(self, partitions: Iterable[Partition]) -> Offsets:
        """What the store held for them when we last loaded or marked it; `OFFSET_BEGINNING` for nothing."""
        return {where: self._stored[where] for where in partitions}

    def positions(self, offsets: Offsets) -> Positions:
        return {where: Position(offset, self._topic_ids[where[0]]) for where, offset in offsets.items()}

    def topic_id(self, topic: str) -> str | None:
        """Of the topic that the records handed out came from."""
        return self._topic_ids[topic]

    def group_metadata(self) -> object:
        return self._consumer.consumer_group_metadata()

    def commit(self, offsets: Offsets) -> None:
        """Without a transaction. Partitions that have left are passed over."""
        if held := {where: offset for where, offset in offsets.items() if where in self._next}:
            self._in_group.commit(self.positions(held))
            self.mark_stored(held)

    def mark_stored(self, offsets: Offsets) -> None:
        self._stored |= {where: offset for where, offset in offsets.items() if where in self._next}
        self._unconfirmed.difference_update(offsets)
        self._forget_solved_problems()

    def put_back(self, runs: Iterable[PartitionBatch]) -> None:
        """These records, from the latest poll, will come again, and all that followed them."""
        self._seek({(run.topic, run.partition): run.messages[0].offset() for run in reversed(list(runs))})

    def rewind(self) -> None:
        """Takes every partition back to its stored offset."""
        self._seek(self._locate(list(self._next)))

    def pause_topic(self, where: Partition, error: OutageError | SetupError, seconds: float) -> None:
        """The partition's topic gives nothing for that long. It has a problem until that partition moves on."""
        self._pauses.add(where, self._next.get(where, OFFSET_BEGINNING), error, seconds)
        self._consumer.pause([TopicPartition(*each) for each in self._assigned if each[0] == where[0]])

    def retry_topics_now(self) -> None:
        self._pauses.hurry()

    def pause(self) -> None:
        """Until `resume`, `poll` keeps our place in the group and gives nothing."""
        self._is_paused = True
        self._consumer.pause(to_topic_partitions(self._next))

    def resume(self) -> None:
        self._is_paused = False
        self._consumer.resume([TopicPartition(*where) for where in self._flowing()])

    def wait(self, seconds: float) -> None:
        self.pause()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._signals.stopping:
            try:
                self._take(1, 0.05)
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

    # Taking records

    def _take(self, limit: int, seconds: float) -> list[PartitionBatch]:
        self._revoked.clear()
        try:
            messages = self._consumer.consume(limit, seconds)
        except KafkaException as error:
            raise SetupError(f"group {self.group} cannot go on: {reason(error)}") from None
        starts, runs, reports = self._next.copy(), [], []
        for run in split_by_partition(messages):
            where = run.topic, run.partition
            if (report := run.messages[0].error()) and report.code() != KafkaError._PARTITION_EOF:
                reports.append(run.messages[0])
            elif where in self._next and where not in self._revoked and self._advance(run):
                runs.append(run)
        # What was fetched before a partition left is stale, and cannot be told from what came after its return.
        self._seek({where: starts[where] for where in self._revoked if where in starts})
        moved = {where: start for where, start in starts.items() if self._next[where] != start}
        try:
            # Only after the fetch does an unchanged id prove that the records came from the topic that we know.
            self._check_ids({*(topic for topic, _ in moved), *(report.topic() for report in reports)})
            for report in reports:
                self._hear(report, starts)
        except (OutageError, SetupError):
            self._seek(moved)
            raise
        self._seek({where: start for where, start in moved.items() if self._is_paused or where[0] in self._pauses})
        if runs := [run for run in runs if not self._is_paused and run.topic not in self._pauses]:
            self._quiet_since, self._idle_due = time.monotonic(), 0
        self._forget_solved_problems()
        return runs

    def _advance(self, run: PartitionBatch) -> bool:
        """Moves past a run, and says whether it has records to hand out."""
        where, last = (run.topic, run.partition), run.messages[-1]
        if last.error():
            # The end lies past any transaction markers, so committing it brings the lag to zero.
            self._next[where] = max(self._next[where], last.offset())
            self._at_end.add(where)
            return False
        if run.messages[0].offset() < self._next[where]:
            # A rebalance in the middle of a poll can make the client fetch records again.
            run.messages = [message for message in run.messages if message.offset() >= self._next[where]]
        if run.messages:
            self._next[where] = last.offset() + 1
            self._at_end.discard(where)
        return bool(run.messages)

    def _hear(self, report: Any, starts: Offsets) -> None:
        """Acts on an error that the client reported among the records."""
        error, topic = report.error(), report.topic()
        where = topic, report.partition()
        if error.fatal() or error.code() == KafkaError._FATAL:
            raise SetupError(f"group {self.group} cannot go on: {error.str()}")
        failure = OutageError(f"group {self.group} cannot read{f' {topic}' if topic else ''}: {error.str()}")
        if where in self._next and error.code() in _OUT_OF_RANGE:
            self._lose_place(where, OutOfRangeError(where), UNTIL_ASKED)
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

    # Knowing where we are

    def _locate(self, partitions: Collection[Partition]) -> Offsets:
        """Loads positions, and gives those that are true. A topic with a false one is paused."""
        topics = by_topic(partitions)
        starts: Offsets = {}
        ids = self._cluster.topic_ids(topics)
        for topic, ours in topics.items():
            if topic not in ids:
                self._lose_place(ours[0], _missing(topic), RETRY_SECONDS)
                continue
            try:
                stored = self.store.load(ours)
                # With no stored id, as after Kafka has deleted the group's offsets, our own memory is what is left.
                known = {position.topic_id for position in stored.values()} or {self._topic_ids.get(topic)}
                if any(is_recreated(topic_id, ids[topic]) for topic_id in known):
                    raise RecreatedError(topic)
            except PositionError as error:
                self._lose_place(ours[0], error, UNTIL_ASKED)
                continue
            self._topic_ids[topic] = ids[topic]
            starts |= {where: stored[where].offset if where in stored else OFFSET_BEGINNING for where in ours}
        self._next |= starts
        self._stored |= starts
        self._unconfirmed.difference_update(starts)
        self._unconfirmed.update(where for where, offset in starts.items() if offset != OFFSET_BEGINNING)
        return starts

    def _check_ids(self, topics: Collection[str]) -> None:
        located = {topic: ours[0] for topic, ours in by_topic(self._next).items() if topic in topics}
        ids = self._cluster.topic_ids(located) if located else {}
        for topic, where in located.items():
            if topic not in ids:
                self._lose_place(where, _missing(topic), RETRY_SECONDS)
            elif is_recreated(self._topic_ids[topic], ids[topic]):
                self._lose_place(where, RecreatedError(topic), UNTIL_ASKED)

    def _lose_place(self, where: Partition, error: OutageError | SetupError, seconds: float) -> None:
        """Nothing of the topic is handed out or committed until its positions have been loaded again."""
        self._forget([each for each in self._assigned if each[0] == where[0]])
        self.pause_topic(where, error, seconds)

    def _forget(self, partitions: Collection[Partition]) -> None:
        self._at_end.difference_update(partitions)
        self._unconfirmed.difference_update(partitions)
        for where in partitions:
            for offsets in (self._next, self._stored, self._ends):
                offsets.pop(where, None)

    # Paused topics

    def _flowing(self) -> list[Partition]:
        return [where for where in self._next if where[0] not in self._pauses]

    def _retry_topics(self) -> None:
        for topic in self._pauses.take_due():
            ours = [where for where in self._assigned if where[0] == topic]
            try:
                self._locate([where for where in ours if where not in self._next])
            except OutageError as error:
                self.pause_topic(ours[0], error, RETRY_SECONDS)
            if topic not in self._pauses:
                self._seek({where: self._next[where] for where in ours})
                if not self._is_paused:
                    self._consumer.resume([TopicPartition(*where) for where in ours])
        if self._pauses.problems and time.monotonic() > self._ends_due:
            self._refresh_ends([where for where in self._assigned if where[0] in self._pauses])
            self._ends_due = time.monotonic() + 2 * RETRY_SECONDS

    def _forget_solved_problems(self) -> None:
        def is_solved(where: Partition, offset: int) -> bool:
            if where not in self._next:
                return where not in self._assigned
            return self._stored[where] > offset or (where in self._at_end and self._next[where] <= offset)

        self._pauses.remove_solved(is_solved)

    def _raise_if_no_topic_is_left(self) -> None:
        """Under a pattern, another topic may still come."""
        errors = [self.problems.get(topic) for topic in self._choice.names]
        if errors and not self._choice.patterns and all(isinstance(error, SetupError) for error in errors):
            raise SetupError("\n".join(dict.fromkeys(map(str, errors))))

    # The group

    def _follow_topics(self) -> None:
        """Also how an idle member learns that the brokers are gone, or that a topic was recreated."""
        blackouts = self._cluster.clients.blackouts
        if time.monotonic() < self._topics_due and blackouts == self._blackouts:
            return
        self._topics_due = 0
        named = [topic for topic in self._choice.names if self._cluster.partitions(topic)]
        topics = self._choice.among({*named, *(self._cluster.topic_names() if self._choice.patterns else ())})
        self._check_ids(self._topics)
        is_complete = topics and len(named) == len(self._choice.names)
        self._topics_due, self._blackouts = time.monotonic() + (_TOPICS_SECONDS if is_complete else 1), blackouts
        if topics != self._topics:
            for topic in set(self._topics) - set(topics):
                log.warning("topic %s is gone", topic, extra={"group": self.group})
            log.info("group %s reads %s", self.group, ", ".join(topics) or "nothing", extra={"group": self.group})
            self._topics, self._idle_due = topics, 0
            if topics:
                self._consumer.subscribe(topics, on_assign=self._given, on_revoke=self._gone, on_lost=self._lost)
            else:
                self._consumer.unsubscribe()

    def _given(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        partitions = [(each.topic, each.partition) for each in given]
        self._assigned.update(partitions)
        starts = dict.fromkeys(partitions, OFFSET_BEGINNING) | self._locate_in_the_end(partitions)
        (consumer.incremental_assign if self._cluster.clients.is_cooperative else consumer.assign)(
            to_topic_partitions(starts)
        )
        # The client remembers a pause from when it last held the partition.
        flowing = set() if self._is_paused else starts.keys() & self._flowing()
        consumer.pause([TopicPartition(*where) for where in starts.keys() - flowing])
        consumer.resume([TopicPartition(*where) for where in flowing])
        self._has_joined = True
        if starts:
            self._quiet_since, self._idle_due = time.monotonic(), 0
            log.info("group %s gave us %s", self.group, format_partitions(starts), extra={"group": self.group})

    def _lost(self, consumer: Consumer, lost: list[TopicPartition]) -> None:
        self._has_joined = False
        self._gone(consumer, lost)

    def _gone(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        if partitions := [(each.topic, each.partition) for each in revoked]:
            log.info("group %s took back %s", self.group, format_partitions(partitions), extra={"group": self.group})
            try:
                self.on_revoke(partitions)
            except OutageError as error:
                # Raised through the client, it would cost the records that this poll has gathered.
                log.warning("%s", error, extra={"group": self.group})
        self._revoked.update(partitions)
        self._assigned.difference_update(partitions)
        self._forget(partitions)
        self._pauses.leave(partitions)

    def _locate_in_the_end(self, partitions: list[Partition]) -> Offsets:
        """A dead member's open transaction hides the offsets until it times out."""
        while partitions and not self._signals.stopping:
            try:
                return self._locate(partitions)
            except OutageError as error:
                log.warning("waiting: %s", error, extra={"group": self.group})
                self._signals.sleep(0.5)
        return {}

    def _others_are_caught_up(self) -> bool:
        """A false position is no sign of that: whoever gets its partition has yet to say so."""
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
