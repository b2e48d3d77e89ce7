"""Lists the dead letters and quarantined records that are waiting for a redrive."""

import heapq
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from rulestream.engine.message_parts import timestamp_of
from rulestream.errors import SetupError
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.reader import TopicReader, read_record
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.pipeline.redrive.copies import (
    CopyKind,
    CopyReader,
    Receipts,
    RecordCopy,
    RedriveFilter,
    RedriveOutcome,
    Span,
)
from rulestream.results.definition import RuleSetDefinition
from rulestream.settings.model import PipelineSettings

EVERY_COPY = RedriveFilter()
UNLISTED = "its status is FAIL"
"""The reason of a quarantined record whose result names no rule."""


@dataclass(frozen=True)
class WaitingRecord:
    kind: CopyKind
    source: SourceOffset
    """Where the record is in the input."""
    place: SourceOffset
    """Where its copy is."""
    time: datetime | None
    reason: str
    """A dead letter's error, or the failed rules. It holds no values."""
    rules: tuple[str, ...]
    key: str | None
    """Masked."""
    version: str | None
    """Of the rule set that failed it."""
    outcome: RedriveOutcome | None
    """What a redrive has made of it, if it is not waiting any more."""
    message: Any = field(repr=False, compare=False)
    """The copy as Kafka has it, which is not masked. If `is_pointer`, only the input has the record."""
    is_pointer: bool


@dataclass(frozen=True)
class WaitingList:
    records: list[WaitingRecord]
    """The newest first."""
    total: int
    reasons: Counter[tuple[CopyKind, str]]
    """By a dead letter's error, and by each rule that a quarantined record failed."""
    is_complete: bool
    """False if there are older copies than those that were read and counted."""


class WaitingRecords:
    """Of one pipeline. It is not thread-safe, and its methods raise OutageError or SetupError.

    It reads each receipt once and keeps it, so keep it open between calls.
    """

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        self.receipts = Receipts(cluster, pipeline.name)
        self._cluster = cluster
        self._copies = CopyReader(cluster, pipeline)
        self._definitions: RuleSetStore | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def newest(self, wanted: RedriveFilter = EVERY_COPY, limit: int = 100, depth: int = 10_000) -> WaitingList:
        """Reads the last `depth` offsets of the topics, which is shared among their partitions."""
        whole, reasons, total = self._copies.spans(), Counter[tuple[CopyKind, str]](), 0
        tails = _tails(whole, depth)

        def counted() -> Iterator[RecordCopy]:
            nonlocal total
            for copy in self.copies(wanted, tails):
                total += 1
                reasons.update((copy.kind, reason) for reason in copy.failed_rules or [_reason(copy)])
                yield copy

        newest = heapq.nlargest(max(limit, 1), counted(), lambda each: (each.message.timestamp()[1], each.source))
        return WaitingList(self._described(newest[:limit]), total, reasons, set(tails) == set(whole))

    def find(self, source: SourceOffset) -> WaitingRecord | None:
        """Returns the copy of the record at that place in the input, also if it has been redriven."""
        self.receipts.catch_up(waits=False)
        spans = self._from_time_of(source, self._copies.spans())
        # A dead letter that a redrive has quarantined has both copies. Most topics mirror the input's partitions.
        for span in sorted(spans, key=lambda each: (each.partition != source.partition, each.kind != "quarantine")):
            for copy in self._copies.read([span]):
                if copy.source == source:
                    return self._described([copy])[0]
        return None

    def copies(self, wanted: RedriveFilter = EVERY_COPY, spans: list[Span] | None = None) -> Iterator[RecordCopy]:
        """Yields every waiting copy, in those spans if any are given."""
        self.receipts.catch_up(waits=False)
        for copy in self._copies.read(self._copies.spans() if spans is None else spans):
            if not self.receipts.outcome_of(copy) and wanted.selects(copy):
                yield copy

    def close(self) -> None:
        self.receipts.close()
        if self._definitions:
            self._definitions.close()

    def _from_time_of(self, source: SourceOffset, spans: list[Span]) -> list[Span]:
        """A copy has its record's timestamp, or else the time when it was written."""
        with suppress(SetupError):
            if self._cluster.has_admin_api and (time := timestamp_of(read_record(self._cluster, *source))):
                since, later = int(1000 * min(time, datetime.now(time.tzinfo)).timestamp()) - 1, []
                for topic in {span.topic for span in spans}:
                    of_topic = {span.partition: span for span in spans if span.topic == topic}
                    with TopicReader(self._cluster, topic) as reader:
                        starts = reader.offsets_at(since, of_topic)
                    later += [of_topic[number]._replace(start=start) for number, start in starts.items()]
                return later or spans
        return spans

    def _described(self, copies: list[RecordCopy]) -> list[WaitingRecord]:
        if not copies:
            return []
        self._definitions = self._definitions or RuleSetStore(self._cluster)
        published = self._definitions.read_all()
        unversioned, records = RuleSetDefinition.masking_all(published.values()), []
        for copy in copies:
            message, result = copy.message, copy.parsed.result
            version = copy.labels.get(headers.VERSION) if copy.kind == "quarantine" else None
            redactor = (published.get(version, RuleSetDefinition()) if version else unversioned).redactor
            overwritten = [entry.was for entry in result.entries] if result else None
            records.append(
                WaitingRecord(
                    kind=copy.kind,
                    source=copy.source,
                    place=SourceOffset.of(message),
                    time=timestamp_of(message),
                    reason=_reason(copy),
                    rules=copy.failed_rules,
                    key=redactor.mask_key(copy.reader.key(message), copy.parsed.row, overwritten or None),
                    version=version,
                    outcome=self.receipts.outcome_of(copy),
                    message=message,
                    is_pointer=headers.POINTER in copy.labels,
                )
            )
        return records


def _reason(copy: RecordCopy) -> str:
    return copy.labels.get(headers.ERROR) or ", ".join(copy.failed_rules) or UNLISTED


def _tails(spans: list[Span], depth: int) -> list[Span]:
    """What a short partition does not need of its share goes to the longer ones."""
    tails = []
    for number, span in enumerate(sorted(spans, key=lambda each: each.stop - each.start)):
        start = max(span.start, span.stop - max(1, depth // (len(spans) - number)))
        depth -= span.stop - start
        tails.append(span._replace(start=start))
    return tails
