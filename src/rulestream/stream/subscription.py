"""A consumer group's member that hands out each committed record once, in order, by the batch."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from rulestream.errors import OutageError, SetupError
from rulestream.settings.topics import TopicChoice
from rulestream.stream.clients import as_outage, reason
from rulestream.stream.cluster import REQUEST_SECONDS, Cluster
from rulestream.stream.runs import Offsets, Partition, Run, listed, runs_of, spelled
from rulestream.stream.signals import Signals

log = logging.getLogger(__name__)

_TOPICS_SECONDS = 5


class OutOfRangeError(SetupError):
    def __init__(self, group: str, partition: Partition) -> None:
        self.partition = topic, number = partition
        super().__init__(
            f"the offset of group {group} in {topic}/{number} is out of range: the records there were removed, or the "
            f"topic was made anew. To go on with what is left: kafka-consumer-groups --group {group} "
            f"--topic {topic}:{number} --reset-offsets --to-earliest --execute"
        )


class Subscription:
    """For one thread. Methods may raise OutageError, and `poll` a SetupError too."""

    def __init__(self, cluster: Cluster, group: str, topics: TopicChoice, signals: Signals) -> None:
        self.group = group
        self.stored_offsets: Callable[[list[Partition]], Offsets] = self._committed
        """Where partitions start; one left out starts at its earliest record. Replace it to keep offsets elsewhere."""
        self.on_revoke: Callable[[list[Partition]], None] = lambda _: None
        """Called within `poll` when partitions leave. A commit may still work then, unless they were lost."""
        self._cluster = cluster
        self._choice = topics
        self._signals = signals
        self._consumer = cluster.clients.consumer(group)
        self._topics: list[str] = []
        self._next: Offsets = {}
        self._stored: Offsets = {}
        self._ends: Offsets = {}
        self._at_end: set[Partition] = set()
        self._revoked: set[Partition] = set()
        self._is_paused = False
        self._has_joined = False
        self._quiet_since = time.monotonic()
        self._topics_due = self._idle_due = 0.0
        self._blackouts = 0

    def poll(self, limit: int, seconds: float) -> list[Run]:
        """Returns when it has `limit` records or the time is up."""
        self._follow_topics()
        return self._take(limit, seconds)

    @property
    def is_caught_up(self) -> bool:
        return (self._has_joined or not self._topics) and self._at_end >= self._next.keys()

    def is_idle(self, seconds: float) -> bool:
        """Whether nothing has come for that long, and the whole group has caught up."""
        now = time.monotonic()
        if now - self._quiet_since < seconds or not self._at_end >= self._next.keys():
            return False
        if now > self._idle_due:
            if not self._others_are_caught_up():
                self._quiet_since = now - seconds + 0.5
                return False
            self._idle_due = now + 0.5
        return True

    def offsets(self) -> Offsets:
        """Where the records handed out so far end, for partitions that have moved since `mark_stored`."""
        return {where: offset for where, offset in self._next.items() if offset != self._stored[where]}

    def group_metadata(self) -> object:
        return self._consumer.consumer_group_metadata()

    def commit(self, offsets: Offsets) -> None:
        """Without a transaction. Partitions that have left are passed over."""
        if held := {where: offset for where, offset in offsets.items() if where in self._next}:
            with as_outage(f"commit the offsets of group {self.group}"):
                _raise_first_error(self._consumer.commit(offsets=listed(held), asynchronous=False))
            self.mark_stored(held)

    def mark_stored(self, offsets: Offsets) -> None:
        self._stored |= {where: offset for where, offset in offsets.items() if where in self._next}

    def put_back(self, runs: Iterable[Run]) -> None:
        """These records, from the latest poll, will come again, and all that followed them."""
        self._seek({(run.topic, run.partition): run.messages[0].offset() for run in reversed(list(runs))})

    def rewind(self) -> None:
        """Takes every partition back to its stored offset."""
        self._stored = self._starts(list(self._next))
        self._seek(self._stored)

    def pause(self) -> None:
        """Until `resume`, `poll` keeps our place in the group and gives nothing."""
        self._is_paused = True
        self._consumer.pause(listed(self._next))

    def resume(self) -> None:
        self._is_paused = False
        self._consumer.resume(listed(self._next))

    def wait(self, seconds: float) -> None:
        self.pause()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._signals.stopping:
            try:
                self._take(1, 0.05)
            except OutageError:
                self._signals.sleep(0.05)
        self._cluster.hear_reports()
        self._refresh_ends()
        self.resume()

    def lag(self) -> int:
        """How many offsets lie between what is stored and the ends of our partitions, as last seen."""
        lag = 0
        for where, stored in self._stored.items():
            low, high = self._consumer.get_watermark_offsets(TopicPartition(*where), cached=True)
            lag += max(0, max(high, self._ends.get(where, 0)) - max(stored, low, 0))
        return lag

    def close(self) -> None:
        try:
            self._consumer.close()
        except KafkaException as error:
            log.warning("could not leave group %s: %s", self.group, reason(error))

    def _take(self, limit: int, seconds: float) -> list[Run]:
        self._revoked.clear()
        try:
            messages = self._consumer.consume(limit, seconds)
        except KafkaException as error:
            raise SetupError(f"group {self.group} cannot go on: {reason(error)}") from None
        starts, runs, errors = self._next.copy(), [], []
        for run in runs_of(messages):
            where = run.topic, run.partition
            if (report := run.messages[0].error()) and report.code() != KafkaError._PARTITION_EOF:
                errors.append(run)
            elif where in self._next and where not in self._revoked and self._advance(run):
                runs.append(run)
        # What was fetched before a partition left is stale, and cannot be told from what came after its return.
        self._seek({where: starts[where] for where in self._revoked if where in starts})
        failures = [failure for run in errors if (failure := self._failure(run.messages[0]))]
        if self._is_paused or failures:
            self.put_back(runs)
            if failures:
                raise next((failure for failure in failures if isinstance(failure, SetupError)), failures[0])
            return []
        if runs:
            self._quiet_since, self._idle_due = time.monotonic(), 0
        return runs

    def _advance(self, run: Run) -> bool:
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

    def _failure(self, message: Any) -> SetupError | OutageError | None:
        error, topic = message.error(), message.topic()
        if error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE, KafkaError._LOG_TRUNCATION):
            return OutOfRangeError(self.group, (topic, message.partition()))
        if error.fatal() or error.code() == KafkaError._FATAL:
            return SetupError(f"group {self.group} cannot go on: {error.str()}")
        if error.code() in (KafkaError._PARTITION_EOF, KafkaError._MAX_POLL_EXCEEDED):
            return None
        return OutageError(f"group {self.group} cannot read{f' {topic}' if topic else ''}: {error.str()}")

    def _seek(self, offsets: Offsets) -> None:
        for (topic, partition), offset in offsets.items():
            self._next[topic, partition] = offset
            self._at_end.discard((topic, partition))
            try:
                self._consumer.seek(TopicPartition(topic, partition, offset))
            except KafkaException as error:
                # A partition that is not being fetched yet will start at its stored offset anyway.
                if error.args[0].code() != KafkaError._STATE:
                    raise

    def _follow_topics(self) -> None:
        """Also how an idle member learns that the brokers are gone."""
        blackouts = self._cluster.clients.blackouts
        if time.monotonic() < self._topics_due and blackouts == self._blackouts:
            return
        self._topics_due = 0
        named = [topic for topic in self._choice.names if self._cluster.partitions(topic)]
        topics = self._choice.among({*named, *(self._cluster.topic_names() if self._choice.patterns else ())})
        is_complete = topics and len(named) == len(self._choice.names)
        self._topics_due, self._blackouts = time.monotonic() + (_TOPICS_SECONDS if is_complete else 1), blackouts
        if topics != self._topics:
            for topic in set(self._topics) - set(topics):
                log.warning("topic %s is gone", topic, extra={"group": self.group})
            log.info("group %s reads %s", self.group, ", ".join(topics) or "nothing", extra={"group": self.group})
            self._topics, self._idle_due = topics, 0
            if topics:
                self._consumer.subscribe(topics, on_assign=self._assigned, on_revoke=self._gone, on_lost=self._lost)
            else:
                self._consumer.unsubscribe()

    def _assigned(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        starts = self._starts_in_the_end([(each.topic, each.partition) for each in assigned])
        (consumer.incremental_assign if self._cluster.clients.is_cooperative else consumer.assign)(listed(starts))
        # The client remembers a pause from when it last held the partition.
        (consumer.pause if self._is_paused else consumer.resume)(listed(starts))
        self._next |= starts
        self._stored |= starts
        self._has_joined = True
        if starts:
            self._quiet_since, self._idle_due = time.monotonic(), 0
            log.info("group %s gave us %s", self.group, spelled(starts), extra={"group": self.group})

    def _lost(self, consumer: Consumer, lost: list[TopicPartition]) -> None:
        self._has_joined = False
        self._gone(consumer, lost)

    def _gone(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        if partitions := [(each.topic, each.partition) for each in revoked]:
            log.info("group %s took back %s", self.group, spelled(partitions), extra={"group": self.group})
            try:
                self.on_revoke(partitions)
            except OutageError as error:
                # Raised through the client, it would cost the records that this poll has gathered.
                log.warning("%s", error, extra={"group": self.group})
        self._revoked.update(partitions)
        self._at_end.difference_update(partitions)
        for where in partitions:
            self._next.pop(where, None)
            self._stored.pop(where, None)

    def _starts_in_the_end(self, partitions: list[Partition]) -> Offsets:
        """A dead member's open transaction hides the offsets until it times out."""
        while not self._signals.stopping:
            try:
                return self._starts(partitions)
            except OutageError as error:
                log.warning("waiting: %s", error, extra={"group": self.group})
                self._signals.sleep(0.5)
        return {}

    def _starts(self, partitions: list[Partition]) -> Offsets:
        return dict.fromkeys(partitions, OFFSET_BEGINNING) | (self.stored_offsets(partitions) if partitions else {})

    def _committed(self, partitions: list[Partition]) -> Offsets:
        with as_outage(f"read the offsets of group {self.group}"):
            found = self._consumer.committed([TopicPartition(*where) for where in partitions], REQUEST_SECONDS)
            _raise_first_error(found)
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def _others_are_caught_up(self) -> bool:
        every = [(topic, number) for topic in self._topics for number in self._cluster.partitions(topic)]
        for where, start in self._starts([where for where in every if where not in self._next]).items():
            with as_outage(f"find the end of {where[0]}"):
                low, high = self._consumer.get_watermark_offsets(TopicPartition(*where), REQUEST_SECONDS)
            if max(start, low) < high:
                return False
        return True

    def _refresh_ends(self) -> None:
        """A paused consumer fetches nothing, so it has to ask where its partitions end."""
        with suppress(KafkaException):
            for where in self._next:
                self._ends[where] = self._consumer.get_watermark_offsets(TopicPartition(*where), 0.5)[1]


def _raise_first_error(answers: list[TopicPartition]) -> None:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
