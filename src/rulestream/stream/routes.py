"""Where each input's records go, and the topics that this takes."""

import logging
import time
from dataclasses import dataclass

from rulestream.errors import SetupError
from rulestream.settings.model import PipelineSettings
from rulestream.settings.topics import HOLE, checked_name, filled
from rulestream.stream.cluster import Cluster, TopicPlan

log = logging.getLogger(__name__)

BY_KEY = -1
_USUAL_LIMIT = 1_048_588
_ROOM_FOR_RESULTS = 4 << 20
_FRAMING = 1024  # what a batch's header and our own headers add to a record, at most
_STALE_AFTER_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Target:
    topic: str
    keeps_partition: bool
    room: int
    """For a record's key, value and headers."""
    needs_key: bool

    def partition(self, of_input: int) -> int:
        return of_input if self.keeps_partition else BY_KEY


@dataclass(frozen=True, slots=True)
class Route:
    output: Target
    dead_letter: Target
    quarantine: Target | None = None


class Routes:
    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._known: dict[str, tuple[Route, float]] = {}
        self._limits: dict[str, int] = {}
        self._guesses: dict[str, int] = {}

    def prepare(self) -> None:
        """Sees to it that every topic is there, as far as the inputs are known."""
        pipeline, settings = self._pipeline, self._cluster.settings
        named = dict.fromkeys(pipeline.named_inputs, TopicPlan())
        if settings.create_topics:
            for topic in self._cluster.missing(named):
                log.warning("the input %s is missing, so it is made with the broker's defaults", topic)
            self._cluster.ensure(named)
        inputs = self._inputs()
        self._cluster.ensure(named | {name: plan for topic in inputs for name, plan in self._plans(topic).items()})
        for topic in inputs:
            self.of(topic)

    def of(self, topic: str) -> Route:
        """Looks again now and then, since a topic can gain partitions."""
        route, expiry = self._known.get(topic, (None, 0))
        if route is None or time.monotonic() > expiry:
            names = {key: self._name(template, topic) for key, template in self._pipeline.destinations.items()}
            if self._cluster.missing(names.values()):
                self._cluster.ensure(self._plans(topic))
            partitions = len(self._cluster.partitions(topic))
            route = Route(**{key: self._target(name, partitions) for key, name in names.items()})
            self._known[topic] = route, time.monotonic() + _STALE_AFTER_SECONDS
        return route

    @property
    def least_room(self) -> int:
        return min(self._limits.values(), default=_USUAL_LIMIT) - _FRAMING

    def note_refusal(self, topic: str) -> None:
        """The broker found a batch too large. Where its limit cannot be read, each refusal halves our guess."""
        self._guesses[topic] = max(self._limits[topic] // 2, 2 * _FRAMING)

    def forget(self) -> None:
        self._known.clear()

    def _target(self, topic: str, input_partitions: int) -> Target:
        found, wanted = self._cluster.describe(topic), self._cluster.settings.kafka.get("message.max.bytes")
        limit = int(found.config.get("max.message.bytes") or self._guesses.get(topic) or wanted or _USUAL_LIMIT)
        self._limits[topic] = limit = min(limit, int(wanted or limit))
        return Target(topic, found.partitions == input_partitions, limit - _FRAMING, found.is_compacted)

    def _inputs(self) -> list[str]:
        existing = self._cluster.topic_names() if self._pipeline.input_patterns else []
        return self._cluster.settings.topics(self._pipeline).among({*existing, *self._pipeline.named_inputs})

    def _plans(self, topic: str) -> dict[str, TopicPlan]:
        plans = {}
        for key, template in self._pipeline.destinations.items():
            is_shared = HOLE not in template and (len(self._pipeline.input) > 1 or bool(self._pipeline.input_patterns))
            sources = [self._cluster.describe(name) for name in ({topic, *self._inputs()} if is_shared else [topic])]
            # Compaction would let one table's key remove another's, or one set-aside record remove the one before.
            plans[self._name(template, topic)] = _plan(sources, may_compact=key == "output" and not is_shared)
        return plans

    def _name(self, template: str, topic: str) -> str:
        try:
            return checked_name(filled(template, topic))
        except ValueError as error:
            raise SetupError(f"{template} cannot be filled with {topic}: {error}") from None


def _plan(sources: list[TopicPlan], may_compact: bool) -> TopicPlan:
    def greatest(name: str, usual: int) -> int:
        values = [int(source.config.get(name, usual)) for source in sources]
        return -1 if -1 in values else max(values)

    config = {
        "cleanup.policy": sources[0].config.get("cleanup.policy", "delete") if may_compact else "delete",
        "max.message.bytes": str(min(greatest("max.message.bytes", _USUAL_LIMIT) + _ROOM_FOR_RESULTS, 2**31 - 1)),
        "message.timestamp.type": "CreateTime",
    }
    if all(source.config for source in sources):
        config |= {name: str(greatest(name, -1)) for name in ("retention.ms", "retention.bytes")}
        config["delete.retention.ms"] = str(greatest("delete.retention.ms", 0))
    if any(source.config.get("cleanup.policy") == "compact" for source in sources):
        # Such an input keeps a record for ever, whatever its timestamp.
        config |= {"retention.ms": "-1", "retention.bytes": "-1"}
    return TopicPlan(max(each.partitions for each in sources), max(each.replication for each in sources), config)
