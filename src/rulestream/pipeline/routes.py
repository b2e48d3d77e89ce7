"""Routes each input topic's records to its output, dead-letter and quarantine topics, and creates those topics."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import DEFAULT_MESSAGE_BYTES, Cluster, TopicSpec, output_spec
from rulestream.kafka.offsets import offset_log
from rulestream.kafka.partitions import BY_KEY
from rulestream.settings.model import PLACEHOLDER, PipelineSettings, checked_name, fill_template

log = logging.getLogger(__name__)

_FRAMING_BYTES = 1024  # what a batch's header and our own headers add to a record, at most
_STALE_AFTER_SECONDS = 60


@dataclass(frozen=True, slots=True)
class OutputTopic:
    topic: str
    keeps_partition: bool
    max_bytes: int
    """The limit for a record's key, value and headers together."""
    needs_key: bool

    def partition(self, of_input: int) -> int:
        return of_input if self.keeps_partition else BY_KEY


@dataclass(frozen=True, slots=True)
class Route:
    input_partitions: int
    output: OutputTopic
    dead_letter: OutputTopic
    quarantine: OutputTopic | None = None


class Router:
    """Caches the routes of one pipeline, and looks at the topics again every minute and after a failure."""

    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._routes: dict[str, Route] = {}
        self._described: dict[str, TopicSpec] = {}
        self._writable: set[str] = set()
        self._failed: set[str] = set()
        self._stale_at = 0.0
        self._mirrors: dict[tuple[str, str], bool] = {}
        """For an input and a destination: whether they have ever had the same number of partitions."""
        self._limits: dict[str, int] = {}
        self._guessed_limits: dict[tuple[str, str | None], int] = {}
        """By topic and its `max.message.bytes`, where the broker has rejected a batch below that limit."""

    def prepare(self) -> None:
        """Creates the missing topics of every input that is known so far."""
        pipeline, settings = self._pipeline, self._cluster.settings
        named = dict.fromkeys(pipeline.named_inputs, TopicSpec())
        if settings.create_topics:
            for topic in self._cluster.missing(named):
                log.warning("the input %s is missing, so it is made with the broker's defaults", topic)
            self._cluster.ensure(named)
        self._refresh()
        self._cluster.ensure(named | self.specs(named))
        for topic in named:
            self.route(topic)
        if matched := [topic for topic in self.inputs() if topic not in named]:
            try:
                self._cluster.ensure(self.specs(matched))
                for topic in matched:
                    self.route(topic)
            except SetupError as error:
                # It pauses only the topics concerned, when their records come.
                log.warning("%s", error, extra={"pipeline": pipeline.name})

    def route(self, topic: str, partition: int = 0) -> Route:
        """Returns the route for a record of that partition."""
        route = self._routes.get(topic)
        if time.monotonic() > self._stale_at or (route and partition >= route.input_partitions):
            self._refresh()
        if topic not in self._routes:
            names = self.destinations(topic)
            if any(self._describe(name).partitions < 0 for name in names.values()):
                self._cluster.ensure(self.specs([topic]))
            # The broker that answers may not have heard of a partition that another has already served.
            partitions = max(len(self._cluster.partitions(topic)), partition + 1)
            targets = {key: self._output_topic(topic, partitions, key, name) for key, name in names.items()}
            self._routes[topic] = Route(partitions, **targets)
        return self._routes[topic]

    def inputs(self) -> list[str]:
        existing = self._cluster.topic_names() if self._pipeline.input_patterns else []
        return self._cluster.settings.topics(self._pipeline).among({*existing, *self._pipeline.named_inputs})

    def destinations(self, topic: str) -> dict[str, str]:
        """The topics that an input's records go to, by the setting that names each."""
        names = {}
        for key, template in self._pipeline.destinations.items():
            try:
                names[key] = checked_name(fill_template(template, topic))
            except ValueError as error:
                raise SetupError(f"{template} cannot be filled with {topic}: {error}") from None
        return names

    def specs(self, topics: Iterable[str]) -> dict[str, TopicSpec]:
        """Returns the specs that the destinations of these inputs would be created with."""
        specs = {}
        for topic in topics:
            for key, name in self.destinations(topic).items():
                if name not in specs:
                    is_shared = self._is_shared(key)
                    inputs = [self._describe(each) for each in ({topic, *self.inputs()} if is_shared else [topic])]
                    # Compaction would let one table's key remove another's, or one dead letter remove the one before.
                    may_compact = key == "output" and not is_shared
                    specs[name] = output_spec(
                        inputs, may_compact=may_compact, accepts_any_timestamp=key == "dead_letter"
                    )
        return specs

    def max_batch_bytes(self) -> int:
        """The lowest size limit among the destinations."""
        return min(self._limits.values(), default=DEFAULT_MESSAGE_BYTES) - _FRAMING_BYTES

    def recover(self, oversized: Iterable[str]) -> None:
        """After an aborted batch: halves the assumed limit of topics that found it too large, and refreshes all routes.

        The lower limit lapses if the topic's `max.message.bytes` turns out to have changed.
        """
        for topic in oversized:
            if topic in self._limits and topic in self._described:
                setting = self._described[topic].config.get("max.message.bytes")
                self._guessed_limits[topic, setting] = max(self._limits[topic] // 2, 2 * _FRAMING_BYTES)
        self._refresh()

    def mark_failed(self, topics: Iterable[str]) -> None:
        """Routes nothing to these topics until they look healthy, because a failing write blocks all topics."""
        self._failed.update(topics)

    def _refresh(self) -> None:
        self._routes.clear()
        self._described.clear()
        self._writable.clear()
        self._stale_at = time.monotonic() + _STALE_AFTER_SECONDS

    def _is_shared(self, key: str) -> bool:
        """Whether several inputs may feed the destination that this setting names."""
        pipeline = self._pipeline
        return PLACEHOLDER not in pipeline.destinations[key] and (
            len(pipeline.input) > 1 or bool(pipeline.input_patterns)
        )

    def _has_other_writers(self, topic: str) -> bool:
        settings = self._cluster.settings
        others = [each for each in settings.pipelines if each.name != self._pipeline.name]
        return any(topic in each.written(to) for each in others for to in each.destinations.values())

    def _describe(self, topic: str) -> TopicSpec:
        found = self._described.get(topic) or self._cluster.describe(topic)
        if found.partitions > 0:
            self._described[topic] = found
        return found

    def _output_topic(self, source: str, input_partitions: int, key: str, topic: str) -> OutputTopic:
        if topic not in self._writable:
            if self._cluster.denied(topic, "Write"):
                raise SetupError(f"our login may not write to {topic}; allow Write on that topic")
            self._writable.add(topic)
        found, configured = self._describe(topic), self._cluster.settings.kafka.get("message.max.bytes")
        if topic in self._failed and not self._cluster.describe(topic).takes_writes:
            raise OutageError(f"a partition of {topic} has no leader, or fewer than min.insync.replicas in sync")
        self._failed.discard(topic)
        setting = found.config.get("max.message.bytes")
        limit = int(self._guessed_limits.get((topic, setting)) or setting or configured or DEFAULT_MESSAGE_BYTES)
        self._limits[topic] = limit = min(limit, int(configured or limit))
        # Growing a topic that others write to would move their keys.
        if self._is_shared(key) or self._has_other_writers(topic):
            keeps_partition = found.partitions == input_partitions
        else:
            keeps_partition = self._is_mirror(source, input_partitions, topic, found.partitions)
        return OutputTopic(topic, keeps_partition, limit - _FRAMING_BYTES, found.is_compacted)

    def _is_mirror(self, source: str, input_partitions: int, topic: str, partitions: int) -> bool:
        """A destination grows with its input: folding two partitions into one could reorder a key's changes."""
        ids, offsets = self._cluster.topic_ids([source, topic]), offset_log(self._cluster)
        # By id, so that a topic that is recreated with another count starts afresh.
        pair = ids.get(source) or source, ids.get(topic) or topic
        if partitions == input_partitions and not self._mirrors.get(pair):
            offsets.record_mirror(*pair)
            self._mirrors[pair] = True
        elif pair not in self._mirrors:
            self._mirrors[pair] = offsets.is_mirror(*pair)
        if self._mirrors[pair] and partitions < input_partitions:
            try:
                if not self._cluster.settings.create_topics:
                    raise SetupError("create_topics is false")
                self._cluster.add_partitions(topic, input_partitions)
            except SetupError as error:
                self._mirrors[pair] = False
                message = "%s has gained partitions, so records are placed in %s by key until it has %d too: %s"
                log.warning(message, source, topic, input_partitions, error, extra={"pipeline": self._pipeline.name})
        return self._mirrors[pair]
