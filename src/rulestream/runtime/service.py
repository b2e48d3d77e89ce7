"""What every long-running command shares: signals, JSON logs, loops in threads, and retries."""

import json
import logging
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Protocol, runtime_checkable

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics

from rulestream.errors import OutageError, SetupError, describe_unexpected, detached
from rulestream.runtime.health import Health, serve_http
from rulestream.settings.model import HttpSettings

log = logging.getLogger(__name__)

IDLE_CHECK_SECONDS = 0.5
"""How old a loop's knowledge may be when it says that it is idle."""


_STANDARD_LOG_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_MAX_BACKOFF_SECONDS = 2.0
_REMINDER_SECONDS = 30
_SIDE_WORK_SECONDS = 3


class Signals:
    """SIGTERM and SIGINT ask a service to stop, and SIGHUP to reload its rules.

    These are plain attributes rather than events: a signal handler must not take a lock that its own thread may hold.
    """

    def __init__(self) -> None:
        self.stopping = False
        self.hangups = 0

    def listen(self) -> None:
        """Installs the handlers, which only the main thread may do."""
        signal.signal(signal.SIGTERM, self.stop)
        signal.signal(signal.SIGINT, self.stop)
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, self.hang_up)

    def stop(self, *_: object) -> None:
        self.stopping = True

    def hang_up(self, *_: object) -> None:
        self.hangups += 1

    def sleep(self, seconds: float) -> None:
        """Wakes early to stop."""
        deadline = time.monotonic() + seconds
        while not self.stopping and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """Makes SIGTERM raise KeyboardInterrupt, as Ctrl-C does, so that a command can clean up."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


class JsonFormatter(logging.Formatter):
    """Formats a record as one JSON object, with its `extra` as fields. Messages must hold no secrets or values."""

    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "role": self._service,
            "pid": record.process,
        }
        line |= {name: value for name, value in vars(record).items() if name not in _STANDARD_LOG_FIELDS}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_as_json(service: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(service))
    # Other libraries stay at warnings: an HTTP client would log each URL, with any password in it.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("rulestream").setLevel(logging.INFO)


@contextmanager
def repeating(
    name: str, seconds: float, work: Callable[[], object], last: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """Calls `work` in a thread, with that long between calls. It is for side work, so failures are only logged.

    `last` is called at the end. An outage in either delays that end by a few seconds at most.
    """
    done = threading.Event()

    def repeat() -> None:
        logged, pause = "", 0.0
        while not done.wait(pause):
            try:
                work()
                logged, pause = "", seconds
            except Exception as error:
                why = str(error) if isinstance(error, OutageError | SetupError) else describe_unexpected(error)
                if why != logged:
                    log.warning("%s: %s", name, why)
                logged, pause = why, max(seconds, _MAX_BACKOFF_SECONDS)
        with suppress(OutageError, SetupError):
            last()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(_SIDE_WORK_SECONDS)


class PausedError(OutageError):
    """An outage that only an operator can end. With `--until-idle` it stops the loop."""


class ServiceLoop(Protocol):
    def run_once(self) -> bool:
        """Does one short piece of work, and returns whether that showed the loop to be healthy.

        After an OutageError it is called again. A SetupError ends this loop and no other.
        """

    def wait(self, seconds: float) -> None:
        """Sleeps during an outage, without losing its consumer group membership."""

    def is_idle(self, seconds: float) -> bool:
        """Whether it has no backlog, and has had no record for `seconds`. May raise OutageError."""

    def close(self) -> None:
        """Called last, in the loop's own thread."""


@runtime_checkable
class TopicLoop(Protocol):
    """A `ServiceLoop` that continues with its other topics while some are paused. It is not ready meanwhile."""

    @property
    def problems(self) -> Mapping[str, OutageError | SetupError]:
        """The error of each paused topic."""


