"""Requests to redrive, and their progress. They share the topic `<name>.redriven` with the receipts."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import msgspec

from rulestream.expr.times import clock
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.follower import TopicFollower
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.partitions import Outgoing, Partition, internal_record
from rulestream.pipeline.redrive.copies import RedriveFilter, RedriveOutcome, Span

log = logging.getLogger(__name__)

NOTICE_SECONDS = 2
_LIFETIME = timedelta(hours=24)


class _Stored(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1


class RequestPart(msgspec.Struct, frozen=True):
    """The work in one input partition."""

    where: Partition
    records: int
    spans: list[Span]
    """Where their copies are. Those that come after the request are not part of it."""


class RedriveRequest(_Stored, frozen=True, kw_only=True):
    id: str
    pipeline: str
    time: datetime
    author: str | None = None
    wanted: RedriveFilter
    parts: list[RequestPart]


class RedriveVerdict(NamedTuple):
    source: SourceOffset
    outcome: RedriveOutcome
    reason: str = ""


class PartProgress(_Stored, frozen=True, kw_only=True):
    """It is committed with the records that it counts, so the partition's next owner continues from it."""

    by: str = ""
    after: tuple[int, str] = (-1, "")
    """The offset and the generation of the latest record."""
    counts: dict[RedriveOutcome, int] = {}
    is_done: bool = False
    versions: list[str] = []
    """The rule sets that were used, as `name@version`."""
    verdicts: list[RedriveVerdict] = []
    """Those of the latest batch, other than `written`."""


class Notice(_Stored, frozen=True, kw_only=True):
    """A sign of life from whoever is working on a request."""

    by: str
    problem: str | None = None


class _End(_Stored, frozen=True, kw_only=True):
    error: str | None = None
    """None if the request was cancelled."""


@dataclass(frozen=True)
class RedriveState:
    request: RedriveRequest
    phase: Literal["waiting", "running", "done", "failed", "cancelled", "expired"]
    counts: Counter[RedriveOutcome]
    versions: list[str]
    problem: str | None
    """Why it has failed, or what it is waiting for."""

    @property
    def total(self) -> int:
        """How many records were waiting. Another request may finish some of them first."""
        return sum(part.records for part in self.request.parts)

    @property
    def is_open(self) -> bool:
        return self.phase in ("waiting", "running")


@dataclass
class _Entry:
    request: RedriveRequest | None = None
    progress: dict[Partition, PartProgress] = field(default_factory=dict)
    notice: Notice | None = None
    noticed_at: float = 0.0
    end: _End | None = None

    def open_parts(self) -> list[RequestPart]:
        if not self.request or self.end or clock() - self.request.time > _LIFETIME:
            return []
        return [part for part in self.request.parts if not self.progress.get(part.where, PartProgress()).is_done]

    def state(self) -> RedriveState:
        assert self.request
        progress = list(self.progress.values())
        counts = sum((Counter(each.counts) for each in progress), Counter[RedriveOutcome]())
        found = counts, sorted({version for each in progress for version in each.versions})
        if sum(each.is_done for each in progress) == len(self.request.parts):
            return RedriveState(self.request, "done", *found, None)
        if self.end:
            return RedriveState(self.request, "failed" if self.end.error else "cancelled", *found, self.end.error)
        if not self.open_parts():
            return RedriveState(self.request, "expired", *found, None)
        phase: Any = "running" if progress or self.notice else "waiting"
        return RedriveState(self.request, phase, *found, self.notice.problem if self.notice else None)


