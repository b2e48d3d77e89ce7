"""Records from Kafka, read outside any consumer group, so that nothing is committed."""

from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import Any

from rulestream.codecs.messages import Message
from rulestream.codecs.options import RecordOptions
from rulestream.engine.engine import Engine, Processed
from rulestream.engine.reader import RecordReader
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import read_last, read_record
from rulestream.pipeline.lookups import LookupLoader
from rulestream.pipeline.state import StateClaims, store_of
from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import PipelineSettings, Settings
from rulestream.tools.explain import Explanation, explain
from rulestream.tools.pipelines import pipelines_of
from rulestream.tools.stored import StoredVerdicts


class Topics:
    """Methods raise SetupError or OutageError."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cluster = Cluster(settings)
        self._registry = settings.registry_client()

    def engine(self, ruleset: RuleSet, topic: str | None, now: datetime | None = None) -> Engine:
        """A tracing engine that reads records as the topic's pipeline does. Fills the rule set's topic lookups."""
        self.fill_lookups(ruleset)
        return Engine(ruleset, self._options(topic) if topic else None, self._registry, now=now, trace=True)

    def fill_lookups(self, ruleset: RuleSet) -> None:
        for lookup in ruleset.lookups.values():
            if lookup.topic:
                reader = RecordReader(registry=self._registry)
                with closing(LookupLoader(self._cluster, lookup, reader, lambda _: None)) as loader:
                    loader.fill()

    def process_as_stored(self, engine: Engine, topic: str, records: list[Message]) -> list[Processed]:
        """With the state that the topic's pipeline had for these records, or has now for those that it has not had."""
        assert isinstance(engine.rulesets, RuleSet)
        pipeline = next(iter(self._readers(topic, engine.rulesets)), None)
        if not (engine.trackers and pipeline):
            return list(engine.process(records))
        store = store_of(self._settings, pipeline.name, read_only=True)
        with closing(store.connection):
            if store_id := StateClaims(self._cluster, store).check():
                store.open(store_id, engine.trackers)
                engine.state = store
            return list(engine.process(records, source_id=self._cluster.topic_ids([topic]).get(topic)))

    def record(self, topic: str, partition: int, offset: int) -> Any:
        return read_record(self._cluster, topic, partition, offset)

    def explain(self, processed: Processed) -> Explanation:
        """For a record from Kafka. It also says where the verdict that a pipeline stored differs."""
        explanation, message = explain(processed), processed.message
        assert processed.trace
        pipelines = self._readers(str(message.topic()), processed.trace.program.ruleset)
        stored = (StoredVerdicts(self._cluster, each, self._registry) for each in pipelines)
        differences = (each.difference(message, processed.outcome) for each in stored)
        return replace(explanation, stored=tuple(filter(None, differences)))

    def last(self, topic: str, count: int) -> list[Message]:
        """Returns the newest records by timestamp, oldest first."""
        return list(read_last(self._cluster, topic, count))

    def _readers(self, topic: str, ruleset: RuleSet) -> list[PipelineSettings]:
        """The pipelines that read the topic: those with this rule set, if there are any."""
        readers = [each for each in self._settings.pipelines if topic in self._settings.topics(each)]
        return [each for each in pipelines_of(ruleset, self._settings) if each in readers] or readers

    def _options(self, topic: str) -> RecordOptions | None:
        """Those of a pipeline that reads the topic, or else of one that writes it."""
        settings = self._settings
        return min(settings.pipelines_using(topic), key=lambda each: topic not in settings.topics(each), default=None)
