"""A pipeline's rule sets as they were read at one moment, with all that it takes to run them."""

from collections.abc import Callable
from pathlib import Path

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.processor import Processor
from rulestream.engine.reader import RecordReader
from rulestream.engine.records import Labels
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.ruleset_store import publish_rulesets
from rulestream.pipeline.batch import Annotator
from rulestream.pipeline.lookups import LookupFeed
from rulestream.results.result import Status
from rulestream.rules.lint import log_schema_warnings
from rulestream.rules.loader import load_ruleset
from rulestream.settings.model import PipelineSettings


class Edition:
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
        self._feeds: list[LookupFeed] | None = None

    def open(self, cluster: Cluster, on_bad_record: Callable[[str], None]) -> None:
        """Fills the topic lookups and publishes the definitions. After an OutageError it can be called again."""
        if self._feeds is None:
            lookups = [lookup for ruleset in self.rulesets for lookup in ruleset.lookups.values() if lookup.topic]
            self._feeds = [LookupFeed(cluster, lookup, self._lookup_records, on_bad_record) for lookup in lookups]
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
