"""A pipeline's rule sets: loading them, and reloading them when their files change."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.engine import Engine
from rulestream.engine.reader import RecordReader
from rulestream.errors import OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.ruleset_store import publish_rulesets
from rulestream.pipeline.batch import BatchBuilder
from rulestream.pipeline.lookups import LookupLoader
from rulestream.pipeline.metrics import PipelineMetrics
from rulestream.pipeline.state import PipelineState
from rulestream.pipeline.status import RulesInUse
from rulestream.rules.lint import log_schema_warnings
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet
from rulestream.runtime.service import Signals
from rulestream.settings.model import PipelineSettings, Settings, files_of
from rulestream.state.store import MemoryStore

log = logging.getLogger(__name__)


_CHECK_SECONDS = 0.5
_RETRY_SECONDS = 5
_REPUBLISH_SECONDS = 15
_FILE_CLOCK_LAG_NS = 20_000_000


class LoadedRuleSets:
    """A pipeline's rule sets as they were read at one moment, with everything needed to run them."""

    def __init__(
        self,
        settings: Settings,
        pipeline: PipelineSettings,
        registry: Registry | None,
        *,
        read_only: bool = False,
        load: Callable[[Path], RuleSet] = load_ruleset,
    ) -> None:
        """Reads the files, or raises SetupError. Makes no network request. `read_only` is for a dry run."""
        self._read_only = read_only
        self.named = named = pipeline.rulesets
        loaded = {path: load(path) for path in files_of(named)}
        self.rulesets = list(loaded.values())
        self.files = {*loaded, *(file for ruleset in self.rulesets for file in ruleset.files)}
        self.versions = [f"{ruleset.name}@{ruleset.version}" for ruleset in self.rulesets]
        chosen = loaded[named] if isinstance(named, Path) else {name: loaded[path] for name, path in named.items()}
        has_state = any(each.state for each in self.rulesets)
        self.state = PipelineState(settings, pipeline.name, read_only=read_only) if has_state else None
        store = self.state.store if self.state else None
        self.engine = Engine(chosen, pipeline, registry, state=store, on_schema=log_schema_warnings)
        self.batch_builder = BatchBuilder(pipeline.name, self.engine)
        options = RecordOptions(unavailable_placeholder=pipeline.unavailable_placeholder, limits=pipeline.limits)
        self._lookup_records = RecordReader(options, registry)
        self._lookup_loaders: list[LookupLoader] | None = None

    def open(self, cluster: Cluster, on_bad_record: Callable[[str], None]) -> None:
        """Opens the state, fills the lookups and publishes the definitions. Call it again after an OutageError."""
        if self.state and not self.state.open(cluster, self.engine.trackers):
            self.engine.state = MemoryStore()
        if self._lookup_loaders is None:
            lookups = [lookup for ruleset in self.rulesets for lookup in ruleset.lookups.values() if lookup.topic]
            self._lookup_loaders = [
                LookupLoader(cluster, lookup, self._lookup_records, on_bad_record) for lookup in lookups
            ]
        for loader in self._lookup_loaders:
            loader.fill()
        if not self._read_only:
            publish_rulesets(cluster, self.rulesets)

    @contextmanager
    def redriving(self) -> Iterator[None]:
        """Within it no record waits for a lookup, and a `unique` with an owner is decided anew."""
        waits = [(loader.lookup, loader.lookup.on_unsettled) for loader in self.lookup_loaders]
        for lookup, _ in waits:
            lookup.on_unsettled = None
        if self.state:
            self.state.store.asks_owners_again = True
        try:
            yield
        finally:
            for lookup, on_unsettled in waits:
                lookup.on_unsettled = on_unsettled
            if self.state:
                self.state.store.asks_owners_again = False

    @property
    def lookup_loaders(self) -> list[LookupLoader]:
        return self._lookup_loaders or []

    def update_lookups(self) -> None:
        for loader in self.lookup_loaders:
            loader.update()

    def close(self) -> None:
        if self.state:
            self.state.close()
        for loader in self.lookup_loaders:
            loader.close()
        self._lookup_loaders = None