class Service:
    """Runs each loop in its own thread, retries it after outages, and reports its health."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.signals = Signals()
        self.health = Health()
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.metrics = CollectorRegistry()
        self.metrics.register(self.health)
        ProcessCollector(registry=self.metrics)
        self._idle: dict[str, tuple[float, float] | None] = {}
        """For each idle loop: since when, and when it last began to check."""
        self._failures: list[BaseException] = []

    @contextmanager
    def as_process(self, http: HttpSettings | None) -> Iterator["Service"]:
        """Takes over this process's log and signals, and serves metrics and health."""
        log_as_json(self.name)
        self.signals.listen()
        with serve_http(http, self.name, self.metrics, self.health.problems):
            yield self

    def retry(self, part: str, attempt: Callable[[], object]) -> bool:
        """Repeats a start-up step until it meets no outage. Returns False if the service was stopped first."""
        backoff = _Backoff(part, self.health)
        while not self.signals.stopping:
            try:
                attempt()
            except OutageError as error:
                self.signals.sleep(backoff.fail(error))
            else:
                self.health.forget(part)
                return True
        return False

    def run(self, loops: Mapping[str, ServiceLoop], until_idle: float | None = None) -> None:
        """Returns once stopped, or once all loops are idle at the same time. Raises what ended any of them."""
        self._idle = dict.fromkeys(loops)
        threads = [threading.Thread(target=self._run_loop, args=(*named, until_idle)) for named in loops.items()]
        for part in loops:
            self.health.report(part, "starting")
        for thread in threads:
            thread.start()
        try:
            while not self.signals.stopping and not self._are_all_idle():
                self.signals.sleep(0.05)
        finally:
            self.signals.stop()
            for thread in threads:
                thread.join()
        if unexpected := [failure for failure in self._failures if not isinstance(failure, SetupError)]:
            raise SystemExit(1) from unexpected[0]
        if self._failures:
            raise SetupError("\n".join(map(str, self._failures)))
        log.info("stopped")

    def _are_all_idle(self) -> bool:
        """One loop may feed another, so each has to find itself idle again after the last has become so."""
        idle = [each for each in self._idle.values() if each]
        if len(idle) < len(self._idle):
            return False
        if len(idle) < 2:
            return True
        return min(checked for _, checked in idle) > max(since for since, _ in idle) + IDLE_CHECK_SECONDS

    def _run_loop(self, part: str, loop: ServiceLoop, until_idle: float | None) -> None:
        try:
            try:
                self._run_until_stopped(part, loop, until_idle)
            finally:
                self.health.report(part, "stopped")
                loop.close()
        except SetupError as error:
            log.error("%s has stopped: %s", part, error, extra={"part": part})
            self.health.report(part, f"stopped: {error}")
            self._failures.append(SetupError(f"{part}: {error}"))
        except BaseException as error:
            log.exception("%s has failed", part, extra={"part": part})
            self._failures.append(error)
            self.signals.stop()
        finally:
            self.health.retire(part)
            self._idle[part] = time.monotonic(), math.inf

    def _run_until_stopped(self, part: str, loop: ServiceLoop, until_idle: float | None) -> None:
        backoff, reader = _Backoff(part, self.health), loop if isinstance(loop, TopicLoop) else None
        while not self.signals.stopping:
            self.health.heartbeat(part)
            try:
                is_working = loop.run_once()
                checked_at = time.monotonic()
                is_idle = until_idle is not None and loop.is_idle(until_idle)
                if problems := reader and reader.problems:
                    message = "; ".join(
                        f"{error} (topic {topic} is paused)" for topic, error in sorted(problems.items())
                    )
                    if is_idle and all(isinstance(each, SetupError | PausedError) for each in problems.values()):
                        raise SetupError(message)
                    backoff.fail(OutageError(message))
                elif is_working:
                    backoff.reset()
                since = (self._idle[part] or (time.monotonic(),))[0]
                self._idle[part] = (since, checked_at) if is_idle and not problems else None
            except OutageError as error:
                if until_idle is not None and isinstance(error, PausedError):
                    raise SetupError(str(error)) from None
                self._idle[part] = None
                loop.wait(backoff.fail(detached(error)))


class _Backoff:
    """Exponential backoff for one part's outage, which it reports to the health check and, now and then, the log."""

    def __init__(self, part: str, health: Health) -> None:
        self._part = part
        self._health = health
        self._seconds = 0.0
        self._logged = ("", 0.0)

    def fail(self, error: OutageError) -> float:
        """Returns how long to wait."""
        self._health.report(self._part, str(error))
        message, when = self._logged
        if message != str(error) or time.monotonic() - when > _REMINDER_SECONDS:
            log.warning("%s is waiting: %s", self._part, error, extra={"part": self._part})
            self._logged = (str(error), time.monotonic())
        self._seconds = min(self._seconds * 2 or 0.1, _MAX_BACKOFF_SECONDS)
        return self._seconds

    def reset(self) -> None:
        if self._seconds:
            log.info("%s is working again", self._part, extra={"part": self._part})
        self._health.report(self._part, None)
        self._seconds, self._logged = 0.0, ("", 0.0)
