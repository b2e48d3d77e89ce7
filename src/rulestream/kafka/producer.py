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
from rulestream.kafka.partitions import Offsets, Outgoing, Partition
from rulestream.pipeline.routes import BY_KEY, Router

_TIMEOUT_SECONDS = 10.0
_LARGEST_REQUEST = 1_000_000_000
_LARGEST_BATCH = 1_000_000
_PLAINLY = {
    KafkaError.ILLEGAL_GENERATION: "the group has changed",
    KafkaError.UNKNOWN_MEMBER_ID: "the group has changed",
    KafkaError._FENCED: "its transaction timed out, or another process took over the transactional id",
}
_PURGED = (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT)
_FORBIDDEN = (KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)


class UnstoredOffsetsError(OutageError):
    """Written at least once, the records stand: there is nothing to do again, and the next commit covers them."""


class RejectedError(OutageError):
    """The broker will not take some of the records. `Rejections.find` tells which."""


class TopicsFailedError(OutageError):
    """These topics did not take their records. Others may be well."""

    def __init__(self, message: str, topics: Iterable[str]) -> None:
        super().__init__(message)
        self.topics = frozenset(topics)


class TransactionalProducer:
    """Without a transactional id it writes at least once. After an OutageError, `abort` and then `open` again."""

    def __init__(self, clients: ClientFactory, routes: Router, transactional_id: str | None) -> None:
        self._clients = clients
        self._routes = routes
        self._transactional_id = transactional_id
        self._producer: Producer | None = None
        self._is_open = False
        self._batch_bytes = 0
        self._refusals: list[tuple[KafkaError, str]] = []

    def open(self) -> None:
        """Settles any transaction that an earlier producer of ours left in doubt, one way or the other."""
        # The client does not split a batch that a topic refuses.
        batch_bytes = min(self._routes.least_room, int(self._clients.settings.kafka.get("batch.size", _LARGEST_BATCH)))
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
            with self._writing() as producer:
                producer.begin_transaction()

    def send(self, outgoing: list[Outgoing]) -> None:
        """Returns once the brokers have every record."""
        with self._writing() as producer:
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

    def trial(self, outgoing: Sequence[Outgoing]) -> dict[int, KafkaError]:
        """Sends records and aborts. Gives the errors by index. Without transactions, the rest stay written."""
        errors: dict[int, KafkaError] = {}

        def note(index: int, error: KafkaError, _: object) -> None:
            errors[index] = error

        self.begin()
        with self._writing() as producer:
            # After the first rejection, a transaction takes no more records.
            with suppress(KafkaException):
                for index, (topic, value, key, partition, _, _, timestamp, pairs) in enumerate(outgoing):
                    report = partial(note, index)
                    while not _fits(producer, topic, value, key, partition, report, None, timestamp, pairs):
                        self._flush(producer, errors)
            self._flush(producer, errors)
            if self._transactional_id and not errors:
                _retrying(lambda: producer.abort_transaction(_TIMEOUT_SECONDS / 2))
        # Giving up the producer adds reports that are of no interest.
        found = errors.copy()
        if found:
            # After a rejection its sequence numbers no longer fit, and the next trial would time out.
            self._drop_producer()
        return found

    def commit(self, subscription: GroupConsumer) -> None:
        offsets = subscription.offsets()
        if not self._transactional_id:
            try:
                subscription.commit(offsets)
            except OutageError as error:
                raise UnstoredOffsetsError(str(error)) from None
            return
        with self._writing() as producer:
            committed, member = as_committed(subscription.positions(offsets)), subscription.group_metadata()
            _retrying(lambda: producer.send_offsets_to_transaction(committed, member, _TIMEOUT_SECONDS / 2))
        self.end()
        subscription.mark_stored(offsets)

    def offset_copies(self, subscription: GroupConsumer, offset_log: OffsetLog) -> list[Outgoing]:
        """To be sent with the batch. Without a transaction, `commit` writes them after it."""
        positions = subscription.positions(subscription.offsets()) if self._transactional_id else {}
        records = offset_log.records(subscription.group, positions) if positions else []
        return [(offset_log.topic, value, key, BY_KEY, None, None, 0, []) for key, value in records]

    def end(self) -> None:
        """Commits what was sent, with no offsets."""
        if self._transactional_id:
            with self._writing() as producer:
                _retrying(lambda: producer.commit_transaction(_TIMEOUT_SECONDS / 2))

    def poll_events(self) -> None:
        if self._producer is not None:
            with suppress(KafkaException):
                self._producer.poll(0)

    def abort(self) -> None:
        """Gives up the producer too: a new one under the same id works whatever state this one is in."""
        for error, topic in self._refusals:
            if error.code() in (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE):
                self._routes.note_refusal(topic)
        self._routes.forget()
        self._drop_producer()

    def abandon_transaction(self, new_id: str) -> None:
        """After `abort`, of one that was never asked to commit. It cannot end while one of its partitions is down."""
        self._transactional_id = self._transactional_id and new_id

    def close(self) -> None:
        # The client's own close() would wait for ever for a broker that is down.
        if self._producer is not None:
            with suppress(KafkaException):
                self._producer.purge(blocking=False)
        self._producer = None

    def _drop_producer(self) -> None:
        if self._producer is not None and self._transactional_id:
            with suppress(KafkaException):
                self._producer.abort_transaction(1)
        self.close()

    def _make_producer(self, batch_bytes: int) -> Producer:
        refusals = self._refusals = []
        fixed: dict[str, Any] = {
            "batch.size": batch_bytes,
            "message.max.bytes": _LARGEST_REQUEST,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: refusals.append((error, message.topic())),
        }
        if self._transactional_id:
            fixed["transactional.id"] = self._transactional_id
        return self._clients.producer(fixed)

    def _flush(self, producer: Producer, own_errors: Sized = ()) -> None:
        """Waits only until the first error: records that follow a rejected one may be retried until they time out."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while (unsent := producer.flush(0.1)) and not (self._refusals or own_errors) and time.monotonic() < deadline:
            pass
        if unsent and not (self._refusals or own_errors):
            # The reports then name the topics that are holding things up.
            producer.purge()
            producer.flush(1)
        failed = [(error, topic) for error, topic in self._refusals if error.code() not in _PURGED]
        for error, topic in failed:
            if error.code() in (*REJECTIONS, BESIDE_A_BAD_RECORD):
                raise RejectedError(f"{topic} rejected a record")
        if failed:
            error, topic = failed[0]
            raise TopicsFailedError(f"cannot write to {topic}: {error.str()}", (topic for _, topic in failed))
        if unsent and not own_errors:
            topics = sorted({topic for _, topic in self._refusals})
            raise TopicsFailedError(
                f"Kafka at {self._clients.address} took no records for {_TIMEOUT_SECONDS:.0f} s in "
                f"{', '.join(topics) or 'any topic'}; check that the partitions have min.insync.replicas in sync",
                topics,
            )
        if self._refusals:
            raise OutageError("a batch was not committed, and will be done again: its transaction failed")

    @contextmanager
    def _writing(self) -> Iterator[Producer]:
        assert self._producer is not None
        try:
            yield self._producer
        except KafkaException as error:
            if error.args[0].code() in _FORBIDDEN:
                raise SetupError(
                    f"Kafka does not let {self._transactional_id or 'us'} write: {reason(error)}"
                ) from None
            why = _PLAINLY.get(error.args[0].code()) or reason(error)
            raise OutageError(f"a batch was not committed, and will be done again: {why}") from None


def _fits(producer: Producer, *record: Any) -> bool:
    try:
        producer.produce(*record)
    except BufferError:
        return False
    return True


def _retrying(call: Callable[[], None]) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            return _or_abandoned(call)
        except KafkaException as error:
            if not error.args[0].retriable() or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _or_abandoned(call: Callable[[], None]) -> None:
    """The client can overstay its time-out without end if the coordinator goes down while offsets are being sent.

    Leaving such a call behind is safe: its producer is given up, and the next one fences it.
    """
    answer: Future[None] = Future()

    def attempt() -> None:
        try:
            call()
            answer.set_result(None)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        answer.result(_TIMEOUT_SECONDS)
    except TimeoutError:
        raise OutageError(f"a batch will be done again: its commit got no answer in {_TIMEOUT_SECONDS:.0f} s") from None


BESIDE_A_BAD_RECORD = KafkaError._INVALID_DIFFERENT_RECORD
REJECTIONS = (KafkaError.INVALID_RECORD, KafkaError.INVALID_TIMESTAMP, KafkaError.INVALID_MSG)
_SEARCH_SECONDS = 1.0

Probe = Callable[[Sequence[Outgoing]], dict[int, KafkaError]]
"""Sends records without committing them, and gives the errors by index."""


@dataclass(slots=True)
class Rejection:
    reason: str | None = None
    """Why the record cannot go to the output, if it cannot."""
    dead_letters: int = 0
    """How often its dead letter was rejected: next it gets the present time, and then a key if it has none."""


class Rejections:
    """Of one pipeline, by the records' places in the input."""

    def __init__(self) -> None:
        self._known: dict[Partition, dict[int, Rejection]] = {}

    def of(self, where: Partition) -> dict[int, Rejection] | None:
        return self._known.get(where)

    def has_any(self, topic: str) -> bool:
        return any(where[0] == topic for where in self._known)

    def note(self, source: SourceOffset, reason: str) -> None:
        self._known.setdefault(source[:2], {}).setdefault(source.offset, Rejection()).reason = reason

    def find(self, outgoing: Sequence[Outgoing], trial: Probe) -> dict[Partition, SetupError]:
        """Notes some of those that the broker rejects. Gives the partitions with a record that no topic will take."""
        hopeless = {}
        for record, error in _culprits(outgoing, trial):
            topic, ours = record[0], headers.texts(record[-1])
            if headers.SOURCE not in ours:
                raise SetupError(f"{topic} rejects the service's own records ({error.str()}); check its settings")
            source = SourceOffset.parse(ours[headers.SOURCE])
            rejection = self._known.setdefault(source[:2], {}).setdefault(source.offset, Rejection())
            why = f"({error.str()}); look at its message.timestamp.*.max.ms and cleanup.policy, and at the record's key"
            if headers.ERROR not in ours:
                rejection.reason = f"{topic} rejected the record {why}"
            elif rejection.dead_letters < 2:
                rejection.dead_letters += 1
            else:
                hopeless[source[:2]] = SetupError(f"{topic} rejects the dead letter of {source} {why}")
        return hopeless

    def forget_topic(self, topic: str) -> None:
        """The broker is asked again, since a setting may change."""
        self._known = {where: known for where, known in self._known.items() if where[0] != topic}

    def forget_before(self, committed: Offsets) -> None:
        for where in self._known.keys() & committed.keys():
            self._known[where] = {at: each for at, each in self._known[where].items() if at >= committed[where]}
            if not self._known[where]:
                del self._known[where]


