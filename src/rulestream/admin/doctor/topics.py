"""Checks every topic that the services would use: that it exists or can be created, its ACLs and its settings."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from confluent_kafka import KafkaError
from confluent_kafka.cimpl import NewTopic

from rulestream.admin.doctor.deployment import Deployment
from rulestream.admin.doctor.diagnosis import Diagnosis, Status, ok, problem, warning
from rulestream.alerts.service import INCIDENTS_SPEC, UNDELIVERED_SPEC
from rulestream.alerts.silences import SILENCES_SPEC
from rulestream.errors import OutageError, SetupError
from rulestream.findings.finding import FINDINGS_SPEC
from rulestream.formatting import did_you_mean
from rulestream.kafka.cluster import REQUEST_SECONDS, Cluster, TopicSpec, replicated_like
from rulestream.kafka.offsets import OFFSETS_SPEC
from rulestream.kafka.ruleset_store import RULESETS_SPEC
from rulestream.pipeline.redrive.copies import REDRIVEN_SPEC
from rulestream.pipeline.routes import Router
from rulestream.pipeline.state import STATE_SPEC
from rulestream.pipeline.status import STATUS_SPEC
from rulestream.settings.model import PipelineSettings

Kind = Literal["input", "lookup", "watched", "event", "output", "dead_letter", "quarantine", "internal"]

_READ, _WRITE = ("Read",), ("Write",)
_RETENTION = ("retention.ms", "retention.bytes")
_TIME_LIMITS = tuple(f"message.timestamp.{which}.max.ms" for which in ("before", "after", "difference"))


@dataclass(frozen=True)
class TopicUse:
    topic: str
    kind: Kind
    purpose: str
    rights: tuple[str, ...]
    spec: TopicSpec | None = None
    """What we would create it with. None for a topic that is only read."""
    inputs: list[TopicSpec] = field(default_factory=list)
    """The existing topics that it should be as durable as."""
    without_it: str | None = None
    """What is lost without it, if the services still run."""


def topic_uses(cluster: Cluster, deployment: Deployment) -> Iterator[TopicUse]:
    """Yields a topic once for each of its uses."""
    data: list[TopicSpec] = []
    for pipeline in cluster.settings.pipelines:
        routes = Router(cluster, pipeline)
        inputs = {topic: _described(cluster, topic) for topic in routes.inputs()}
        data += _existing(list(inputs.values()))
        for topic in inputs:
            yield TopicUse(topic, "input", f"input of {pipeline.name}", _READ)
        yield from _destinations(routes, pipeline, inputs, _read_by_services(cluster, deployment, pipeline))
    for loaded in deployment.loaded_rulesets.values():
        for lookup in (lookup for ruleset in loaded.rulesets for lookup in ruleset.lookups.values()):
            if lookup.topic:
                yield TopicUse(lookup.topic, "lookup", f"lookup {lookup.name}", _READ)
    for watch in deployment.watches or ():
        yield TopicUse(watch.topic, "watched", f"topic of watch {watch.name}", _READ)
    for group, topic in deployment.event_topics.items():
        yield TopicUse(topic, "event", f"event of checks {group}", _READ)
    settings = cluster.settings
    optional = {
        settings.offsets_topic: "readers work without it, but cannot resume if Kafka deletes their groups' offsets",
        settings.silences_topic: "alerts are sent without it, but cannot be silenced",
        settings.status_topic: "pipelines run without it, but the console cannot show their state",
    }
    for topic, purpose, rights, spec in _internal(cluster, deployment):
        spec = spec and replicated_like(data, spec, cluster.brokers)
        yield TopicUse(topic, "internal", purpose, rights, spec, data, optional.get(topic))


def _destinations(
    routes: Router, pipeline: PipelineSettings, inputs: dict[str, TopicSpec], read: set[str]
) -> Iterator[TopicUse]:
    kinds: dict[str, Kind] = {"output": "output", "dead_letter": "dead_letter", "quarantine": "quarantine"}
    sources: dict[tuple[str, str], list[str]] = {}
    for topic in inputs:
        # A name that cannot be formed is reported with the pipeline's inputs.
        with suppress(SetupError):
            for key, name in routes.destinations(topic).items():
                sources.setdefault((key, name), []).append(topic)
    for (key, name), topics in sources.items():
        feeding = [inputs[topic] for topic in topics]
        spec = TopicSpec()
        with suppress(SetupError):  # an input is hidden from our login, which its own line says
            spec = routes.specs(topics[:1])[name]
        purpose = f"{'dead letters' if key == 'dead_letter' else key} of {pipeline.name}"
        yield TopicUse(name, kinds[key], purpose, _READ + _WRITE if key in read else _WRITE, spec, _existing(feeding))


def _read_by_services(cluster: Cluster, deployment: Deployment, pipeline: PipelineSettings) -> set[str]:
    """The keys of those of a pipeline's destinations that alerts or the mart read."""
    if any(pipeline in route.pipelines(cluster.settings) for route in deployment.routes):
        return set(pipeline.destinations)
    return {"output", "quarantine"} if deployment.has_loader else set()


