"""The pipelines' status for pages, which must not wait for a Kafka that is down."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import monotonic

from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.kafka.cluster import Cluster
from rulestream.pipeline.status import PipelineStatus, read_status
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)

_REUSED_SECONDS = 1
_SHOWN_SECONDS = 10
_PATIENCE_SECONDS = 0.4


@dataclass(frozen=True)
class StatusReading:
    pipelines: Mapping[str, PipelineStatus] = field(default_factory=dict)
    """By name. Empty if there is a problem."""
    problem: str | None = None
    is_pending: bool = False
    """Whether the problem is only that Kafka has yet to answer."""


class StatusCache:
    """Thread-safe. It connects at first use, and reads only when asked, one reading at a time."""

    def __init__(self, settings: Settings | None) -> None:
        self._settings = settings
        self._cluster: Cluster | None = None
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._started = 0.0
        self._latest: tuple[float, StatusReading] | None = None

    @property
    def has_kafka(self) -> bool:
        return bool(self._settings and self._settings.kafka)

    @property
    def cluster(self) -> Cluster:
        """The one that all pages share. Its calls block while Kafka is down. Raises SetupError or OutageError."""
        if not (self._settings and self.has_kafka):
            raise SetupError("the settings have no kafka section")
        with self._lock:
            self._cluster = self._cluster or Cluster(self._settings)
            return self._cluster

    def read(self, patience: float = _PATIENCE_SECONDS) -> StatusReading:
        """Never raises. Once a reading has taken `patience` seconds, it returns one from the last 10, or a problem."""
        with self._lock:
            if not (self._reader and (self._reader.is_alive() or self._within(_REUSED_SECONDS))):
                self._reader = threading.Thread(target=self._refresh, name="status", daemon=True)
                self._started = monotonic()
                self._reader.start()
            reader, deadline = self._reader, self._started + patience
        if not (self._latest and self._latest[1].problem and self._within(_SHOWN_SECONDS)):
            reader.join(max(0, deadline - monotonic()))
        return self._within(_SHOWN_SECONDS) or StatusReading(problem="Kafka has not answered yet", is_pending=True)

    def close(self) -> None:
        """A Kafka client that is still at work when the interpreter ends can crash it."""
        if self._reader:
            self._reader.join(_SHOWN_SECONDS)

    def _within(self, seconds: float) -> StatusReading | None:
        latest = self._latest
        return latest[1] if latest and monotonic() - latest[0] < seconds else None

    def _refresh(self) -> None:
        try:
            reading = StatusReading({each.name: each for each in read_status(self.cluster)})
        except (OutageError, SetupError) as error:
            reading = StatusReading(problem=str(error))
        except Exception as error:
            log.error("cannot read the pipelines' status: %s", describe_unexpected(error))
            reading = StatusReading(problem="the console had an internal error; its log has the details")
        self._latest = monotonic(), reading
