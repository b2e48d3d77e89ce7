"""Every topic that the roles would read or write, with the rights and the settings that this takes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from rulestream.admin.doctor.deployment import Deployment
from rulestream.alerts.service import INCIDENTS_PLAN, UNDELIVERED_PLAN
from rulestream.errors import SetupError
from rulestream.findings.finding import FINDINGS_PLAN
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.offset_log import OFFSETS_PLAN
from rulestream.kafka.ruleset_store import RULESETS_PLAN
from rulestream.kafka.topic_plans import TopicPlan, replicated_like
from rulestream.pipeline.redrive import REDRIVEN_PLAN
from rulestream.pipeline.routes import Routes
from rulestream.settings.model import PipelineSettings

Kind = Literal["input", "lookup", "watched", "event", "output", "dead_letter", "quarantine", "internal", "offsets"]

_READ, _WRITE = ("Read",), ("Write",)


@dataclass(frozen=True)
class TopicUse:
    topic: str
    kind: Kind
    purpose: str
    rights: tuple[str, ...]
    plan: TopicPlan | None = None
    """What we would create it with. None for a topic that is only read."""
    inputs: list[TopicPlan] = field(default_factory=list)
    """The existing topics that it should be as durable as."""


def topic_uses(cluster: Cluster, deployment: Deployment) -> Iterator[TopicUse]:
    """A topic comes once for each of its uses."""
    data: list[TopicPlan] = []
    for pipeline in cluster.settings.pipelines:
        routes = Routes(cluster, pipeline)
        inputs = {topic: _described(cluster, topic) for topic in routes.inputs()}
        data += _existing(list(inputs.values()))
        for topic in inputs:
            yield TopicUse(topic, "input", f"input of {pipeline.name}", _READ)
        yield from _destinations(routes, pipeline, inputs, _read_by_roles(cluster, deployment, pipeline))
    for edition in deployment.editions.values():
        for lookup in (lookup for ruleset in edition.rulesets for lookup in ruleset.lookups.values()):
            if lookup.topic:
                yield TopicUse(lookup.topic, "lookup", f"lookup {lookup.name}", _READ)
    for watch in deployment.watches or ():
        yield TopicUse(watch.topic, "watched", f"topic of watch {watch.name}", _READ)
    for group, topic in deployment.event_topics.items():
        yield TopicUse(topic, "event", f"event of checks {group}", _READ)
    for topic, purpose, rights, plan in _internal(cluster, deployment):
        kind: Kind = "offsets" if topic == cluster.settings.offsets_topic else "internal"
        yield TopicUse(topic, kind, purpose, rights, plan and replicated_like(data, plan, cluster.brokers), data)


def _destinations(
    routes: Routes, pipeline: PipelineSettings, inputs: dict[str, TopicPlan], read: set[str]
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
        plan = TopicPlan()
        with suppress(SetupError):  # an input is hidden from our login, which its own line says
            plan = routes.plans(topics[:1])[name]
        purpose = f"{'dead letters' if key == 'dead_letter' else key} of {pipeline.name}"
        yield TopicUse(name, kinds[key], purpose, _READ + _WRITE if key in read else _WRITE, plan, _existing(feeding))


def _read_by_roles(cluster: Cluster, deployment: Deployment, pipeline: PipelineSettings) -> set[str]:
    """The keys of those of a pipeline's destinations that alerts or the mart read."""
    if any(pipeline in route.pipelines(cluster.settings) for route in deployment.routes):
        return set(pipeline.destinations)
    return {"output", "quarantine"} if deployment.has_loader else set()


def _internal(cluster: Cluster, deployment: Deployment) -> Iterator[tuple[str, str, tuple[str, ...], TopicPlan | None]]:
    settings, routes = cluster.settings, deployment.routes
    if settings.pipelines:
        rights = _READ + _WRITE if routes or deployment.has_loader else _WRITE
        yield settings.rulesets_topic, "rule sets' definitions", rights, RULESETS_PLAN
    if settings.pipelines or routes or deployment.event_topics:
        yield settings.offsets_topic, "copy of the offsets", _READ + _WRITE, OFFSETS_PLAN
    if routes:
        yield settings.undelivered_topic, "undelivered alerts", _WRITE, UNDELIVERED_PLAN
    if any(route.threshold or route.quiet for route in routes):
        yield settings.incidents_topic, "open incidents", _READ + _WRITE, INCIDENTS_PLAN
    findings_rights = _READ if deployment.has_loader or any(route.takes_findings for route in routes) else ()
    if deployment.checks or deployment.watches:
        yield settings.findings_topic, "findings", findings_rights + _WRITE, FINDINGS_PLAN
    elif findings_rights:
        yield settings.findings_topic, "findings", findings_rights, None
    if cluster.topic_ids([settings.redriven_topic]):
        yield settings.redriven_topic, "receipts of redrive", _READ + _WRITE, REDRIVEN_PLAN


def _described(cluster: Cluster, topic: str) -> TopicPlan:
    try:
        return cluster.inspect(topic)
    except SetupError:
        return TopicPlan()


def _existing(topics: list[TopicPlan]) -> list[TopicPlan]:
    return [each for each in topics if each.partitions > 0]
