"""Finds what a pipeline made of a record, and says where today's verdict differs from that."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from rulestream.codecs.registry import Registry
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.reader import TopicReader
from rulestream.results.result import VIOLATION_STATUSES, Result, ResultEntry
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.settings.model import PipelineSettings, fill_template

_Entry: TypeAlias = ResultEntry | OutcomeEntry

_MOST_RECORDS = 200_000
_MOST_ENTRIES = 10
_VERBS = {"output": "wrote", "quarantine": "quarantined", "dead_letter": "dead-lettered"}
"""In the order of the search, since a record that was redriven is in the output too."""


class StoredVerdicts:
    """Of one pipeline."""

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings, registry: Registry | None) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._reader = RecordReader(pipeline, registry)

    def difference(self, message: Any, today: Outcome | None) -> str | None:
        """Returns None if the verdicts agree, or if the pipeline has written nothing for this input record.

        `today` is None for a record that would be dead-lettered.
        """
        name = self._pipeline.name
        try:
            for kind in filter(self._pipeline.destinations.__contains__, _VERBS):
                if (copy := self.find(message, kind)) is not None:
                    found = self._compare(copy, today)
                    return found and f"The pipeline {name} {_VERBS[kind]} it ({SourceOffset.of(copy)}){found}"
        except (BadRecordError, OutageError, SetupError) as error:
            return f"What the pipeline {name} made of it is unknown: {error}"
        return None

    def find(self, message: Any, destination: str) -> Any:
        """Returns the input record's copy in the `output`, `quarantine` or `dead_letter` topic, or None.

        A copy keeps its record's timestamp or has a later one, and is usually in the same partition.
        """
        topic = fill_template(self._pipeline.destinations[destination], message.topic())
        if topic not in self._cluster.topic_names():
            return None
        starts = dict.fromkeys(self._cluster.partitions(topic), 0)
        if self._cluster.has_admin_api:  # The embedded broker cannot search by time.
            with TopicReader(self._cluster, topic) as reader:
                starts = reader.offsets_at(max(message.timestamp()[1], 0), starts)
        for partition in sorted(starts, key=lambda number: number != message.partition()):
            if (copy := self._scan(SourceOffset.of(message), topic, {partition: starts[partition]})) is not None:
                return copy
        return None

    def _scan(self, wanted: SourceOffset, topic: str, start: dict[int, int]) -> Any:
        with TopicReader(self._cluster, topic, start) as reader:
            copies = reader.read_to_end()
            for copy in islice(copies, _MOST_RECORDS):
                source = headers.source_of(headers.texts_of(copy), self._pipeline.name)
                # A partition's records are written in order, so a later one ends the search.
                if source and source[:2] == wanted[:2] and source.offset >= wanted.offset:
                    return copy if source == wanted else None
            if next(copies, None) is not None:
                raise SetupError(f"it is not among the {_MOST_RECORDS:,} records of {topic} that follow its time")
        return None

    def _compare(self, copy: Any, today: Outcome | None) -> str | None:
        ours = headers.texts_of(copy)
        if headers.ERROR in ours:
            return f": {ours[headers.ERROR]}"
        status, version = ours.get(headers.STATUS), ours.get(headers.VERSION)
        result = self._reader.read(copy).result
        changes = list(self._changes(result, today)) if result and today else []
        if today and status == today.status and not changes:
            return None
        if len(changes) > _MOST_ENTRIES:
            changes[_MOST_ENTRIES:] = [f"{len(changes) - _MOST_ENTRIES} more differ"]
        verdict = f"{status} under version {version}" if version else f"{status}, with no rule set"
        return "; ".join([f" as {verdict}", *changes])

    def _changes(self, stored: Result, today: Outcome) -> Iterator[str]:
        if not stored.entries and self._pipeline.results == "none":
            return
        # With `results: violations`, or in an output that was shortened, a missing entry may have been a PASS.
        is_complete = not all(entry.is_always_listed for entry in stored.entries)
        then, now = _by_place(stored.entries), _by_place(today.entries)
        for rule, path in then | now:
            old, new = then.get((rule, path)), now.get((rule, path))
            if old is None and new and (is_complete or (new.counted and new.status in VIOLATION_STATUSES)):
                yield f"{rule} at {path} was not {new.status}"
            elif old and (new is None or new.status is not old.status):
                yield f"{rule} at {path} was {old.status}"


def _by_place(entries: Iterable[_Entry]) -> dict[tuple[str, str], _Entry]:
    return {(entry.rule, entry.path): entry for entry in entries}
