"""The rule-set store: a topic with every version's definition, so that old results can still be explained."""

import json
from collections.abc import Iterable
from contextlib import suppress

from rulestream.kafka.clients import LARGEST_RECORD
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.reader import TopicReader
from rulestream.results.definition import RuleSetDefinition
from rulestream.rules.ruleset import RuleSet

RULESETS_SPEC = TopicSpec(1, config={"cleanup.policy": "compact", "max.message.bytes": str(LARGEST_RECORD)})


def publish_rulesets(cluster: Cluster, rulesets: Iterable[RuleSet]) -> None:
    topic, publisher = cluster.settings.rulesets_topic, cluster.publisher
    cluster.ensure_internal({topic: RULESETS_SPEC})
    for ruleset in rulesets:
        publisher.publish(topic, ruleset.version.encode(), json.dumps(ruleset.definition()).encode())


class RuleSetStore:
    """Reads and caches the topic's definitions. It is not thread-safe, and its reads may raise OutageError."""

    def __init__(self, cluster: Cluster) -> None:
        self._reader = TopicReader(cluster, cluster.settings.rulesets_topic)
        self._published: dict[str, RuleSetDefinition] = {}
        self._missing: set[str] = set()

    def get(self, version: str) -> RuleSetDefinition:
        """Returns an unknown definition if the topic does not have the version."""
        if version not in self._published and version not in self._missing and version not in self.read_all():
            # A version is published before its first result, so one that is missing now will stay missing.
            self._missing.add(version)
        return self._published.get(version) or RuleSetDefinition()

    def read_all(self) -> dict[str, RuleSetDefinition]:
        """Reads the topic to its end, and returns every definition by version."""
        for message in self._reader.read_to_end():
            with suppress(ValueError):
                if isinstance(content := json.loads(message.value() or b""), dict) and content:
                    self._published[(message.key() or b"").decode()] = RuleSetDefinition.from_content(content)
        return dict(self._published)

    def close(self) -> None:
        self._reader.close()
