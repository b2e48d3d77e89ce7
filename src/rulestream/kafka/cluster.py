"""Which topics there are, what they are like, and making those that are missing."""

import logging
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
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
from rulestream.kafka.clients import Clients, as_outage, reason
from rulestream.kafka.publisher import Publisher
from rulestream.kafka.runs import Partition
from rulestream.kafka.topic_plans import TopicPlan, replicated_like
from rulestream.settings.kafka import uses_msk_iam
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)

REQUEST_SECONDS = 5.0
_PASSING = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError.REQUEST_TIMED_OUT, KafkaError.NOT_CONTROLLER)
_COORDINATOR_NOT_READY = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)
_UNSEEN = (
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.LEADER_NOT_AVAILABLE,
)


class Cluster:
    """Any thread may use it. Each call blocks for a few seconds at most, and may raise OutageError."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.clients = Clients(settings)
        self.admin: AdminClient = self.clients.admin()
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
    def takes_admin_calls(self) -> bool:
        """The embedded broker, for one, names no controller to send them to."""
        if not self._has_answered:
            self.check_reachable()
        return self._has_controller

    def check_reachable(self) -> None:
        """Raises SetupError if the login or the certificate is wrong."""
        self._metadata(self.settings.rulesets_topic)

    def hear_reports(self) -> None:
        """A client keeps its errors and log lines until it is asked, and an outage makes many."""
        self.admin.poll(0)

    def topic_names(self) -> list[str]:
        return list(self._metadata(None).topics)

    def partitions(self, topic: str) -> list[int]:
        """Empty if there is no such topic."""
        return list(range(self._layout(topic).partitions))

    def topic_ids(self, topics: Collection[str]) -> dict[str, str | None]:
        """A topic that is deleted and created again has a new id. None where the brokers give no ids (before 2.8).

        Topics that are missing, or hidden from our login, are left out.
        """
        if not self.takes_admin_calls:
            return dict.fromkeys(topics)
        return {name: _id_text(found.topic_id) for name, found in self._descriptions(topics).items()}

    def denied(self, topic: str, *operations: str) -> list[str]:
        """Those of the operations, such as Read and Write, that the ACLs of an existing topic deny to our login."""
        found = self._descriptions([topic], with_operations=True).get(topic) if self.takes_admin_calls else None
        if not found or not found.authorized_operations:
            return []
        return [each for each in operations if AclOperation[each.upper()] not in found.authorized_operations]

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, range]:
        """From each partition's earliest offset to its very end, open transactions included."""
        starts, ends = self._offsets(partitions, OffsetSpec.earliest()), self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return {where: range(starts[where], ends[where]) for where in partitions}

    def describe(self, topic: str) -> TopicPlan:
        """Without `config` if `create_topics` is off, or if we may not read it."""
        return self.inspect(topic) if self.settings.create_topics else self._layout(topic)

    def inspect(self, topic: str) -> TopicPlan:
        """As `describe`, whatever `create_topics` says."""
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

    def ensure(self, plans: Mapping[str, TopicPlan]) -> None:
        """Creates those that are missing, or raises a SetupError that says which to create."""
        missing = {topic: plans[topic] for topic in self.missing(plans)}
        if missing and self.settings.create_topics:
            self._create(missing)
        deadline = time.monotonic() + (REQUEST_SECONDS if self.settings.create_topics else 1)
        while missing := {topic: plans[topic] for topic in self.missing(missing)}:
            if time.monotonic() < deadline:
                time.sleep(0.05)
            elif self.settings.create_topics:
                raise OutageError(f"the brokers do not show the new topics yet: {', '.join(missing)}")
            else:
                raise SetupError(f"create_topics is false, so create these topics: {_listed(missing)}")

    def ensure_internal(self, plans: Mapping[str, TopicPlan]) -> None:
        """As `ensure`, for the service's own topics: they survive whatever the pipelines' inputs survive."""
        if missing := self.missing(plans):
            existing = self.topic_names()
            inputs = {topic for each in self.settings.pipelines for topic in self.settings.topics(each).among(existing)}
            data = [self.describe(topic) for topic in sorted(inputs)]
            self.ensure({topic: replicated_like(data, plans[topic], self.brokers) for topic in missing})

    @contextmanager
    def restoring(self, plans: Mapping[str, TopicPlan]) -> Iterator[None]:
        """Around writes to the service's own topics: if one fails for having been deleted, the next try finds it."""
        try:
            yield
        except OutageError:
            self.ensure_internal(plans)
            raise

    def add_partitions(self, topic: str, total: int) -> None:
        """Raises SetupError if the brokers will not."""
        try:
            self.admin.create_partitions([NewPartitions(topic, total)], request_timeout=REQUEST_SECONDS)[topic].result()
        except KafkaException as error:
            # Invalid means that someone else was quicker.
            if error.args[0].code() != KafkaError.INVALID_PARTITIONS:
                kind = OutageError if error.args[0].code() in _PASSING else SetupError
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
        """None if there is none. A new cluster's coordinator takes a moment to be ready."""
        deadline = time.monotonic() + REQUEST_SECONDS
        while True:
            try:
                return self.admin.describe_consumer_groups(
                    [group], include_authorized_operations=True, request_timeout=REQUEST_SECONDS
                )[group].result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                    return None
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
                if error.args[0].code() not in _UNSEEN:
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

    def _create(self, plans: Mapping[str, TopicPlan]) -> None:
        new = [
            NewTopic(name, plan.partitions, plan.replication, config=dict(plan.config)) for name, plan in plans.items()
        ]
        refusals: dict[str, KafkaError] = {}
        for topic, answer in self.admin.create_topics(new, request_timeout=2 * REQUEST_SECONDS).items():
            if not (error := answer.exception()):
                log.info("created topic %s", topic, extra={"topic": topic})
            elif error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                refusals[topic] = error.args[0]
        for topic, cause in refusals.items():
            refusal = f"cannot create topic {topic}: {cause.str()}"
            if cause.code() in _PASSING:
                raise OutageError(f"{refusal} (a broker without admin calls needs create_topics: false)")
            raise SetupError(f"{refusal}; create these topics: {_listed({name: plans[name] for name in refusals})}")

    def _layout(self, topic: str) -> TopicPlan:
        found = self._metadata(topic).topics[topic]
        if partitions := found.partitions.values():
            in_sync = min(len(each.isrs) if each.leader >= 0 else 0 for each in partitions)
            return TopicPlan(len(partitions), min(len(each.replicas) for each in partitions), in_sync=in_sync)
        if found.error and found.error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION):
            raise SetupError(f"cannot use topic {topic}: {found.error.str()}")
        return TopicPlan()

    def _metadata(self, topic: str | None) -> ClusterMetadata:
        try:
            metadata = self.admin.list_topics(topic, timeout=REQUEST_SECONDS if self._has_answered else 2)
        except KafkaException as error:
            self.hear_reports()
            raise self._diagnosis(error) from None
        self.hear_reports()
        self.brokers = len(metadata.brokers)
        self._has_controller |= metadata.controller_id in metadata.brokers
        self._has_answered, self.clients.last_error = True, None
        return metadata

    def _diagnosis(self, error: KafkaException) -> SetupError | OutageError:
        """A login or a certificate that has never worked is a wrong setting. One that once did may work again."""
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
    """As Kafka's own tools print it."""
    if topic_id is None or not (topic_id.get_most_significant_bits() or topic_id.get_least_significant_bits()):
        return None
    return str(topic_id).replace("+", "-").replace("/", "_")


def _listed(plans: Mapping[str, TopicPlan]) -> str:
    def line(topic: str, plan: TopicPlan) -> str:
        notes = [f"partitions: {plan.partitions}"] * (plan.partitions > 0) + ["compacted"] * plan.is_compacted
        return f"{topic} ({', '.join(notes)})" if notes else topic

    return ", ".join(line(*named) for named in plans.items())
