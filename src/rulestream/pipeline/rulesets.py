"""A pipeline's rule sets: loading them, and reloading them when their files change."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.processor import Processor
from rulestream.engine.reader import RecordReader
from rulestream.engine.records import Labels
from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.ruleset_store import publish_rulesets
from rulestream.pipeline.batch import Annotator
from rulestream.pipeline.lookups import LookupLoader
from rulestream.pipeline.metrics import PipelineMetrics
from rulestream.results.result import Status
from rulestream.rules.lint import log_schema_warnings
from rulestream.rules.loader import load_ruleset
from rulestream.runtime.service import Signals
from rulestream.settings.model import PipelineSettings


class LoadedRuleSets:
    def __init__(self, pipeline: PipelineSettings, registry: Registry | None) -> None:
        """Reads the files, or raises SetupError. Makes no request."""
        named = pipeline.ruleset
        loaded = {path: load_ruleset(path) for path in pipeline.ruleset_files}
        self.rulesets = list(loaded.values())
        self.files = {*loaded, *(file for ruleset in self.rulesets for file in ruleset.files)}
        self.versions = [f"{ruleset.name}@{ruleset.version}" for ruleset in self.rulesets]
        chosen = loaded[named] if isinstance(named, Path) else {name: loaded[path] for name, path in named.items()}
        self.processor = Processor(chosen, pipeline, registry, on_schema=log_schema_warnings)
        tombstone = (
            Labels(Status.SKIP) if isinstance(chosen, dict) else Labels(Status.SKIP, chosen.name, chosen.version)
        )
        self.annotator = Annotator(pipeline.name, self.processor, tombstone)
        options = RecordOptions(unavailable_placeholder=pipeline.unavailable_placeholder, limits=pipeline.limits)
        self._lookup_records = RecordReader(options, registry)
        self._feeds: list[LookupLoader] | None = None

    def open(self, cluster: Cluster, on_bad_record: Callable[[str], None]) -> None:
        """Fills the topic lookups and publishes the definitions. After an OutageError it can be called again."""
        if self._feeds is None:
            lookups = [lookup for ruleset in self.rulesets for lookup in ruleset.lookups.values() if lookup.topic]
            self._feeds = [LookupLoader(cluster, lookup, self._lookup_records, on_bad_record) for lookup in lookups]
        for feed in self._feeds:
            feed.fill()
        publish_rulesets(cluster, self.rulesets)

    def update_lookups(self) -> None:
        for feed in self._feeds or ():
            feed.update()

    def close(self) -> None:
        for feed in self._feeds or ():
            feed.close()
        self._feeds = None


log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_RETRY_SECONDS = 5
_PUBLISHED_SECONDS = 15


class RuleSetReloader:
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
        self.loaded = self._read()
        self._look_due = self._published_due = 0.0
        self._published_to: dict[str, str | None] = {}
        self._retry_due: float | None = None
        self._complaint: str | None = None

    def open(self) -> None:
        self.loaded.open(self._cluster, self._metrics.note_bad_lookup_record)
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
                publish_rulesets(self._cluster, self.loaded.rulesets)
                self._published_to = found or self._rulesets_topic()
        self._published_due = time.monotonic() + _PUBLISHED_SECONDS

    def _rulesets_topic(self) -> dict[str, str | None]:
        return self._cluster.topic_ids([self._cluster.settings.rulesets_topic])

    def _read(self) -> LoadedRuleSets:
        started = time.time_ns()
        loaded = LoadedRuleSets(self._pipeline, self._registry)
        self._watch.add(loaded.files, started)
        return loaded

    def _reload(self) -> bool:
        self._retry_due = None
        try:
            new = self._read()
        except SetupError as error:
            # The fault may lie in a newly named file, which is not watched.
            self._refuse(error, try_again=True)
            return False
        if new.versions == self.loaded.versions:
            self._metrics.refused.set(0)
            self._log.info("the rules are unchanged: %s", ", ".join(new.versions))
            return False
        try:
            new.processor.take_over(self.loaded.processor)
            new.open(self._cluster, self._metrics.note_bad_lookup_record)
        except (SetupError, OutageError) as error:
            new.close()
            self._refuse(error, try_again=isinstance(error, OutageError))
            return False
        self.loaded.close()
        self.loaded = new
        self._metrics.reloads["applied"].inc()
        self._announce()
        return True

    def _refuse(self, error: SetupError | OutageError, try_again: bool) -> None:
        self._retry_due = time.monotonic() + _RETRY_SECONDS if try_again else None
        self._metrics.refused.set(1)
        if str(error) != self._complaint:
            self._complaint = str(error)
            self._metrics.reloads["refused"].inc()
            self._log.error("the changed rules are refused, and %s stays: %s", ", ".join(self.loaded.versions), error)

    def _announce(self) -> None:
        self._metrics.refused.set(0)
        self._metrics.show_versions(self.loaded.rulesets)
        self._log.info("using rules %s", ", ".join(self.loaded.versions))


Stamps: TypeAlias = dict[Path, tuple[int, int, int, int] | None]

_FILE_CLOCK_LAG_NS = 20_000_000


class FileWatch:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._settled = self._latest = _stamps(paths)

    def add(self, paths: Iterable[Path], read_at_ns: int) -> None:
        """So that a change while the files were being read is not missed, one that is watched already keeps its earlier
        stamp, and a new one that was touched since the reading began counts as changed."""
        since = read_at_ns - _FILE_CLOCK_LAG_NS
        new = {path: stamp if stamp and stamp[-1] < since else None for path, stamp in _stamps(paths).items()}
        self._settled = self._latest = new | self._settled

    def has_changed(self) -> bool:
        """True once for a change, at the second look that finds the same: a file being written is left alone."""
        previous, self._latest = self._latest, _stamps(self._settled)
        if self._latest == self._settled or self._latest != previous:
            return False
        self._settled = self._latest
        return True


def _stamps(paths: Iterable[Path]) -> Stamps:
    return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> tuple[int, int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