def _internal(cluster: Cluster, deployment: Deployment) -> Iterator[tuple[str, str, tuple[str, ...], TopicSpec | None]]:
    settings, routes = cluster.settings, deployment.routes
    if settings.pipelines:
        rights = _READ + _WRITE if routes or deployment.has_loader else _WRITE
        yield settings.rulesets_topic, "rule sets' definitions", rights, RULESETS_SPEC
        rights = _READ + _WRITE if deployment.has_console else _WRITE
        yield settings.status_topic, "status of the pipelines", rights, STATUS_SPEC
    if settings.pipelines or routes or deployment.event_topics:
        yield settings.offsets_topic, "copy of the offsets", _READ + _WRITE, OFFSETS_SPEC
    if any(loaded.state for loaded in deployment.loaded_rulesets.values()):
        yield settings.state_topic, "claims on state stores", _READ + _WRITE, STATE_SPEC
    if routes:
        yield settings.undelivered_topic, "undelivered alerts", _WRITE, UNDELIVERED_SPEC
        yield settings.silences_topic, "silences", _READ + _WRITE, SILENCES_SPEC
    if any(route.threshold or route.quiet for route in routes):
        yield settings.incidents_topic, "open incidents", _READ + _WRITE, INCIDENTS_SPEC
    findings_rights = _READ if deployment.has_loader or any(route.accepts_findings for route in routes) else ()
    if deployment.checks or deployment.watches or deployment.monitors:
        yield settings.findings_topic, "findings", findings_rights + _WRITE, FINDINGS_SPEC
    elif findings_rights:
        yield settings.findings_topic, "findings", findings_rights, None
    if cluster.topic_ids([settings.redriven_topic]):
        yield settings.redriven_topic, "receipts of redrive", _READ + _WRITE, REDRIVEN_SPEC


def _described(cluster: Cluster, topic: str) -> TopicSpec:
    try:
        return cluster.inspect(topic)
    except SetupError:
        return TopicSpec()


def _existing(topics: list[TopicSpec]) -> list[TopicSpec]:
    return [each for each in topics if each.partitions > 0]


Remark = tuple[Status, str]


def differences(use: TopicUse, found: TopicSpec) -> Iterator[Remark]:
    """A problem loses data or stops a service. A warning means less safety, or more dead letters."""
    if use.kind == "lookup" or (use.kind == "internal" and use.spec and use.spec.is_compacted):
        yield from _keeps_every_key(found)
    if not use.spec:
        return
    yield from _durability(use, found)
    if use.kind in ("output", "dead_letter", "quarantine"):
        yield from _like_the_input(use, use.spec, found)
    elif not use.spec.is_compacted and _expires(found):
        yield from _lower_than(use.spec, found, _RETENTION, "its records are removed early")
    yield from _lower_than(use.spec, found, ("max.message.bytes",), "the largest records may not fit")


