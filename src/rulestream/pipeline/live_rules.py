"""Keeps a pipeline on the newest rules that work."""

import logging
import time
from contextlib import suppress

from rulestream.codecs.registry import Registry
from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.ruleset_store import publish_rulesets
from rulestream.pipeline.edition import Edition
from rulestream.pipeline.metrics import PipelineMetrics
from rulestream.runtime.signals import Signals
from rulestream.runtime.watch import FileWatch
from rulestream.settings.model import PipelineSettings

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_RETRY_SECONDS = 5
_PUBLISHED_SECONDS = 15


class LiveRules:
    def __init__(
        self, cluster: Cluster, pipeline: PipelineSettings, metrics: PipelineMetrics, signals: Signals
    ) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._metrics = metrics
        self._signals = signals
        self._log = logging.LoggerAdapter(log, {"pipeline": pipeline.name})
        self._registry = Registry(cluster.settings.registry) if cluster.settings.registry else None
        self._watch, self._hangups = FileWatch(pipeline.ruleset_files), signals.hangups
        self.edition = self._read()
        self._look_due = self._published_due = 0.0
        self._published_to: dict[str, str | None] = {}
        self._retry_due: float | None = None
        self._complaint: str | None = None

    def open(self) -> None:
        self.edition.open(self._cluster, self._metrics.note_bad_lookup_record)
        self._published_to = self._rulesets_topic()
        self._announce()

    def refresh(self) -> bool:
        """Between two batches. True if the rules changed, or SIGHUP came."""
        now, hangups = time.monotonic(), self._signals.hangups
        is_asked, self._hangups = hangups != self._hangups, hangups
        if now < self._look_due and not is_asked:
            return False
        self._look_due = now + _LOOK_SECONDS
        if now > self._published_due:
            self._publish_again_if_gone()
        if self._watch.has_changed() or is_asked:
            self._complaint = None
        elif self._retry_due is None or now < self._retry_due:
            return False
        return self._reload() or is_asked

    def _publish_again_if_gone(self) -> None:
        """Without their definitions, readers can neither explain results nor tell which fields are sensitive."""
        # An outage is the loop's to report, and a topic that cannot be created is no reason to stop the records.
        with suppress(OutageError, SetupError):
            if (found := self._rulesets_topic()) != self._published_to:
                self._log.warning(
                    "%s was deleted, so the rule sets are published again", self._cluster.settings.rulesets_topic
                )
                publish_rulesets(self._cluster, self.edition.rulesets)
                self._published_to = found or self._rulesets_topic()
        self._published_due = time.monotonic() + _PUBLISHED_SECONDS

    def _rulesets_topic(self) -> dict[str, str | None]:
        return self._cluster.topic_ids([self._cluster.settings.rulesets_topic])

    def _read(self) -> Edition:
        started = time.time_ns()
        edition = Edition(self._pipeline, self._registry)
        self._watch.add(edition.files, started)
        return edition

    def _reload(self) -> bool:
        self._retry_due = None
        try:
            new = self._read()
        except SetupError as error:
            # The fault may lie in a newly named file, which is not watched.
            self._refuse(error, try_again=True)
            return False
        if new.versions == self.edition.versions:
            self._metrics.refused.set(0)
            self._log.info("the rules are unchanged: %s", ", ".join(new.versions))
            return False
        try:
            new.processor.take_over(self.edition.processor)
            new.open(self._cluster, self._metrics.note_bad_lookup_record)
        except (SetupError, OutageError) as error:
            new.close()
            self._refuse(error, try_again=isinstance(error, OutageError))
            return False
        self.edition.close()
        self.edition = new
        self._metrics.reloads["applied"].inc()
        self._announce()
        return True

    def _refuse(self, error: SetupError | OutageError, try_again: bool) -> None:
        self._retry_due = time.monotonic() + _RETRY_SECONDS if try_again else None
        self._metrics.refused.set(1)
        if str(error) != self._complaint:
            self._complaint = str(error)
            self._metrics.reloads["refused"].inc()
            self._log.error("the changed rules are refused, and %s stays: %s", ", ".join(self.edition.versions), error)

    def _announce(self) -> None:
        self._metrics.refused.set(0)
        self._metrics.show_versions(self.edition.rulesets)
        self._log.info("using rules %s", ", ".join(self.edition.versions))
