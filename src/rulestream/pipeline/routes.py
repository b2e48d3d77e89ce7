"""Where each input's records go, and the topics that this takes."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import DEFAULT_MESSAGE_BYTES, Cluster, TopicSpec, output_spec
from rulestream.kafka.offsets import offset_log
from rulestream.settings.model import PLACEHOLDER, PipelineSettings, checked_name, fill_template

log = logging.getLogger(__name__)

BY_KEY = -1
_FRAMING = 1024  # what a batch's header and our own headers add to a record, at most
_STALE_AFTER_SECONDS = 60


@dataclass(frozen=True, slots=True)
class OutputTopic:
    topic: str
    keeps_partition: bool
    max_bytes: int
    """For a record's key, value and headers."""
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
    def __init__(self, cluster: Cluster, pipeline: PipelineSettings) -> None:
        self._cluster = cluster
        self._pipeline = pipeline
        self._known: dict[str, Route] = {}
        self._described: dict[str, TopicSpec] = {}
        self._writable: set[str] = set()
        self._failed: set[str] = set()
        self._stale_at = 0.0
        self._mirrors: dict[tuple[str, str], bool] = {}
        """For an input and a destination: whether they have ever had the same number of partitions."""
        self._limits: dict[str, int] = {}
        self._guesses: dict[tuple[str, str | None], int] = {}
        """By topic and its setting for the largest record, where the broker has rejected a smaller one."""

    def prepare(self) -> None:
        """Sees to it that every topic is there, as far as the inputs are known."""
        pipeline, settings = self._pipeline, self._cluster.settings
        named = dict.fromkeys(pipeline.named_inputs, TopicSpec())
        if settings.create_topics:
            for topic in self._cluster.missing(named):
                log.warning("the input %s is missing, so it is made with the broker's defaults", topic)
            self._cluster.ensure(named)
        self.forget()
        self._cluster.ensure(named | self.plans(named))
        for topic in named:
            self.of(topic)
        if matched := [topic for topic in self.inputs() if topic not in named]:
            try:
                self._cluster.ensure(self.plans(matched))
                for topic in matched:
                    self.of(topic)
            except SetupError as error:
                # It pauses only the topics concerned, when their records come.
                log.warning("%s", error, extra={"pipeline": pipeline.name})

    def of(self, topic: str, partition: int = 0) -> Route:
        """For a record of that partition. It looks at the topics again now and then."""
        route = self._known.get(topic)
        if time.monotonic() > self._stale_at or (route and partition >= route.input_partitions):
            self.forget()
        if topic not in self._known:
            names = self.destinations(topic)
            if any(self._describe(name).partitions < 0 for name in names.values()):
                self._cluster.ensure(self.plans([topic]))
            # The broker that answers may not have heard of a partition that another has already served.
            partitions = max(len(self._cluster.partitions(topic)), partition + 1)
            targets = {key: self._target(topic, partitions, key, name) for key, name in names.items()}
            self._known[topic] = Route(partitions, **targets)
        return self._known[topic]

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

    def plans(self, topics: Iterable[str]) -> dict[str, TopicSpec]:
        """What the destinations of these inputs would be created with."""
        plans = {}
        for topic in topics:
            for key, name in self.destinations(topic).items():
                if name not in plans:
                    is_shared = self._is_shared(key)
                    inputs = [self._describe(each) for each in ({topic, *self.inputs()} if is_shared else [topic])]
                    # Compaction would let one table's key remove another's, or one dead letter remove the one before.
                    may_compact = key == "output" and not is_shared
                    plans[name] = output_spec(inputs, may_compact=may_compact, takes_any_time=key == "dead_letter")
        return plans

    @property
    def least_room(self) -> int:
        return min(self._limits.values(), default=DEFAULT_MESSAGE_BYTES) - _FRAMING

    def note_refusal(self, topic: str) -> None:
        """The broker found a batch too large. Unless its setting turns out to have changed, that halves our guess."""
        if topic in self._limits and topic in self._described:
            setting = self._described[topic].config.get("max.message.bytes")
            self._guesses[topic, setting] = max(self._limits[topic] // 2, 2 * _FRAMING)

    def note_failure(self, topics: Iterable[str]) -> None:
        """Nothing more is routed to these until they look well: a write that fails holds up all topics for long."""
        self._failed.update(topics)

    def forget(self) -> None:
        self._known.clear()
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

    def _target(self, source: str, input_partitions: int, key: str, topic: str) -> OutputTopic:
        if topic not in self._writable:
            if self._cluster.denied(topic, "Write"):
                raise SetupError(f"our login may not write to {topic}; allow Write on that topic")
            self._writable.add(topic)
        found, wanted = self._describe(topic), self._cluster.settings.kafka.get("message.max.bytes")
        if topic in self._failed and not self._cluster.describe(topic).takes_writes:
            raise OutageError(f"a partition of {topic} has no leader, or fewer than min.insync.replicas in sync")
        self._failed.discard(topic)
        setting = found.config.get("max.message.bytes")
        limit = int(self._guesses.get((topic, setting)) or setting or wanted or DEFAULT_MESSAGE_BYTES)
        self._limits[topic] = limit = min(limit, int(wanted or limit))
        # Growing a topic that others write to would move their keys.
        if self._is_shared(key) or self._has_other_writers(topic):
            keeps_partition = found.partitions == input_partitions
        else:
            keeps_partition = self._is_mirror(source, input_partitions, topic, found.partitions)
        return OutputTopic(topic, keeps_partition, limit - _FRAMING, found.is_compacted)

    def _is_mirror(self, source: str, input_partitions: int, topic: str, partitions: int) -> bool:
        """A destination grows with its input: folding two partitions into one could reorder a key's changes."""
        ids, log_of_offsets = self._cluster.topic_ids([source, topic]), offset_log(self._cluster)
        # By id, so that a topic that is recreated with another count starts afresh.
        pair = ids.get(source) or source, ids.get(topic) or topic
        if partitions == input_partitions and not self._mirrors.get(pair):
            log_of_offsets.note_mirror(*pair)
            self._mirrors[pair] = True
        elif pair not in self._mirrors:
            self._mirrors[pair] = log_of_offsets.is_mirror(*pair)
        if self._mirrors[pair] and partitions < input_partitions:
            try:
                if not self._cluster.settings.create_topics:
                    raise SetupError("create_topics is false")
                self._cluster.add_partitions(topic, input_partitions)
            except SetupError as error:
                self._mirrors[pair] = False
                words = "%s has gained partitions, so records are placed in %s by key until it has %d too: %s"
                log.warning(words, source, topic, input_partitions, error, extra={"pipeline": self._pipeline.name})
        return self._mirrors[pair]