class RedriveLog(TopicFollower):
    """The requests of the last 24 hours. Only `catch_up`, `poll` and the methods that write use the network.

    A request's key is `PIPELINE/request/ID`. Under it are `/TOPIC/PARTITION` for progress, `/notice` and `/end`.
    """

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.settings.redriven_topic, _LIFETIME.total_seconds())
        self.on_verdicts: Callable[[str, list[RedriveVerdict]], None] = lambda *_: None
        """Called with a request's id for each batch that is read."""
        self._clear()

    def states(self, pipeline: str) -> list[RedriveState]:
        """The oldest first."""
        return [entry.state() for entry in self._of(pipeline)]

    def state(self, request: RedriveRequest) -> RedriveState | None:
        entry = self._entry(request)
        return entry.state() if entry.request else None

    def open_parts(self, pipeline: str) -> list[tuple[RedriveRequest, RequestPart]]:
        """The oldest request's first."""
        return [(entry.request, part) for entry in self._of(pipeline) if entry.request for part in entry.open_parts()]

    def progress(self, pipeline: str, where: Partition) -> dict[str, PartProgress]:
        """By the request's id."""
        entries = [entry for entry in self._of(pipeline) if where in entry.progress]
        return {entry.request.id: entry.progress[where] for entry in entries if entry.request}

    def silent_for(self, pipeline: str, other_than: str) -> float:
        """Returns the seconds since this process last read someone else's notice about an open request."""
        times = [
            entry.noticed_at
            for entry in self._of(pipeline)
            if entry.notice and entry.notice.by != other_than and entry.open_parts()
        ]
        return time.monotonic() - max(times, default=-float("inf"))

    def submit(self, request: RedriveRequest) -> None:
        self._publish(request, "", request)

    def notify(self, request: RedriveRequest, notice: Notice) -> None:
        self._publish(request, "/notice", notice)

    def end(self, request: RedriveRequest, error: str | None = None) -> None:
        """Stops the work after the batches in hand. Without an error, the request counts as cancelled."""
        self._publish(request, "/end", _End(error=error))

    def progress_record(self, request: RedriveRequest, where: Partition, progress: PartProgress) -> Outgoing:
        return internal_record(self.topic, _key(request, f"/{where[0]}/{where[1]}"), msgspec.json.encode(progress))

    def _publish(self, request: RedriveRequest, suffix: str, value: _Stored) -> None:
        self.cluster.publisher.publish(self.topic, _key(request, suffix), msgspec.json.encode(value))

    def _entry(self, request: RedriveRequest) -> _Entry:
        return self._entries.get((request.pipeline, request.id)) or _Entry()

    def _of(self, pipeline: str) -> list[_Entry]:
        dated = [
            (entry.request.time, key, entry)
            for key, entry in self._entries.copy().items()
            if key[0] == pipeline and entry.request
        ]
        return [entry for _, _, entry in sorted(dated)]

    def _clear(self) -> None:
        self._entries: dict[tuple[str, str], _Entry] = {}

    def _apply(self, message: Any) -> None:
        key, value = message.key() or b"", message.value()
        if b"/request/" not in key:
            return
        match key.decode(errors="replace").split("/"):
            case [pipeline, "request", request_id, *_] if value is None:
                self._entries.pop((pipeline, request_id), None)
            case [pipeline, "request", request_id, *rest]:
                try:
                    self._update(self._entries.setdefault((pipeline, request_id), _Entry()), request_id, rest, value)
                except ValueError:
                    log.warning("%s holds a request that this release cannot read, which is ignored", self.topic)

    def _update(self, entry: _Entry, request_id: str, rest: list[str], value: bytes) -> None:
        match rest:
            case []:
                entry.request = msgspec.json.decode(value, type=RedriveRequest)
            case ["notice"]:
                entry.notice, entry.noticed_at = msgspec.json.decode(value, type=Notice), time.monotonic()
            case ["end"]:
                entry.end = entry.end or msgspec.json.decode(value, type=_End)
            case [topic, number]:
                progress = msgspec.json.decode(value, type=PartProgress)
                entry.progress[topic, int(number)] = msgspec.structs.replace(progress, verdicts=[])
                self.on_verdicts(request_id, progress.verdicts)


def _key(request: RedriveRequest, suffix: str) -> bytes:
    return f"{request.pipeline}/request/{request.id}{suffix}".encode()
