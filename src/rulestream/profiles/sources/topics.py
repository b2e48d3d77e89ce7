"""A topic's rows, in any format, and what its rule sets call sensitive."""

import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Path
from rulestream.expr.values import Row
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import TimeOrderedReader
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.profiles.model import Origin, Profile
from rulestream.profiles.sources.base import RecordSource, SourceTable
from rulestream.results.definition import RuleSetDefinition
from rulestream.rules.loader import load_ruleset
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)


class TopicRows:
    """Decodes a topic's records with the options of the pipelines that read or write it. Not thread-safe."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        settings = cluster.settings
        pipelines = settings.pipelines_using(topic)
        rulesets = [load_ruleset(path) for each in pipelines for path in each.ruleset_files]
        self.sensitive: frozenset[Path] = frozenset().union(*(ruleset.sensitive for ruleset in rulesets))
        """Grows as results name other rule sets."""
        registry = settings.registry_client()
        types = rulesets[0].types if len(rulesets) == 1 else None
        self._reader = RecordReader(pipelines[0] if pipelines else None, registry, types)
        self._cluster = cluster
        self._versions = {ruleset.version for ruleset in rulesets}

    def row(self, message: Any) -> Row | None:
        """Returns None for a delete, a tombstone and the like. Raises BadRecordError or OutageError."""
        record = self._reader.read(message)
        if record.result and (version := record.result.version) not in self._versions:
            self._add_sensitive_paths(version)
        return record.row

    def _add_sensitive_paths(self, version: str) -> None:
        definition = RuleSetDefinition()
        if self._cluster.partitions(self._cluster.settings.rulesets_topic):
            with closing(RuleSetStore(self._cluster)) as store:
                definition = store.get(version)
        if definition.is_known:
            self.sensitive |= definition.redactor.paths
        else:
            log.warning("rule set %s was never published here, so name its sensitive paths yourself", version)
        self._versions.add(version)


class TopicSource(RecordSource):
    def __init__(self, settings: Settings, topic: str) -> None:
        self.origin = Origin(name=settings.name, kind="topic")
        self._cluster, self._topic = Cluster(settings), topic
        self._rows = TopicRows(self._cluster, topic)

    def tables(self, names: Sequence[str]) -> list[SourceTable]:
        self._cluster.require_topic(self._topic)
        return [SourceTable(names[0] if names else self._topic)]

    def rows(self, table: SourceTable, reference: Profile | None = None) -> Generator[Row, None, None]:
        with closing(TimeOrderedReader(self._cluster, self._topic)) as reader:
            for message in reader.read_to_end():
                try:
                    if (row := self._rows.row(message)) is not None:
                        self.sensitive |= self._rows.sensitive
                        yield row
                except BadRecordError:
                    self.unreadable += 1
