"""Each worker's reports on its pipelines in the topic `<name>.status`, from which another process reads their state."""

import logging
import os
import secrets
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, TypeAlias

import msgspec

from rulestream.engine.message_parts import timestamp_of
from rulestream.errors import OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.offsets import GroupPositions
from rulestream.kafka.partitions import Partition, is_recreated
from rulestream.kafka.reader import read_last
from rulestream.runtime.health import Health
from rulestream.runtime.service import repeating
from rulestream.settings.model import PipelineSettings

log = logging.getLogger(__name__)

WorkerState: TypeAlias = Literal["starting", "running", "paused", "stopped"]

# With the broker's timestamps, the workers' clocks do not matter.
STATUS_SPEC = TopicSpec(
    1, config={"cleanup.policy": "delete", "retention.ms": str(86_400_000), "message.timestamp.type": "LogAppendTime"}
)
_CHECK_SECONDS = 0.2
_REPORT_SECONDS = 3
_RETRY_SECONDS = 60
_SILENT_AFTER = timedelta(seconds=10)
_FIRST_DEPTH = 200
_LONGEST_TEXT = 4000


class RulesInUse(msgspec.Struct, frozen=True):
    versions: dict[str, str]
    """By the rule set's name."""
    since: datetime
    rejected_reload: str | None = None
    """Why the files' present content is not in use."""


class WorkerStatus(msgspec.Struct, frozen=True, kw_only=True):
    """One pipeline in one process."""

    format: Literal[1] = 1
    pipeline: str
    id: str
    host: str
    pid: int
    state: WorkerState
    reason: str | None = None
    """Why it is paused, or the error that stopped it."""
    rules: RulesInUse
    partitions: list[Partition]
    time: datetime | None = None
    """When the broker got the report."""


@dataclass(frozen=True)
class PipelineStatus:
    name: str
    state: WorkerState | Literal["unknown"]
    """`paused` if any worker is. `unknown` if its consumer group has members, none of which reports."""
    reason: str | None
    lag: int | None
    """The offsets that it has yet to commit, also while it is stopped. None if our login cannot tell."""
    workers: list[WorkerStatus]
    """Those that have reported in the last 10 seconds, and have not stopped."""

    @property
    def versions(self) -> dict[str, set[str]]:
        """The versions in use, by the rule set's name. There are several while the workers disagree."""
        versions: dict[str, set[str]] = {}
        for name, version in (each for worker in self.workers for each in worker.rules.versions.items()):
            versions.setdefault(name, set()).add(version)
        return versions

    @property
    def rejected_reload(self) -> str | None:
        return next(filter(None, (worker.rules.rejected_reload for worker in self.workers)), None)


def read_status(cluster: Cluster) -> list[PipelineStatus]:
    """Returns the status of each pipeline in the settings. It is thread-safe, and raises OutageError."""
    reports, existing = _latest_reports(cluster), cluster.topic_names()
    return [
        _status(cluster, each, [report for report in reports if report.pipeline == each.name], existing)
        for each in cluster.settings.pipelines
    ]


def is_running(cluster: Cluster, pipeline: str) -> bool:
    """Whether a worker may hold its partitions. Only the embedded broker cannot be asked."""
    if cluster.has_admin_api:
        return bool(cluster.member_count(cluster.settings.group("run", pipeline)))
    return any(report.pipeline == pipeline and _is_alive(report) for report in _latest_reports(cluster))


def _status(
    cluster: Cluster, pipeline: PipelineSettings, reports: list[WorkerStatus], existing: list[str]
) -> PipelineStatus:
    lag, name = None, pipeline.name
    with suppress(OutageError, SetupError):
        lag = _lag(cluster, pipeline, existing)
    if workers := sorted(filter(_is_alive, reports), key=lambda each: (each.host, each.pid)):
        states = {worker.state for worker in workers}
        state: WorkerState = "paused" if "paused" in states else "running" if "running" in states else "starting"
        reasons = dict.fromkeys(worker.reason for worker in workers if worker.reason)
        return PipelineStatus(name, state, "; ".join(reasons) or None, lag, workers)
    last = reports[-1] if reports else None
    # A worker that has just stopped or died may still be a member.
    if not (last and last.time and clock() - last.time < 2 * _SILENT_AFTER) and is_running(cluster, name):
        reason = f"its workers do not report; check that their login may write to {cluster.settings.status_topic}"
        return PipelineStatus(name, "unknown", reason, lag, [])
    if last and last.state != "stopped":
        return PipelineStatus(name, "stopped", f"process {last.pid} on {last.host} has stopped reporting", lag, [])
    return PipelineStatus(name, "stopped", last.reason if last else None, lag, [])


def _is_alive(report: WorkerStatus) -> bool:
    return report.state != "stopped" and _is_recent(report.time)


