"""The console's redrives. Each is a dry run, and then, if an editor confirms it, the redrive of the same records."""

import logging
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

import msgspec

from rulestream.console.readings import attempt, join_all
from rulestream.console.status import StatusCache
from rulestream.errors import SetupError
from rulestream.expr.times import clock
from rulestream.pipeline.redrive.client import Redrive
from rulestream.pipeline.redrive.copies import RedriveFilter, RedriveOutcome
from rulestream.pipeline.redrive.log import RedriveRequest, RedriveState, RedriveVerdict
from rulestream.settings.model import PipelineSettings

log = logging.getLogger(__name__)

_VALID_FOR = timedelta(hours=1)
_MOST_AT_WORK = 4
_MOST_KEPT = 100
_MOST_VERDICTS = 50


class _CancelledError(BaseException):
    """Like Ctrl-C for the command, it makes `Redrive.run` cancel its request."""


@dataclass(frozen=True)
class RedriveProgress:
    phase: Literal["working", "done", "failed", "cancelled", "expired"] = "working"
    is_dry_run: bool = True
    total: int | None = None
    """None until the waiting records have been found."""
    counts: Counter[RedriveOutcome] = field(default_factory=Counter)
    verdicts: tuple[RedriveVerdict, ...] = ()
    """The first few of those other than `written`."""
    versions: list[str] = field(default_factory=list)
    """The rule sets that were used, as `name@version`."""
    problem: str | None = None
    """Why it has failed, or what it is waiting for."""

    @property
    def may_start(self) -> bool:
        """Whether it is a finished dry run, and a redrive would change something."""
        return self.is_dry_run and self.phase == "done" and not all(each.is_retried for each in self.counts)


class ConsoleRedrive:
    """Thread-safe. Its dry run starts when it is made."""

    def __init__(self, status: StatusCache, pipeline: PipelineSettings, wanted: RedriveFilter) -> None:
        self.id = secrets.token_hex(6)
        self.pipeline = pipeline
        self.wanted = wanted
        self.progress = RedriveProgress()
        """Replaced as a whole, so that a page sees one moment."""
        self._status = status
        self._planned: tuple[Redrive, RedriveRequest] | None = None
        self._is_cancelled = threading.Event()
        self._lock = threading.Lock()
        self._in_thread(self._dry_run)

    def start(self, author: str) -> None:
        """Does nothing if it has been started. Raises SetupError if the dry run no longer says what would happen."""
        with self._lock:
            if not self.progress.is_dry_run:
                return
            if not (self._planned and self.progress.may_start):
                raise SetupError("only a finished dry run that would change something can be carried out")
            redrive, request = self._planned
            if clock() - request.time > _VALID_FOR:
                raise SetupError("this dry run is over an hour old; repeat it")
            if Redrive(self._status.cluster, self.pipeline).versions != self.progress.versions:
                raise SetupError("the rules have changed since this dry run; repeat it")
            request = msgspec.structs.replace(request, id=self.id, author=author, time=clock())
            log.info("%s started the redrive %s of %s", author, self.id, self.pipeline.name)
            self.progress = RedriveProgress(is_dry_run=False, total=self.progress.total)
            self._in_thread(lambda: self._follow(redrive.run(request, self._note, self._follow_unless_cancelled)))

    def cancel(self) -> None:
        """What has been written stays."""
        with self._lock:
            if self.progress.phase == "working":
                self._is_cancelled.set()

    def _in_thread(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                if problem := attempt(work).problem:
                    self.progress = replace(self.progress, phase="failed", problem=problem)
            except _CancelledError:
                self.progress = replace(self.progress, phase="cancelled", problem=None)

        self._is_cancelled.clear()
        self.thread = threading.Thread(target=run, name="redrive", daemon=True)
        self.thread.start()

    def _dry_run(self) -> None:
        redrive = Redrive(self._status.cluster, self.pipeline)
        versions, request = redrive.versions, redrive.plan(self.wanted)
        self.progress = RedriveProgress(total=sum(part.records for part in request.parts), versions=versions)
        for verdict in redrive.preview(request) if request.parts else ():
            self._raise_if_cancelled()
            self._note(verdict)
            self.progress = replace(self.progress, counts=self.progress.counts + Counter([verdict.outcome]))
        self._planned, self.progress = (redrive, request), replace(self.progress, phase="done")

    def _note(self, verdict: RedriveVerdict) -> None:
        if verdict.outcome is not RedriveOutcome.WRITTEN and len(self.progress.verdicts) < _MOST_VERDICTS:
            self.progress = replace(self.progress, verdicts=(*self.progress.verdicts, verdict))

    def _follow(self, state: RedriveState) -> None:
        phase = "working" if state.phase in ("waiting", "running") else state.phase
        self.progress = replace(
            self.progress, phase=phase, counts=state.counts, versions=state.versions, problem=state.problem
        )

    def _follow_unless_cancelled(self, state: RedriveState) -> None:
        self._follow(state)
        if state.is_open:
            self._raise_if_cancelled()

    def _raise_if_cancelled(self) -> None:
        if self._is_cancelled.is_set():
            raise _CancelledError


class Redrives:
    """Thread-safe. It has the latest that this process has begun."""

    def __init__(self, status: StatusCache) -> None:
        self._status = status
        self._lock = threading.Lock()
        self._by_id: dict[str, ConsoleRedrive] = {}

    def dry_run(self, pipeline: PipelineSettings, wanted: RedriveFilter) -> ConsoleRedrive:
        """Raises SetupError if too many are at work."""
        with self._lock:
            idle = [each.id for each in self._by_id.values() if each.progress.phase != "working"]
            if len(self._by_id) - len(idle) >= _MOST_AT_WORK:
                raise SetupError(f"{_MOST_AT_WORK} redrives or dry runs are at work; wait for one to end")
            for old in idle[:-_MOST_KEPT]:
                del self._by_id[old]
            redrive = ConsoleRedrive(self._status, pipeline, wanted)
            self._by_id[redrive.id] = redrive
            return redrive

    def find(self, redrive_id: str) -> ConsoleRedrive | None:
        return self._by_id.get(redrive_id)

    def close(self) -> None:
        """Cancels those at work, as SIGTERM does to the command."""
        for redrive in (redrives := list(self._by_id.values())):
            redrive.cancel()
        join_all([redrive.thread for redrive in redrives])
