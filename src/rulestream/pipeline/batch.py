"""Turns polled records into the records to write. Nothing here touches a broker."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from time import monotonic
from typing import Any

from rulestream.codecs.framing import KEY_HEADER, PREFIX_SIZE, VALUE_HEADER
from rulestream.engine.engine import Engine
from rulestream.engine.executor import Labels
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.kafka import headers
from rulestream.kafka.headers import NOT_COPIED, SOURCE, UNREADABLE, Headers, SourceOffset
from rulestream.kafka.partitions import Outgoing, Partition, PartitionBatch
from rulestream.kafka.producer import Rejection
from rulestream.pipeline.protection import MessageProtector
from rulestream.pipeline.routes import OutputTopic, Route
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome

TOO_SLOW = "the rules take longer on it than max.poll.interval.ms"
_HEADER_FRAMING = 10
_LONGEST_REASON = 500
_OUR_HEADERS = NOT_COPIED - {VALUE_HEADER}


class TooLargeError(BadRecordError):
    """Its dead letter is only a pointer."""


@dataclass(slots=True)
class DeadLetter:
    index: int
    """Its place in the batch."""
    source: SourceOffset
    reason: str
    is_pointer: bool


@dataclass
class Batch:
    """Of one input topic."""

    topic_id: str | None = None
    deadline: float = math.inf
    """By the monotonic clock: no further record is taken after it."""
    rejections: Callable[[Partition], Mapping[int, Rejection] | None] = lambda _: None
    outgoing: list[Outgoing] = field(default_factory=list)
    outcomes: defaultdict[Labels, list[Outcome | None]] = field(default_factory=lambda: defaultdict(list))
    dead_letters: list[DeadLetter] = field(default_factory=list)
    dropped: int = 0
    shortened: int = 0
    tombstone: Labels | None = None
    """The key in `outcomes` under which tombstones are counted."""

    def __len__(self) -> int:
        """How many records it has taken."""
        return len(self.outgoing) + self.dropped


class BatchBuilder:
    """Runs the engine on polled records, and routes each result to the output, quarantine or dead-letter topic."""

    def __init__(self, pipeline: str, engine: Engine) -> None:
        self._pipeline = (headers.PIPELINE, pipeline.encode())
        self._engine = engine
        self.protector = MessageProtector.if_needed(engine)
        self._headers: dict[Labels, Headers] = {}

    def add(self, batch: Batch, polled: PartitionBatch, route: Route) -> None:
        """After an OutageError or a SetupError, the batch holds the records before the one in hand."""
        batch.tombstone = self._engine.tombstone
        if not (rejected := batch.rejections((polled.topic, polled.partition))):
            self._process(batch, polled, route, None)
            return
        # The engine must not see a rejected record again: it may be the one that took too long.
        for rejection, messages in groupby(polled.messages, lambda message: rejected.get(message.offset())):
            if rejection and rejection.reason:
                for message in messages:
                    if monotonic() > batch.deadline and len(batch):
                        return
                    self._dead_letter(batch, message, route.dead_letter, BadRecordError(rejection.reason), rejection)
            else:
                self._process(batch, replace(polled, messages=list(messages)), route, rejection)

    def _process(self, batch: Batch, polled: PartitionBatch, route: Route, rejection: Rejection | None) -> None:
        """The hot loop. What depends only on a record's labels is looked up again only when they change."""
        if monotonic() > batch.deadline and len(batch):
            return
        send, schemas, labels = batch.outgoing.append, self._engine.schemas, None
        output, source = route.output.topic, f"{polled.topic}/{polled.partition}/%d".encode()
        all_incoming = headers.headers_of(polled.messages)
        results = self._engine.process(polled.messages, output, batch.topic_id, batch.deadline)
        for processed, incoming in zip(results, all_incoming, strict=False):
            message: Any = processed.message
            if processed.error:
                self._dead_letter(batch, message, route.dead_letter, processed.error, rejection)
                continue
            if processed.is_dropped:
                batch.dropped += 1
                continue
            if processed.labels is not labels:
                labels = processed.labels
                outcomes, ours = batch.outcomes[labels], self._headers_for(labels)
                target = route.quarantine if route.quarantine and labels.status is Status.FAIL else route.output
                topic, partition = target.topic, target.partition(polled.partition)
                ours = [*ours, *_source_id(batch)] if target is route.quarantine else ours
                known_keys = schemas.registered_keys(polled.topic, topic) if schemas else ()
            value, key = processed.value, message.key()
            try:
                if self.protector:
                    key, incoming = self.protector.protect(processed, incoming)
                if schemas and topic != output and value:
                    value = schemas.redirect(value, output, topic)
                size = len(value or b"") + len(key or b"")
                outgoing = [*ours, (SOURCE, source % message.offset())]
                if incoming:
                    outgoing[:0] = copied = _copied(incoming, labels)
                    size += _size(copied)
                if size > target.max_bytes:
                    value = self._shortened(batch, message, target, size - len(value or b""))
                    batch.shortened += 1
                if key is None and target.needs_key:
                    raise BadRecordError(f"the record has no key, which the compacted topic {topic} needs")
                if schemas and (
                    (key and key < b"\2" and key[:PREFIX_SIZE] not in known_keys)
                    or (incoming and KEY_HEADER in dict(incoming))
                ):
                    schemas.register_key(message, topic)
            except Exception as error:
                self._dead_letter(batch, message, route.dead_letter, as_bad_record(error), rejection)
            else:
                outcomes.append(processed.outcome)
                timestamp = message.timestamp()[1]
                send((topic, value, key, partition, None, None, timestamp if timestamp > 0 else 0, outgoing))

    def _headers_for(self, labels: Labels) -> Headers:
        if labels not in self._headers:
            texts = {headers.STATUS: labels.status.value, headers.VERSION: labels.version, headers.OP: labels.op}
            self._headers[labels] = [self._pipeline, *((name, text.encode()) for name, text in texts.items() if text)]
        return self._headers[labels]

    def _shortened(self, batch: Batch, message: Any, target: OutputTopic, beside_value: int) -> bytes:
        [processed] = self._engine.violations_only.process([message], target.topic, batch.topic_id)
        if processed.error:
            raise processed.error
        value = processed.value
        size = beside_value + len(value or b"")
        if not value or size > target.max_bytes:
            raise TooLargeError(
                f"the output has {size} bytes even with violations only, and {target.topic} accepts at most "
                f"{target.max_bytes}; raise its max.message.bytes"
            )
        return value

    def _dead_letter(
        self, batch: Batch, message: Any, target: OutputTopic, error: BadRecordError, rejection: Rejection | None
    ) -> None:
        tries = rejection.dead_letters if rejection else 0
        source = SourceOffset(message.topic(), message.partition(), message.offset())
        value, key, reason = message.value(), message.key(), str(error).encode(errors="replace")[:_LONGEST_REASON]
        kept = [header for header in message.headers() or () if header[0] not in headers.ON_DEAD_LETTERS]
        size = len(value or b"") + len(key or b"") + _size(kept) + len(reason)
        if is_pointer := bool(self.protector) or isinstance(error, TooLargeError) or size > target.max_bytes:
            value, kept = json.dumps({"format": 1, **source._asdict()}).encode(), [(headers.POINTER, b"true")]
            key = key if not self.protector and len(key or b"") < target.max_bytes // 4 else None
        if key is None and (target.needs_key or tries > 1):
            key = str(source).encode()
        if schemas := self._engine.schemas:
            schemas.register_dead_letter(message, None if is_pointer else value, target.topic)
        text = reason.decode(errors="ignore")
        kept += [self._pipeline, (SOURCE, str(source).encode()), *_source_id(batch), (headers.ERROR, text.encode())]
        batch.dead_letters.append(DeadLetter(len(batch), source, text, is_pointer))
        timestamp = 0 if tries else max(message.timestamp()[1], 0)
        batch.outgoing.append(
            (target.topic, value, key, target.partition(source.partition), None, None, timestamp, kept)
        )


def _source_id(batch: Batch) -> Headers:
    return [(headers.SOURCE_ID, batch.topic_id.encode())] if batch.topic_id else []


def _copied(incoming: Headers, labels: Labels) -> Headers:
    if incoming is UNREADABLE:
        raise BadRecordError(headers.UNREADABLE_REASON)
    left_out = _OUR_HEADERS if labels.keeps_schema_header else NOT_COPIED
    return [header for header in incoming if header[0] not in left_out]


def _size(pairs: Headers) -> int:
    return sum([len(name.encode()) + len(value or b"") + _HEADER_FRAMING for name, value in pairs])
