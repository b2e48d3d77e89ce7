"""One request's records in one input partition: their originals, and whether their keys have changed since."""

import heapq
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Message

from rulestream.errors import OutageError
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.partitions import is_recreated
from rulestream.kafka.reader import TopicReader
from rulestream.pipeline.protection import MessageProtector
from rulestream.pipeline.redrive.copies import CopyKind, CopyReader, Receipts, RecordCopy, RedriveOutcome
from rulestream.pipeline.redrive.log import PartProgress, RedriveRequest, RedriveVerdict, RequestPart

_MOST_RECORDS = 50_000
_MOST_BYTES = 64 << 20


@dataclass(slots=True)
class RedriveCandidate:
    """A waiting record, and what its input topic says about it now."""

    kind: CopyKind
    source: SourceOffset
    generation: str
    topic_id: str | None
    """The input topic's id. Earlier releases did not record it."""
    timestamp: tuple[int, int]
    key: bytes | None
    original: Any = None
    """The input's record, if it is still retained and is the latest of its key."""
    later: SourceOffset | None = None
    """A later change of the same key."""
    is_in_input: bool = False
    has_unreadable_headers: bool = False

    @property
    def order(self) -> tuple[int, str]:
        return self.source.offset, self.generation

    def came_from(self, message: Any, topic_id: str | None, protector: MessageProtector | None) -> bool:
        """Whether this is a copy of `message`, which the input now has at the source offset."""
        if self.topic_id and topic_id:
            return self.topic_id == topic_id
        if self.timestamp[0] == TIMESTAMP_LOG_APPEND_TIME:
            # A dead letter may have dropped a long key, or been given one.
            if self.key in (message.key(), None, str(self.source).encode()):
                return True
            return protector is not None and self.key in protector.possible_keys(message)
        return message.timestamp()[1] in (self.timestamp[1], -1, 0)

    def verdict_without_rules(self, position: int | None) -> RedriveVerdict | None:
        """Returns None if the rules have to decide. `position` is the pipeline's next offset, if it has one."""
        if self.later:
            return self._verdict(RedriveOutcome.SUPERSEDED, f"its key has a later change, at {self.later}")
        if self.original is None:
            reason = "the input no longer has it, so a later change of its key cannot be ruled out"
            return self._verdict(RedriveOutcome.GONE, reason)
        if self.is_in_input and position is not None and self.source.offset >= position:
            outcome = RedriveOutcome.STILL_FAILING if self.kind == "quarantine" else RedriveOutcome.STILL_DEAD
            return self._verdict(outcome, "the pipeline's offset is before it, so the pipeline will read it again")
        return self.verdict(headers.UNREADABLE_REASON, False) if self.has_unreadable_headers else None

    def verdict(self, error: str | None, is_quarantined: bool) -> RedriveVerdict:
        """Takes what the rules have made of it."""
        if error is not None:
            return self._verdict(RedriveOutcome.STILL_DEAD, error)
        if is_quarantined and self.kind == "quarantine":
            return self._verdict(RedriveOutcome.STILL_FAILING, "its status is FAIL")
        if is_quarantined:
            return self._verdict(RedriveOutcome.QUARANTINED, "it can be read now, and its status is FAIL")
        return self._verdict(RedriveOutcome.WRITTEN, "")

    def _verdict(self, outcome: RedriveOutcome, reason: str) -> RedriveVerdict:
        return RedriveVerdict(self.source, outcome, reason)


