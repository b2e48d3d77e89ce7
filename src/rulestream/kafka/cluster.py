"""The admin API: which topics and groups exist, how topics are configured, and creating missing ones."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclOperation,
    AdminClient,
    ClusterMetadata,
    ConfigResource,
    ConfigSource,
    OffsetSpec,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from rulestream.errors import OutageError, SetupError
from rulestream.formatting import did_you_mean
from rulestream.kafka.clients import ClientFactory, Publisher, as_outage, reason
from rulestream.kafka.partitions import Partition
from rulestream.settings.kafka import uses_msk_iam
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)


DEFAULT_MESSAGE_BYTES = 1_048_588
_RESULT_HEADROOM_BYTES = 4 << 20
_DEFAULT_REPLICATION = 3
_NO_LIMIT = str(2**63 - 1)
REQUEST_SECONDS = 5.0
_TRANSIENT = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError.REQUEST_TIMED_OUT, KafkaError.NOT_CONTROLLER)
_COORDINATOR_NOT_READY = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)
_NOT_VISIBLE = (
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.LEADER_NOT_AVAILABLE,
)


@dataclass(frozen=True)
class TopicSpec:
    """How a topic is configured, or should be. -1 stands for the broker's default."""

    partitions: int = -1
    replication: int = -1
    config: Mapping[str, str] = field(default_factory=dict)
    overrides: frozenset[str] = frozenset()
    """Of an existing topic: the keys of `config` that are set on it, rather than on the brokers."""
    in_sync: int = 0
    """Of an existing topic: the fewest replicas that any partition has in sync. 0 if one has no leader."""

    @property
    def takes_writes(self) -> bool:
        return self.in_sync >= min(int(self.config.get("min.insync.replicas", 1)), self.replication)

    @property
    def is_compacted(self) -> bool:
        return "compact" in self.config.get("cleanup.policy", "")


def _greatest(values: Iterable[str]) -> str:
    """-1 means no limit."""
    numbers = [int(value) for value in values]
    return str(-1 if -1 in numbers else max(numbers))


def _least(values: Iterable[str]) -> str:
    return str(min(map(int, values)))


def _any(values: Iterable[str]) -> str:
    return str("true" in values).lower()


def _all(values: Iterable[str]) -> str:
    return str("false" not in values).lower()


_Safest = dict[str, Callable[[Iterable[str]], str]]
"""For each setting, how to choose among several inputs' values."""

_DURABILITY: _Safest = {
    "min.insync.replicas": _greatest,
    "unclean.leader.election.enable": _all,
    "flush.messages": _least,
    "flush.ms": _least,
}
_STORAGE: _Safest = {
    "remote.storage.enable": _any,
    "local.retention.ms": _greatest,
    "local.retention.bytes": _greatest,
    "message.timestamp.after.max.ms": _greatest,
}
_COMPACTION: _Safest = {"min.compaction.lag.ms": _greatest, "max.compaction.lag.ms": _greatest}


def output_spec(inputs: Sequence[TopicSpec], *, may_compact: bool, accepts_any_timestamp: bool) -> TopicSpec:
    """Returns the spec of an output, quarantine or dead-letter topic: as durable and permissive as its inputs."""
    sizes = [each.config.get("max.message.bytes", str(DEFAULT_MESSAGE_BYTES)) for each in inputs]
    config = {
        "cleanup.policy": inputs[0].config.get("cleanup.policy", "delete") if may_compact else "delete",
        "max.message.bytes": str(min(int(_greatest(sizes)) + _RESULT_HEADROOM_BYTES, 2**31 - 1)),
        "message.timestamp.type": "CreateTime",
    }
    config |= _inherited(inputs, _DURABILITY | _STORAGE | (_COMPACTION if may_compact else {}))
    if all(each.config for each in inputs):
        for name in ("retention.ms", "retention.bytes", "delete.retention.ms"):
            if all(name in each.config for each in inputs):
                config[name] = _greatest(each.config[name] for each in inputs)
    if any(each.config.get("cleanup.policy") == "compact" for each in inputs):
        # Such an input keeps a record for ever, whatever its timestamp.
        config |= {"retention.ms": "-1", "retention.bytes": "-1"}
    # A record keeps its timestamp and ages while it waits, so the input's limit on age would be too strict here.
    unlimited = ["message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"]
    if accepts_any_timestamp:
        unlimited.append("message.timestamp.after.max.ms")
    for name in unlimited:
        config.pop(name, None)
        if any(each.config.get(name, _NO_LIMIT) != _NO_LIMIT or name in each.overrides for each in inputs):
            config[name] = _NO_LIMIT
    return TopicSpec(max(each.partitions for each in inputs), max(each.replication for each in inputs), config)


