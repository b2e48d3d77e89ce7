"""The rule-sets topic: every version's definition, so that a result can be explained whatever the file says now."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from rulestream.kafka.clients import LARGEST_RECORD
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.reader import TopicReader
from rulestream.rules.ruleset import RuleSet

RULESETS_PLAN = TopicSpec(1, config={"cleanup.policy": "compact", "max.message.bytes": str(LARGEST_RECORD)})


def publish_rulesets(cluster: Cluster, rulesets: Iterable[RuleSet]) -> None:
    topic, publisher = cluster.settings.rulesets_topic, cluster.publisher
    cluster.ensure_internal({topic: RULESETS_PLAN})
    for ruleset in rulesets:
        publisher.publish(topic, ruleset.version.encode(), json.dumps(ruleset.definition()).encode())


class RuleSetStore:
    """For one thread."""

    def __init__(self, cluster: Cluster) -> None:
        self._reader = TopicReader(cluster, cluster.settings.rulesets_topic)
        self._definitions: dict[str, dict[str, Any] | None] = {}

    def definition(self, version: str) -> dict[str, Any] | None:
        """Reads the topic to its end the first time that a version is not at hand. May raise OutageError."""
        if version not in self._definitions:
            self.read_all()
        # A version is published before its first result, so one that is missing now will stay missing.
        return self._definitions.setdefault(version, None)

    def read_all(self) -> dict[str, dict[str, Any]]:
        for message in self._reader.read_to_end():
            with suppress(ValueError):
                if isinstance(definition := json.loads(message.value() or b""), dict):
                    self._definitions[(message.key() or b"").decode()] = definition
        return {version: definition for version, definition in self._definitions.items() if definition}

    def close(self) -> None:
        self._reader.close()