def _culprits(outgoing: Sequence[Outgoing], trial: Probe) -> list[tuple[Outgoing, KafkaError]]:
    """The error for one record may be given to its whole batch, so suspects are halved until one is blamed alone.

    After a second, those found so far have to do.
    """
    culprits: list[tuple[Outgoing, KafkaError]] = []
    groups, now, deadline = [outgoing], int(time.time() * 1000), time.monotonic() + _SEARCH_SECONDS
    while groups and not (culprits and time.monotonic() > deadline):
        group = groups.pop()
        errors = trial(group) if group else {}
        blamed = [(group[index], error) for index, error in sorted(errors.items()) if error.code() in REJECTIONS]
        if len(blamed) > 1:
            # With the most ordinary timestamps first, the first to be rejected settles all that lie further out.
            suspects = sorted((record for record, _ in blamed), key=lambda record: abs(_ahead(record, now)))
            groups += [suspects[len(suspects) // 2 :], suspects[: len(suspects) // 2]]
        elif blamed:
            [(bad, error)] = blamed
            is_alike = _likeness(bad, error, [record for record, _ in culprits], now)
            culprits += [(bad, error), *((each, error) for group in groups for each in group if is_alike(each))]
            groups = [[each for each in group if not is_alike(each)] for group in groups]
    return culprits


def _likeness(bad: Outgoing, error: KafkaError, earlier: list[Outgoing], now: int) -> Callable[[Outgoing], bool]:
    """Which other suspects need no trial of their own, once this one has been rejected."""
    topic, limit = bad[0], _ahead(bad, now)
    if error.code() == KafkaError.INVALID_TIMESTAMP:
        return lambda each: each[0] == topic and (_ahead(each, now) >= limit > 0 or _ahead(each, now) <= limit < 0)
    # One record without a key may have been rejected for something else. Two show a compacted topic.
    needs_key = bad[2] is None and any(each[0] == topic and each[2] is None for each in earlier)
    return lambda each: needs_key and each[0] == topic and each[2] is None


def _ahead(record: Outgoing, now: int) -> int:
    """By how many milliseconds its timestamp lies in the future. 0 stands for the time of sending."""
    return record[6] - now if record[6] else 0