def _is_recent(moment: datetime | None) -> bool:
    return moment is not None and clock() - moment < _SILENT_AFTER


def _latest_reports(cluster: Cluster) -> list[WorkerStatus]:
    """Returns each worker's latest, the oldest first. It reads back at least as far as a living worker's can be."""
    topic, depth = cluster.settings.status_topic, _FIRST_DEPTH
    if topic not in cluster.topic_names() or cluster.denied(topic, "Read"):
        return []
    while len(messages := read_last(cluster, topic, depth)) == depth and _is_recent(timestamp_of(messages[0])):
        depth *= 4
    latest: dict[tuple[str, str], WorkerStatus] = {}
    for message in messages:
        with suppress(ValueError):
            report = msgspec.json.decode(message.value() or b"", type=WorkerStatus)
            latest.pop((report.pipeline, report.id), None)
            latest[report.pipeline, report.id] = msgspec.structs.replace(report, time=timestamp_of(message))
    return list(latest.values())


def _lag(cluster: Cluster, pipeline: PipelineSettings, existing: list[str]) -> int:
    group, lag = cluster.settings.group("run", pipeline.name), 0
    # Reading uncommitted, it does not wait for a worker's open transaction.
    with closing(cluster.clients.consumer(group, {"isolation.level": "read_uncommitted"})) as consumer:
        positions = GroupPositions(cluster, group, consumer)
        for topic, topic_id in cluster.topic_ids(cluster.settings.topics(pipeline).among(existing)).items():
            ranges = cluster.offset_ranges([(topic, number) for number in cluster.partitions(topic)])
            stored = positions.load(ranges) if ranges else {}
            valid = {where: each.offset for where, each in stored.items() if not is_recreated(each.topic_id, topic_id)}
            lag += sum(max(0, held.stop - max(held.start, valid.get(where, 0))) for where, held in ranges.items())
    return lag


Snapshot: TypeAlias = Callable[[], tuple[RulesInUse, list[Partition]]]
"""Returns a pipeline's rules and partitions. It is called from another thread than the pipeline's."""


class StatusReporter:
    """Reports a process's pipelines when something changes, and every 3 seconds. They run without it too."""

    def __init__(self, cluster: Cluster, health: Health, pipelines: Mapping[str, Snapshot]) -> None:
        self._cluster = cluster
        self._topic = cluster.settings.status_topic
        self._health = health
        self._pipelines = pipelines
        self._id = secrets.token_hex(6)
        self._sent: list[WorkerStatus] = []
        self._is_usable = self._has_warned = False
        self._report_due = self._prepare_due = 0.0

    def reporting(self) -> AbstractContextManager[None]:
        return repeating(self._topic, _CHECK_SECONDS, self._report, self._report_end)

    def _report_end(self) -> None:
        if self._is_usable:
            self._publish([self._status(name, has_ended=True) for name in self._pipelines])

    def _report(self) -> None:
        if not self._is_usable and time.monotonic() > self._prepare_due:
            self._prepare()
        reports = [self._status(name) for name in self._pipelines]
        if self._is_usable and (reports != self._sent or time.monotonic() > self._report_due):
            self._is_usable = False  # After a failure, the topic is looked at again.
            self._publish(reports)
            self._is_usable, self._sent, self._report_due = True, reports, time.monotonic() + _REPORT_SECONDS

    def _prepare(self) -> None:
        if problem := self._cluster.why_unusable(self._topic, STATUS_SPEC, "Write"):
            self._prepare_due = time.monotonic() + _RETRY_SECONDS
            if not self._has_warned:
                self._has_warned = True
                log.warning("the pipelines' status is not published: %s", problem)
        self._is_usable = problem is None

    def _publish(self, reports: list[WorkerStatus]) -> None:
        records = [(f"{each.pipeline}/{each.id}".encode(), msgspec.json.encode(each)) for each in reports]
        self._cluster.publisher.publish_all(self._topic, records)

    def _status(self, name: str, *, has_ended: bool = False) -> WorkerStatus:
        rules, partitions = self._pipelines[name]()
        state: WorkerState
        match (problem := self._health.problems().unready.get(name, "")).partition(": "):
            case ("stopped", _, error):
                state, problem = "stopped", error
            case _ if has_ended:
                state, problem = "stopped", ""
            case ("starting", "", ""):
                state, problem = "starting", ""
            case _:
                state = "paused" if problem else "running"
        if rules.rejected_reload:
            rules = msgspec.structs.replace(rules, rejected_reload=rules.rejected_reload[:_LONGEST_TEXT])
        return WorkerStatus(
            pipeline=name,
            id=self._id,
            host=socket.gethostname(),
            pid=os.getpid(),
            state=state,
            reason=problem[:_LONGEST_TEXT] or None,
            rules=rules,
            partitions=partitions,
        )
