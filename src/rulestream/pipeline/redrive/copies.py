"""The copies of records in the dead-letter and quarantine topics, and the receipts of those that are finished."""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from rulestream.engine.reader import ParsedRecord, RecordReader
from rulestream.errors import BadRecordError, SetupError
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.follower import TopicFollower
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.partitions import Outgoing, Partition, internal_record
from rulestream.kafka.reader import TopicReader
from rulestream.results.result import Status, matches_name
from rulestream.settings.model import PipelineSettings

CopyKind: TypeAlias = Literal["dead_letter", "quarantine"]

REDRIVEN_SPEC = TopicSpec(1, config={"cleanup.policy": "compact"})
_KINDS: tuple[CopyKind, ...] = ("dead_letter", "quarantine")
_OLD_SECONDS = 7 * 86_400


class RedriveOutcome(StrEnum):
    WRITTEN = "written"
    QUARANTINED = "quarantined"
    STILL_DEAD = "still dead"
    STILL_FAILING = "still failing"
    SUPERSEDED = "superseded"
    GONE = "gone"

    @property
    def is_retried(self) -> bool:
        """Whether the same copy stays waiting, with no receipt."""
        return self in (RedriveOutcome.STILL_DEAD, RedriveOutcome.STILL_FAILING)


class Span(NamedTuple):
    """Offsets in one partition of a dead-letter or quarantine topic."""

    kind: CopyKind
    topic: str
    partition: int
    start: int
    stop: int


@dataclass
class RecordCopy:
    """A dead letter or a quarantined record."""

    kind: CopyKind
    source: SourceOffset
    message: Any
    labels: dict[str, str]
    """Its `rulestream.*` headers."""
    reader: RecordReader

    @property
    def generation(self) -> str:
        """Tells apart the records at one offset of a topic that was recreated. Earlier releases stored no topic id."""
        return self.labels.get(headers.SOURCE_ID) or str(self.message.timestamp()[1])

    @cached_property
    def parsed(self) -> ParsedRecord:
        """Empty for a dead letter. Raises OutageError."""
        try:
            return self.reader.read(self.message) if self.kind == "quarantine" else ParsedRecord(None)
        except BadRecordError:
            return ParsedRecord(None)

    @property
    def failed_rules(self) -> tuple[str, ...]:
        entries = self.parsed.result.entries if self.parsed.result else ()
        return tuple(dict.fromkeys(each.rule for each in entries if each.counted and each.status is Status.FAIL))


class RedriveFilter(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Selects the copies that match all of its fields."""

    rules: tuple[str, ...] = ()
    """Quarantined records that failed any of these rules or groups. `*` matches any text."""
    since: datetime | None = None
    """By the record's timestamp. It must have a time zone."""
    kind: CopyKind | None = None
    error: str | None = None
    """Dead letters with exactly this reason."""
    source: SourceOffset | None = None

    def selects(self, copy: RecordCopy) -> bool:
        return (
            self.kind in (None, copy.kind)
            and self.source in (None, copy.source)
            and self.error in (None, copy.labels.get(headers.ERROR))
            and (not self.since or copy.message.timestamp()[1] >= 1000 * self.since.timestamp())
            and (not self.rules or any(matches_name(rule, self.rules) for rule in copy.failed_rules))
        )


class CopyReader:
    """Reads one pipeline's copies. It is not thread-safe, and its methods raise OutageError or SetupError."""

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._records = RecordReader(pipeline, cluster.settings.registry_client())

    def spans(self) -> list[Span]:
        """Returns all that the topics hold now."""
        cluster, existing, spans = self._cluster, self._cluster.topic_names(), []
        for kind in filter(self._pipeline.destinations.__contains__, _KINDS):
            for topic in cluster.settings.topics(self._pipeline, self._pipeline.destinations[kind]).among(existing):
                ranges = cluster.offset_ranges([(topic, number) for number in cluster.partitions(topic)])
                spans += [Span(kind, *where, held.start, held.stop) for where, held in ranges.items() if held]
        return spans

    def read(self, spans: Iterable[Span]) -> Iterator[RecordCopy]:
        """Yields the committed copies. It stops at an open transaction."""
        for (kind, topic), of_topic in groupby(sorted(spans), lambda span: (span.kind, span.topic)):
            numbers = self._cluster.partitions(topic)
            wanted = {span.partition: span for span in of_topic if span.partition in numbers}
            if not wanted:
                continue
            with TopicReader(self._cluster, topic, {number: span.start for number, span in wanted.items()}) as reader:
                ends = reader.offset_ranges(wanted)
                for message in reader.read_to_end({n: min(ends[n].stop, wanted[n].stop) for n in wanted if ends[n]}):
                    labels = headers.texts_of(message)
                    source = headers.source_of(labels, self._pipeline.name)
                    if source and message.offset() < wanted[message.partition()].stop:
                        yield RecordCopy(kind, source, message, labels, self._records)


class Receipts(TopicFollower):
    """One pipeline's receipts in `<name>.redriven`, or those of one input partition."""

    rights = ("Read",)

    def __init__(self, cluster: Cluster, pipeline: str, where: Partition | None = None) -> None:
        super().__init__(cluster, cluster.settings.redriven_topic)
        self._pipeline = pipeline
        within = f"{where[0]}/{where[1]}/" if where else ""
        self._prefixes = tuple(f"{pipeline}/{kind}/{within}".encode() for kind in _KINDS)
        self._clear()

    def catch_up(self, *, waits: bool = True) -> None:
        """Raises SetupError if they cannot be read, since every record would then seem to be waiting."""
        super().catch_up(waits=waits)
        if not self.is_open and self.topic in self.cluster.topic_names():
            super().catch_up(waits=waits)
            if not self.is_open:
                raise SetupError(f"our login may not read the receipts of redrive; allow Read on {self.topic}")

    def outcome_of(self, copy: RecordCopy) -> RedriveOutcome | None:
        """Returns None for a copy that is waiting. After a replay, one record may have a copy of each kind."""
        found = {kind: self._outcomes.get(_key(self._pipeline, kind, copy.source, copy.generation)) for kind in _KINDS}
        final = [outcome for outcome in found.values() if outcome not in (None, RedriveOutcome.QUARANTINED)]
        return final[0] if final else found[copy.kind]

    def _clear(self) -> None:
        self._outcomes: dict[bytes, RedriveOutcome] = {}
        self.old_request_keys: set[bytes] = set()
        """The keys of requests that expired long ago, which only a reader of the whole topic sees."""

    def _apply(self, message: Any) -> None:
        key, value = message.key() or b"", message.value()
        if key.startswith(self._prefixes):
            try:
                self._outcomes[key] = RedriveOutcome(json.loads(value)["fate"])
            except (ValueError, LookupError, TypeError):
                self._outcomes[key] = RedriveOutcome.WRITTEN  # Whatever it says, it is a receipt.
        elif key.startswith(f"{self._pipeline}/request/".encode()):
            is_old = value and message.timestamp()[1] < 1000 * (time.time() - _OLD_SECONDS)
            (self.old_request_keys.add if is_old else self.old_request_keys.discard)(key)


def receipt(
    topic: str, pipeline: str, kind: CopyKind, source: SourceOffset, generation: str, outcome: RedriveOutcome
) -> Outgoing:
    return internal_record(
        topic, _key(pipeline, kind, source, generation), b'{"format":1,"fate":"%b"}' % outcome.encode()
    )


def _key(pipeline: str, kind: CopyKind, source: SourceOffset, generation: str) -> bytes:
    return f"{pipeline}/{kind}/{source}/{generation}".encode()
