"""Finds the records that a broker will not take, so that they become dead letters and the rest flow on."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from confluent_kafka import KafkaError

from rulestream.errors import SetupError
from rulestream.kafka import headers
from rulestream.kafka.headers import Source
from rulestream.kafka.runs import Offsets, Outgoing, Partition

BESIDE_A_BAD_RECORD = KafkaError._INVALID_DIFFERENT_RECORD
REJECTIONS = (KafkaError.INVALID_RECORD, KafkaError.INVALID_TIMESTAMP, KafkaError.INVALID_MSG)
_SEARCH_SECONDS = 1.0

Trial = Callable[[Sequence[Outgoing]], dict[int, KafkaError]]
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

    def note(self, source: Source, reason: str) -> None:
        self._known.setdefault(source[:2], {}).setdefault(source.offset, Rejection()).reason = reason

    def find(self, outgoing: Sequence[Outgoing], trial: Trial) -> dict[Partition, SetupError]:
        """Notes some of those that the broker rejects. Gives the partitions with a record that no topic will take."""
        hopeless = {}
        for record, error in _culprits(outgoing, trial):
            topic, ours = record[0], headers.texts(record[-1])
            if headers.SOURCE not in ours:
                raise SetupError(f"{topic} rejects the service's own records ({error.str()}); check its settings")
            source = Source.parse(ours[headers.SOURCE])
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


def _culprits(outgoing: Sequence[Outgoing], trial: Trial) -> list[tuple[Outgoing, KafkaError]]:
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
