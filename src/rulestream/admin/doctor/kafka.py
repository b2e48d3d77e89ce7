"""The login, transactions, consumer groups and stored offsets."""

import uuid
from collections.abc import Iterable, Iterator

from rulestream.admin.doctor.deployment import Deployment
from rulestream.admin.doctor.diagnosis import Diagnosis, guarded, ok, outage_hint, problem, warning
from rulestream.admin.offsets import OffsetOwner, group_owners, offsets_of
from rulestream.errors import OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.partitions import OutOfRangeError
from rulestream.kafka.producer import TransactionalProducer
from rulestream.kafka.resources import reserve_descriptors
from rulestream.settings.model import Settings


def connect(settings: Settings) -> Cluster:
    """Returns a cluster whose requests never make a broker create a topic. Never call its `ensure`."""
    # Clients ask for topics to be made on first use when `create_topics` is false, or if the user says so.
    kafka = settings.kafka | {"allow.auto.create.topics": "false"}
    cluster = Cluster(settings.model_copy(update={"create_topics": True, "kafka": kafka}))
    try:
        cluster.topic_names()
    except OutageError:  # the first request has a short timeout
        cluster.topic_names()
    return cluster


def check_login(cluster: Cluster, settings: Settings) -> Iterator[Diagnosis]:
    user = f" as {settings.kafka['sasl.username']}" if "sasl.username" in settings.kafka else ""
    yield ok("kafka", f"connected to {cluster.clients.address}{user}; brokers: {cluster.brokers}")
    if not cluster.has_admin_api:
        yield warning("kafka", "it takes no admin calls, so topics, transactions and offsets are not checked")
        if settings.create_topics:
            yield problem("kafka", "it cannot create topics; set create_topics: false")


def check_descriptors(deployment: Deployment, settings: Settings, brokers: int) -> Iterator[Diagnosis]:
    """Each service is a process of its own, so the one with the most consumers counts."""
    consumers = [len(settings.pipelines), sum(len(route.to) for route in deployment.routes), len(_loaders(deployment))]
    reserve_descriptors(max(consumers), brokers)
    yield ok("file descriptors", "the limit is enough")


def check_transactions(cluster: Cluster) -> Iterator[Diagnosis]:
    settings = cluster.settings
    if not settings.is_exactly_once or not settings.pipelines:
        return
    # An id that no producer has, so none is fenced, and which the same ACLs cover as a pipeline's.
    pipeline = settings.pipelines[0]
    throwaway = f"{settings.group('run', pipeline.name)}.doctor-{uuid.uuid4().hex}"
    producer = TransactionalProducer(cluster.clients, throwaway)
    try:
        try:
            producer.open()
        except OutageError:  # a cluster's first transaction waits for its log to be created
            producer.open()
    except SetupError as error:
        hint = f"allow Write on transactional ids with the prefix {settings.name}., or set guarantee: at_least_once"
        yield problem("transactions", f"{error}; {hint}")
    else:
        yield ok("transactions", "they can be started")
    finally:
        producer.close()


def check_groups(cluster: Cluster, deployment: Deployment) -> Iterator[Diagnosis]:
    """Whether our login may join each group, and the offsets of those that keep theirs in Kafka."""
    settings = cluster.settings
    groups = [settings.group("run", each.name) for each in settings.pipelines]
    groups += [settings.group("alert", f"{route.name}.{to}") for route in deployment.routes for to in route.to]
    groups += [settings.group("check", name) for name in deployment.event_topics]
    groups += [settings.group("mart", part) for part in _loaders(deployment)]
    groups += [settings.group("profile", watch.name) for watch in deployment.watches or ()]
    denied = [group for group in groups if not cluster.may_join(group)]
    for group in denied:
        yield problem(
            f"group {group}", f"our login may not join it; allow Read on groups with the prefix {settings.name}."
        )
    if groups and not denied:
        yield ok("consumer groups", f"no ACL keeps our login out of any ({len(groups)} checked)")
    # Asking for a forbidden group's offsets would only time out.
    yield from check_offsets(cluster, (owner for owner in group_owners(cluster) if owner.name not in denied))


def check_offsets(cluster: Cluster, owners: Iterable[OffsetOwner]) -> Iterator[Diagnosis]:
    for owner in owners:
        subject = f"offsets of {owner.name}"
        yield from guarded(subject, _offsets(cluster, owner, subject))


def _offsets(cluster: Cluster, owner: OffsetOwner, subject: str) -> Iterator[Diagnosis]:
    with outage_hint("every broker is up, and that our login may read the topics"):
        found = offsets_of(cluster, owner)
    errors = [each.problem for each in found if each.problem]
    is_watch = owner.name.startswith(cluster.settings.group("profile", ""))
    for error in errors:
        if is_watch and isinstance(error, OutOfRangeError):
            yield warning(subject, "records were removed before they were read; the watch continues with what is left")
        else:
            yield problem(subject, str(error))
    if not errors:
        has_run = any(each.positions for each in found)
        yield ok(subject, "it can continue from them" if has_run else "none yet; it starts at the earliest record")


def _loaders(deployment: Deployment) -> list[str]:
    if not (deployment.has_loader and deployment.settings):
        return []
    from rulestream.mart.load.loader import loaded_topics

    return list(loaded_topics(deployment.settings))