def _keeps_every_key(found: TopicSpec) -> Iterator[Remark]:
    if _expires(found):
        yield "problem", "retention will remove records that are still needed; set cleanup.policy=compact"
    elif found.config and not found.is_compacted:
        yield "warning", "it is not compacted, so it takes ever longer to read; set cleanup.policy=compact"


def _durability(use: TopicUse, found: TopicSpec) -> Iterator[Remark]:
    if not found.takes_writes:
        cause = "a partition has no leader, or fewer than min.insync.replicas in sync"
        yield "problem", f"it cannot take writes: {cause}; bring its brokers back"
    if found.replication < (replicas := max((each.replication for each in use.inputs), default=0)):
        hint = "add replicas with kafka-reassign-partitions"
        yield "warning", f"its replication factor is {found.replication} and the input's {replicas}; {hint}"
    risk = "a broker's failure may lose records that the input would keep"
    yield from _lower_than(_most_of(use.inputs, "min.insync.replicas"), found, ("min.insync.replicas",), risk)


def _like_the_input(use: TopicUse, spec: TopicSpec, found: TopicSpec) -> Iterator[Remark]:
    if use.inputs and spec.partitions > 0 and found.partitions != spec.partitions:
        counts = f"it has {found.partitions} partitions and the input {spec.partitions}"
        yield "warning", f"{counts}, so records are placed by key; to keep their partitions, give both the same number"
    if found.is_compacted and use.kind != "output":
        loss = "a record removes earlier ones with its key before they are redriven"
        yield "problem", f"it is compacted, so {loss}; set cleanup.policy=delete"
    elif found.is_compacted and not spec.is_compacted and any(each.config for each in use.inputs):
        loss = "records without a key become dead letters, and each key keeps only its latest record"
        yield "warning", f"it is compacted, so {loss}; unless you want that, set cleanup.policy=delete"
    if found.config.get("message.timestamp.type") == "LogAppendTime":
        yield "warning", "LogAppendTime replaces the records' timestamps; set message.timestamp.type=CreateTime"
    else:
        limits = TopicSpec(config={**_most_of(use.inputs, *_TIME_LIMITS).config, **spec.config})
        yield from _lower_than(limits, found, _TIME_LIMITS, "it may reject records that the input took")
    if _expires(found):
        yield from _lower_than(spec, found, _RETENTION, "records are removed sooner than from the input")


def _lower_than(wanted: TopicSpec, found: TopicSpec, names: tuple[str, ...], effect: str) -> Iterator[Remark]:
    for name in names:
        has, needs = found.config.get(name), wanted.config.get(name)
        if has and needs and _amount(has) < _amount(needs):
            yield "warning", f"{name} is {has}, so {effect}; set {name}={needs}"


def _most_of(inputs: list[TopicSpec], *names: str) -> TopicSpec:
    """A spec leaves out what the inputs have from the brokers' defaults, which an existing topic may override."""
    values = {name: [each.config[name] for each in inputs if name in each.config] for name in names}
    return TopicSpec(config={name: max(found, key=_amount) for name, found in values.items() if found})


def _expires(topic: TopicSpec) -> bool:
    is_limited = any(_amount(topic.config.get(name, "-1")) < inf for name in _RETENTION)
    return is_limited and "delete" in topic.config.get("cleanup.policy", "")


def _amount(value: str) -> float:
    return inf if int(value) < 0 else int(value)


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
        remarks = _TopicCheck(cluster, uses, deployment.settings.create_topics).remarks(existing)
        yield from (Diagnosis(status, subject, message) for status, message in dict.fromkeys(remarks))


def _patterns(cluster: Cluster, existing: list[str]) -> Iterator[Diagnosis]:
    for pipeline in cluster.settings.pipelines:
        subject, routes = f"pipeline {pipeline.name}", Router(cluster, pipeline)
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


