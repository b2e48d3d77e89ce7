"""Produces a batch and commits the offsets that it covers, and finds the records that a broker rejects."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from rulestream.errors import OutageError, SetupError
from rulestream.kafka import headers
from rulestream.kafka.clients import ClientFactory, as_outage, reason
from rulestream.kafka.consumer import GroupConsumer
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.offsets import OffsetLog, as_committed
from rulestream.kafka.partitions import Offsets, Outgoing, Partition, internal_record

_TIMEOUT_SECONDS = 10.0
_SEARCH_SECONDS = 1.0
_LARGEST_REQUEST = 1_000_000_000
_LARGEST_BATCH = 1_000_000
_EXPLANATIONS = {
    KafkaError.ILLEGAL_GENERATION: "the group has changed",
    KafkaError.UNKNOWN_MEMBER_ID: "the group has changed",
    KafkaError._FENCED: "its transaction timed out, or another process took over the transactional id",
}
_REJECTION_CODES = (KafkaError.INVALID_RECORD, KafkaError.INVALID_TIMESTAMP, KafkaError.INVALID_MSG)
_REJECTED_WITH_BATCH = KafkaError._INVALID_DIFFERENT_RECORD
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_PURGED = (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT)
_FORBIDDEN = (KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)


class OffsetCommitError(OutageError):
    """At-least-once only: the records were written, so nothing is retried, and the next commit covers them."""


class RejectedError(OutageError):
    """The broker rejects some of the records. `Rejections.find` identifies them."""


class TopicsFailedError(OutageError):
    """Writing to these topics failed. Others may be healthy."""

    def __init__(self, message: str, topics: Iterable[str]) -> None:
        super().__init__(message)
        self.topics = frozenset(topics)


class TransactionalProducer:
    """Without a transactional id it writes at least once. After an OutageError, call `abort` and then `open`."""

    def __init__(
        self,
        clients: ClientFactory,
        transactional_id: str | None,
        max_batch_bytes: Callable[[], int] = lambda: _LARGEST_BATCH,
    ) -> None:
        """`max_batch_bytes` returns the lowest size limit among the topics written, which may drop as more are seen."""
        self._clients = clients
        self._transactional_id = transactional_id
        self._max_batch_bytes = max_batch_bytes
        self._producer: Producer | None = None
        self._is_open = False
        self._batch_bytes = 0
        self._delivery_errors: list[tuple[KafkaError, str]] = []

    @property
    def oversized_topics(self) -> list[str]:
        """The topics that found a batch too large since the producer was last created."""
        return [topic for error, topic in self._delivery_errors if error.code() in _TOO_LARGE]

    def open(self) -> None:
        """Completes or aborts any transaction that an earlier producer with this id left in doubt."""
        # The client does not split a batch that is too large for its topic.
        batch_bytes = min(self._max_batch_bytes(), int(self._clients.settings.kafka.get("batch.size", _LARGEST_BATCH)))
        if self._producer is None or batch_bytes < self._batch_bytes:
            self._producer, self._batch_bytes, self._is_open = self._make_producer(batch_bytes), batch_bytes, False
        if self._transactional_id and not self._is_open:
            # Asked for transactions before it knows a broker, the client sleeps for half a second.
            with as_outage(f"reach Kafka at {self._clients.address}"):
                self._producer.list_topics(self._clients.settings.rulesets_topic, _TIMEOUT_SECONDS / 2)
            try:
                self._producer.init_transactions(_TIMEOUT_SECONDS / 2)
            except KafkaException as error:
                if error.args[0].fatal() and error.args[0].code() != KafkaError._FENCED:
                    raise SetupError(f"cannot use transactions as {self._transactional_id}: {reason(error)}") from None
                if not error.args[0].retriable():
                    self.close()
                raise OutageError(
                    f"cannot start transactions at {self._clients.address}: {reason(error)} "
                    "(with fewer than 3 brokers, lower their transaction.state.log.replication.factor and min.isr)"
                ) from None
        self._is_open = True

    def begin(self) -> None:
        self.open()
        if self._transactional_id:
            with self._translating_errors() as producer:
                producer.begin_transaction()

    def send(self, outgoing: list[Outgoing]) -> None:
        """Returns once the brokers have every record."""
        with self._translating_errors() as producer:
            pending = iter(outgoing)
            while True:
                try:
                    deque(starmap(producer.produce, pending), maxlen=0)
                    break
                except BufferError:
                    # The record that did not fit has already been drawn from the iterator.
                    outgoing = outgoing[-pending.__length_hint__() - 1 :]  # type: ignore[attr-defined]
                    pending = iter(outgoing)
                    if not len(producer):
                        raise SetupError(
                            "a record is larger than the client's queue; raise queue.buffering.max.kbytes"
                        ) from None
                    self._flush(producer)
                except KafkaException:
                    # A transaction that has failed takes no more records, and the reports say why it did.
                    self._flush(producer)
                    raise
            self._flush(producer)

    def probe(self, outgoing: Sequence[Outgoing]) -> dict[int, KafkaError]:
        """Sends records, aborts, and returns the errors by index. Without transactions, accepted records remain."""
        errors: dict[int, KafkaError] = {}

        def on_delivery(index: int, error: KafkaError, _: object) -> None:
            errors[index] = error

        self.begin()
        with self._translating_errors() as producer:
            # After the first rejection, a transaction takes no more records.
            with suppress(KafkaException):
                for index, (topic, value, key, partition, _, _, timestamp, pairs) in enumerate(outgoing):
                    report = partial(on_delivery, index)
                    while not _try_produce(producer, topic, value, key, partition, report, None, timestamp, pairs):
                        self._flush(producer, errors)
            self._flush(producer, errors)
            if self._transactional_id and not errors:
                _retry(lambda: producer.abort_transaction(_TIMEOUT_SECONDS / 2))
        # Discarding the producer adds delivery reports that are of no interest.
        found = errors.copy()
        if found:
            # After a rejection its sequence numbers no longer fit, and the next probe would time out.
            self.abort()
        return found

    def commit(self, consumer: GroupConsumer) -> None:
        """Commits what was sent together with the consumer's offsets."""
        offsets = consumer.offsets()
        if not self._transactional_id:
            try:
                consumer.commit(offsets)
            except OutageError as error:
                raise OffsetCommitError(str(error)) from None
            return
        with self._translating_errors() as producer:
            committed, member = as_committed(consumer.positions(offsets)), consumer.group_metadata()
            _retry(lambda: producer.send_offsets_to_transaction(committed, member, _TIMEOUT_SECONDS / 2))
        self.commit_transaction()
        consumer.mark_stored(offsets)

    def offset_copies(self, consumer: GroupConsumer, offset_log: OffsetLog) -> list[Outgoing]:
        """Returns the offset log's records, to send with the batch. Without a transaction, `commit` writes them."""
        positions = consumer.positions(consumer.offsets()) if self._transactional_id else {}
        records = offset_log.records(consumer.group, positions) if positions else []
        return [internal_record(offset_log.topic, key, value) for key, value in records]

    def commit_transaction(self) -> None:
        """Commits what was sent, with no offsets."""
        if self._transactional_id:
            with self._translating_errors() as producer:
                _retry(lambda: producer.commit_transaction(_TIMEOUT_SECONDS / 2))

    def poll_events(self) -> None:
        if self._producer is not None:
            with suppress(KafkaException):
                self._producer.poll(0)

    def abort(self) -> None:
        """Discards the client too: a new one with the same id works whatever state this one is in."""
        if self._producer is not None and self._transactional_id:
            with suppress(KafkaException):
                self._producer.abort_transaction(1)
        self.close()

    def change_transactional_id(self, new_id: str) -> None:
        """Leaves behind an aborted transaction, which cannot end while one of its partitions is down.

        This is only safe if that transaction was never asked to commit.
        """
        self._transactional_id = self._transactional_id and new_id

    def close(self) -> None:
        # The client's own close() would wait forever for a broker that is down.
        if self._producer is not None:
            with suppress(KafkaException):
                self._producer.purge(blocking=False)
        self._producer = None

    def _make_producer(self, batch_bytes: int) -> Producer:
        errors = self._delivery_errors = []
        fixed: dict[str, Any] = {
            "batch.size": batch_bytes,
            "message.max.bytes": _LARGEST_REQUEST,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: errors.append((error, message.topic())),
        }
        if self._transactional_id:
            fixed["transactional.id"] = self._transactional_id
        return self._clients.producer(fixed)

    def _flush(self, producer: Producer, own_errors: Sized = ()) -> None:
        """Waits only until the first error: records that follow a rejected one may be retried until they time out."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while unsent := producer.flush(0.1):
            if self._delivery_errors or own_errors or time.monotonic() >= deadline:
                break
        if unsent and not (self._delivery_errors or own_errors):
            # The reports then name the topics that are holding things up.
            producer.purge()
            producer.flush(1)
        failed = [(error, topic) for error, topic in self._delivery_errors if error.code() not in _PURGED]
        for error, topic in failed:
            if error.code() in (*_REJECTION_CODES, _REJECTED_WITH_BATCH):
                raise RejectedError(f"{topic} rejected a record")
        if failed:
            error, topic = failed[0]
            raise TopicsFailedError(f"cannot write to {topic}: {error.str()}", (topic for _, topic in failed))
        if unsent and not own_errors:
            topics = sorted({topic for _, topic in self._delivery_errors})
            raise TopicsFailedError(
                f"Kafka at {self._clients.address} took no records for {_TIMEOUT_SECONDS:.0f} s in "
                f"{', '.join(topics) or 'any topic'}; check that the partitions have min.insync.replicas in sync",
                topics,
            )
        if self._delivery_errors:
            raise OutageError("a batch was not committed, and will be retried: its transaction failed")

    @contextmanager
    def _translating_errors(self) -> Iterator[Producer]:
        assert self._producer is not None
        try:
            yield self._producer
        except KafkaException as error:
            if error.args[0].code() in _FORBIDDEN:
                raise SetupError(
                    f"Kafka does not let {self._transactional_id or 'us'} write: {reason(error)}"
                ) from None
            why = _EXPLANATIONS.get(error.args[0].code()) or reason(error)
            raise OutageError(f"a batch was not committed, and will be retried: {why}") from None


def _try_produce(producer: Producer, *record: Any) -> bool:
    try:
        producer.produce(*record)
    except BufferError:
        return False
    return True


def _retry(call: Callable[[], None]) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            return _call_with_timeout(call)
        except KafkaException as error:
            if not error.args[0].retriable() or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _call_with_timeout(call: Callable[[], None]) -> None:
    """The client can block forever if the coordinator goes down while offsets are being sent.

    Abandoning such a call is safe: its producer is discarded, and the next one fences it.
    """
    future: Future[None] = Future()

    def attempt() -> None:
        try:
            call()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        future.result(_TIMEOUT_SECONDS)
    except TimeoutError:
        raise OutageError(f"a batch will be retried: its commit got no response in {_TIMEOUT_SECONDS:.0f} s") from None


Probe = Callable[[Sequence[Outgoing]], dict[int, KafkaError]]
"""Sends records without committing them, and returns the errors by index."""


@dataclass(slots=True)
class Rejection:
    reason: str | None = None
    """Why the record cannot go to the output, if it cannot."""
    dead_letters: int = 0
    """How often its dead letter was rejected. The first retry has the current time, and the second also a key."""


class Rejections:
    """The records of one pipeline that must be dead-lettered when they are read again, by input offset."""

    def __init__(self) -> None:
        self._known: dict[Partition, dict[int, Rejection]] = {}

    def of(self, where: Partition) -> dict[int, Rejection] | None:
        return self._known.get(where)

    def has_any(self, topic: str) -> bool:
        return any(where[0] == topic for where in self._known)

    def add(self, source: SourceOffset, reason: str) -> None:
        self._rejection(source).reason = reason

    def find(self, outgoing: Sequence[Outgoing], probe: Probe) -> dict[Partition, SetupError]:
        """Records some of the rejected records. Returns the partitions with one whose dead letter is rejected too."""
        undeliverable = {}
        for record, error in _bisect(outgoing, probe):
            topic, ours = record[0], headers.texts(record[-1])
            if headers.SOURCE not in ours:
                raise SetupError(f"{topic} rejects the service's own records ({error.str()}); check its settings")
            source = SourceOffset.parse(ours[headers.SOURCE])
            rejection = self._rejection(source)
            why = f"({error.str()}); look at its message.timestamp.*.max.ms and cleanup.policy, and at the record's key"
            if headers.ERROR not in ours:
                rejection.reason = f"{topic} rejected the record {why}"
            elif rejection.dead_letters < 2:
                rejection.dead_letters += 1
            else:
                undeliverable[source[:2]] = SetupError(f"{topic} rejects the dead letter of {source} {why}")
        return undeliverable

    def forget_topic(self, topic: str) -> None:
        """Lets the broker decide again, since the topic's settings may have changed."""
        self._known = {where: known for where, known in self._known.items() if where[0] != topic}

    def forget_before(self, committed: Offsets) -> None:
        for where in self._known.keys() & committed.keys():
            self._known[where] = {at: each for at, each in self._known[where].items() if at >= committed[where]}
            if not self._known[where]:
                del self._known[where]

    def _rejection(self, source: SourceOffset) -> Rejection:
        return self._known.setdefault(source[:2], {}).setdefault(source.offset, Rejection())