def replicated_like(data: Sequence[TopicSpec], spec: TopicSpec, brokers: int) -> TopicSpec:
    """Makes an internal topic as durable as the data topics. Without any, it gets up to three replicas."""
    replication = max((each.replication for each in data), default=min(_DEFAULT_REPLICATION, brokers))
    return replace(spec, replication=replication, config={**_inherited(data, _DURABILITY), **spec.config})


def _inherited(inputs: Sequence[TopicSpec], safest: _Safest) -> dict[str, str]:
    """Copies only topic-level overrides: the brokers' defaults apply anyway, and hosted clusters forbid many keys."""
    return {
        name: choose([each.config[name] for each in inputs if name in each.config])
        for name, choose in safest.items()
        if any(name in each.overrides for each in inputs)
    }


class Cluster:
    """Thread-safe. Each call blocks for a few seconds at most, and may raise OutageError."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.clients = ClientFactory(settings)
        self.admin: AdminClient = self.clients.admin()
        self._group_admin = self.admin
        self.brokers = 0
        """How many were up at the latest answer."""
        self._has_answered = self._has_controller = False
        self._publisher: Publisher | None = None
        self._lock = threading.Lock()

    @property
    def publisher(self) -> Publisher:
        """One for the whole process, since each client costs threads and file descriptors."""
        with self._lock:
            self._publisher = self._publisher or Publisher(self.clients)
            return self._publisher

    @property
    def has_admin_api(self) -> bool:
        """False for the embedded broker, which has no controller to send admin requests to."""
        if not self._has_answered:
            self.check_reachable()
        return self._has_controller

    def check_reachable(self) -> None:
        """Raises SetupError if the login or the certificate is wrong."""
        self._metadata(self.settings.rulesets_topic)

    def poll_events(self) -> None:
        """Drains the admin client's errors and log lines, which pile up during an outage."""
        for admin in {self.admin, self._group_admin}:
            admin.poll(0)

    def topic_names(self) -> list[str]:
        return list(self._metadata(None).topics)

    def partitions(self, topic: str) -> list[int]:
        """Returns the partition numbers, or none if the topic does not exist."""
        return list(range(self._layout(topic).partitions))

    def require_topic(self, topic: str) -> None:
        """Raises SetupError if it is missing. Asking for it by name would make some brokers create it."""
        if topic not in (names := self.topic_names()):
            raise SetupError(f"there is no topic {topic}{did_you_mean(topic, names)}")

    def topic_ids(self, topics: Collection[str]) -> dict[str, str | None]:
        """Returns each topic's id, which changes when the topic is recreated, or None before Kafka 2.8.

        Topics that are missing, or hidden from our login, are left out.
        """
        if not self.has_admin_api:
            return dict.fromkeys(topics)
        return {name: _id_text(found.topic_id) for name, found in self._descriptions(topics).items()}

    def denied(self, topic: str, *operations: str) -> list[str]:
        """Returns those of the operations, such as Read and Write, that an existing topic's ACLs deny to our login."""
        found = self._descriptions([topic], with_operations=True).get(topic) if self.has_admin_api else None
        if not found or not found.authorized_operations:
            return []
        return [each for each in operations if AclOperation[each.upper()] not in found.authorized_operations]

    def offset_ranges(self, partitions: Collection[Partition]) -> dict[Partition, range]:
        """Returns each partition's offsets from the earliest to the log end, open transactions included."""
        starts, ends = self._offsets(partitions, OffsetSpec.earliest()), self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return {where: range(starts[where], ends[where]) for where in partitions}

    def describe(self, topic: str) -> TopicSpec:
        """Returns the topic's spec, without `config` if `create_topics` is off or we may not read it."""
        return self.inspect(topic) if self.settings.create_topics else self._layout(topic)

    def inspect(self, topic: str) -> TopicSpec:
        """Like `describe`, but reads `config` whatever `create_topics` says."""
        layout = self._layout(topic)
        if layout.partitions < 0:
            return layout
        resource = ConfigResource(ResourceType.TOPIC, topic)
        try:
            entries = self.admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)[resource].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                return layout
            raise OutageError(f"cannot read the settings of topic {topic}: {reason(error)}") from None
        config = {name: entry.value for name, entry in entries.items()}
        own = [name for name, entry in entries.items() if entry.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value]
        return replace(layout, config=config, overrides=frozenset(own))

    def missing(self, topics: Iterable[str]) -> list[str]:
        return [topic for topic in topics if not self.partitions(topic)]

    def ensure(self, specs: Mapping[str, TopicSpec]) -> None:
        """Creates those that are missing, or raises a SetupError that says which to create."""
        missing = {topic: specs[topic] for topic in self.missing(specs)}
        if missing and self.settings.create_topics:
            self._create(missing)
        deadline = time.monotonic() + (REQUEST_SECONDS if self.settings.create_topics else 1)
        while missing := {topic: specs[topic] for topic in self.missing(missing)}:
            if time.monotonic() < deadline:
                time.sleep(0.05)
            elif self.settings.create_topics:
                raise OutageError(f"the brokers do not show the new topics yet: {', '.join(missing)}")
            else:
                raise SetupError(f"create_topics is false, so create these topics: {_format_specs(missing)}")

    def ensure_internal(self, specs: Mapping[str, TopicSpec]) -> None:
        """Like `ensure`, for rulestream's own topics, which are replicated like the pipelines' inputs."""
        if missing := self.missing(specs):
            existing = self.topic_names()
            inputs = {topic for each in self.settings.pipelines for topic in self.settings.topics(each).among(existing)}
            data = [self.describe(topic) for topic in sorted(inputs)]
            self.ensure({topic: replicated_like(data, specs[topic], self.brokers) for topic in missing})

    def why_unusable(self, topic: str, spec: TopicSpec, *operations: str) -> str | None:
        """Creates an internal topic that a service can do without. Returns what the operator has to do, if anything."""
        # Unlike asking for its partitions, this does not make a broker create the topic with the wrong settings.
        if not self.topic_ids([topic]):
            if not self.settings.create_topics:
                return f"create the topic {_format_specs({topic: spec})}, and allow {' and '.join(operations)} on it"
            try:
                self.ensure_internal({topic: spec})
            except SetupError as error:
                return str(error)
        if denied := self.denied(topic, *operations):
            return f"allow {' and '.join(denied)} on the topic {topic}"
        return None

    @contextmanager
    def restoring(self, specs: Mapping[str, TopicSpec]) -> Iterator[None]:
        """Wraps writes to internal topics: after a failure it recreates any that were deleted, for the retry."""
        try:
            yield
        except OutageError:
            self.ensure_internal(specs)
            raise

    def add_partitions(self, topic: str, total: int) -> None:
        """Raises SetupError if the brokers reject the request."""
        try:
            self.admin.create_partitions([NewPartitions(topic, total)], request_timeout=REQUEST_SECONDS)[topic].result()
        except KafkaException as error:
            # Invalid means that someone else was quicker.
            if error.args[0].code() != KafkaError.INVALID_PARTITIONS:
                kind = OutageError if error.args[0].code() in _TRANSIENT else SetupError
                raise kind(f"cannot add partitions to {topic}: {reason(error)}") from None
        else:
            log.info("topic %s now has %d partitions, like its input", topic, total, extra={"topic": topic})

    def member_count(self, group: str) -> int:
        with as_outage(f"ask who is in group {group}"):
            found = self._group(group)
        return len(found.members) if found else 0

    def may_join(self, group: str) -> bool:
        with as_outage(f"describe group {group}"):
            try:
                found = self._group(group)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    return False
                raise
        return not (found and found.authorized_operations) or AclOperation.READ in found.authorized_operations

    def _group(self, group: str) -> Any:
        """Returns None for an unknown group. It retries while a new cluster's coordinator is loading."""
        deadline = time.monotonic() + REQUEST_SECONDS
        while True:
            admin = self._group_admin  # Held here, since a client that is freed never answers.
            try:
                return admin.describe_consumer_groups(
                    [group], include_authorized_operations=True, request_timeout=REQUEST_SECONDS
                )[group].result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                    return None
                if error.args[0].code() == KafkaError._TIMED_OUT:
                    # Once the coordinator has restarted, a client that knew it keeps timing out.
                    self._group_admin = self.clients.admin()
                if error.args[0].code() not in _COORDINATOR_NOT_READY or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    def _descriptions(self, topics: Collection[str], with_operations: bool = False) -> dict[str, Any]:
        if not topics:
            return {}
        answers = self.admin.describe_topics(
            TopicCollection(list(topics)),
            request_timeout=REQUEST_SECONDS,
            include_authorized_operations=with_operations,
        )
        found = {}
        for topic, answer in answers.items():
            try:
                found[topic] = answer.result()
            except KafkaException as error:
                if error.args[0].code() not in _NOT_VISIBLE:
                    raise OutageError(f"Kafka at {self.clients.address} does not answer: {reason(error)}") from None
        return found

    def _offsets(self, partitions: Collection[Partition], spec: OffsetSpec) -> dict[Partition, int]:
        if not partitions:
            return {}
        with as_outage(f"find the ends of {', '.join(sorted({topic for topic, _ in partitions}))}"):
            answers = self.admin.list_offsets(
                {TopicPartition(*where): spec for where in partitions},
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                request_timeout=REQUEST_SECONDS,
            )
            return {(place.topic, place.partition): answer.result().offset for place, answer in answers.items()}

    def _create(self, specs: Mapping[str, TopicSpec]) -> None:
        new = [
            NewTopic(name, spec.partitions, spec.replication, config=dict(spec.config)) for name, spec in specs.items()
        ]
        errors: dict[str, KafkaError] = {}
        for topic, answer in self.admin.create_topics(new, request_timeout=2 * REQUEST_SECONDS).items():
            if not (error := answer.exception()):
                log.info("created topic %s", topic, extra={"topic": topic})
            elif error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                errors[topic] = error.args[0]
        for topic, cause in errors.items():
            message = f"cannot create topic {topic}: {cause.str()}"
            if cause.code() in _TRANSIENT:
                raise OutageError(f"{message} (a broker without admin calls needs create_topics: false)")
            raise SetupError(f"{message}; create these topics: {_format_specs({name: specs[name] for name in errors})}")

    def _layout(self, topic: str) -> TopicSpec:
        found = self._metadata(topic).topics[topic]
        if partitions := found.partitions.values():
            in_sync = min(len(each.isrs) if each.leader >= 0 else 0 for each in partitions)
            return TopicSpec(len(partitions), min(len(each.replicas) for each in partitions), in_sync=in_sync)
        if found.error and found.error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION):
            raise SetupError(f"cannot use topic {topic}: {found.error.str()}")
        return TopicSpec()

    def _metadata(self, topic: str | None) -> ClusterMetadata:
        try:
            metadata = self.admin.list_topics(topic, timeout=REQUEST_SECONDS if self._has_answered else 2)
        except KafkaException as error:
            self.poll_events()
            raise self._translate_error(error) from None
        self.poll_events()
        self.brokers = len(metadata.brokers)
        self._has_controller |= metadata.controller_id in metadata.brokers
        self._has_answered, self.clients.last_error = True, None
        return metadata

    def _translate_error(self, error: KafkaException) -> SetupError | OutageError:
        """A login or certificate that has never worked is a wrong setting. One that once worked is an outage."""
        cause, place = self.clients.last_error or error.args[0], f"Kafka at {self.clients.address}"
        kind = OutageError if self._has_answered else SetupError
        # The client adds timings, which would make each repeat of a message look new.
        why = cause.str().partition(" (after ")[0]
        if cause.code() == KafkaError._AUTHENTICATION and "Disconnected" not in why:
            if uses_msk_iam(self.settings.kafka):
                return kind(f"{place} refused the login; check that the IAM role may use kafka-cluster:Connect: {why}")
            user = self.settings.kafka.get("sasl.username", "this client")
            return kind(
                f"{place} refused the login of {user}; check sasl.username, sasl.password and sasl.mechanism: {why}"
            )
        if "Too many open files" in why:
            return kind(f"this process has run out of file descriptors; raise its limit (ulimit -n): {why}")
        if "certificate verify failed" in why:
            return kind(f"{place} has a certificate that is not trusted; check ssl.ca.location: {why}")
        return OutageError(f"{place} does not answer; check bootstrap.servers and security.protocol: {why}")


def _id_text(topic_id: Any) -> str | None:
    """Formats a topic id as Kafka's own tools do."""
    if topic_id is None or not (topic_id.get_most_significant_bits() or topic_id.get_least_significant_bits()):
        return None
    return str(topic_id).replace("+", "-").replace("/", "_")


def _format_specs(specs: Mapping[str, TopicSpec]) -> str:
    def line(topic: str, spec: TopicSpec) -> str:
        notes = [f"partitions: {spec.partitions}"] if spec.partitions > 0 else []
        if spec.is_compacted:
            notes.append("compacted")
        return f"{topic} ({', '.join(notes)})" if notes else topic

    return ", ".join(line(topic, spec) for topic, spec in specs.items())
