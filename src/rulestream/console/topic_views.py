"""What pages show from Kafka rather than from the mart: silences, waiting records and single records."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from rulestream.alerts.silences import Silence, SilenceStore
from rulestream.console.inspection import Inspection, inspect_record
from rulestream.console.readings import Read, Reads
from rulestream.console.status import StatusCache
from rulestream.errors import SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.pipeline.redrive.copies import RedriveFilter
from rulestream.pipeline.redrive.log import RedriveLog, RedriveState
from rulestream.pipeline.redrive.waiting import WaitingList, WaitingRecords
from rulestream.settings.model import PipelineSettings

View = TypeVar("View", SilenceStore, WaitingRecords, RedriveLog)

_SILENCES = "silences"
_LISTED = 50


@dataclass(frozen=True)
class CountedSilence:
    silence: Silence
    muted: int
    is_active: bool


@dataclass(frozen=True)
class Backlog:
    waiting: WaitingList
    redrives: list[RedriveState]
    """Those of the last 24 hours, the newest first."""


class TopicViews:
    """Thread-safe, and no read blocks. It keeps its readers open, so that each reads only what is new."""

    def __init__(self, status: StatusCache) -> None:
        self._status = status
        self._reads = Reads()
        self._open: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = {}

    def silences(self) -> Read[list[CountedSilence]]:
        """The newest first, with those that have ended."""
        return self._reads.start(_SILENCES, self._silences)

    @contextmanager
    def changing_silences(self) -> Iterator[SilenceStore]:
        """The store's methods block for a few seconds while Kafka is down. Raises SetupError or OutageError."""
        try:
            with SilenceStore(self._status.cluster) as store:
                yield store
        finally:
            self._reads.forget(_SILENCES)

    def backlog(self, pipeline: PipelineSettings, wanted: RedriveFilter) -> Read[Backlog]:
        return self._reads.start((pipeline.name, wanted), lambda: self._backlog(pipeline, wanted))

    def record(self, pipeline: PipelineSettings, source: SourceOffset, *, explains: bool) -> Read[Inspection]:
        def inspect() -> Inspection:
            return inspect_record(self._status.cluster, pipeline, source, find_waiting, explains=explains)

        def find_waiting() -> Any:
            with self._waiting(pipeline) as waiting:
                return waiting.find(source)

        return self._reads.start((pipeline.name, source, explains), inspect)

    def close(self) -> None:
        if self._reads.close():
            for view in self._open.values():
                view.close()

    def _silences(self) -> list[CountedSilence]:
        with self._using(_SILENCES, SilenceStore) as store:
            found = store.read(with_ended=True)
            cluster = store.cluster
            if (
                not store.is_open
                and store.topic in cluster.topic_names()
                and cluster.denied(store.topic, *store.rights)
            ):
                raise SetupError(f"allow the console's login Read and Write on the topic {store.topic}")
            return [CountedSilence(each, store.most_muted(each.id), each.is_active()) for each in reversed(found)]

    def _backlog(self, pipeline: PipelineSettings, wanted: RedriveFilter) -> Backlog:
        # In this order, a redrive that shows as done has taken its records off the list.
        with self._using("redrives", RedriveLog) as log:
            log.catch_up(waits=False)
            redrives = log.states(pipeline.name)[::-1]
        with self._waiting(pipeline) as waiting:
            return Backlog(waiting.newest(wanted, _LISTED), redrives)

    @contextmanager
    def _waiting(self, pipeline: PipelineSettings) -> Iterator[WaitingRecords]:
        with self._using(f"waiting/{pipeline.name}", lambda cluster: WaitingRecords(cluster, pipeline)) as waiting:
            yield waiting

    @contextmanager
    def _using(self, name: str, open_view: Callable[[Cluster], View]) -> Iterator[View]:
        """After a failure the view is opened anew, since its topic may have been deleted."""
        with self._locks.setdefault(name, threading.Lock()):
            view = self._open.pop(name, None) or open_view(self._status.cluster)
            try:
                yield view
            except BaseException:
                view.close()
                raise
            self._open[name] = view
