"""Whether each topic is there or can be created, and whether our login may use it."""

from collections.abc import Iterator

from confluent_kafka import KafkaError
from confluent_kafka.cimpl import NewTopic

from rulestream.admin.doctor.deployment import Deployment
from rulestream.admin.doctor.diagnosis import Diagnosis, Status, ok, problem, warning
from rulestream.admin.doctor.topic_settings import Remark, differences
from rulestream.admin.doctor.topic_uses import TopicUse, topic_uses
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import did_you_mean
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster
from rulestream.kafka.topic_plans import TopicPlan
from rulestream.pipeline.routes import Routes

_WITHOUT_COPY = "readers work without it, but cannot resume if Kafka deletes their groups' offsets"


def check_topics(cluster: Cluster, deployment: Deployment) -> Iterator[Diagnosis]:
    """Raises OutageError, since every further topic would wait for the same time-out."""
    assert deployment.settings
    existing = cluster.topic_names()
    yield from _patterns(cluster, existing)
    by_topic: dict[str, list[TopicUse]] = {}
    for use in topic_uses(cluster, deployment):
        by_topic.setdefault(use.topic, []).append(use)
    for topic, uses in by_topic.items():
        subject = f"topic {topic} ({', '.join(dict.fromkeys(use.purpose for use in uses))})"
        remarks = _Topic(cluster, uses, deployment.settings.create_topics).remarks(existing)
        yield from (Diagnosis(status, subject, message) for status, message in dict.fromkeys(remarks))


def _patterns(cluster: Cluster, existing: list[str]) -> Iterator[Diagnosis]:
    for pipeline in cluster.settings.pipelines:
        subject, routes = f"pipeline {pipeline.name}", Routes(cluster, pipeline)
        for pattern in pipeline.input_patterns:
            if matched := cluster.settings.topics(pipeline.model_copy(update={"input": [pattern]})).among(existing):
                yield ok(subject, f"topics that match {pattern}: {len(matched)}")
            else:
                yield warning(subject, f"no topic matches {pattern} yet; check it, and that our login may read them")
        for topic in routes.inputs():
            try:
                routes.destinations(topic)
            except SetupError as error:
                yield problem(subject, str(error))


class _Topic:
    def __init__(self, cluster: Cluster, uses: list[TopicUse], create_topics: bool) -> None:
        self._cluster = cluster
        self._uses = uses
        self._create_topics = create_topics
        self._name = uses[0].topic
        self._kinds = {use.kind for use in uses}
        self._rights = sorted({right for use in uses for right in use.rights})
        self._plan = next((use.plan for use in uses if use.plan), None)

    def remarks(self, existing: list[str]) -> list[Remark]:
        try:
            found = self._cluster.inspect(self._name)
        except SetupError as error:
            return [self._unusable(f"{error}; check its name, and allow {' and '.join(self._rights)} on it")]
        if found.partitions < 0:
            return [self._to_create(self._plan) if self._plan else self._absent(existing)]
        remarks = [*self._access(found), *(each for use in self._uses for each in differences(use, found))]
        return remarks or [("ok", f"partitions: {found.partitions}, replicas: {found.replication}")]

    def _access(self, found: TopicPlan) -> Iterator[Remark]:
        denied = self._cluster.denied(self._name, "Read", "Write", "Alter")
        if needed := [right for right in self._rights if right in denied]:
            yield self._unusable(f"our login lacks a right; allow {' and '.join(needed)} on this topic")
        if not self._plan and not found.in_sync:
            yield "problem", "a partition has no leader, so it cannot be read; bring its brokers back"
        if self._kinds & {"output", "dead_letter", "quarantine"}:
            if "Read" in denied and "Read" not in self._rights:
                yield "warning", "a pipeline whose offsets are lost cannot see that it has written here; allow Read"
            if "Alter" in denied and self._create_topics:
                yield "warning", "it cannot grow when its input gains partitions; allow Alter, or add them yourself"
        if not found.config and (self._plan or self._kinds & {"input", "lookup"}):
            yield "warning", "its settings cannot be read, so they are not checked or copied; allow DescribeConfigs"

    def _absent(self, existing: list[str]) -> Remark:
        """For a topic that no role writes."""
        hint = did_you_mean(self._name, existing)
        if "lookup" in self._kinds:
            return "problem", f"it is missing; create it, compacted, or correct the lookup's `topic`{hint}"
        if self._kinds & {"input", "watched"}:
            return "problem", f"it is missing; create it, or correct its name in the settings{hint}"
        if "event" in self._kinds:
            return "warning", f"it is missing, so no event comes; create it, or correct `event.topic`{hint}"
        return "ok", "it is not there yet, and nothing in these settings writes it"

    def _to_create(self, plan: TopicPlan) -> Remark:
        sizes = {"partitions": plan.partitions, "replicas": plan.replication}
        shape = [f"{name}: {number}" for name, number in sizes.items() if number > 0]
        wanted = ", ".join([*shape, *(f"{name}={value}" for name, value in plan.config.items())])
        by_hand = f"create it with {wanted}" if wanted else "create it"
        if not self._create_topics:
            return self._unusable(f"it is missing and create_topics is false; {by_hand}")
        if not (error := self._creation_error(plan)):
            return "ok", "it will be created" + (f" ({', '.join(shape)})" if shape else "")
        is_denied = error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)
        remedy = f"allow Create on it, or {by_hand}" if is_denied else by_hand
        return self._unusable(f"it is missing and cannot be created: {error.str().rstrip('.')}; {remedy}")

    def _creation_error(self, plan: TopicPlan) -> KafkaError | None:
        new = NewTopic(self._name, plan.partitions, plan.replication, config=dict(plan.config))
        answers = self._cluster.admin.create_topics([new], validate_only=True, request_timeout=REQUEST_SECONDS)
        if not (failure := answers[self._name].exception()):
            return None
        error: KafkaError = failure.args[0]
        if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
            raise OutageError(f"cannot ask whether {self._name} can be created: {error.str()}")
        return None if error.code() == KafkaError.TOPIC_ALREADY_EXISTS else error

    def _unusable(self, message: str) -> tuple[Status, str]:
        return ("warning", f"{message} ({_WITHOUT_COPY})") if "offsets" in self._kinds else ("problem", message)