class RuleSetReloader:
    """Keeps a pipeline on the newest rule sets that load and fit the schemas seen so far."""

    def __init__(
        self, cluster: Cluster, pipeline: PipelineSettings, metrics: PipelineMetrics, signals: Signals
    ) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._metrics = metrics
        self._signals = signals
        self._log = logging.LoggerAdapter(log, {"pipeline": pipeline.name})
        self._registry = cluster.settings.registry_client()
        self._watcher, self._hangups = FileWatcher(self._candidate_files()), signals.hangups
        self.loaded = self._load()
        self.in_use = self._in_use()
        """Replaced as a whole, so another thread may read it."""
        self._check_due = self._republish_due = 0.0
        self._published_to: dict[str, str | None] = {}
        self._retry_due: float | None = None
        self._logged_error: str | None = None

    @property
    def is_reload_due(self) -> bool:
        """Whether the files have a change that `refresh` has yet to try."""
        return self._watcher.is_changing()

    def open(self) -> None:
        self.loaded.open(self._cluster, self._metrics.count_bad_lookup_record)
        self._published_to = self._rulesets_topic()
        self._report_versions()

    def refresh(self) -> bool:
        """Call it between batches. Returns whether the rules changed or SIGHUP arrived."""
        now, hangups = time.monotonic(), self._signals.hangups
        got_sighup, self._hangups = hangups != self._hangups, hangups
        if now < self._check_due and not got_sighup:
            return False
        self._check_due = now + _CHECK_SECONDS
        if now > self._republish_due:
            self._republish_if_deleted()
        self._watcher.add_created(self._candidate_files())
        if self.loaded.state:
            # The next batch reports a store that is down, if there is a next batch.
            with suppress(OutageError, SetupError):
                self.loaded.state.maintain(self._metrics.set_state_size)
        if self._watcher.has_changed() or got_sighup:
            self._logged_error = None
        elif self._retry_due is None or now < self._retry_due:
            return False
        return self._reload() or got_sighup

    def _republish_if_deleted(self) -> None:
        """Without their definitions, readers can neither explain results nor tell which fields are sensitive."""
        # An outage is the loop's to report, and a topic that cannot be created is no reason to stop the records.
        with suppress(OutageError, SetupError):
            if (found := self._rulesets_topic()) != self._published_to:
                self._log.warning(
                    "%s was deleted, so the rule sets are published again", self._cluster.settings.rulesets_topic
                )
                publish_rulesets(self._cluster, self.loaded.rulesets)
                self._published_to = found or self._rulesets_topic()
        self._republish_due = time.monotonic() + _REPUBLISH_SECONDS

    def _rulesets_topic(self) -> dict[str, str | None]:
        return self._cluster.topic_ids([self._cluster.settings.rulesets_topic])

    def _candidate_files(self) -> list[Path]:
        files = self._pipeline.table_files
        return files_of(files.candidates() if files else self._pipeline.ruleset)

    def _load(self) -> LoadedRuleSets:
        started = time.time_ns()
        loaded = LoadedRuleSets(self._cluster.settings, self._pipeline, self._registry)
        self._watcher.add(loaded.files, started)
        return loaded

    def _reload(self) -> bool:
        self._retry_due = None
        try:
            new = self._load()
        except SetupError as error:
            # The error may be in a newly named file, which is not watched.
            self._reject(error, retry=True)
            return False
        if (new.versions, new.named) == (self.loaded.versions, self.loaded.named):
            self._set_rejection(None)
            self._log.info("the rules are unchanged: %s", ", ".join(new.versions))
            return False
        try:
            new.engine.deserializer.take_over(self.loaded.engine.deserializer)
            new.open(self._cluster, self._metrics.count_bad_lookup_record)
        except (SetupError, OutageError) as error:
            new.close()
            self._reject(error, retry=isinstance(error, OutageError))
            return False
        self.loaded.close()
        self.loaded = new
        self._metrics.reloads["applied"].inc()
        self._report_versions()
        return True

    def _reject(self, error: SetupError | OutageError, retry: bool) -> None:
        self._retry_due = time.monotonic() + _RETRY_SECONDS if retry else None
        self._set_rejection(str(error))
        if str(error) != self._logged_error:
            self._logged_error = str(error)
            self._metrics.reloads["refused"].inc()
            self._log.error(
                "the changed rules are rejected, and %s stays in use: %s", ", ".join(self.loaded.versions), error
            )

    def _in_use(self) -> RulesInUse:
        return RulesInUse({ruleset.name: ruleset.version for ruleset in self.loaded.rulesets}, clock())

    def _set_rejection(self, message: str | None) -> None:
        self._metrics.reload_rejected.set(message is not None)
        self.in_use = RulesInUse(self.in_use.versions, self.in_use.since, message)

    def _report_versions(self) -> None:
        self.in_use = self._in_use()
        self._metrics.reload_rejected.set(0)
        self._metrics.set_versions(self.loaded.rulesets)
        self._log.info("using rules %s", ", ".join(self.loaded.versions) or "for no table")
        self._log.info("using %s", self.loaded.engine.description)


_Stamps: TypeAlias = dict[Path, tuple[int, int, int, int] | None]


class FileWatcher:
    """Detects changed files, also behind a symbolic link that was swapped, as in a Kubernetes ConfigMap."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._settled = self._latest = _stamps(paths)

    def add(self, paths: Iterable[Path], read_at_ns: int) -> None:
        """Watches more files, without missing a change made while they were being read.

        A file that is already watched keeps its earlier stamp. A new one counts as changed if it was touched after
        reading began.
        """
        since = read_at_ns - _FILE_CLOCK_LAG_NS
        new = {path: stamp if stamp and stamp[-1] < since else None for path, stamp in _stamps(paths).items()}
        self._settled = self._latest = new | self._settled

    def add_created(self, paths: Iterable[Path]) -> None:
        """Those that are not yet watched count as changed."""
        self._settled = dict.fromkeys(paths) | self._settled

    def is_changing(self) -> bool:
        return _stamps(self._settled) != self._settled

    def has_changed(self) -> bool:
        """Reports a change once two calls in a row see the same state, so that half-written files are skipped."""
        previous, self._latest = self._latest, _stamps(self._settled)
        if self._latest == self._settled or self._latest != previous:
            return False
        self._settled = self._latest
        return True


def _stamps(paths: Iterable[Path]) -> _Stamps:
    return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> tuple[int, int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