class _TopicCheck:
    def __init__(self, cluster: Cluster, uses: list[TopicUse], create_topics: bool) -> None:
        self._cluster = cluster
        self._uses = uses
        self._create_topics = create_topics
        self._name = uses[0].topic
        self._kinds = {use.kind for use in uses}
        self._rights = sorted({right for use in uses for right in use.rights})
        self._spec = next((use.spec for use in uses if use.spec), None)

    def remarks(self, existing: list[str]) -> list[Remark]:
        try:
            found = self._cluster.inspect(self._name)
        except SetupError as error:
            return [self._unusable(f"{error}; check its name, and allow {' and '.join(self._rights)} on it")]
        if found.partitions < 0:
            return [self._to_create(self._spec) if self._spec else self._absent(existing)]
        remarks = [*self._access(found), *(each for use in self._uses for each in differences(use, found))]
        return remarks or [("ok", f"partitions: {found.partitions}, replicas: {found.replication}")]

    def _access(self, found: TopicSpec) -> Iterator[Remark]:
        denied = self._cluster.denied(self._name, "Read", "Write", "Alter")
        if needed := [right for right in self._rights if right in denied]:
            yield self._unusable(f"our login lacks a right; allow {' and '.join(needed)} on this topic")
        if not self._spec and not found.in_sync:
            yield "problem", "a partition has no leader, so it cannot be read; bring its brokers back"
        if self._kinds & {"output", "dead_letter", "quarantine"}:
            if "Read" in denied and "Read" not in self._rights:
                yield "warning", "a pipeline whose offsets are lost cannot see that it has written here; allow Read"
            if "Alter" in denied and self._create_topics:
                yield "warning", "it cannot grow when its input gains partitions; allow Alter, or add them yourself"
        if not found.config and (self._spec or self._kinds & {"input", "lookup"}):
            yield "warning", "its settings cannot be read, so they are not checked or copied; allow DescribeConfigs"

    def _absent(self, existing: list[str]) -> Remark:
        """For a topic that no service writes."""
        hint = did_you_mean(self._name, existing)
        if "lookup" in self._kinds:
            return "problem", f"it is missing; create it, compacted, or correct the lookup's `topic`{hint}"
        if self._kinds & {"input", "watched"}:
            return "problem", f"it is missing; create it, or correct its name in the settings{hint}"
        if "event" in self._kinds:
            return "warning", f"it is missing, so no event comes; create it, or correct `event.topic`{hint}"
        return "ok", "it is not there yet, and nothing in these settings writes it"

    def _to_create(self, spec: TopicSpec) -> Remark:
        sizes = {"partitions": spec.partitions, "replicas": spec.replication}
        shape = [f"{name}: {number}" for name, number in sizes.items() if number > 0]
        wanted = ", ".join([*shape, *(f"{name}={value}" for name, value in spec.config.items())])
        by_hand = f"create it with {wanted}" if wanted else "create it"
        if not self._create_topics:
            return self._unusable(f"it is missing and create_topics is false; {by_hand}")
        if not (error := self._creation_error(spec)):
            return "ok", "it will be created" + (f" ({', '.join(shape)})" if shape else "")
        is_denied = error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)
        hint = f"allow Create on it, or {by_hand}" if is_denied else by_hand
        return self._unusable(f"it is missing and cannot be created: {error.str().rstrip('.')}; {hint}")

    def _creation_error(self, spec: TopicSpec) -> KafkaError | None:
        new = NewTopic(self._name, spec.partitions, spec.replication, config=dict(spec.config))
        answers = self._cluster.admin.create_topics([new], validate_only=True, request_timeout=REQUEST_SECONDS)
        if not (failure := answers[self._name].exception()):
            return None
        error: KafkaError = failure.args[0]
        if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
            raise OutageError(f"cannot ask whether {self._name} can be created: {error.str()}")
        return None if error.code() == KafkaError.TOPIC_ALREADY_EXISTS else error

    def _unusable(self, message: str) -> tuple[Status, str]:
        loss = next((use.without_it for use in self._uses if use.without_it), None)
        return ("warning", f"{message} ({loss})") if loss else ("problem", message)
