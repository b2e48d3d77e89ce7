"""Which topics there are, what they are like, and making those that are missing."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ClusterMetadata, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from rulestream.errors import OutageError, SetupError
from rulestream.settings.model import Settings
from rulestream.stream.clients import Clients, as_outage, reason

log = logging.getLogger(__name__)

REQUEST_SECONDS = 5.0
_PASSING = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError.REQUEST_TIMED_OUT, KafkaError.NOT_CONTROLLER)


@dataclass(frozen=True)
class TopicPlan:
    """What a topic is, or should be, like. -1 stands for the broker's default."""

    partitions: int = -1
    replication: int = -1
    config: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_compacted(self) -> bool:
        return "compact" in self.config.get("cleanup.policy", "")


class Cluster:
    """Any thread may use it. Each call blocks for a few seconds at most, and may raise OutageError."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.clients = Clients(settings)
        self._admin = self.clients.admin()
        self._has_answered = False

    def check_reachable(self) -> None:
        """Raises SetupError if the login or the certificate is wrong."""
        self._metadata(self.settings.rulesets_topic)

    def hear_reports(self) -> None:
        """A client keeps its errors and log lines until it is asked, and an outage makes many."""
        self._admin.poll(0)

    def topic_names(self) -> list[str]:
        return list(self._metadata(None).topics)

    def partitions(self, topic: str) -> list[int]:
        """Empty if there is no such topic."""
        return list(range(self._layout(topic).partitions))

    def describe(self, topic: str) -> TopicPlan:
        """Without `config` if admin calls are off, or if we may not read it."""
        layout = self._layout(topic)
        if not self.settings.create_topics or layout.partitions < 0:
            return layout
        resource = ConfigResource(ResourceType.TOPIC, topic)
        try:
            entries = self._admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)[resource].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                return layout
            raise OutageError(f"cannot read the settings of topic {topic}: {reason(error)}") from None
        return TopicPlan(layout.partitions, layout.replication, {name: entry.value for name, entry in entries.items()})

    def missing(self, topics: Iterable[str]) -> list[str]:
        return [topic for topic in topics if not self.partitions(topic)]

    def ensure(self, plans: Mapping[str, TopicPlan]) -> None:
        """Creates those that are missing, or raises a SetupError that says which to create."""
        missing = {topic: plans[topic] for topic in self.missing(plans)}
        if missing and self.settings.create_topics:
            for topic, plan in missing.items():
                self._create(topic, plan, missing)
        deadline = time.monotonic() + (REQUEST_SECONDS if self.settings.create_topics else 1)
        while missing := {topic: plans[topic] for topic in self.missing(missing)}:
            if time.monotonic() < deadline:
                time.sleep(0.05)
            elif self.settings.create_topics:
                raise OutageError(f"the brokers do not show the new topics yet: {', '.join(missing)}")
            else:
                raise SetupError(f"create_topics is false, so create these topics: {_listed(missing)}")

    def member_count(self, group: str) -> int:
        with as_outage(f"ask who is in group {group}"):
            try:
                answer = self._admin.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)[group].result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                    return 0
                raise
        return len(answer.members)

    def _create(self, topic: str, plan: TopicPlan, missing: Mapping[str, TopicPlan]) -> None:
        new = NewTopic(topic, plan.partitions, plan.replication, config=dict(plan.config))
        try:
            self._admin.create_topics([new], request_timeout=2 * REQUEST_SECONDS)[topic].result()
        except KafkaException as error:
            refusal = f"cannot create topic {topic}: {reason(error)}"
            if error.args[0].code() in _PASSING:
                raise OutageError(f"{refusal} (a broker without admin calls needs create_topics: false)") from None
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise SetupError(f"{refusal}; create these topics: {_listed(missing)}") from None
        else:
            log.info("created topic %s", topic, extra={"topic": topic})

    def _layout(self, topic: str) -> TopicPlan:
        found = self._metadata(topic).topics[topic]
        if found.partitions:
            return TopicPlan(len(found.partitions), min(len(each.replicas) for each in found.partitions.values()))
        if found.error and found.error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION):
            raise SetupError(f"cannot use topic {topic}: {found.error.str()}")
        return TopicPlan()

    def _metadata(self, topic: str | None) -> ClusterMetadata:
        try:
            metadata = self._admin.list_topics(topic, timeout=REQUEST_SECONDS if self._has_answered else 2)
        except KafkaException as error:
            self.hear_reports()
            raise self._diagnosis(error) from None
        self.hear_reports()
        self._has_answered, self.clients.last_error = True, None
        return metadata

    def _diagnosis(self, error: KafkaException) -> SetupError | OutageError:
        """A login or a certificate that has never worked is a wrong setting. One that once did may work again."""
        cause, place = self.clients.last_error or error.args[0], f"Kafka at {self.clients.address}"
        kind = OutageError if self._has_answered else SetupError
        # The client adds timings, which would make each repeat of a message look new.
        why = cause.str().partition(" (after ")[0]
        if cause.code() == KafkaError._AUTHENTICATION and "Disconnected" not in why:
            user = self.settings.kafka.get("sasl.username", "this client")
            return kind(
                f"{place} refused the login of {user}; check sasl.username, sasl.password and sasl.mechanism: {why}"
            )
        if "certificate verify failed" in why:
            return kind(f"{place} has a certificate that is not trusted; check ssl.ca.location: {why}")
        return OutageError(f"{place} does not answer; check bootstrap.servers and security.protocol: {why}")


def _listed(plans: Mapping[str, TopicPlan]) -> str:
    def line(topic: str, plan: TopicPlan) -> str:
        notes = [f"partitions: {plan.partitions}"] * (plan.partitions > 0) + ["compacted"] * plan.is_compacted
        return f"{topic} ({', '.join(notes)})" if notes else topic

    return ", ".join(line(*named) for named in plans.items())