def _bisect(outgoing: Sequence[Outgoing], probe: Probe) -> list[tuple[Outgoing, KafkaError]]:
    """A record's error may be reported for its whole batch, so suspects are halved until one fails alone.

    After a second, the search returns what it has found so far.
    """
    rejected: list[tuple[Outgoing, KafkaError]] = []
    groups, now, deadline = [outgoing], int(time.time() * 1000), time.monotonic() + _SEARCH_SECONDS
    while groups and not (rejected and time.monotonic() > deadline):
        group = groups.pop()
        errors = probe(group) if group else {}
        blamed = [(group[index], error) for index, error in sorted(errors.items()) if error.code() in _REJECTION_CODES]
        if len(blamed) > 1:
            # With the most ordinary timestamps first, the first to be rejected settles all that lie further out.
            suspects = sorted((record for record, _ in blamed), key=lambda record: abs(_ms_ahead(record, now)))
            groups += [suspects[len(suspects) // 2 :], suspects[: len(suspects) // 2]]
        elif blamed:
            [(bad, error)] = blamed
            has_same_cause = _same_cause(bad, error, [record for record, _ in rejected], now)
            rejected += [(bad, error), *((each, error) for group in groups for each in group if has_same_cause(each))]
            groups = [[each for each in group if not has_same_cause(each)] for group in groups]
    return rejected


def _same_cause(bad: Outgoing, error: KafkaError, earlier: list[Outgoing], now: int) -> Callable[[Outgoing], bool]:
    """Returns a test for the suspects that need no probe of their own once `bad` has been rejected."""
    topic, limit = bad[0], _ms_ahead(bad, now)
    if error.code() == KafkaError.INVALID_TIMESTAMP:
        return lambda each: (
            each[0] == topic and (_ms_ahead(each, now) >= limit > 0 or _ms_ahead(each, now) <= limit < 0)
        )
    # One record without a key may have been rejected for something else. Two show a compacted topic.
    needs_key = bad[2] is None and any(each[0] == topic and each[2] is None for each in earlier)
    return lambda each: needs_key and each[0] == topic and each[2] is None


def _ms_ahead(record: Outgoing, now: int) -> int:
    """How far the record's timestamp lies in the future. A timestamp of 0 means the time of sending."""
    return record[6] - now if record[6] else 0
