"""A topic's rows, in any format, and what its rule sets call sensitive."""

import logging
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

from rulestream.codecs.registry import Registry
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.expr.paths import Path
from rulestream.expr.values import Row
from rulestream.formatting import did_you_mean
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import TimeOrderedReader
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.profiles.model import Origin, Profile, paths_of
from rulestream.profiles.sources.base import SourceTable
from rulestream.rules.loader import load_ruleset
from rulestream.settings.model import PipelineSettings, Settings

log = logging.getLogger(__name__)

_SILENCE_SECONDS = 30


class TopicRows:
    """Reads as the pipelines that read or write the topic do. For one thread."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        settings = cluster.settings
        pipelines = [each for each in settings.pipelines if _touches(settings, each, topic)]
        files = [each.ruleset for each in pipelines]
        rulesets = [
            load_ruleset(path) for file in files for path in (file.values() if isinstance(file, dict) else [file])
        ]
        self.sensitive: frozenset[Path] = frozenset().union(*(ruleset.sensitive for ruleset in rulesets))
        """Grows as results name other rule sets."""
        registry = Registry(settings.registry) if settings.registry else None
        types = rulesets[0].types if len(rulesets) == 1 else None
        self._reader = RecordReader(pipelines[0] if pipelines else None, registry, types)
        self._cluster = cluster
        self._versions = {ruleset.version for ruleset in rulesets}

    def row(self, message: Any) -> Row | None:
        """None for a delete, a tombstone and the like. Raises BadRecordError or OutageError."""
        reading = self._reader.read(message.value(), message)
        if reading.result and (version := str(reading.result["version"])) not in self._versions:
            self._learn_of(version)
        return reading.row

    def _learn_of(self, version: str) -> None:
        definition = None
        if self._cluster.partitions(self._cluster.settings.rulesets_topic):
            with closing(RuleSetStore(self._cluster)) as archive:
                definition = archive.definition(version)
        if definition is None:
            log.warning("rule set %s was never published here, so name its sensitive paths yourself", version)
        self.sensitive |= paths_of((definition or {}).get("sensitive", ()))
        self._versions.add(version)


class TopicSource:
    def __init__(self, settings: Settings, topic: str) -> None:
        self.origin = Origin(name=settings.name, kind="topic")
        self.unreadable = 0
        self.sensitive: frozenset[Path] = frozenset()
        self._cluster, self._topic = Cluster(settings), topic
        self._rows = TopicRows(self._cluster, topic)

    def tables(self, names: Sequence[str]) -> list[SourceTable]:
        if not self._cluster.partitions(self._topic):
            raise SetupError(f"there is no topic {self._topic}{did_you_mean(self._topic, self._cluster.topic_names())}")
        return [SourceTable(names[0] if names else self._topic)]

    def rows(self, table: SourceTable, reference: Profile | None = None) -> Generator[Row, None, None]:
        for message in self._messages():
            try:
                if (row := self._rows.row(message)) is not None:
                    self.sensitive |= self._rows.sensitive
                    yield row
            except BadRecordError:
                self.unreadable += 1

    def _messages(self) -> Generator[Any, None, None]:
        """From the earliest to where the topic ended when reading began."""
        group = self._cluster.settings.group("read", self._topic)
        with closing(TimeOrderedReader(self._cluster, self._topic, group, {})) as timeline:
            ends, heard = timeline.ends(), time.monotonic()
            while ends:
                timeline.fetch(0.05)
                for message in timeline.ready():
                    if message.offset() < ends.get(message.partition(), 0):
                        yield message
                    if message.offset() + 1 >= ends.get(message.partition(), 0):
                        ends.pop(message.partition(), None)
                    heard = time.monotonic()
                if timeline.is_caught_up:
                    return
                if time.monotonic() - heard > _SILENCE_SECONDS:
                    raise OutageError(f"cannot read {self._topic} to its end: nothing came for {_SILENCE_SECONDS} s")


def _touches(settings: Settings, pipeline: PipelineSettings, topic: str) -> bool:
    choices = [settings.topics(pipeline), *(settings.topics(pipeline, to) for to in pipeline.destinations.values())]
    return any(choice.among([topic]) for choice in choices)