class RedriveJob:
    """Holds as many of a part's records as fit its memory. The next job continues from its `progress`.

    One thread at a time may use it, but any may set `is_abandoned`. Methods raise OutageError or SetupError.
    """

    def __init__(
        self, cluster: Cluster, request: RedriveRequest, part: RequestPart, protector: MessageProtector | None
    ) -> None:
        self.request = request
        self.where = part.where
        self.progress = PartProgress()
        self.pending: deque[RedriveCandidate] = deque()
        """In offset order."""
        self.is_abandoned = threading.Event()
        self._cluster = cluster
        self._part = part
        self._protector = protector
        self._input: TopicReader | None = None
        self._latest: dict[bytes, RedriveCandidate] = {}
        self._bytes = 0
        self._is_last = True

    def load(self, progress: PartProgress) -> None:
        """Finds the waiting records after that progress, and reads the input from the first of them to its end."""
        self.progress, (topic, partition) = progress, self.where
        ids = self._cluster.topic_ids([topic])
        exists = bool(ids) and partition in self._cluster.partitions(topic)
        earliest = self._cluster.offset_ranges([self.where])[self.where].start if exists else None
        waiting = (self._candidate(copy, ids.get(topic), earliest) for copy in self._waiting())
        first = heapq.nsmallest(_MOST_RECORDS, waiting, lambda each: (each.order, each.kind))
        self._is_last = len(first) < _MOST_RECORDS
        # Of two copies of one record, the quarantined one counts.
        self.pending = deque({each.order: each for each in first}.values())
        if self.pending and exists:
            self._input = TopicReader(self._cluster, topic, {partition: self.pending[0].source.offset})
            self._read_originals(self._input)

    def has_seen(self, position: int | None) -> bool:
        """Reads the input further, without waiting. Returns whether it knows every change before that offset."""
        if not self._input:
            return True
        for message in self._input.fetch(0):
            self._supersede(message)
        return position is None or self._input.has_reached({self.where[1]: position})

    def progress_after(
        self, verdicts: list[RedriveVerdict], by: str = "", versions: Iterable[str] = ()
    ) -> PartProgress:
        """Takes the verdicts on the first of the pending records."""
        return PartProgress(
            by=by,
            after=self.pending[len(verdicts) - 1].order if verdicts else self.progress.after,
            counts=dict(Counter(self.progress.counts) + Counter(each.outcome for each in verdicts)),
            is_done=self._is_last and len(verdicts) == len(self.pending),
            versions=sorted({*self.progress.versions, *versions}),
            verdicts=[each for each in verdicts if each.outcome is not RedriveOutcome.WRITTEN],
        )

    def advance(self, progress: PartProgress) -> None:
        self.progress = progress
        while self.pending and self.pending[0].order <= progress.after:
            self.pending.popleft().original = None

    def close(self) -> None:
        if self._input:
            self._input.close()

    def _waiting(self) -> Iterator[RecordCopy]:
        copies = CopyReader(self._cluster, self._cluster.settings.pipeline(self.request.pipeline))
        with Receipts(self._cluster, self.request.pipeline, self.where) as receipts:
            receipts.catch_up()
            for copy in self._until_abandoned(copies.read(self._part.spans)):
                is_next = copy.source[:2] == self.where and (copy.source.offset, copy.generation) > self.progress.after
                if is_next and not receipts.outcome_of(copy) and self.request.wanted.selects(copy):
                    yield copy

    def _candidate(self, copy: RecordCopy, input_id: str | None, earliest: int | None) -> RedriveCandidate:
        letter, topic_id = copy.message, copy.labels.get(headers.SOURCE_ID)
        found = RedriveCandidate(copy.kind, copy.source, copy.generation, topic_id, letter.timestamp(), letter.key())
        may_be_lost = earliest is None or copy.source.offset < earliest or not topic_id or topic_id != input_id
        if may_be_lost and copy.kind == "dead_letter" and letter.key() is None and headers.POINTER not in copy.labels:
            # With no key it can undo no later change, so its copy will do if the input has lost it.
            found.original = Message(*copy.source, None, letter.value(), letter.headers(), None, letter.timestamp())
        return found

    def _read_originals(self, reader: TopicReader) -> None:
        """The rules must see the record as it first arrived: fixes were already applied to a quarantined copy."""
        wanted: dict[int, list[RedriveCandidate]] = {}
        for record in self.pending:
            wanted.setdefault(record.source.offset, []).append(record)
        for message in self._until_abandoned(reader.read_to_end()):
            self._supersede(message)
            for record in wanted.pop(message.offset(), ()):
                # Only the first look at such headers shows that they cannot be read.
                has_unreadable_headers = headers.headers_of([message])[0] is headers.UNREADABLE
                if record.came_from(message, reader.topic_id, self._protector):
                    record.original, record.topic_id, record.is_in_input = message, reader.topic_id, True
                    record.has_unreadable_headers = has_unreadable_headers
                    self._bytes += len(message)
                    if message.key() is not None:
                        self._latest[message.key()] = record
            if wanted and self._bytes > _MOST_BYTES:
                self.pending = deque(each for each in self.pending if each.source.offset <= message.offset())
                wanted, self._is_last = {}, False
        if is_recreated(reader.topic_id, self._cluster.topic_ids([reader.topic]).get(reader.topic)):
            raise OutageError(f"topic {reader.topic} was recreated while it was being read")

    def _supersede(self, message: Any) -> None:
        if (earlier := self._latest.pop(message.key(), None)) and earlier.original is not None:
            self._bytes -= len(earlier.original)
            earlier.original, earlier.later = None, SourceOffset.of(message)

    def _until_abandoned(self, items: Iterator[Any]) -> Iterator[Any]:
        return takewhile(lambda _: not self.is_abandoned.is_set(), items)
